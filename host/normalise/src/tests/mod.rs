//! Decision tables. Each row is an action and its parts, written as [`show`] writes them.

mod commands;
mod cost;
mod files;
#[cfg(unix)]
mod paths;
mod properties;

use std::fs;
use std::path::Path;

use reeve_model::{Action, Part};
use tempfile::TempDir;

use crate::{Normaliser, resolve};

/// A root that holds `project` and `home`, and is shown as `ROOT`.
struct Project {
    normaliser: Normaliser,
    root: String,
    _guard: TempDir,
}

impl Project {
    fn new() -> Self {
        let guard = TempDir::new().unwrap();
        let root = resolve(guard.path());
        let at = |path| Path::new(&root).join(path);
        for directory in ["project/src/deep", "home"] {
            fs::create_dir_all(at(directory)).unwrap();
        }
        for file in ["project/.env", "project/a.rs", "project/b.rs", "project/src/lib.rs"] {
            fs::write(at(file), "").unwrap();
        }
        Self { normaliser: Normaliser::new(&at("project"), Some(&at("home"))), root, _guard: guard }
    }

    fn run(&self, line: &str) -> Vec<Part> {
        self.normaliser.normalise(&Action::Command { line: line.into(), directory: None })
    }

    fn show(&self, parts: &[Part]) -> String {
        parts.iter().map(show).collect::<Vec<_>>().join("; ").replace(&self.root, "ROOT")
    }

    /// Compares the parts that `keep` selects, and lists every row that is wrong.
    #[track_caller]
    fn check(&self, keep: fn(&Part) -> bool, rows: &[(&str, &str)]) {
        let wrong = rows.iter().filter_map(|(line, expected)| {
            let found = self.show(&self.run(line).into_iter().filter(keep).collect::<Vec<_>>());
            (found != *expected).then(|| format!("{line:?}\n  expected {expected}\n     found {found}\n"))
        });
        let wrong: String = wrong.collect();
        assert!(wrong.is_empty(), "\n{wrong}");
    }
}

/// A command is its words, then `?` if it is opaque, `!` if it is altered, and what feeds it in brackets.
fn show(part: &Part) -> String {
    match part {
        Part::Command(command) => {
            let marks = [(command.opaque, "?"), (command.altered, "!")].into_iter().filter(|(is, _)| *is);
            let feeds = (!command.fed_by.is_empty()).then(|| format!("[{}]", command.fed_by.join(" ")));
            let words = command.words.iter().cloned().chain(marks.map(|(_, mark)| mark.into())).chain(feeds);
            words.collect::<Vec<_>>().join(" ")
        }
        Part::Read(path) | Part::Write(path) | Part::Delete(path) if !path.aliases.is_empty() => {
            format!("{part} via {}", path.aliases.join(" "))
        }
        Part::Fetch { host, .. } => format!("fetch {}", host.as_deref().unwrap_or("?")),
        _ => part.to_string(),
    }
}
