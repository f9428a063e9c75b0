//! The inbox: a file for each alert and review request, and under `done/` one for each review's result.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// In each of the two directories.
const MAX_FILES: usize = 500;

/// `text` as part of a file's name.
pub fn file_name(text: &str) -> String {
    text.chars().map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect()
}

/// A reader sees the whole file or none.
pub fn write(directory: &Path, id: &str, content: &Value) -> io::Result<PathBuf> {
    let path = directory.join(format!("{id}.json"));
    let write = || {
        fs::create_dir_all(directory)?;
        reeve_platform::replace_file(&path, format!("{content:#}\n"))?;
        trim(directory)
    };
    write().map_err(|error| io::Error::other(format!("{} cannot be written: {error}", path.display())))?;
    Ok(path)
}

/// The user chooses the directory and may keep other things in it, so only what reads as the inbox's own is deleted.
fn trim(directory: &Path) -> io::Result<()> {
    let entries = fs::read_dir(directory)?.flatten().filter(|entry| entry.path().extension() == Some("json".as_ref()));
    let mut files: Vec<_> =
        entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
    files.sort();
    let is_ours = |path: &Path| {
        let content: Option<Value> = fs::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
        content.is_some_and(|content| content["from"] == super::shapes::CLIENT && content["createdAt"].is_string())
    };
    let excess = files.len().saturating_sub(MAX_FILES);
    for (_, path) in files[..files.len().saturating_sub(1)].iter().filter(|(_, path)| is_ours(path)).take(excess) {
        let _ = fs::remove_file(path);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_oldest_of_its_own_files_make_room() {
        let inbox = tempfile::tempdir().unwrap();
        let (path, ours) =
            (|id: &str| inbox.path().join(format!("{id}.json")), json!({"from": "mcp-client", "createdAt": ""}));
        fs::write(path("0"), "{}").unwrap();
        (1..MAX_FILES).for_each(|number| fs::write(path(&format!("{number:03}")), ours.to_string()).unwrap());
        write(inbox.path(), "new", &ours).unwrap();
        assert_eq!(["0", "001", "002", "new"].map(|id| path(id).exists()), [true, false, true, true]);
    }
}
