//! A baseline that a guest keeps, beside its files, for the journal on its host.
//!
//! The guest's own journal is only a place for the baseline's copies. Whatever an undo may need is
//! fetched as soon as a change is found, so it outlives the connection.

use std::{collections::HashSet, sync::Arc};

use blake3::Hash;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SnapshotFilter, snapshot::Snapshot};
use crate::{
    Cancel, Result,
    call::path::normalize,
    journal::{
        Change, Journal, State,
        contents::{BATCH_BYTES, renew},
        db::{
            Statements, {self},
        },
        quota::{
            Quota, {self},
        },
    },
    link::{Channel, MAX_PART, WirePath, protocol_error},
    store,
};

/// No more contents than this are asked for at once.
const BATCH_FILES: usize = 4096;

#[derive(Serialize, Deserialize)]
enum Question {
    Serves(Value, bool),
    Refresh {
        wants_changes: bool,
    },
    /// Answered with the lengths of the first few, which are attached end to end.
    Contents(Vec<[u8; 32]>),
}

type Sent = (WirePath, State, State);

pub(super) struct Distant(Channel);

impl Distant {
    pub(super) fn take(
        guest: &dyn store::Distant,
        filter: SnapshotFilter,
        cancel: &Cancel,
    ) -> Result<Distant> {
        let channel = guest.track(filter.policy, filter.trusts_git)?;
        channel.wait_unless(cancel)?;
        channel.outcome().map(|()| Distant(channel))
    }

    pub(super) fn serves(&self, filter: &SnapshotFilter) -> bool {
        let asked =
            self.0.send(&Question::Serves(filter.policy.clone(), filter.trusts_git), Vec::new());
        asked.and_then(|()| self.0.outcome()).unwrap_or(false)
    }

    pub(super) fn refresh(&self, journal: &Journal, wants_changes: bool) -> Result<Vec<Change>> {
        self.0.send(&Question::Refresh { wants_changes }, Vec::new())?;
        let sent = self.0.outcome::<Vec<Sent>>()?.into_iter();
        let changes: Vec<Change> = sent
            .map(|(path, before, after)| Change {
                path: normalize(&path.into_path()),
                before,
                after,
            })
            // Otherwise a guest could have undo write a file on another mount.
            .filter(|change| journal.mounts.guest_at(&change.path).is_some())
            .collect();
        self.fetch(journal, &changes).map(|()| changes)
    }

    fn fetch(&self, journal: &Journal, changes: &[Change]) -> Result<()> {
        // If there is not room for all, undo needs the old more than a diff needs the new.
        let states = changes.iter().map(|it| &it.before).chain(changes.iter().map(|it| &it.after));
        let mut seen = HashSet::new();
        let mut wanted = Vec::new();
        let hashes: Vec<&Hash> =
            states.filter_map(State::hash).filter(|it| seen.insert(*it)).collect();
        if hashes.is_empty() {
            return Ok(());
        }
        journal.db.write(|sql| {
            hashes.iter().try_for_each(|hash| {
                renew(sql, hash).map(|has| wanted.extend((!has).then_some(*hash.as_bytes())))
            })
        })?;

        let mut blobs = journal.blobs();
        let mut wanted = &wanted[..];
        while !wanted.is_empty() {
            let batch = wanted.iter().take(BATCH_FILES).copied().collect();
            self.0.send(&Question::Contents(batch), Vec::new())?;
            let (lengths, bytes) = self.0.outcome_with::<Vec<usize>>()?;
            let hashes = wanted.split_off(..lengths.len().max(1)).ok_or_else(protocol_error)?;
            let mut bytes = &bytes[..];
            for (hash, length) in hashes.iter().zip(lengths) {
                let content = bytes.split_off(..length).ok_or_else(protocol_error)?;
                // What the guest had no room for comes as nothing.
                if blake3::hash(content) == *hash {
                    blobs.keep(Hash::from(*hash), Arc::new(content.to_vec()))?;
                }
            }
        }
        blobs.finish(|_| Ok(()))
    }
}

impl Journal {
    /// The guest's side: takes a baseline, and answers for it until the host lets go.
    pub(crate) fn track_for_host(
        &self,
        host: &Channel,
        (policy, trusts_git): (Value, bool),
        filter: impl Fn(Value, bool) -> Result<SnapshotFilter>,
    ) -> Result<()> {
        let mut snapshot =
            Snapshot::take(self, filter(policy, trusts_git)?, self.tidy()?, &host.over)?;
        host.answer(Ok(()));
        while let Ok((question, _)) = host.receive() {
            match question {
                Question::Serves(policy, trusts_git) => {
                    host.answer(Ok(snapshot.serves(&filter(policy, trusts_git)?, self.tidy()?)));
                }
                Question::Refresh { .. } if snapshot.is_current(self) => {
                    host.answer(Ok(Vec::<Sent>::new()));
                }
                Question::Refresh { wants_changes } => {
                    let changes = snapshot.refresh(self, wants_changes)?.into_iter();
                    let sent = changes.map(|it| (WirePath::of(it.path), it.before, it.after));
                    host.answer(Ok(Vec::from_iter(sent)));
                }
                Question::Contents(hashes) => host.answer_with(Ok(self.first_contents(hashes))),
            }
        }
        Ok(())
    }

    /// Keeps to the quota, which otherwise only a call would, and gives the count of clean-ups.
    fn tidy(&self) -> Result<i64> {
        self.mounts.check_roots()?;
        let quota =
            Quota { bytes: self.limits.journal_bytes.try_into().unwrap_or(i64::MAX), logs: None };
        let is_over = self.db.write(|sql| {
            sql.run("REPLACE INTO workspaces VALUES (?, ?)", [self.workspace, db::now()])?;
            quota.may_be_exceeded(sql)
        })?;
        if is_over {
            quota.enforce(&self.db)?;
        }
        self.db.read(quota::cleanups)
    }

    fn first_contents(&self, hashes: Vec<[u8; 32]>) -> (Vec<usize>, Vec<u8>) {
        let mut lengths = Vec::new();
        let mut bytes = Vec::new();
        for hash in hashes {
            let content = self.load(&hash.into()).ok().filter(|it| it.len() <= MAX_PART);
            let content = content.unwrap_or_default();
            if !lengths.is_empty() && (bytes.len() + content.len()) as u64 > BATCH_BYTES {
                break;
            }
            lengths.push(content.len());
            bytes.extend(content);
        }
        (lengths, bytes)
    }
}
