//! Programs that run another command.

use super::options::{self, Flag, has};
use super::{after_name, is_among, powershell};
use crate::path;
use crate::word::Word;

pub(crate) struct Wrapped {
    pub inner: Inner,
    pub flags: Vec<Flag>,
    /// The wrapper does enough to be judged as a command of its own.
    pub is_shown: bool,
    /// The inner command runs with other privileges or variables, or later and perhaps in another directory.
    pub alters: bool,
}

pub(crate) enum Inner {
    Command(Vec<Word>),
    Script(String),
    Unreadable,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Runs the command that follows this many operands.
    Plain(usize),
    /// The same, and does something of its own.
    Shown(usize),
    /// Runs the command that follows its assignments.
    Environment,
    /// The same, with other privileges.
    Privileged,
    /// Runs a program from a package or a project's environment. These have too many switches to list.
    Runner,
    Xargs,
    Shell,
    /// Takes a script as its first operand.
    Trap,
    /// Runs text in a language or a manner that is not read here.
    Foreign,
}

const WRAPPERS: &[(&str, Kind, &str)] = &[
    (
        "sh bash zsh dash ash ksh",
        Kind::Shell,
        "-c -l -e -u -x -v -f -n -E -o= --login --norc --noprofile --posix !-i !-a",
    ),
    ("env cross-env", Kind::Environment, "-v -C/ --chdir/ !-i !--ignore-environment !-u= !--unset="),
    (
        "sudo doas pkexec",
        Kind::Privileged,
        "-A -b -E -H -k -n -P -S -u= -g= -p= -D/ --chdir/ --user= --group= --preserve-env? --non-interactive \
         --set-home --stdin",
    ),
    ("nohup builtin noglob busybox chronic unbuffer", Kind::Plain(0), ""),
    ("command", Kind::Plain(0), "-p"),
    ("exec", Kind::Plain(0), "!-c !-l !-a="),
    ("time gtime", Kind::Environment, "-p -v -l --verbose --portability -f= --format="),
    ("timeout gtimeout", Kind::Plain(1), "-v --verbose --foreground --preserve-status -k= --kill-after= -s= --signal="),
    ("nice", Kind::Plain(0), "-n= --adjustment= -0 -1 -2 -3 -4 -5 -6 -7 -8 -9"),
    ("ionice", Kind::Plain(0), "-t -c= --class= -n= --classdata="),
    ("stdbuf", Kind::Plain(0), "-i= -o= -e= --input= --output= --error="),
    ("caffeinate", Kind::Plain(0), "-d -i -m -s -u -t="),
    ("taskset", Kind::Plain(1), "-c --cpu-list"),
    ("setsid", Kind::Shown(0), "-c -f -w --fork --wait"),
    ("flock", Kind::Shown(1), "-n -s -x -e -o --nonblock --shared --exclusive -w= --timeout= -E="),
    ("strace ltrace", Kind::Shown(0), "-c -f -q -r -t -T -v -y -e= -o= -s="),
    ("xvfb-run", Kind::Shown(0), "-a --auto-servernum -n= -s= --server-args="),
    (
        "xargs",
        Kind::Xargs,
        "-0 -r -t -x --null --no-run-if-empty --verbose -I= -J= -i? --replace? -n= -L= -P= -d= -s= -E= --max-args= \
         --max-procs= --delimiter=",
    ),
    (
        "npx bunx pnpx npm:exec npm:x pnpm:exec pnpm:dlx yarn:exec yarn:dlx bun:x",
        Kind::Runner,
        "-y --yes --no --no-install -p= --package= -w= --workspace= --prefix= --registry= --cache=",
    ),
    (
        "uvx uv:run poetry:run pipenv:run pdm:run pipx:run bundle:exec",
        Kind::Runner,
        "--frozen --locked --no-sync -q --directory/ -w= --with= --with-requirements= --with-editable= --from= --spec= \
         -p= --python= --project= --package= --extra= --group= --env-file= --index=",
    ),
    ("trap", Kind::Trap, ""),
    (
        "alias su runuser chroot nsenter unshare script watch parallel fish csh tcsh nu pwsh powershell cmd",
        Kind::Foreign,
        "",
    ),
];

/// None unless the program is a wrapper and these arguments make it run something.
pub(crate) fn unwrap(program: &str, arguments: &[Word]) -> Option<Wrapped> {
    if let Some(words) = is_among("pwsh powershell", program).then(|| powershell::plain_command(arguments)).flatten() {
        return Some(Wrapped { inner: Inner::Command(words), flags: Vec::new(), is_shown: false, alters: false });
    }
    let (kind, specification, arguments) = WRAPPERS
        .iter()
        .find_map(|&(names, kind, flags)| Some((kind, flags, after_name(names, program, arguments)?)))?;
    let (flags, operands) = options::leading(specification, arguments);
    let only_reports = has(&flags, "--help --version") && operands.is_empty();
    if only_reports || program == "command" && has(&flags, "-v -V") {
        return None;
    }

    let skipped = match kind {
        Kind::Plain(count) | Kind::Shown(count) => count.min(operands.len()),
        Kind::Environment | Kind::Privileged => operands.iter().take_while(|word| word.text.contains('=')).count(),
        _ => 0,
    };
    let (skipped, command) = operands.split_at(skipped);
    // A flag that is not listed may take a value, and then the command starts somewhere else.
    let is_lost = kind != Kind::Runner && flags.iter().any(|flag| flag.takes.is_none());
    let inner = match kind {
        _ if is_lost || skipped.iter().any(Word::is_spread) => Inner::Unreadable,
        Kind::Foreign => Inner::Unreadable,
        Kind::Shell => shell_script(&flags, command)?,
        _ if command.is_empty() => return None,
        Kind::Trap if command[0].known() == Some("-") => return None,
        Kind::Trap => script(&command[0]),
        Kind::Runner if has(&flags, "-c --call --shell-mode") => script(&command[0]),
        Kind::Runner => Inner::Command([&[without_version(&command[0])], &command[1..]].concat()),
        Kind::Xargs => Inner::Command(with_input(&flags, command)),
        _ => Inner::Command(command.to_vec()),
    };
    Some(Wrapped {
        inner,
        flags,
        is_shown: matches!(kind, Kind::Shown(_) | Kind::Privileged | Kind::Runner),
        alters: matches!(kind, Kind::Privileged | Kind::Trap) || kind == Kind::Environment && !skipped.is_empty(),
    })
}

/// Whether `word` names a script on disk, which is a program like any other, rather than a stream of commands.
pub(crate) fn is_script_file(word: &Word) -> bool {
    word.known()
        .is_some_and(|name| !name.starts_with(['-', '+']) && !path::is_device(name) && !name.starts_with("/proc/"))
}

/// None for a shell that runs a script file.
fn shell_script(flags: &[Flag], operands: &[Word]) -> Option<Inner> {
    let is_usual = |option: &Word| is_among("pipefail errexit nounset xtrace", &option.text);
    match operands.first() {
        _ if !flags.iter().filter_map(|flag| flag.value.as_ref()).all(is_usual) => Some(Inner::Unreadable),
        Some(operand) if has(flags, "-c") && !operand.text.starts_with(['-', '+']) => Some(script(operand)),
        Some(operand) if is_script_file(operand) => None,
        _ => Some(Inner::Unreadable),
    }
}

fn script(word: &Word) -> Inner {
    word.certain().map_or(Inner::Unreadable, |script| Inner::Script(script.into()))
}

/// `wrangler@latest` runs `wrangler`.
fn without_version(package: &Word) -> Word {
    match package.text.rsplit_once('@') {
        Some((name, _)) if !name.is_empty() => package.with_text(name),
        _ => package.clone(),
    }
}

/// The command that `xargs` runs, with unknown words where its input goes.
fn with_input(flags: &[Flag], command: &[Word]) -> Vec<Word> {
    let replace = flags.iter().rfind(|flag| is_among("-I -J -i --replace", &flag.name));
    match replace.map(|flag| flag.value.as_ref().map_or("{}", |marker| &marker.text)) {
        Some(marker) if command.iter().any(|word| word.text.contains(marker)) => with_unknown(command, marker),
        // Even with a marker the input may go at the end, since a later `-L` or `-n` cancels `-I`.
        _ => [command, &[Word::spread()]].concat(),
    }
}

/// `command` with every word that holds `marker` unknown.
pub(super) fn with_unknown(command: &[Word], marker: &str) -> Vec<Word> {
    command.iter().map(|word| if word.text.contains(marker) { Word::unknown() } else { word.clone() }).collect()
}
