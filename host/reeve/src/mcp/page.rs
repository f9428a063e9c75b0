//! One page of a long text. Offsets are in bytes, and pages end between characters.

use std::ops::ControlFlow;

use rmcp::model::{CallToolResult, ContentBlock};

const DEFAULT_BYTES: usize = 7000;
const SIZES: std::ops::RangeInclusive<usize> = 100..=1_000_000;

pub struct Page {
    offset: usize,
    limit: usize,
    passed: usize,
    /// Holds a few bytes over the limit, to finish a character and to show that more follows.
    bytes: Vec<u8>,
}

impl Page {
    pub fn new(offset: usize, limit: Option<usize>) -> Self {
        Self {
            offset,
            limit: limit.unwrap_or(DEFAULT_BYTES).clamp(*SIZES.start(), *SIZES.end()),
            passed: 0,
            bytes: Vec::new(),
        }
    }

    /// Takes the next piece of the whole text, and breaks off when the page is full.
    pub fn take(&mut self, piece: &[u8]) -> ControlFlow<()> {
        let skipped = (self.offset - self.passed).min(piece.len());
        self.passed += skipped;
        let room = self.limit + 4 - self.bytes.len();
        self.bytes.extend(piece[skipped..].iter().take(room));
        if piece.len() - skipped >= room { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    /// The page's text, and the next page's offset. The limit is on the text as JSON has it.
    fn cut(&self) -> (String, Option<usize>) {
        let characters = self.bytes.utf8_chunks().flat_map(|chunk| {
            let invalid = Some((char::REPLACEMENT_CHARACTER, chunk.invalid().len())).filter(|(_, length)| *length > 0);
            chunk.valid().chars().map(|c| (c, c.len_utf8())).chain(invalid)
        });
        let (mut text, mut consumed, mut size) = (String::new(), 0, 0);
        for (character, length) in characters {
            size += match character {
                '"' | '\\' | '\n' | '\r' | '\t' => 2,
                ..' ' => 6,
                _ => character.len_utf8(),
            };
            if size > self.limit {
                return (text, Some(self.offset + consumed));
            }
            text.push(character);
            consumed += length;
        }
        (text, None)
    }

    /// The page is a block of its own, so that pages join exactly. It has no structured twin to double its size.
    pub fn into_reply(self) -> CallToolResult {
        let (text, next) = self.cut();
        let footer = next.map_or("[end]".into(), |offset| format!("[more: call again with offset {offset}]"));
        let blocks = [text, footer].into_iter().filter(|block| !block.is_empty());
        CallToolResult::success(blocks.map(ContentBlock::text).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn pages_fit_their_limit_and_join_into_the_whole(whole in "[a😀中\"\n\x01]{0,400}", limit in 100..200usize, piece in 1..90usize) {
            let (mut joined, mut offset) = (String::new(), Some(0));
            while let Some(from) = offset {
                let mut page = Page::new(from, Some(limit));
                let _ = whole.as_bytes().chunks(piece).try_for_each(|piece| page.take(piece));
                let text;
                (text, offset) = page.cut();
                prop_assert!(serde_json::to_string(&text).unwrap().len() <= limit + 2);
                joined += &text;
            }
            prop_assert_eq!(joined, whole);
        }
    }
}
