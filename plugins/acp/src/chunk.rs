//! Pieces of text. These far outnumber all other frames, so they are read in one pass, without copying.

use std::borrow::Cow;

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Chunk<'a> {
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    pub params: ChunkParams<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChunkParams<'a> {
    #[serde(borrow)]
    pub session_id: Cow<'a, str>,
    #[serde(borrow)]
    pub update: ChunkUpdate<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChunkUpdate<'a> {
    pub session_update: ChunkKind,
    pub message_id: Option<String>,
    #[serde(borrow)]
    pub content: Text<'a>,
}

#[derive(Deserialize)]
pub enum ChunkKind {
    #[serde(rename = "agent_message_chunk")]
    Message,
    #[serde(rename = "agent_thought_chunk")]
    Thought,
}

#[derive(Deserialize)]
pub struct Text<'a> {
    #[serde(borrow)]
    pub text: Cow<'a, str>,
}

impl<'a> Chunk<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        serde_json::from_str(line).ok().filter(|chunk: &Self| chunk.method == "session/update")
    }
}
