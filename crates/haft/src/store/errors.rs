//! The errors that a [`Store`](super::Store) gives, in the words that the built-in stores use.
//!
//! None names the path: the workspace puts it in front.

use super::Kind;
use crate::{Error, call::Errno};

/// Nothing is at the path, or at the folder that should hold it. Its kind is
/// [`NotFound`](crate::ErrorKind::NotFound).
pub fn missing() -> Error {
    Error::not_found("no such file or folder.").with_errno(Errno::Missing)
}

/// A regular file is needed, and this is what was found. Its kind is
/// [`InvalidArguments`](crate::ErrorKind::InvalidArguments).
pub fn not_a_file(found: Kind) -> Error {
    Error::invalid(match found {
        Kind::Folder => "this is a folder, not a file.",
        Kind::Link => "this is a link, not a file.",
        _ => "this is a pipe, socket or device, not a regular file.",
    })
    .with_errno(if found == Kind::Folder { Errno::IsAFolder } else { Errno::Invalid })
}

/// A folder is needed, and something else was found. Its kind is
/// [`InvalidArguments`](crate::ErrorKind::InvalidArguments).
pub fn not_a_folder() -> Error {
    Error::invalid("a file stands where this path needs a folder.").with_errno(Errno::NotAFolder)
}

/// The path had to be free. Its kind is [`Conflict`](crate::ErrorKind::Conflict).
pub fn already_there() -> Error {
    Error::conflict("something is there already.").with_errno(Errno::Exists)
}

/// What is at the path is not what was [expected](super::Expect). Its kind is
/// [`Conflict`](crate::ErrorKind::Conflict).
pub fn changed() -> Error {
    Error::conflict("another program changed it meanwhile. Read it again.")
}

/// The folder to remove still holds something. Its kind is
/// [`Conflict`](crate::ErrorKind::Conflict).
pub fn not_empty() -> Error {
    Error::conflict("the folder is not empty.").with_errno(Errno::NotEmpty)
}

/// The store takes no changes. Its kind is [`Denied`](crate::ErrorKind::Denied).
pub fn read_only() -> Error {
    Error::denied("this store is read-only.").with_errno(Errno::ReadOnly)
}

pub(crate) fn being_written() -> Error {
    Error::conflict(
        "a running command has it open for writing, and would lose what it writes next. Wait for \
         that command or stop it, then retry.",
    )
}
