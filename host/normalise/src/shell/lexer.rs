//! Removes a word's quotes and expands what can be known of it.

use std::ops::Range;
use std::time::Instant;

use super::expand::{self, Letter};
use super::scope::Scope;
use crate::word::{Certainty, Word};

/// The words of a line that holds no shell syntax at all, as most do. It spares them the parser.
pub(super) fn split_plain(line: &str) -> Option<Vec<Word>> {
    let is_plain = line.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" -_./:=,+@%".contains(&byte));
    let words = line.split_ascii_whitespace();
    (is_plain && !words.clone().next()?.contains('=')).then(|| words.map(Word::literal).collect())
}

/// The variable that a word such as `A=1`, `A+=1` or `A[0]=1` sets.
pub(super) fn assigned_variable(written: &str) -> Option<&str> {
    let (name, rest) = written.split_at(name_length(written));
    let assigns = rest.starts_with('=') || rest.starts_with("+=") || rest.starts_with('[') && rest.contains('=');
    (assigns && name.starts_with(|c: char| !c.is_ascii_digit())).then_some(name)
}

fn name_length(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// The arguments that the word at `span` becomes. None unless the text there is one word whose substitutions are all
/// among `holes`, which is how a mistake of the grammar's comes to light.
pub(super) fn read(
    source: &str,
    span: Range<usize>,
    holes: &[Range<usize>],
    scope: &Scope,
    deadline: Instant,
) -> Option<Vec<Word>> {
    let mut lexer = Lexer {
        source: source.get(..span.end)?,
        offset: span.start,
        holes,
        scope,
        deadline,
        letters: Vec::new(),
        certainty: Certainty::Literal,
    };
    lexer.word()?;
    Some(match lexer.certainty {
        Certainty::Literal => expand::expand(lexer.letters, scope, deadline),
        _ if lexer.letters.iter().any(|letter| letter.is_any("{*?[~")) => vec![Word::spread()],
        certainty => vec![Word { text: expand::spell(&lexer.letters), certainty }],
    })
}

struct Lexer<'a> {
    source: &'a str,
    offset: usize,
    holes: &'a [Range<usize>],
    scope: &'a Scope<'a>,
    deadline: Instant,
    /// Up to the first thing that is not known.
    letters: Vec<Letter>,
    certainty: Certainty,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        self.source.get(self.offset..).unwrap_or_default()
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.offset += c.len_utf8())
    }

    fn skip(&mut self, text: &str) -> bool {
        self.rest().starts_with(text).then(|| self.offset += text.len()).is_some()
    }

    fn push(&mut self, c: char, quoted: bool) {
        if self.certainty == Certainty::Literal {
            self.letters.push(Letter { c, quoted });
        }
    }

    fn push_quoted(&mut self, text: &str) {
        text.chars().for_each(|c| self.push(c, true));
    }

    fn lose_track(&mut self, is_one_word: bool) {
        if self.certainty != Certainty::Spread {
            self.certainty = if is_one_word { Certainty::Unknown } else { Certainty::Spread };
        }
    }

    fn word(&mut self) -> Option<()> {
        while let Some(c) = self.next() {
            match c {
                '\\' => match self.next()? {
                    '\n' => {}
                    escaped => self.push(escaped, true),
                },
                '\'' => {
                    let (quoted, _) = self.rest().split_once('\'')?;
                    self.push_quoted(quoted);
                    self.offset += quoted.len() + 1;
                }
                '"' => self.double_quoted()?,
                '$' if self.skip("\"") => self.double_quoted()?,
                '$' if self.skip("'") => self.c_quoted()?,
                '$' => self.dollar(false)?,
                '`' | '(' => self.unknown_hole(false)?,
                '<' | '>' if self.rest().starts_with('(') => {
                    self.hole()?;
                    self.push_quoted("/dev/fd/63");
                }
                ' ' | '\t' | '\n' | ';' | '&' | '|' | '<' | '>' | ')' => return None,
                _ => self.push(c, false),
            }
        }
        Some(())
    }

    fn double_quoted(&mut self) -> Option<()> {
        loop {
            match self.next()? {
                '"' => return Some(()),
                '\\' => match self.next()? {
                    '\n' => {}
                    escaped @ ('$' | '`' | '"' | '\\') => self.push(escaped, true),
                    other => ['\\', other].into_iter().for_each(|c| self.push(c, true)),
                },
                '$' => self.dollar(true)?,
                '`' => self.unknown_hole(true)?,
                c => self.push(c, true),
            }
        }
    }

    /// The inside of `$'..'`.
    fn c_quoted(&mut self) -> Option<()> {
        loop {
            match self.next()? {
                '\'' => return Some(()),
                '\\' => match self.next()? {
                    'n' => self.push('\n', true),
                    't' => self.push('\t', true),
                    escaped @ ('\\' | '\'' | '"') => self.push(escaped, true),
                    _ => self.lose_track(true),
                },
                c => self.push(c, true),
            }
        }
    }

    fn dollar(&mut self, quoted: bool) -> Option<()> {
        let rest = self.rest();
        let braced = rest.strip_prefix('{').and_then(|inner| inner.split_once('}')).map(|(name, _)| name);
        let name = braced.unwrap_or(&rest[..name_length(rest)]);
        let value = match name {
            "HOME" => self.scope.home,
            "PWD" => self.scope.directory.as_deref(),
            _ => None,
        };
        if let Some(value) = value.and_then(|path| path.to_str()).filter(|value| quoted || !value.contains(' ')) {
            // A short line can repeat a very long directory.
            if Instant::now() > self.deadline {
                return None;
            }
            self.push_quoted(value);
            self.offset += name.len() + braced.map_or_default(|_| "{}".len());
        } else if rest.starts_with(['(', '{', '[']) {
            self.unknown_hole(quoted && !braced.is_some_and(|inner| inner.contains('@')))?;
        } else if rest.starts_with("\\\n") {
            return None;
        } else if !name.is_empty() || rest.starts_with(['@', '*', '#', '?', '-', '$', '!']) {
            self.offset += name.len().max(1);
            self.lose_track(quoted && !rest.starts_with('@'));
        } else {
            self.push('$', true);
        }
        Some(())
    }

    fn unknown_hole(&mut self, is_one_word: bool) -> Option<()> {
        self.lose_track(is_one_word);
        self.hole()
    }

    /// Passes over the hole that the last character opened. The grammar may count the space before it in.
    fn hole(&mut self) -> Option<()> {
        let opening = self.offset - 1;
        let hole = self.holes.get(self.holes.partition_point(|hole| hole.end <= opening))?;
        self.source.get(hole.start..opening).filter(|before| before.trim().is_empty())?;
        self.offset = hole.end;
        Some(())
    }
}
