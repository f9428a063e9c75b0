//! Reads a command line into parts, without running any of it.
//!
//! `parse` builds the syntax tree and `walk` traverses it. `simple` and `lexer` turn each simple command into its
//! arguments, `invocation` determines what those run, and `access` which files they use. `reader` collects the parts.
//! Wherever the tree and the text disagree, the result is an opaque command.

mod access;
mod expand;
mod invocation;
mod lexer;
mod parse;
mod reader;
mod scope;
mod simple;
mod statement;
mod substitution;
mod walk;

use std::path::PathBuf;

use reeve_model::Part;

use crate::programs::powershell;
use crate::resolver::Resolver;
use reader::{NO_OP, Reader};

pub(crate) fn read(resolver: &Resolver, line: &str, directory: PathBuf) -> Vec<Part> {
    let mut reader = Reader::new(resolver, directory);
    walk::read_script(&mut reader, line);
    if reader.is_exhausted() {
        reader.parts.clear();
        reader.push_opaque_command(line);
    } else if cfg!(windows) && !powershell::is_portable(line) {
        reader.push_opaque_command(line);
    } else if reader.parts.is_empty() {
        reader.push_command(line, vec![NO_OP.into()], false);
    }
    reader.parts
}
