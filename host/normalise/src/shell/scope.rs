//! The state of the shell at one point in a command line.

use std::path::{Path, PathBuf};

use crate::view::FileView;

/// What a command inherits from those before and around it.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    /// The working directory as the shell spells it. None once it cannot be known.
    pub directory: Option<PathBuf>,
    /// `directory` holds only while the current `&&` chain goes on, since a `cd` in it may fail or be skipped.
    pub presumed: bool,
    pub home: Option<&'a Path>,
    pub is_remote: bool,
    pub view: &'a FileView,
    pub altered: bool,
    pub fed_by: Vec<String>,
}
