//! Writing a change down before it is made, so that it ends up whole or not at all.

use std::{collections::BTreeSet, path::Path};

use rusqlite::{Connection, params};

use super::{
    BlobWriter, CallHeader, CallKey, Change, Journal, calls, changes,
    db::{Sql, Statements},
};
use crate::Result;

/// Changes that are in the journal and may not be on the disk yet.
pub(crate) struct Intent<'a> {
    pub(super) journal: &'a Journal,
    pub(super) call: CallKey,
    /// The numbers of their first and last rows.
    pub(super) rows: [i64; 2],
    pub(super) changes: Vec<Change>,
}

impl<'a> Intent<'a> {
    /// Records `changes`, of which there must be some, along with the content in `blobs`.
    pub(crate) fn write(
        mut blobs: BlobWriter<'a>,
        header: &CallHeader,
        changes: Vec<Change>,
    ) -> Result<Intent<'a>> {
        let journal = blobs.journal;
        journal.mounts.check_roots()?;
        journal.sessions.announce().map_err(|error| journal.db.trouble(&error))?;
        let rows = blobs.finish(|sql| {
            calls::write(sql, journal.workspace, header, None)?;
            let first = changes::add(sql, header.key, &changes[0], None)?;
            let mut last = first;
            for change in &changes[1..] {
                last = changes::add(sql, header.key, change, None)?;
            }
            sql.run(
                "INSERT INTO intents VALUES (?, ?, ?, ?, ?)",
                params![first, last, header.key.0, journal.workspace, journal.sessions.own],
            )?;
            Ok([first, last])
        })?;
        journal.note_ephemeral(header.key, &changes);
        Ok(Intent { journal, call: header.key, rows, changes })
    }

    /// Records that the changes were made, and that they undid some calls.
    pub(crate) fn commit(&self, undone: &[CallKey]) -> Result<()> {
        self.close(|sql| self.journal.note_undone(sql, self.call, undone))
    }

    /// Records that the changes were rolled back, but for those `left`, which an undo can try again.
    pub(crate) fn abort(&self, left: &[Change]) -> Result<()> {
        self.close(|sql| {
            sql.run("DELETE FROM changes WHERE number BETWEEN ? AND ?", self.rows)?;
            for change in left {
                changes::add(sql, self.call, change, None)?;
            }
            Ok(())
        })
    }

    fn close(&self, more: impl FnOnce(&Connection) -> Sql<()>) -> Result<()> {
        sync(self.journal, &self.changes)?;
        self.journal.db.write(|sql| {
            sql.run("DELETE FROM intents WHERE first = ?", [self.rows[0]])?;
            more(sql)
        })
    }
}

/// With a durable journal, waits until the disk has the changes.
pub(super) fn sync(journal: &Journal, changes: &[Change]) -> Result<()> {
    if !journal.is_durable() {
        return Ok(());
    }
    for path in changes.iter().map(|change| change.path.as_path()).chain(parents(changes)) {
        if let Some((store, inner)) = journal.mounts.local(path) {
            store.sync(inner)?;
        }
    }
    Ok(())
}

pub(super) fn parents(changes: &[Change]) -> BTreeSet<&Path> {
    changes.iter().filter_map(|change| change.path.parent()).collect()
}
