//! Keeping a snapshot of the guest's files for the host.

use crate::{
    Files, Result,
    guest::{
        connection::{Channel, MAX_PART, WirePath},
        wire::{SentChange, SnapshotWork},
    },
    journal::{
        Change, Journal,
        track::{Baseline, Snapshot, SnapshotFilter, contents_for_host, tidy},
    },
};

/// Takes a snapshot under the policy of `files`, and answers for it until the host lets go.
pub(super) fn keep_snapshot(
    journal: &Journal,
    files: &Files,
    trusts_git: bool,
    host: &Channel,
) -> Result<()> {
    let filter = |trusts_git| SnapshotFilter { trusts_git, ..SnapshotFilter::of(files) };
    let mut snapshot = Snapshot::take(journal, filter(trusts_git), tidy(journal)?, &host.over)?;
    host.answer(Ok(()));
    while let Ok((work, _)) = host.receive() {
        match work {
            SnapshotWork::Serves { trusts_git } => {
                host.answer(Ok(snapshot.serves(&filter(trusts_git), tidy(journal)?)));
            }
            SnapshotWork::Refresh { .. } if snapshot.is_current(journal) => {
                host.answer(Ok(Vec::<SentChange>::new()));
            }
            SnapshotWork::Refresh { wants_changes } => {
                let send = |Change { path, before, after }| SentChange {
                    path: WirePath::of(path),
                    before,
                    after,
                };
                let changes = snapshot.refresh(journal, wants_changes)?;
                host.answer(Ok(Vec::from_iter(changes.into_iter().map(send))));
            }
            SnapshotWork::Contents(hashes) => {
                let hashes: Vec<_> = hashes.into_iter().map(blake3::Hash::from).collect();
                let contents = contents_for_host(journal, &hashes, MAX_PART);
                let lengths: Vec<_> = contents.iter().map(Vec::len).collect();
                host.answer_with(Ok((lengths, contents.concat())));
            }
        }
    }
    Ok(())
}
