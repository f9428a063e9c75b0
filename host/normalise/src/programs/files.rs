//! The files that well-known commands read, write and delete.
//!
//! A part that is reported falsely can stop a worker, so a command is listed only if its operands can be told exactly.

use std::path::Path;

use super::options::{self, Flag, Takes, has};
use super::{after_name, find, is_among};
use crate::access::Access;
use crate::view::FileView;
use crate::word::Word;

/// What a command does with its operands.
#[derive(Clone, Copy)]
enum Operands {
    All(Access),
    /// Lists them, or else the working directory.
    Listed,
    /// A pattern unless a flag gives one, then what is searched.
    Search,
    /// A script unless a flag gives one, then files that are read, or edited under `-i`.
    Script,
    /// A mode or an owner, then files.
    Attribute,
    InputThenOutput,
    Copy,
    Move,
    Link,
    /// `if=` and `of=`.
    Dd,
    /// Git's objects, of which `REVISION:PATH` is a file.
    Objects,
    Urls,
}

use Operands::*;

/// A destination is spelled once for each source. Past this in all, it is left unnamed.
const MAX_DESTINATION_BYTES: usize = 16 << 20;

const TRANSFER_FLAGS: &str = "-t/ --target-directory/ -S= --suffix= -m= --mode= -o= --owner= -g= --group=";

const COMMANDS: &[(&str, Operands, &str)] = &[
    ("cat rev zcat more less md5sum sha1sum sha256sum sha512sum cksum", All(Access::Read), ""),
    ("head tail", All(Access::Read), "-n= -c= -s= --lines= --bytes= --pid="),
    ("wc", All(Access::Read), "--files0-from<"),
    ("tac", All(Access::Read), "-s= --separator="),
    ("shasum", All(Access::Read), "-a= --algorithm="),
    ("nl", All(Access::Read), "-b= -d= -f= -h= -i= -l= -n= -s= -v= -w="),
    ("cut", All(Access::Read), "-b= -c= -d= -f= --bytes= --characters= --delimiter= --fields= --output-delimiter="),
    ("paste comm", All(Access::Read), "-d= --delimiters= --output-delimiter="),
    ("fold column", All(Access::Read), "-w= --width= -s? -c= -o= -N="),
    ("od", All(Access::Read), "-A= -j= -N= -t= -w?"),
    ("hexdump strings", All(Access::Read), "-e= -n= -s= -t="),
    ("base64", All(Access::Read), "-w= --wrap= -b= -o> --output>"),
    ("file", All(Access::Read), "-e= -F= -P= -f< --files-from< -m< --magic-file<"),
    ("cmp", All(Access::Read), "-i= -n= --ignore-initial= --bytes="),
    (
        "diff",
        All(Access::Read),
        "-C= -U= -I= -F= -L= -W= -x= --label= --exclude= --width= -X< --exclude-from< --from-file< --to-file<",
    ),
    (
        "sort",
        All(Access::Read),
        "-k= -t= -S= -T= --key= --field-separator= --buffer-size= --parallel= -o> --output> --files0-from<",
    ),
    ("git:diff git:blame", All(Access::Consult), "-G= -L= -S="),
    ("git:show git:cat-file", Objects, "-G= -L= -S="),
    ("uniq", InputThenOutput, "-f= -s= -w= --skip-fields= --skip-chars= --check-chars="),
    ("xxd", InputThenOutput, "-c= -g= -l= -n= -o= -s= -ps -cols= -len="),
    ("ls", Listed, "-I= -T= -w= --ignore= --hide= --sort= --time-style= --format="),
    ("tree", Listed, "-I= -L= -P= --filelimit= -o>"),
    ("du", Listed, "-B= -d= -t= --max-depth= --exclude= -X< --exclude-from< --files0-from<"),
    (
        "grep egrep fgrep",
        Search,
        "-e= --regexp= -f< --file< -A= -B= -C= -m= -d= -D= --after-context= --before-context= --context= --max-count= \
         --include= --exclude= --exclude-dir= --exclude-from< --label= --binary-files=",
    ),
    (
        "rg",
        Search,
        "-e= --regexp= -f< --file< -A= -B= -C= -m= -M= -d= -g= -t= -T= -r= -j= -E= --after-context= --before-context= \
         --context= --max-count= --max-columns= --max-depth= --max-filesize= --glob= --iglob= --type= --type-not= \
         --type-add= --replace= --threads= --encoding= --engine= --color= --colors= --sort= --sortr= --pre= \
         --pre-glob= --context-separator= --path-separator= --ignore-file<",
    ),
    ("sed gsed", Script, "-e= --expression= -f< --file< -i? --in-place? -l= --line-length="),
    ("awk gawk mawk", Script, "-f< --file< -e= -F= -v= -i= --field-separator= --assign="),
    ("perl", Script, "-e= -E= -i? -I= -M? -m? -F? -C? -x?"),
    ("jq", Script, "-f< --from-file< -L= --indent= --arg: --argjson: --slurpfile:< --rawfile:<"),
    ("tee", All(Access::Write), ""),
    ("touch", All(Access::Write), "-d= -t= -r= --date= --reference="),
    ("truncate shred", All(Access::Write), "-s= -n= -r= --size= --iterations= --reference="),
    ("chmod chown chgrp", Attribute, ""),
    ("rm unlink git:rm", All(Access::Delete), "--pathspec-from-file<"),
    ("cp install", Copy, TRANSFER_FLAGS),
    ("mv git:mv", Move, TRANSFER_FLAGS),
    ("ln", Link, TRANSFER_FLAGS),
    ("dd", Dd, ""),
    (
        "curl",
        Urls,
        "-o> --output> -D> --dump-header> -c> --cookie-jar> -T< --upload-file< -K< --config< -A= -b= -d= -e= -F= -H= \
         -m= -u= -w= -x= -X= --data= --data-raw= --data-binary= --data-urlencode= --json= --form= --header= --proxy= \
         --referer= --request= --user= --user-agent= --write-out= --max-time= --connect-timeout= --retry=",
    ),
    (
        "wget",
        Urls,
        "-O> --output-document> -o> --output-file> -i< --input-file< --post-file< -P= --header= --post-data=",
    ),
];

/// What `program` touches when it runs in `directory`.
pub(crate) fn accessed(
    program: &str,
    arguments: &[Word],
    directory: Option<&Path>,
    view: &FileView,
) -> Vec<(Access, Word)> {
    if program == "find" {
        return find::accessed(arguments);
    }
    let Some((kind, specification, rest)) =
        COMMANDS.iter().find_map(|&(names, kind, flags)| Some((kind, flags, after_name(names, program, arguments)?)))
    else {
        return Vec::new();
    };
    let (flags, operands) = options::anywhere(specification, rest);
    if touches_nothing(program, arguments, &flags) {
        return Vec::new();
    }

    let mut files = Vec::new();
    for flag in &flags {
        match flag.takes {
            Some(Takes::Input | Takes::NamedInput) => files.extend(each(Access::Read, flag.value.as_slice())),
            Some(Takes::Output) => files.extend(each(Access::Write, flag.value.as_slice())),
            _ => {}
        }
    }
    let here = [Word::literal(".")];
    let after_first = operands.get(1..).unwrap_or_default();
    files.extend(match kind {
        All(access) => each(access, &operands),
        Listed => each(Access::List, if operands.is_empty() { &here } else { &operands }),
        Search => match if has(&flags, "-e --regexp -f --file --files") { &operands } else { after_first } {
            [] if program == "rg" || has(&flags, "-r -R --recursive") => each(Access::List, &here),
            searched => each(Access::Read, searched),
        },
        Script => scripted(program, &flags, &operands),
        Attribute => each(Access::Write, if has(&flags, "-r -w -x --reference") { &operands } else { after_first }),
        InputThenOutput => [Access::Read, Access::Write].into_iter().zip(operands.iter().cloned()).collect(),
        Copy | Move | Link => transferred(kind, &flags, &operands, directory, view),
        Dd => operands.iter().filter_map(dd_file).collect(),
        Objects if has(&flags, "--batch --batch-command") => vec![(Access::Recall, Word::unknown())],
        Objects => operands.iter().filter_map(object_path).map(|path| (Access::Recall, path)).collect(),
        Urls => {
            let urls = operands.iter().filter(|word| may_be_url(word)).map(|url| (Access::Fetch, url.clone()));
            let sent = flags.iter().filter(|_| program == "curl").filter_map(sent_by_curl);
            sent.map(|file| (Access::Read, file)).chain(urls).collect()
        }
    });
    // To all but these, `-` is the standard input or output.
    if !matches!(kind, All(Access::Delete | Access::Write) | Copy | Move | Link) {
        files.retain(|(_, word)| word.known() != Some("-"));
    }
    files
}

/// The file whose content a flag's value stands for.
fn sent_by_curl(flag: &Flag) -> Option<Word> {
    let (value, is) = (flag.value.as_ref()?, |names| has(std::slice::from_ref(flag), names));
    let file = if is("-d --data --data-binary --json -H --header") {
        value.text.strip_prefix('@')?
    } else if is("--data-urlencode") {
        value.text.split_once('@').filter(|(name, _)| !name.contains('='))?.1
    } else if is("-F --form") {
        value.text.split_once('=')?.1.strip_prefix(['@', '<'])?.split(';').next()?
    } else {
        return None;
    };
    Some(value.with_text(file))
}

fn touches_nothing(program: &str, arguments: &[Word], flags: &[Flag]) -> bool {
    const SUMMARIES: &str = "--stat --name-only --name-status";
    match (program, arguments.first().map_or("", |word| &word.text)) {
        // Any other flag may bring the patch back.
        ("git", "diff") => {
            let is_quiet = |flag: &Flag| is_among(SUMMARIES, &flag.name) || is_among("--cached --staged", &flag.name);
            has(flags, SUMMARIES) && flags.iter().all(is_quiet)
        }
        ("git", "rm" | "mv") => has(flags, "--cached -n --dry-run"),
        ("git", "cat-file") => has(flags, "-e -s -t"),
        ("install", _) => has(flags, "-d --directory"),
        // Further on, it may be a flag's value, or to BSD's programs just another operand.
        (_, first) => matches!(first, "--help" | "--version"),
    }
}

fn each(access: Access, words: &[Word]) -> Vec<(Access, Word)> {
    words.iter().map(|word| (access, word.clone())).collect()
}

fn scripted(program: &str, flags: &[Flag], mut operands: &[Word]) -> Vec<(Access, Word)> {
    let edits = match program {
        "sed" | "gsed" | "perl" => has(flags, "-i --in-place"),
        _ => flags.iter().any(|flag| flag.name == "-i" && flag.value.as_ref().is_some_and(|to| to.text == "inplace")),
    };
    // BSD's `sed -i ''` takes its suffix as a separate argument.
    if edits && operands.first().is_some_and(|suffix| suffix.known() == Some("")) {
        operands = &operands[1..];
    }
    let script_flags = match program {
        "perl" => "-e -E",
        "jq" => "-f --from-file",
        _ => "-e --expression -f --file",
    };
    if !has(flags, script_flags) {
        operands = operands.get(1..).unwrap_or_default();
    }
    let are_files = program != "perl" || has(flags, "-n -p");
    let is_variable = |word: &Word| program.ends_with("awk") && word.text.contains('=');
    let files: Vec<_> = operands.iter().filter(|word| are_files && !is_variable(word)).cloned().collect();
    // Only those before such a flag are files.
    let read = if has(flags, "--args --jsonargs") { Access::Consult } else { Access::Read };
    [each(read, &files), if edits { each(Access::Write, &files) } else { Vec::new() }].concat()
}

fn transferred(
    kind: Operands,
    flags: &[Flag],
    operands: &[Word],
    directory: Option<&Path>,
    view: &FileView,
) -> Vec<(Access, Word)> {
    let target = flags.iter().find(|flag| flag.takes == Some(Takes::Directory)).and_then(|flag| flag.value.as_ref());
    let here = Word::literal(".");
    let (sources, destination) = match (target, operands) {
        (Some(target), _) => (operands, target),
        (None, [only]) if only.is_spread() => (operands, only),
        (None, [_]) if matches!(kind, Link) => (operands, &here),
        (None, [sources @ .., last]) => (sources, last),
        (None, []) => return Vec::new(),
    };
    let is_directory = || {
        let path = directory.unwrap_or(Path::new("")).join(&destination.text);
        let path = view.locate(&path);
        // A call may be judged after it ran, and by then the link that `ln` made may lead to a directory.
        path.is_dir() && !(matches!(kind, Link) && path.is_symlink())
    };
    let goes_inside = !has(flags, "-T --no-target-directory")
        && (target.is_some() || sources.len() > 1 || destination.text.ends_with('/') || is_directory());

    let is_too_long = sources.len().saturating_mul(destination.text.len()) > MAX_DESTINATION_BYTES;

    let mut files = Vec::new();
    for source in sources {
        let written = match (source.known(), destination.known()) {
            _ if is_too_long => Word::unknown(),
            _ if !goes_inside => destination.clone(),
            (Some(source), Some(directory)) => {
                let name = source.trim_end_matches('/').rsplit('/').next().filter(|&name| name != "..");
                Word::literal(format!("{directory}/{}", name.unwrap_or_default()))
            }
            _ => Word::unknown(),
        };
        match kind {
            Link if has(flags, "-s --symbolic") => {}
            Move => files.extend([(Access::Read, source.clone()), (Access::Delete, source.clone())]),
            _ => files.push((Access::Read, source.clone())),
        }
        files.push((if matches!(kind, Copy) { Access::Write } else { Access::Replace }, written));
    }
    files
}

fn dd_file(operand: &Word) -> Option<(Access, Word)> {
    match operand.text.split_once('=')? {
        ("if", file) => Some((Access::Read, operand.with_text(file))),
        ("of", file) => Some((Access::Write, operand.with_text(file))),
        _ => None,
    }
}

/// The path in `REVISION:PATH`, `:PATH` or `:STAGE:PATH`. A colon in braces or after `:/` belongs to the revision.
fn object_path(object: &Word) -> Option<Word> {
    let Some(name) = object.known() else { return Some(Word::unknown()) };
    let mut depth = 0_usize;
    let (revision, path) = name.split_once(|c| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        c == ':' && depth == 0
    })?;
    match (revision, path.as_bytes()) {
        ("", [b'/', ..]) => None,
        ("", [b'0'..=b'3', b':', ..]) => Some(object.with_text(&path[2..])),
        _ => Some(object.with_text(path)),
    }
}

/// Without a scheme, a word may be the value of a flag that is not listed, so it must look like a host's name.
fn may_be_url(word: &Word) -> bool {
    let host = word.text.split(['/', ':']).next().unwrap_or_default();
    word.known().is_none() || word.text.contains("://") || host.contains('.') && !host.starts_with('.')
}
