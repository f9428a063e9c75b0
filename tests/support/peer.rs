//! A front-end process that reads and writes JSON Lines.

use std::fmt::Display;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use super::Value;

pub struct Peer {
    pub process: Child,
    lines: Lines<BufReader<ChildStdout>>,
    /// The size of the last line received.
    pub last_bytes: usize,
}

impl Peer {
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stdin(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines, last_bytes: 0 }
    }

    pub fn send(&mut self, line: impl Display) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    pub fn receive(&mut self) -> Value {
        let line = self.lines.next().expect("the front end's output ended").unwrap();
        self.last_bytes = line.len();
        line.parse().unwrap_or_else(|error| panic!("{error}: {line}"))
    }
}

/// Closes the front end's input, and waits for it to exit.
impl Drop for Peer {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}
