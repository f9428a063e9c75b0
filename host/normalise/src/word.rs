//! The arguments of a command, after expansion.

/// One argument, as its program will receive it.
#[derive(Clone, Debug)]
pub(crate) struct Word {
    /// If the word is not known, as much of its beginning as is.
    pub text: String,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Certainty {
    Literal,
    /// From a glob: right for the files that exist now.
    Matched,
    /// One unknown argument.
    Unknown,
    /// Any number of unknown arguments.
    Spread,
}

impl Word {
    pub fn literal(text: impl Into<String>) -> Self {
        Self { text: text.into(), certainty: Certainty::Literal }
    }

    pub fn unknown() -> Self {
        Self { text: String::new(), certainty: Certainty::Unknown }
    }

    pub fn spread() -> Self {
        Self { text: String::new(), certainty: Certainty::Spread }
    }

    /// Another part of the same argument, such as the value in `--flag=value`.
    pub fn with_text(&self, text: &str) -> Self {
        Self { text: text.into(), certainty: self.certainty }
    }

    pub fn known(&self) -> Option<&str> {
        (self.certainty <= Certainty::Matched).then_some(&self.text)
    }

    /// For programs, subcommands and scripts, which a file made earlier in the line must not be able to choose.
    pub fn certain(&self) -> Option<&str> {
        (self.certainty == Certainty::Literal).then_some(&self.text)
    }

    pub fn is_spread(&self) -> bool {
        self.certainty == Certainty::Spread
    }
}
