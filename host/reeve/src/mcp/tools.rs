//! The interface of a tool set, and the results of its calls.

use reeve_model::Failure;
use reeve_model::text::head;
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub const MAX_WAIT_SECONDS: u64 = 3600;

/// What one choice of `--tools` offers.
pub trait Tools: Send + Sync + 'static {
    const INSTRUCTIONS: &str;

    /// The result of `tools/list`.
    fn list_tools() -> Vec<Tool>;

    /// None if there is no such tool.
    fn call(&self, tool: &str, arguments: Value) -> impl Future<Output = Option<CallToolResult>> + Send;
}

/// Runs a tool on its arguments, if they are of the type that it takes.
pub async fn call_typed<A: DeserializeOwned, T, E: From<Failure>, F: Future<Output = Result<T, E>>>(
    arguments: Value,
    tool: impl FnOnce(A) -> F,
) -> Result<T, E> {
    tool(crate::json::arguments(arguments)?).await
}

/// Some clients show a model only the text, and others only the structure, so each says everything.
pub fn build_reply(text: String, structure: Value) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
    result.structured_content = Some(structure);
    result
}

pub fn build_refusal(code: &str, message: &str) -> CallToolResult {
    let message = head(message, 2000);
    let mut result = build_reply(format!("{code}: {message}"), json!({"error": {"code": code, "message": message}}));
    result.is_error = Some(true);
    result
}
