//! What the workspace is compared with, wherever that is kept.

#[cfg(feature = "guest")]
use super::distant::Distant;
use super::{SnapshotFilter, snapshot::Snapshot};
use crate::{
    Cancel, Result,
    journal::{Change, Journal},
};

/// Its methods are those of [`Snapshot`].
pub(super) enum Reference {
    Here(Box<Snapshot>),
    #[cfg(feature = "guest")]
    InGuest(Distant),
}

impl Reference {
    pub(super) fn take(
        journal: &Journal,
        filter: SnapshotFilter,
        cleanups: i64,
        cancel: &Cancel,
    ) -> Result<Reference> {
        #[cfg(feature = "guest")]
        if let Some(guest) = journal.mounts.guest() {
            return Distant::take(guest, filter, cancel).map(Reference::InGuest);
        }
        Ok(Reference::Here(Box::new(Snapshot::take(journal, filter, cleanups, cancel)?)))
    }

    pub(super) fn serves(&self, filter: &SnapshotFilter, cleanups: i64) -> bool {
        match self {
            Reference::Here(snapshot) => snapshot.serves(filter, cleanups),
            #[cfg(feature = "guest")]
            Reference::InGuest(snapshot) => snapshot.serves(filter),
        }
    }

    pub(super) fn is_current(&self, journal: &Journal) -> bool {
        matches!(self, Reference::Here(snapshot) if snapshot.is_current(journal))
    }

    pub(super) fn refresh(
        &mut self,
        journal: &Journal,
        wants_changes: bool,
    ) -> Result<Vec<Change>> {
        match self {
            Reference::Here(snapshot) => snapshot.refresh(journal, wants_changes),
            #[cfg(feature = "guest")]
            Reference::InGuest(snapshot) => snapshot.refresh(journal, wants_changes),
        }
    }
}
