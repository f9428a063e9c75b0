//! Puts a pending request to the person at the terminal.

use std::io::{BufRead, BufReader, IsTerminal};

use console::Style;
use reeve_model::{Answer, PendingRequest};
use tokio::sync::mpsc;

use crate::view;

pub fn is_possible() -> bool {
    std::io::stderr().is_terminal() && std::fs::File::open(reeve_platform::TERMINAL).is_ok()
}

/// The request, with its edits as a coloured diff.
pub fn describe(pending: &PendingRequest, plain: &Style) -> String {
    coloured(&view::edits(pending), plain) + &view::pending(pending)
}

pub fn coloured(diff: &str, plain: &Style) -> String {
    let line = |line: &str| {
        let style = match line.as_bytes().first() {
            Some(b'+') => plain.clone().green(),
            Some(b'-') => plain.clone().red(),
            Some(b'@') => plain.clone().cyan(),
            _ => plain.clone(),
        };
        format!("{}\n", style.apply_to(view::text(line)))
    };
    diff.lines().map(line).collect()
}

/// One request being answered, a line at a time.
pub struct Dialogue {
    pub pending: PendingRequest,
    answers: Vec<String>,
}

impl Dialogue {
    pub fn new(pending: PendingRequest) -> Self {
        Self { pending, answers: Vec::new() }
    }

    pub fn prompt(&self) -> String {
        let prefixes: Vec<_> =
            self.pending.prefixes.iter().map(|words| format!("`{}`", view::line(&words.join(" ")))).collect();
        match self.pending.questions.get(self.answers.len()) {
            Some(question) => format!("{} ", view::line(&question.text)),
            None if prefixes.is_empty() => "Allow? [y]es, [n]o [reason]: ".into(),
            None => format!("Allow? [y]es, [a]lways {} in this task, [n]o [reason]: ", prefixes.join(", ")),
        }
    }

    /// None if it has to ask again, or has more to ask.
    pub fn take(&mut self, line: &str) -> Option<Answer> {
        let line = Some(line.trim()).filter(|line| !line.is_empty())?;
        if !self.pending.questions.is_empty() {
            self.answers.push(line.into());
            return (self.answers.len() == self.pending.questions.len()).then(|| Answer::Text(self.answers.clone()));
        }
        let (word, reason) = line.split_once(' ').map_or((line, None), |(word, rest)| (word, Some(rest.into())));
        match (word.trim_end_matches(',').to_lowercase().as_str(), reason) {
            ("y" | "yes" | "allow", None) => Some(Answer::Allow),
            ("a" | "always", None) if !self.pending.prefixes.is_empty() => Some(Answer::AllowPrefix),
            ("n" | "no" | "deny", reason) => Some(Answer::Deny(reason)),
            _ => None,
        }
    }
}

/// Reads the terminal only when told to, so that a task in the background of a shell is not stopped for it.
#[derive(Default)]
pub struct Keyboard(Option<mpsc::Receiver<String>>);

impl Keyboard {
    /// Drops what was typed ahead, which was not meant for the prompt that is about to be shown.
    pub fn listen(&mut self) {
        let terminal = reeve_platform::open_terminal_input();
        self.0.get_or_insert_with(|| {
            let (sender, receiver) = mpsc::channel(1);
            std::thread::spawn(move || {
                BufReader::new(terminal.ok()?).lines().next()?.ok().map(|line| sender.blocking_send(line))
            });
            receiver
        });
    }

    /// None at the end of input. Cancel-safe.
    pub async fn line(&mut self) -> Option<String> {
        let Some(receiver) = &mut self.0 else { return std::future::pending().await };
        let line = receiver.recv().await;
        self.0 = None;
        line
    }
}
