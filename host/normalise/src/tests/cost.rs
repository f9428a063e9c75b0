//! Inputs in which one long piece could be read or copied once for each of many short ones.

use reeve_model::{Action, Part};

use super::Project;
use crate::programs::files::accessed;
use crate::word::Word;

#[test]
fn a_paths_trailing_slashes_are_passed_over_once() {
    let project = Project::new();
    let path = format!("{}b{}", "a/../".repeat(10_000), "/".repeat(500_000));
    assert_eq!(project.show(&project.normaliser.normalise(&Action::Write { path })), "write b");
}

#[test]
fn a_long_destination_is_not_copied_for_each_source() {
    let mut arguments = vec![Word::literal("a"); 1000];
    arguments.push(Word::literal("d".repeat(100_000)));
    let files = accessed("cp", &arguments, None, &crate::FileView::default());
    assert_eq!(files.len(), 2000);
    assert!(files.iter().map(|(_, word)| word.text.len()).sum::<usize>() < 1 << 20);
}

#[test]
fn a_long_directory_is_not_expanded_without_end() {
    let action = Action::Command { line: format!("a {}", "$PWD".repeat(1000)), directory: Some("d".repeat(200_000)) };
    let parts = Project::new().normaliser.normalise(&action);
    std::assert_matches!(&parts[..], [Part::Command(command)] if command.opaque);
}
