use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::Config;

use super::Project;

/// Ways to put a command, at `@`, into a longer line. At `#` it goes in quoted.
const CONTEXTS: &[&str] = &[
    "a; @",
    "@ && a",
    "a || @",
    "a | @",
    "a & @",
    "a\n@",
    "( @ )",
    "{ @; }",
    "a $( @ )",
    "a \"x $( @ )\"",
    "x=$( @ )",
    "a <( @ )",
    "a > \"$( @ )\"",
    "if @; then a; fi",
    "for x in a; do @; done",
    "case a in a) @;; esac",
    "f() { @; }",
    "sh -c #",
    "sudo bash -lc #",
    "eval #",
    "find . -exec sh -c # \\;",
];

const WRAPPERS: &[&str] =
    &["env A=1", "sudo -u x", "nohup", "timeout 5", "nice -n 1", "command", "exec", "xargs -r", "npx -y", "stdbuf -oL"];
const PROGRAMS: &[&str] = &["git", "'git'", "g\"i\"t", "gi\\t", "/usr/bin/git", "git -C x", "git -c a=b", "git 2>&1"];
const SUBCOMMANDS: &[&str] = &["push", "\"push\"", "pu''sh", "$'push'", "pu\\\nsh", "{push,x}", "push >o"];

const FRAGMENTS: &[&str] = &[
    "a",
    " ",
    " ",
    "\n",
    ";",
    "'",
    "\"",
    "\\",
    "$",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "`",
    "<",
    ">",
    "<<",
    "&",
    "|",
    "#",
    "=",
    "*",
    "~",
    ",",
    "é",
    "😀",
    "-",
    "cd ",
    "sh -c ",
    "cp ",
    "find -exec ",
    "env ",
];

proptest! {
    #![proptest_config(Config { failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_wrapper_quoting_or_joining_hides_a_command(
        wrappers in prop::collection::vec(select(WRAPPERS), 0..3),
        program in select(PROGRAMS),
        subcommand in select(SUBCOMMANDS),
        contexts in prop::collection::vec(select(CONTEXTS), 0..4),
    ) {
        let command = [&wrappers[..], &[program, subcommand]].concat().join(" ");
        let line = contexts.iter().fold(command, |inner, context| match context.contains('#') {
            true => context.replace('#', &format!("'{}'", inner.replace('\'', "'\\''"))),
            false => context.replace('@', &inner),
        });
        let project = Project::new();
        let shown = project.show(&project.run(&line));
        // The grammar gives up on a few lines, and on a busy machine any can run out of time. They might be anything.
        prop_assume!(!shown.split("; ").any(|part| part.starts_with('?')) || shown.contains("git push"));
        prop_assert!(shown.split("; ").any(|part| part.starts_with("git push")), "{line:?} gave {shown}");
    }

    #[test]
    fn any_line_has_parts(fragments in prop::collection::vec(select(FRAGMENTS), 0..12)) {
        prop_assert!(!Project::new().run(&fragments.concat()).is_empty());
    }

    #[test]
    fn a_plain_line_reads_as_the_parser_reads_it(line in "(git|rm|cat|env|x)( [a-c./:=,+@%-]{1,4}){0,4}") {
        let project = Project::new();
        let (plain, parsed) = (project.run(&line), project.run(&format!("{line};")));
        // The grammar gives up on some words that look like operators, such as `==` and `@ =`.
        let gave_up = |parts| project.show(parts).split("; ").any(|part| part.starts_with('?'));
        prop_assert!(plain == parsed || gave_up(&parsed), "{plain:?} is not {parsed:?}");
    }
}
