//! PowerShell is not parsed. A script is read only if it is one plain command, which means the same in any shell.

use super::is_among;
use crate::word::Word;

const SWITCHES: &str = "-nologo -noprofile -nop -noninteractive -noni";

/// PowerShell's own commands that do what a Unix program does, as long as they are given no flag.
const NAMESAKES: &[(&str, &str)] = &[
    ("get-content gc type cat", "cat"),
    ("get-childitem gci dir ls", "ls"),
    ("get-location gl pwd", "pwd"),
    ("write-output write echo", "echo"),
];

/// The keywords and aliases that run other commands or touch files. Cmdlets are known by their hyphen.
const BUILT_IN: &str = "ac cd chdir clc cli copy cp cpi curl del diff do epcsv erase exit filter for foreach function \
    icm iex if ii ipal ipcsv ipmo irm iwr kill md mi mkdir move mv nal ni param popd pushd r rd ren return ri rm rmdir \
    rni sajb sal saps sc set si sl sls sort spps start sv switch tee throw trap try using wget where while";

/// The command that `powershell ARGUMENTS` runs, if it is plain.
pub(super) fn plain_command(arguments: &[Word]) -> Option<Vec<Word>> {
    let arguments: Vec<_> = arguments.iter().map(Word::certain).collect::<Option<_>>()?;
    let mut rest = arguments.into_iter().skip_while(|word| is_among(SWITCHES, &word.to_lowercase()));
    rest.next().filter(|flag| is_among("-c -command", &flag.to_lowercase()))?;
    let script = rest.collect::<Vec<_>>().join(" ");
    if !script.bytes().all(|byte| byte.is_ascii_alphanumeric() || br" -_./\:=+".contains(&byte)) {
        return None;
    }
    let script = script.replace('\\', "/");
    let mut words: Vec<_> = script.split_ascii_whitespace().collect();
    let program = words.first()?.to_lowercase();
    match NAMESAKES.iter().find(|(names, _)| is_among(names, &program)) {
        // A colon after more than a drive's letter names a provider, as in `env:KEY`.
        Some(_) if words[1..].iter().any(|word| word.starts_with('-') || word.rfind(':') > Some(1)) => return None,
        Some((_, namesake)) => words[0] = namesake,
        None if program == "." || program.contains(['-', '=']) || is_among(BUILT_IN, &program) => return None,
        None => {}
    }
    Some(words.into_iter().map(Word::literal).collect())
}

/// Whether cmd.exe and PowerShell would take a line as bash does. On Windows, an agent may hand it to any of them.
pub(crate) fn is_portable(line: &str) -> bool {
    // Single quotes do not hide an operator from cmd.exe.
    let is_misquoted = line.contains('\'') && line.contains(['&', '|', '<', '>', '\n']);
    // Only between single quotes does bash leave a backslash alone.
    let escapes = line.split('\'').step_by(if line.contains('"') { 1 } else { 2 }).any(|piece| piece.contains('\\'));
    let reads_otherwise = line.split(['&', '|', ';', '\n']).any(reads_other_files);
    !(is_misquoted || escapes || reads_otherwise || line.contains(['%', '^', '`', '(', '{', '#']))
}

/// PowerShell's `type` is `cat`, and its own commands take lists such as `a,b` and providers such as `env:KEY`.
fn reads_other_files(command: &str) -> bool {
    let command = command.replace(['"', '\''], "").to_lowercase();
    let mut words = command.split_ascii_whitespace();
    let program = words.next().unwrap_or_default();
    let is_namesake = |(names, namesake): &(&str, &str)| *namesake != "echo" && is_among(names, program);
    let is_own = is_among(BUILT_IN, program) || NAMESAKES.iter().any(is_namesake);
    let is_special = |word: &str| word.contains(',') || word.rfind(':') > Some(1) && !word.starts_with("http");
    program == "type" || is_own && words.any(is_special)
}
