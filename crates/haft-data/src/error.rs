//! Why a question has no answer.

use std::fmt;

use haft_wording::{clip, one_line};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a question has no answer, as a program would tell the causes apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The input is wrong, or could be read in more than one way.
    Invalid,
    /// A path leads to nothing.
    NotFound,
    /// A size, a depth or the amount of work is past its limit.
    Limit,
    /// The caller asked to stop.
    Cancelled,
}

/// A question that has no answer.
#[derive(Debug)]
pub struct Error {
    /// The cause.
    pub kind: ErrorKind,
    /// Whole sentences for a model: what was wrong, and what to try next.
    pub message: String,
    /// The error of a library behind this one, for the operator.
    pub source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error { kind, message: message.into(), source: None }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn limit(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Limit, message)
    }

    /// Says what the error is about, in front of its message.
    pub(crate) fn about(self, subject: &str) -> Error {
        Error { message: format!("{subject}: {}", self.message), ..self }
    }

    /// Adds a sentence to the message.
    pub(crate) fn with_hint(self, hint: impl fmt::Display) -> Error {
        Error { message: format!("{} {hint}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// The error of a parser that wanted `what` where the input goes on with `rest`.
///
/// It quotes the place, since models count characters badly.
pub(crate) fn expected(what: &str, rest: &str) -> Error {
    Error::invalid(match rest {
        "" => format!("Expected {what} at the end."),
        _ => format!("Expected {what} at `{}`.", one_line(&clip(rest, 30))),
    })
}

/// The error for a time that the calendar cannot hold.
pub(crate) fn out_of_calendar(error: jiff::Error) -> Error {
    let message = "That is outside the range from -9999-01-03 to 9999-12-29.";
    Error { source: Some(error.into()), ..Error::limit(message) }
}
