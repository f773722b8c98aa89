//! Counting the times that the guest has been out of reach.

use parking_lot::Mutex;

use crate::{Error, backend::Outage};

#[derive(Default)]
pub(super) struct Outages {
    last: Mutex<Option<Outage>>,
}

impl Outages {
    /// Gives the error back.
    pub(super) fn add(&self, error: Error) -> Error {
        let mut last = self.last.lock();
        let number = last.as_ref().map_or(1, |last| last.number + 1);
        *last = Some(Outage { number, error: error.clone() });
        error
    }

    pub(super) fn last(&self) -> Option<Outage> {
        self.last.lock().clone()
    }
}
