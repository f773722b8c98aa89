use std::{fmt, io, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A result whose error is, by default, haft's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed, as a program would tell failures apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arguments, or the host's configuration, are wrong.
    InvalidArguments,
    /// A tool, a file or the text to replace does not exist.
    NotFound,
    /// Something is in the way, or changed since the caller saw it.
    Conflict,
    /// The policy or a reviewer refused the call.
    Denied,
    /// The call needs an approval that nobody gave.
    ApprovalRequired,
    /// The call ran out of time.
    Timeout,
    /// The call was cancelled.
    Cancelled,
    /// A size, depth or count is past its limit.
    Limit,
    /// The tool ran and failed.
    Failed,
}

impl ErrorKind {
    /// The name that the command line and MCP use, such as `not_found`.
    pub fn as_str(self) -> &'static str {
        match self {
            ErrorKind::InvalidArguments => "invalid_arguments",
            ErrorKind::NotFound => "not_found",
            ErrorKind::Conflict => "conflict",
            ErrorKind::Denied => "denied",
            ErrorKind::ApprovalRequired => "approval_required",
            ErrorKind::Timeout => "timeout",
            ErrorKind::Cancelled => "cancelled",
            ErrorKind::Limit => "limit",
            ErrorKind::Failed => "failed",
        }
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// What POSIX calls a failure, for a program that uses the workspace as it would a file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Errno {
    #[serde(rename = "ENOENT")]
    Missing,
    #[serde(rename = "EEXIST")]
    Exists,
    #[serde(rename = "EISDIR")]
    IsAFolder,
    #[serde(rename = "ENOTDIR")]
    NotAFolder,
    #[serde(rename = "ENOTEMPTY")]
    NotEmpty,
    #[serde(rename = "ELOOP")]
    Loop,
    #[serde(rename = "EACCES")]
    Access,
    #[serde(rename = "EROFS")]
    ReadOnly,
    #[serde(rename = "ENOSPC")]
    NoSpace,
    #[serde(rename = "ENAMETOOLONG")]
    NameTooLong,
    #[serde(rename = "EINVAL")]
    Invalid,
}

impl Errno {
    fn of(kind: io::ErrorKind) -> Option<Errno> {
        Some(match kind {
            io::ErrorKind::NotFound => Errno::Missing,
            io::ErrorKind::AlreadyExists => Errno::Exists,
            io::ErrorKind::IsADirectory => Errno::IsAFolder,
            io::ErrorKind::NotADirectory => Errno::NotAFolder,
            io::ErrorKind::DirectoryNotEmpty => Errno::NotEmpty,
            io::ErrorKind::PermissionDenied => Errno::Access,
            io::ErrorKind::ReadOnlyFilesystem => Errno::ReadOnly,
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Errno::NoSpace,
            io::ErrorKind::InvalidFilename => Errno::NameTooLong,
            _ => return None,
        })
    }
}

/// A failure: a kind for programs, a message for the model and a source for the operator.
///
/// A good message says what was wrong and what to try next.
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    errno: Option<Errno>,
    message: String,
    data: Option<Value>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// Makes an error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Inner {
            kind,
            errno: None,
            message: message.into(),
            data: None,
            source: None,
        }))
    }

    /// Makes an [`ErrorKind::InvalidArguments`] error.
    pub fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::InvalidArguments, message)
    }

    /// Makes an [`ErrorKind::Failed`] error.
    pub fn failed(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Failed, message)
    }

    /// Makes an [`ErrorKind::NotFound`] error.
    pub fn not_found(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::NotFound, message)
    }

    /// Makes an [`ErrorKind::Conflict`] error.
    pub fn conflict(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Conflict, message)
    }

    /// Makes an [`ErrorKind::Denied`] error.
    pub fn denied(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Denied, message)
    }

    /// Makes an [`ErrorKind::Limit`] error.
    pub fn limit(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Limit, message)
    }

    pub(crate) fn cancelled() -> Error {
        Error::new(ErrorKind::Cancelled, "The call was cancelled.")
    }

    /// Attaches the underlying cause. The model never sees it.
    pub fn with_source(
        mut self,
        source: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        self.0.source = Some(source.into().into());
        self
    }

    /// Attaches data for the host, as [`Output::with_data`](crate::Output::with_data) does.
    pub fn with_data(mut self, data: Value) -> Error {
        self.0.data = Some(data);
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What the model is told.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Data for the host, if the tool gave any.
    pub fn data(&self) -> Option<&Value> {
        self.0.data.as_ref()
    }

    /// Says what the error is about, in front of its message.
    pub(crate) fn about(mut self, subject: impl fmt::Display) -> Error {
        self.0.message = format!("{subject}: {}", self.0.message);
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Error {
        self.0.kind = kind;
        self
    }

    pub(crate) fn with_errno(mut self, errno: impl Into<Option<Errno>>) -> Error {
        self.0.errno = errno.into();
        self
    }

    #[allow(dead_code, reason = "for programs")]
    pub(crate) fn errno(&self) -> Option<Errno> {
        self.0.errno
    }

    /// Adds a sentence to the message.
    pub(crate) fn with_hint(mut self, advice: impl fmt::Display) -> Error {
        self.0.message = format!("{} {advice}", self.0.message);
        self
    }

    /// Adds a remark in brackets, on a line of its own, as an output has them.
    pub(crate) fn with_note(mut self, note: &str) -> Error {
        self.0.message = format!("{}\n[{note}]", self.0.message.trim_end_matches('\n'));
        self
    }

    pub(crate) fn parts_mut(&mut self) -> (&mut String, &mut Option<Value>) {
        (&mut self.0.message, &mut self.0.data)
    }

    /// Describes a panic that was caught in somebody else's code.
    pub(crate) fn panicked(who: &str, payload: &(dyn std::any::Any + Send)) -> Error {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Error::failed(format!("{who} panicked ({text}). This is a bug in it, not in the call."))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.0.kind, self.0.message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        // A reader has no other way to pass one of our own errors on.
        let error = match error.downcast::<Error>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty => ErrorKind::Conflict,
            io::ErrorKind::InvalidFilename => ErrorKind::InvalidArguments,
            io::ErrorKind::TimedOut => ErrorKind::Timeout,
            _ => ErrorKind::Failed,
        };
        Error::new(kind, format!("{error}.")).with_errno(Errno::of(error.kind())).with_source(error)
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Error {
        Error::failed(error.to_string()).with_source(error)
    }
}
