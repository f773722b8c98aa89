//! Changes to stores that do not outlast their runtime, such as memory.
//!
//! The next runtime has another store at the same path, where those changes never happened. They
//! stay in the log, but only the runtime that made them can take them back.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use super::{CallKey, Event, Journal};
use crate::Error;

/// How many such calls can be undone. Past that, the oldest no longer can.
const MAX_CALLS: usize = 100_000;

/// The calls with which this runtime has changed its own fleeting stores.
#[derive(Default)]
pub(super) struct Ephemeral(Mutex<BTreeSet<CallKey>>);

impl Journal {
    pub(super) fn note_ephemeral(&self, call: CallKey, events: &[Event]) {
        if events.iter().any(|event| self.is_ephemeral(event)) {
            let mut calls = self.ephemeral.0.lock();
            calls.insert(call);
            if calls.len() > MAX_CALLS {
                calls.pop_first();
            }
        }
    }

    /// Whether an event of `call` happened to some other runtime's store.
    pub(super) fn is_gone(&self, call: CallKey, event: &Event) -> bool {
        self.is_ephemeral(event) && !self.ephemeral.0.lock().contains(&call)
    }

    fn is_ephemeral(&self, event: &Event) -> bool {
        let mut mounts = event.paths().into_iter().filter_map(|path| self.mounts.find(path));
        mounts.any(|mount| mount.is_ephemeral())
    }

    pub(super) fn has_ephemeral_stores(&self) -> bool {
        self.mounts.workspace().any(|mount| mount.is_ephemeral())
    }
}

pub(super) fn gone(call: &str) -> Error {
    Error::not_found(format!(
        "{call} changed files that only another haft process had, such as in its memory. Name a different call."
    ))
}
