//! The ways in which a command uses a file.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Read,
    /// Reads it if it is a directory. Of a file it sees only the name and size.
    List,
    /// Reads it if it is a file. The word may as well name something else, such as a revision.
    Consult,
    /// Reads it from git's history or index. Unless it begins with `./` or `../`, it starts at the repository's top.
    Recall,
    Write,
    /// Writes it without following a link of that name.
    Replace,
    Delete,
    /// The word is a URL.
    Fetch,
}
