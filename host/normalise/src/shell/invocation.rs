//! Works out what a list of arguments runs, and which files that touches.

use std::iter;
use std::path::{Path, PathBuf};

use super::access::{self, base_for};
use super::lexer;
use super::reader::Reader;
use crate::access::Access;
use crate::path;
use crate::programs::options::{Flag, Takes};
use crate::programs::wrappers::{self, Inner};
use crate::programs::{files, find, globals, is_among};
use crate::word::Word;

/// Where the system's own shells and wrappers are. Agents name them by path, which changes nothing.
const SYSTEM_DIRECTORIES: &str = "/bin/ /usr/bin/ /usr/local/bin/ /opt/homebrew/bin/";
const WINDOWS_DIRECTORIES: [&str; 2] =
    [r"C:\Windows\System32\WindowsPowerShell\v1.0\", r"C:\Program Files\PowerShell\7\"];

/// As a program's name, one of these means that the grammar lost its way.
const KEYWORDS: &str = "! case coproc do done elif else esac fi for function if select then until while";

/// Reads the script that a command such as `eval` or `sh -c` is given.
type ScriptReader = fn(&mut Reader, &str);

pub(super) fn read_invocation(reader: &mut Reader, text: &str, words: &[Word], read_script: ScriptReader) {
    let Some(written) = words.first().and_then(Word::certain) else { return reader.push_opaque_command(text) };
    let (location, file) = written.split_at(written.rfind(['/', '\\']).map_or_default(|slash| slash + 1));
    let name = without_extension(file);
    if name.is_empty() || name.starts_with(['-', '=']) || name.contains(['{', '}']) || is_among(KEYWORDS, name) {
        return reader.push_opaque_command(text);
    }
    let program = name.to_ascii_lowercase();
    let (flags, arguments) = globals::split(&program, &words[1..]);
    let call = Call { text, name, program: &program, location, arguments: &arguments };

    reader.read_nested(text, |reader| match call.program {
        "cd" | "pushd" | "popd" | "export" | "declare" | "typeset" | "local" | "readonly" | "unset" | "read"
        | "source" | "." | "eval"
            if written == program =>
        {
            read_builtin(reader, &call, read_script);
        }
        // What these wrap runs in the same shell, so it may be a `cd`.
        "builtin" | "command" | "time" if written == program => read_program(reader, &call, read_script),
        _ => reader.read_in_subshell(|reader| {
            apply_flags(reader, &flags);
            read_program(reader, &call, read_script);
        }),
    });
}

/// Reads a command that changes the shell that runs it.
fn read_builtin(reader: &mut Reader, call: &Call, read_script: ScriptReader) {
    let Call { text, program, arguments, .. } = *call;
    let (words, opaque) = call.words();
    let runs_script = matches!(program, "source" | ".");
    reader.push_command(text, words, opaque || runs_script);
    match program {
        "cd" | "pushd" | "popd" => change_directory(reader, program, arguments),
        "eval" => {
            if let Some(script) = arguments.iter().map(Word::certain).collect::<Option<Vec<_>>>() {
                read_script(reader, &script.join(" "));
            }
            reader.push_opaque_command(text);
        }
        _ if runs_script => {
            match arguments.first().filter(|script| wrappers::is_script_file(script)) {
                Some(script) => access::push_accesses_here(reader, text, &[(Access::Read, script.clone())]),
                None => reader.push_opaque_command(text),
            }
            reader.scope.altered = true;
        }
        _ => arguments
            .iter()
            .for_each(|word| reader.assign_variable(lexer::assigned_variable(&word.text).unwrap_or(&word.text))),
    }
}

fn change_directory(reader: &mut Reader, program: &str, arguments: &[Word]) {
    let target = match arguments {
        [] if program == "cd" => reader.scope.home.map(Path::to_owned),
        [target] | [_, target] if program != "popd" && (arguments.len() == 1 || arguments[0].text == "--") => {
            resolve_directory(reader, target).filter(|_| !target.text.starts_with(['-', '+']))
        }
        _ => None,
    };
    // Unlike the system, `cd` takes `..` by its spelling.
    reader.scope.directory = target.map(|target| path::without_dots(&target));
    reader.scope.presumed |= reader.scope.is_remote
        || !reader.scope.directory.as_deref().is_some_and(|path| reader.scope.view.locate(path).is_dir());
}

fn resolve_directory(reader: &Reader, word: &Word) -> Option<PathBuf> {
    let path = Path::new(word.known()?);
    Some(base_for(path, reader.scope.directory.as_deref())?.join(path))
}

/// Applies the flags that are left out of a command's words.
fn apply_flags(reader: &mut Reader, flags: &[Flag]) {
    for flag in flags {
        reader.scope.altered |= flag.alters || flag.value.as_ref().is_some_and(|value| value.known().is_none());
        if let (Some(Takes::Directory), Some(value)) = (flag.takes, &flag.value) {
            reader.scope.directory = resolve_directory(reader, value);
        }
    }
}

fn read_program(reader: &mut Reader, call: &Call, read_script: ScriptReader) {
    let Call { text, name, program, location, arguments } = *call;
    let (words, opaque) = call.words();
    let Some(wrapped) = wrappers::unwrap(program, arguments) else {
        reader.scope.altered |= !location.is_empty();
        reader.push_command(text, words, opaque);
        let directory = reader.scope.directory.as_deref();
        access::push_accesses_here(reader, text, &files::accessed(program, arguments, directory, reader.scope.view));
        if program == "find" {
            read_find_commands(reader, text, arguments, read_script);
        }
        return;
    };

    let is_systems = is_among(SYSTEM_DIRECTORIES, location)
        || WINDOWS_DIRECTORIES.iter().any(|directory| directory.eq_ignore_ascii_case(location));
    reader.scope.altered |= name != program || !(location.is_empty() || is_systems);
    // An altered wrapper is shown so that a verdict on the text of the inner command never covers it.
    if wrapped.is_shown || reader.scope.altered || matches!(wrapped.inner, Inner::Unreadable) {
        reader.push_command(text, words, opaque);
    }
    apply_flags(reader, &wrapped.flags);
    reader.scope.altered |= wrapped.alters;
    match wrapped.inner {
        Inner::Command(words) => read_invocation(reader, text, &words, read_script),
        Inner::Script(script) => read_script(reader, &script),
        Inner::Unreadable => reader.push_opaque_command(text),
    }
}

fn read_find_commands(reader: &mut Reader, text: &str, arguments: &[Word], read_script: ScriptReader) {
    for (words, runs_elsewhere) in find::commands(arguments) {
        reader.read_in_subshell(|reader| {
            reader.scope.directory.take_if(|_| runs_elsewhere);
            read_invocation(reader, text, &words, read_script);
        });
    }
}

#[derive(Clone, Copy)]
struct Call<'a> {
    text: &'a str,
    /// The program's bare name, in the case that it was written in.
    name: &'a str,
    /// The same in lower case, as some file systems find it by any.
    program: &'a str,
    /// The directory that it was given with, if any.
    location: &'a str,
    arguments: &'a [Word],
}

impl Call<'_> {
    /// The words that are known, and whether more follow.
    fn words(&self) -> (Vec<String>, bool) {
        let known = self.arguments.iter().map_while(Word::known);
        let words: Vec<_> = iter::once(self.name).chain(known).map(String::from).collect();
        let opaque = words.len() <= self.arguments.len();
        (words, opaque)
    }
}

fn without_extension(file: &str) -> &str {
    match file.rsplit_once('.') {
        Some((name, extension)) if is_among("exe cmd", &extension.to_ascii_lowercase()) => name,
        _ => file,
    }
}
