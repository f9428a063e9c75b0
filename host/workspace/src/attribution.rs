//! In place, which changes Reeve can tell to be the worker's: those to paths that its tool calls have named.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use reeve_platform::FileFingerprint;

/// Paths are relative to the task's directory, with `/` between components.
#[derive(Clone)]
pub struct Attribution {
    directory: PathBuf,
    started_at: SystemTime,
    claims: HashMap<String, Claim>,
    /// By id, the paths of the tool calls that have not ended.
    open_calls: HashMap<String, Vec<String>>,
}

#[derive(Clone, Copy)]
enum Claim {
    /// A tool call that names the path may still be running.
    Open,
    Closed {
        at: SystemTime,
    },
    /// Something else has changed the file too.
    Contested,
}

impl Attribution {
    pub fn new(directory: &Path) -> Self {
        Self {
            directory: directory.into(),
            started_at: SystemTime::now(),
            claims: HashMap::new(),
            open_calls: HashMap::new(),
        }
    }

    /// For a tool call that writes `paths`. With `is_before_write`, it has only just been allowed to.
    pub fn open_claims(&mut self, call_id: Option<String>, paths: Vec<String>, is_before_write: bool) {
        for path in &paths {
            let is_contested = match self.claims.get(path) {
                Some(Claim::Contested) => true,
                Some(Claim::Closed { at }) => is_before_write && self.has_changed_since(path, *at),
                Some(Claim::Open) => false,
                None => is_before_write && self.has_changed_since(path, self.started_at),
            };
            self.claims.insert(path.clone(), if is_contested { Claim::Contested } else { Claim::Open });
        }
        if let Some(id) = call_id.filter(|_| !paths.is_empty()) {
            self.open_calls.entry(id).or_default().extend(paths);
        }
    }

    /// For a tool call that has ended. A later change to one of its paths is not the call's.
    pub fn close_claims(&mut self, call_id: &str) {
        for path in self.open_calls.remove(call_id).unwrap_or_default() {
            if let Some(claim @ Claim::Open) = self.claims.get_mut(&path) {
                *claim = Claim::Closed { at: SystemTime::now() };
            }
        }
    }

    /// A claim on a directory covers its contents.
    pub(crate) fn is_workers(&self, path: &str) -> bool {
        let mut enclosing = path.match_indices('/').map(|(index, _)| &path[..index]).chain([path]);
        enclosing.any(|claimed| match self.claims.get(claimed) {
            Some(Claim::Open) => true,
            Some(Claim::Closed { at }) => !self.has_changed_since(path, *at),
            Some(Claim::Contested) | None => false,
        })
    }

    fn has_changed_since(&self, path: &str, time: SystemTime) -> bool {
        let metadata = self.directory.join(path).symlink_metadata();
        metadata.is_ok_and(|metadata| !metadata.is_dir() && FileFingerprint::new(&metadata).has_changed_since(time))
    }
}
