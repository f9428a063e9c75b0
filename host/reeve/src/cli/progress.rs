//! A running task on the screen: the worker's text on stdout, everything else on stderr, and at a terminal a live line.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use console::Style;
use indicatif::{ProgressBar, ProgressStyle};
use reeve_model::{Event, Progress as State, Status};

use super::output;
use crate::view;

/// What becomes of the worker's text.
#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Streamed,
    /// Printed at the end, since a fallback may replace the attempt that wrote it.
    LastAttempt,
    Dropped,
}

pub struct Progress {
    text: Text,
    at_terminal: bool,
    started: Instant,
    spinner: Option<ProgressBar>,
    step: String,
    tool: String,
    plan: Vec<String>,
    /// Text not printed yet: a part of a line under the spinner, or an attempt's whole.
    unprinted: String,
    mid_line: bool,
    /// The ending of an attempt, which is news only if another follows.
    ending: Option<String>,
    /// While a prompt is on the screen, what would have been printed.
    deferred: Option<Vec<Event>>,
}

impl Progress {
    pub fn new(text: Text) -> Self {
        let mut progress = Self {
            text,
            at_terminal: std::io::stderr().is_terminal(),
            started: Instant::now(),
            spinner: None,
            step: String::new(),
            tool: "queued".into(),
            plan: Vec::new(),
            unprinted: String::new(),
            mid_line: false,
            ending: None,
            deferred: None,
        };
        progress.resume();
        progress
    }

    pub fn show(&mut self, event: Event) {
        if let Some(deferred) = &mut self.deferred {
            return deferred.push(event);
        }
        let mut line = view::event(&event);
        match &event {
            Event::Text { text } => return self.say(&view::text(text)),
            Event::Thought { .. } | Event::Usage(_) => return,
            Event::Started { .. } => {
                (self.tool, self.mid_line) = (String::new(), false);
                self.unprinted.clear();
                line = Some(self.ending.take().into_iter().chain(line).collect::<Vec<_>>().join("\n"));
            }
            Event::Ended { status, .. } => self.ending = line.take().filter(|_| *status == Status::Failed),
            Event::Tool(call) if matches!(call.status, State::Completed | State::Failed) => self.tool.clear(),
            Event::Tool(_) | Event::CheckStarted { .. } if self.at_terminal => {
                self.tool = line.take().unwrap_or_default()
            }
            Event::Check(_) => self.tool.clear(),
            Event::Plan { entries } => {
                let done = entries.iter().filter(|entry| entry.status == State::Completed).count();
                let current =
                    entries.iter().find(|entry| entry.status == State::Running).map_or("", |entry| &entry.text);
                self.step = format!("[{done}/{}] {} ", entries.len(), view::line(current));
                // Progress on the same plan shows in the live line alone.
                let steps: Vec<_> = entries.iter().map(|entry| entry.text.clone()).collect();
                line.take_if(|_| std::mem::replace(&mut self.plan, steps) == self.plan);
            }
            _ => {}
        }
        self.end_line();
        if let Some(line) = line {
            let style = if matches!(event, Event::Decision(_) | Event::Notice { .. }) {
                Style::new().yellow()
            } else {
                Style::new().dim()
            };
            self.above(|| output::err(&format!("{}\n", style.for_stderr().apply_to(line))));
        }
        self.spinner.iter().for_each(|spinner| spinner.set_message(format!("{}{}", self.step, self.tool)));
    }

    fn say(&mut self, text: &str) {
        if self.text == Text::Dropped || text.is_empty() {
            return;
        }
        self.unprinted += text;
        self.mid_line = !text.ends_with('\n');
        // The spinner redraws the line that the cursor is on, so it must not share one with text.
        let ready = match self.text {
            Text::Streamed if self.spinner.is_some() => {
                text.rfind('\n').map_or(0, |at| self.unprinted.len() - text.len() + at + 1)
            }
            Text::Streamed => self.unprinted.len(),
            Text::LastAttempt | Text::Dropped => 0,
        };
        if ready > 0 {
            self.above(|| _ = output::out(&self.unprinted[..ready]));
            self.unprinted.drain(..ready);
        }
    }

    fn end_line(&mut self) {
        if self.mid_line {
            self.say("\n");
        }
    }

    fn above(&self, print: impl FnOnce()) {
        match &self.spinner {
            Some(spinner) => spinner.suspend(print),
            None => print(),
        }
    }

    /// Leaves the screen to a prompt.
    pub fn pause(&mut self) {
        self.end_line();
        self.spinner.take().iter().for_each(ProgressBar::finish_and_clear);
        self.deferred.get_or_insert_default();
    }

    pub fn resume(&mut self) {
        if self.at_terminal && self.spinner.is_none() {
            let style = ProgressStyle::with_template("{spinner:.cyan} {elapsed:.dim} {wide_msg}")
                .expect("the template is valid");
            let spinner = ProgressBar::new_spinner()
                .with_style(style)
                .with_elapsed(self.started.elapsed())
                .with_message(self.tool.clone());
            spinner.enable_steady_tick(Duration::from_millis(100));
            self.spinner = Some(spinner);
        }
        self.deferred.take().into_iter().flatten().for_each(|event| self.show(event));
    }

    pub fn finish(mut self) {
        self.resume();
        self.pause();
        let _ = output::out(&self.unprinted);
    }
}
