//! The state of reading one command line: the parts so far, the scope, and the limits.

use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use reeve_model::{Part, SimpleCommand};

use super::scope::Scope;
use crate::resolver::Resolver;

const TIME_LIMIT: Duration = Duration::from_millis(100);
const MAX_PARTS: usize = 4096;
const MAX_DEPTH: usize = 64;

/// The shell's command that does nothing. It stands for assignments and expansions that belong to no other.
pub(super) const NO_OP: &str = ":";

pub(super) struct Reader<'a> {
    pub resolver: &'a Resolver,
    pub deadline: Instant,
    depth: usize,
    pub scope: Scope<'a>,
    pub parts: Vec<Part>,
}

impl<'a> Reader<'a> {
    pub fn new(resolver: &'a Resolver, directory: PathBuf) -> Self {
        let scope = Scope {
            view: &resolver.view,
            directory: Some(directory),
            presumed: false,
            home: resolver.home.as_deref(),
            is_remote: resolver.is_remote,
            altered: false,
            fed_by: Vec::new(),
        };
        Self { resolver, deadline: Instant::now() + TIME_LIMIT, depth: 0, scope, parts: Vec::new() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.parts.len() > MAX_PARTS || Instant::now() > self.deadline
    }

    /// Every recursion passes through here, which bounds the stack and the time.
    pub fn read_nested(&mut self, text: &str, read: impl FnOnce(&mut Self)) {
        if self.is_exhausted() {
            return;
        }
        if self.depth == MAX_DEPTH {
            return self.push_opaque_command(text);
        }
        self.depth += 1;
        read(self);
        self.depth -= 1;
    }

    pub fn read_in_subshell(&mut self, read: impl FnOnce(&mut Self)) {
        let outer = self.scope.clone();
        read(self);
        self.scope = outer;
    }

    /// Reads code that may not run. Returns whether it made the working directory unknown.
    pub fn read_conditional(&mut self, read: impl FnOnce(&mut Self)) -> bool {
        let before = self.scope.directory.clone();
        read(self);
        let moved = self.scope.directory != before;
        if moved {
            self.scope.directory = None;
        }
        moved
    }

    pub fn assign_variable(&mut self, variable: &str) {
        self.scope.altered = true;
        match variable {
            "HOME" => self.scope.home = None,
            "PWD" | "CDPATH" => self.scope.directory = None,
            _ => {}
        }
    }

    /// Records that later commands receive the output of the commands in `parts[first..]`.
    pub fn pipe_output_from(&mut self, first: usize) {
        for part in &self.parts[first..] {
            if let Part::Command(SimpleCommand { words, .. }) = part
                && let Some(program) = words.first()
                && !self.scope.fed_by.contains(program)
            {
                self.scope.fed_by.push(program.clone());
            }
        }
    }

    pub fn push_command(&mut self, text: &str, words: Vec<String>, opaque: bool) {
        let (altered, fed_by) = (self.scope.altered, self.scope.fed_by.clone());
        self.parts.push(Part::Command(SimpleCommand { text: text.into(), words, opaque, altered, fed_by }));
    }

    /// Adds a command whose words are all unknown.
    pub fn push_opaque_command(&mut self, text: &str) {
        self.push_command(text, Vec::new(), true);
    }

    pub fn discard_presumed_directory(&mut self) {
        if mem::take(&mut self.scope.presumed) {
            self.scope.directory = None;
        }
    }
}
