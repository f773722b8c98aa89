//! Why a body gave no text.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a body gave no text, as a program would tell the causes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ErrorKind {
    /// It is binary, damaged or locked.
    Unreadable,
    /// It has no such part as was asked for.
    Invalid,
    /// A size, depth or count is past its limit.
    Limit,
    /// The caller asked to stop.
    Cancelled,
}

/// A body that gave no text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Error {
    /// The cause.
    pub kind: ErrorKind,
    /// Whole sentences for a model: what was wrong, and what to try next.
    pub message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into() }
    }

    pub(crate) fn unreadable(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unreadable, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Limit, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
