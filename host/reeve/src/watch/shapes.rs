//! The observation API's types, in the JSON that clients of dsh-as-mcp-server know.

use reeve_api::observation::{Alert, Intent, Problem, Review, WriteLock};
use serde_json::{Value, json};

use crate::json::present;
use crate::view::iso;

pub const CLIENT: &str = "mcp-client";

pub fn status(working: bool, calls: u64) -> Value {
    json!({"status": if working { "working" } else { "idle" }, "current": "", "turn": calls})
}

pub fn intent(Intent { text, by, at }: &Intent) -> Value {
    json!({"text": text, "by": by, "at": iso(*at)})
}

pub fn lock(WriteLock { owner, at, expires_at, directories, .. }: &WriteLock) -> Value {
    let directories: Vec<_> = directories.iter().map(|directory| directory.to_string_lossy()).collect();
    json!({"owner": owner, "at": iso(*at), "expiresAt": expires_at, "directories": directories})
}

pub fn alert(Alert { id, message, severity, at }: &Alert) -> Value {
    json!({"id": id, "message": message, "severity": severity, "at": iso(*at)})
}

pub fn problem(Problem { session, message, at }: &Problem) -> Value {
    json!({"at": iso(*at), "message": message, "session": session})
}

pub fn manifest(Review { id, title, targets, standards, test_command, at }: &Review) -> Value {
    present(json!({
        "id": id, "from": CLIENT, "type": "review", "title": title, "createdAt": iso(*at),
        "targets": targets, "standards": standards, "testCmd": test_command,
    }))
}
