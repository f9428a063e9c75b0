//! Paths on another machine. Its files and links cannot be looked at, so a path is taken by its spelling alone.

use std::path::{Path, PathBuf};

use reeve_model::ResolvedPath;

use crate::path::{spell, without_dots};

/// Stands for the other machine's home directory, which is not known. `~/.ssh` in a rule matches `~/.ssh` in an action.
pub const HOME: &str = "/~";

/// The other machine's directory as policies see it, if `text` is absolute there. `C:\work` becomes `/C:/work`, which
/// is absolute by every system's rules.
pub fn directory(text: &str) -> Option<String> {
    let is_absolute = text.starts_with('/') || has_drive(text) && text[2..].starts_with(['/', '\\']);
    is_absolute.then(|| spell(&without_dots(&rooted(Path::new(text), has_drive(text)))))
}

/// `path` in the form that [`directory`] gives, for the machine that has that directory.
pub(crate) fn portable(directory: &Path, path: &Path) -> PathBuf {
    rooted(path, spell(directory).get(1..).is_some_and(has_drive))
}

pub(crate) fn locate(directory: &Path, base: &Path, path: &Path) -> ResolvedPath {
    let target = without_dots(&base.join(portable(directory, path)));
    ResolvedPath { absolute: spell(&target), relative: target.strip_prefix(directory).ok().map(spell), aliases: vec![] }
}

fn rooted(path: &Path, is_windows: bool) -> PathBuf {
    match path.to_string_lossy().replace('\\', "/") {
        _ if !is_windows => path.into(),
        text if has_drive(&text) => format!("/{}{}", text[..1].to_uppercase(), &text[1..]).into(),
        text => text.into(),
    }
}

fn has_drive(text: &str) -> bool {
    matches!(text.as_bytes(), [letter, b':', ..] if letter.is_ascii_alphabetic())
}

#[cfg(test)]
mod tests {
    use reeve_model::Action;

    use super::*;
    use crate::Normaliser;

    fn parts(cwd: &str, action: Action) -> String {
        let parts = Normaliser::remote(Path::new(&directory(cwd).unwrap())).normalise(&action);
        parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
    }

    #[test]
    fn a_path_is_inside_or_outside_by_the_other_machines_rules() {
        for (cwd, path, expected) in [
            ("/srv/app/", "/srv/app/src/../a.rs", "write a.rs"),
            ("/srv/app", "../other/a.rs", "write /srv/other/a.rs"),
            ("/srv/app", "~/.profile", "write /~/.profile"),
            (r"C:\work\app", r"c:\work\app\src\a.rs", "write src/a.rs"),
            (r"C:\work\app", r"D:\work\app\a.rs", "write /D:/work/app/a.rs"),
            (r"C:\work\app", r"src\..\..\a.rs", "write /C:/work/a.rs"),
        ] {
            assert_eq!(parts(cwd, Action::Write { path: path.into() }), expected);
        }
        assert_eq!(["app", "~/app", "C:app", ""].map(directory), [None, None, None, None]);
    }

    #[cfg(unix)]
    #[test]
    fn this_machines_files_say_nothing_about_the_others() {
        let here = tempfile::tempdir().unwrap();
        std::os::unix::fs::symlink("/etc/passwd", here.path().join("link")).unwrap();
        let run = |line: &str| {
            let action = Action::Command { line: line.into(), directory: None };
            Normaliser::remote(here.path()).normalise(&action)
        };
        assert_eq!(run("cat link").last().unwrap().to_string(), "read link");
        assert_eq!(run("ls /no/such/directory").last().unwrap().to_string(), "read /no/such/directory");
        let is_unnamed_read = |part: &_| matches!(part, reeve_model::Part::Command(read) if read.words == ["<"]);
        assert!(run("cat .e*").iter().any(is_unnamed_read));
    }
}
