//! Writing a change down before it is made, so that it ends up whole or not at all.
//!
//! A transaction has an intent for each of its phases. All stay open until the last has been made.

use std::{collections::BTreeSet, path::Path};

use rusqlite::{Connection, params};

use super::{
    BlobWriter, CallHeader, CallKey, Change, Event, Journal, calls,
    changes::{self, Author},
    db::{Sql, Statements},
    large::Link,
};
use crate::Result;

/// Events that are in the journal and may not be on the disk yet.
pub(crate) struct Intent<'a> {
    pub(super) journal: &'a Journal,
    pub(super) call: CallKey,
    /// The number that its rows share.
    pub(super) number: i64,
    /// One move, or any number of changes.
    pub(super) events: Vec<Event>,
    /// The files that were saved by a link, since they are to be removed.
    pub(super) _links: Vec<Link>,
}

impl<'a> Intent<'a> {
    /// Records `events`, along with the content in `blobs`. `is_last` says that no phase follows.
    pub(crate) fn write(
        mut blobs: BlobWriter<'a>,
        header: &CallHeader,
        events: Vec<Event>,
        is_last: bool,
    ) -> Result<Intent<'a>> {
        let journal = blobs.journal;
        let call = header.key;
        let number = blobs.finish(|sql| {
            calls::write(sql, header, None)?;
            let number = calls::next_number(sql)?;
            for event in &events {
                changes::add_event(sql, Author::transaction(call), number, event)?;
            }
            calls::note_change(sql, call, number)?;
            let row = params![number, call.0, journal.sessions.own, is_last];
            sql.run("INSERT INTO intents VALUES (?, ?, ?, ?)", row).map(|_| number)
        })?;
        journal.note_ephemeral(call, &events);
        Ok(Intent { journal, call, number, events, _links: blobs.links })
    }

    /// Records that all the phases of a transaction were made, and that they undid some calls.
    pub(crate) fn commit(intents: &[&Intent<'_>], undone: &[CallKey]) -> Result<()> {
        let Some(Intent { journal, call, .. }) = intents.first() else { return Ok(()) };
        for intent in intents {
            intent.sync()?;
        }
        journal.db.write(|sql| {
            intents.iter().try_for_each(|intent| intent.close(sql))?;
            note_undone(sql, *call, undone)
        })
    }

    /// Records that it was rolled back, but for what is `left`, which an undo can try again.
    pub(crate) fn abort(&self, left: &[Event]) -> Result<()> {
        self.sync()?;
        self.journal.db.write(|sql| {
            changes::remove_where(sql, "call = ? AND number = ?", [self.call.0, self.number])?;
            for event in left {
                changes::add_event(sql, Author::transaction(self.call), self.number, event)?;
            }
            changes::recount(sql, self.call, &changes::of_call(sql, self.call)?)?;
            self.close(sql)
        })
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        self.events.iter().filter_map(Event::change).cloned().collect()
    }

    fn close(&self, sql: &Connection) -> Sql<()> {
        sql.run("DELETE FROM intents WHERE number = ?", [self.number]).map(drop)
    }

    fn sync(&self) -> Result<()> {
        sync(self.journal, self.events.iter())
    }
}

impl Journal {
    /// Makes ready for a change to files, and puts right what killed processes have left.
    pub(crate) fn prepare(&self) -> Result<()> {
        self.mounts.check_roots()?;
        self.recover()?;
        self.announce()
    }

    /// Says whether a file may be written. If one of haft's commands has it open, a write that
    /// `replaces` it would lose the command's.
    pub(crate) fn claim(&self, path: &Path, replaces: bool) -> Result<bool> {
        let writers = self.db.read(|sql| changes::at_work_on(sql, path))?;
        if writers.is_empty() {
            return Ok(true);
        }
        if replaces && self.mounts.is_open_for_writing(path) {
            return Ok(false);
        }
        // Nobody has looked yet at what they left, so they may be credited with this write.
        self.db.write(|sql| calls::doubt_all(sql, &writers)).map(|()| true)
    }

    /// Records an undo that found nothing left to change.
    pub(crate) fn mark_undone(&self, header: &CallHeader, undone: &[CallKey]) -> Result<()> {
        self.db.write(|sql| {
            calls::write(sql, header, None)?;
            note_undone(sql, header.key, undone)
        })
    }
}

fn note_undone(sql: &Connection, undo: CallKey, calls: &[CallKey]) -> Sql<()> {
    for call in calls {
        sql.run("INSERT OR IGNORE INTO undos VALUES (?, ?)", [undo.0, call.0])?;
    }
    Ok(())
}

/// With a durable journal, waits until the disk has what `events` did.
pub(super) fn sync<'a>(journal: &Journal, events: impl Iterator<Item = &'a Event>) -> Result<()> {
    if !journal.is_durable() {
        return Ok(());
    }
    let paths: BTreeSet<&Path> =
        events.flat_map(Event::paths).flat_map(|path| path.ancestors().take(2)).collect();
    for path in paths.into_iter().rev() {
        if let Some((store, inner)) = journal.mounts.local(path) {
            store.sync(inner)?;
        }
    }
    Ok(())
}
