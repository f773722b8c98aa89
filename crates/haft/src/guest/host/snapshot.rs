//! A snapshot that the guest keeps, beside its files, for the journal on the host.

use std::sync::Arc;

use blake3::Hash;

use super::Remote;
use crate::{
    Files, Result,
    call::path::normalize,
    guest::{
        connection::{Channel, protocol_error},
        delegated_policy::DelegatedPolicy,
        wire::{Request, SentChange, SnapshotWork},
    },
    journal::{
        Change, Journal,
        track::{Baseline, SnapshotFilter, fetch_contents},
    },
    store::Mounts,
};

pub(super) struct GuestSnapshot {
    /// The guest keeps the snapshot for as long as this is open.
    channel: Channel,
    /// The fingerprint of the rules that it was taken under.
    rules: Hash,
    mounts: Arc<Mounts>,
}

impl GuestSnapshot {
    pub(super) fn take(
        remote: &Remote,
        files: &Files,
        filter: &SnapshotFilter,
    ) -> Result<GuestSnapshot> {
        let request = Request::Snapshot {
            policy: DelegatedPolicy::of(files)?,
            trusts_git: filter.trusts_git,
        };
        let channel = remote.begin(&request, &files.cancel)?;
        channel.outcome::<()>()?;
        Ok(GuestSnapshot {
            channel,
            rules: filter.rules,
            mounts: files.evaluator.paths.mounts.clone(),
        })
    }

    fn contents(&self, hashes: &[Hash]) -> Result<Vec<Vec<u8>>> {
        let hashes = hashes.iter().map(|hash| *hash.as_bytes()).collect();
        self.channel.send(&SnapshotWork::Contents(hashes), Vec::new())?;
        let (lengths, bytes) = self.channel.outcome_with::<Vec<usize>>()?;
        let mut rest = &bytes[..];
        let next = |length| Ok(rest.split_off(..length).ok_or_else(protocol_error)?.to_vec());
        lengths.into_iter().map(next).collect()
    }
}

impl Baseline for GuestSnapshot {
    /// If the guest cannot say, a new one has to be taken.
    fn serves(&self, filter: &SnapshotFilter, _: i64) -> bool {
        let ask = || {
            self.channel
                .send(&SnapshotWork::Serves { trusts_git: filter.trusts_git }, Vec::new())?;
            self.channel.outcome()
        };
        filter.rules == self.rules && ask().unwrap_or(false)
    }

    fn is_current(&self, _: &Journal) -> bool {
        false
    }

    fn refresh(&mut self, journal: &Journal, wants_changes: bool) -> Result<Vec<Change>> {
        self.channel.send(&SnapshotWork::Refresh { wants_changes }, Vec::new())?;
        let mut changes = Vec::new();
        for SentChange { path, before, after } in self.channel.outcome::<Vec<_>>()? {
            let path = normalize(&path.into_path());
            // Otherwise a guest could have undo write a file on another mount.
            if self.mounts.find(&path).is_some_and(|mount| mount.is_remote) {
                changes.push(Change { path, before, after });
            }
        }
        fetch_contents(journal, &changes, |hashes| self.contents(hashes))?;
        Ok(changes)
    }
}
