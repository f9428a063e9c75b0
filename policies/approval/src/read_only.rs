//! The commands that are known to change nothing and to run nothing else.
//!
//! Any of them that prints a file must be known to the normaliser too, so that the read is judged as well.

use reeve_sdk::pattern::Fit;
use reeve_sdk::policy::Command;

use crate::sed;
use crate::table::{Table, closest, is_among};

const PROGRAMS: &str = ": [ [[ base64 basename cat cd cksum cmp column comm cut df diff dirname du echo egrep false \
    fgrep file find fold grep head hexdump id jq ls md5sum nl nproc od paste popd pushd pwd readlink realpath \
    rev rg seq sha1sum sha256sum sha512sum shasum sleep sort stat strings tac tail test tr tree true type uname wc \
    which whoami";

const GIT_SUBCOMMANDS: &str = "blame cat-file check-ignore describe diff diff-tree for-each-ref grep log ls-files \
    ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status version";

/// The flags with which the commands above write, run something, or read files that cannot be told.
const EXCEPTIONS: &Table = &[
    ("base64", "-o, --output"),
    ("file", "-C, --compile, -z, -Z, --uncompress"),
    ("find", "-delete, -exec, -execdir, -ok, -okdir, -fprint*, -fls"),
    ("git", "--output, --ext-diff, --no-index, --contents, --help, grep -O, grep --open-files-in-pager"),
    ("printf", "-v"),
    ("rg", "--pre, --hostname-bin, -z, --search-zip"),
    ("sort", "-o, --output, -T, --temporary-directory, --compress-program, --files0-from"),
    ("test [", "-v, -R"),
    ("tree", "-o, -R"),
];

/// The flags with which `git branch` and `git tag` still only list.
const GIT_LISTING: &str = "-a -r -v -vv -av -avv -n -l --all --remotes --verbose --list --show-current --no-color \
    --sort --format --contains --merged --no-merged --points-at";

pub fn is_read_only(command: &Command) -> bool {
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    let is_known = match words[..] {
        [] => false,
        ["git", ref arguments @ ..] => is_read_only_git(arguments),
        ["sed", ref arguments @ ..] => sed::only_prints(arguments),
        // A second operand is its output.
        ["uniq", ref arguments @ ..] => {
            arguments.iter().skip_while(|word| is_flag(word) && **word != "--").count() <= 1
        }
        ["date", ref arguments @ ..] => {
            arguments.iter().all(|word| word.starts_with('+') || is_among("-u -I -R", word))
        }
        ["set", ref arguments @ ..] => {
            !arguments.is_empty()
                && arguments.iter().all(|word| is_among("-e -u -x -eu -ex -eux -o -eo -euo pipefail", word))
        }
        ["printf", ref arguments @ ..] => !arguments.iter().copied().any(assigns_count),
        ["command", "-v" | "-V", ..] => true,
        [program, ..] => is_among(PROGRAMS, program),
    };
    is_known && !command.opaque && !command.altered && closest(EXCEPTIONS, command) == Fit::No
}

fn is_read_only_git(arguments: &[&str]) -> bool {
    match *arguments {
        ["branch" | "tag", ref rest @ ..] => {
            let is_listing = |flag: &&str| is_among(GIT_LISTING, flag.split('=').next().unwrap_or_default());
            // With these, an operand is a filter. Otherwise it is a name to create.
            let filters = rest.first().is_some_and(|flag| is_among("-l --list --contains --merged --no-merged", flag));
            rest.iter().all(|word| if is_flag(word) { is_listing(word) } else { filters })
        }
        ["remote"] | ["remote", "-v" | "--verbose"] | ["remote", "get-url", _] => true,
        ["config", "--get" | "--get-all" | "--get-regexp" | "get", key] => !is_flag(key),
        ["config", "-l" | "--list" | "list"] | ["--version"] => true,
        ["stash", "list" | "show", ..] | ["worktree", "list", ..] | ["reflog"] | ["reflog", "show", ..] => true,
        [subcommand, ..] => is_among(GIT_SUBCOMMANDS, subcommand),
        [] => false,
    }
}

/// Whether a format has `%n`, with which `printf` sets a variable.
fn assigns_count(format: &str) -> bool {
    let is_modifier = |c: char| !c.is_ascii_alphabetic() && c != '%' || "hjlLtz".contains(c);
    let mut rest = format;
    while let Some((_, directive)) = rest.split_once('%') {
        let mut chars = directive.trim_start_matches(is_modifier).chars();
        if chars.next() == Some('n') {
            return true;
        }
        rest = chars.as_str();
    }
    false
}

fn is_flag(word: &str) -> bool {
    word.len() > 1 && word.starts_with('-')
}
