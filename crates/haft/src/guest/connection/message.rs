//! What any conversation may carry: paths, and the outcome of what was asked.

use std::{
    ffi::OsString,
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::Channel;
use crate::{Error, ErrorKind, Result};

/// A path, which need not be text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum WirePath {
    Text(String),
    Bytes(Vec<u8>),
}

impl WirePath {
    pub(crate) fn of(path: impl AsRef<Path>) -> WirePath {
        let path = path.as_ref().as_os_str();
        path.to_str().map_or_else(
            || WirePath::Bytes(path.as_encoded_bytes().into()),
            |it| WirePath::Text(it.into()),
        )
    }

    pub(crate) fn into_path(self) -> PathBuf {
        match self {
            WirePath::Text(text) => text.into(),
            WirePath::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }
    }
}

type Answer<T> = Result<T, (ErrorKind, String)>;

impl Channel {
    /// Gives the host the outcome of what it asked for.
    pub(crate) fn answer(&self, outcome: Result<impl Serialize>) {
        self.answer_with(outcome.map(|value| (value, Vec::new())));
    }

    pub(crate) fn answer_with<T: Serialize>(&self, outcome: Result<(T, Vec<u8>)>) {
        let sent = outcome.and_then(|(value, bytes)| self.send(&Answer::Ok(value), bytes));
        if let Err(error) = sent {
            _ = self.send(&Answer::<()>::Err((error.kind(), error.message().into())), Vec::new());
        }
    }

    /// Waits for the guest's answer.
    pub(crate) fn outcome<T: DeserializeOwned>(&self) -> Result<T> {
        self.outcome_with().map(|(value, _)| value)
    }

    pub(crate) fn outcome_with<T: DeserializeOwned>(&self) -> Result<(T, Vec<u8>)> {
        let (answer, bytes) = self.receive::<Answer<T>>()?;
        answer.map(|value| (value, bytes)).map_err(|(kind, message)| Error::new(kind, message))
    }
}
