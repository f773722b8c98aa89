//! What any conversation may carry: paths, and the outcome of what was asked.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Channel;
use crate::{Error, ErrorKind, Result, call::Errno};

/// A path, which need not be text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WirePath(#[serde(with = "crate::call::path::stored")] PathBuf);

impl WirePath {
    pub(crate) fn of(path: impl AsRef<Path>) -> WirePath {
        WirePath(path.as_ref().to_owned())
    }

    pub(crate) fn into_path(self) -> PathBuf {
        self.0
    }
}

type Answer<T> = Result<T, (ErrorKind, Option<Errno>, String)>;

impl Channel {
    /// Gives the host the outcome of what it asked for.
    pub(crate) fn answer(&self, outcome: Result<impl Serialize>) {
        self.answer_with(outcome.map(|value| (value, Vec::new())));
    }

    pub(crate) fn answer_with<T: Serialize>(&self, outcome: Result<(T, Vec<u8>)>) {
        let sent = outcome.and_then(|(value, bytes)| self.send(&Answer::Ok(value), bytes));
        if let Err(error) = sent {
            _ = self.send(
                &Answer::<()>::Err((error.kind(), error.errno(), error.message().into())),
                Vec::new(),
            );
        }
    }

    /// Waits for the guest's answer.
    pub(crate) fn outcome<T: DeserializeOwned>(&self) -> Result<T> {
        self.outcome_with().map(|(value, _)| value)
    }

    pub(crate) fn outcome_with<T: DeserializeOwned>(&self) -> Result<(T, Vec<u8>)> {
        let (answer, bytes) = self.receive::<Answer<T>>()?;
        answer
            .map(|value| (value, bytes))
            .map_err(|(kind, errno, message)| Error::new(kind, message).with_errno(errno))
    }
}
