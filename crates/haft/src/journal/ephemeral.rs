//! Changes to stores that do not outlast their runtime, such as memory.
//!
//! The next runtime has another store at the same path, where those changes never happened. They
//! stay in the log, but only the runtime that made them can take them back.

use std::{collections::BTreeSet, path::Path};

use parking_lot::Mutex;

use super::{CallKey, Change, Journal};
use crate::Error;

/// How many such calls can be undone. Past that, the oldest no longer can.
const MAX_CALLS: usize = 100_000;

/// The calls with which this runtime has changed its own fleeting stores.
#[derive(Default)]
pub(super) struct Ephemeral(Mutex<BTreeSet<CallKey>>);

impl Journal {
    pub(super) fn note_ephemeral(&self, call: CallKey, changes: &[Change]) {
        if changes.iter().any(|change| self.is_ephemeral(&change.path)) {
            let mut calls = self.ephemeral.0.lock();
            calls.insert(call);
            if calls.len() > MAX_CALLS {
                calls.pop_first();
            }
        }
    }

    /// Whether what `call` did to `path` was done to some other runtime's store.
    pub(super) fn is_gone(&self, call: CallKey, path: &Path) -> bool {
        self.is_ephemeral(path) && !self.ephemeral.0.lock().contains(&call)
    }

    fn is_ephemeral(&self, path: &Path) -> bool {
        self.mounts.find(path).is_some_and(|mount| mount.is_ephemeral())
    }
}

pub(super) fn gone(call: &str) -> Error {
    Error::not_found(format!(
        "{call} changed files that only another haft process had, such as in its memory. Name a different call."
    ))
}
