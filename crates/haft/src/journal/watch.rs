//! Crediting a call with the changes that a command makes, or a tool whose effects are unknown.
//!
//! There are three ways to learn of them: [`listen`](super::listen), where the sandbox tells of
//! each before it happens; [`compare`](super::compare), where nothing does; and asking a guest,
//! which uses one of those two itself. Each is a [`Source`] of rows.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
};

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{
    CallHeader, Journal, Phase,
    calls::{self, Certainty},
    changes::{self, Author},
    db::{self, Sql, Statements},
    intent::sync,
    number,
    overwrites::overwritten,
};
use crate::{Error, ErrorKind, Result};

/// The names here are part of the journal's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Method {
    Listener,
    Comparison,
    Guest,
}

pub(crate) trait Source: Send + Sync {
    /// Puts all that has changed so far in the journal. It blocks.
    fn catch_up(&self, has_ended: bool) -> Result<()>;

    /// Lets go of what it holds, since the command never started.
    fn abandon(&self) {}

    /// The answer to a question about a loss, if it was no and the command was stopped.
    fn refusal(&self) -> Option<Error> {
        None
    }

    /// Whether what it finds may be anyone's doing.
    fn compares(&self) -> bool;
}

/// A watch's row in the journal, through which another process can take over if this one dies.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(super) journal: Arc<Journal>,
    pub(super) header: CallHeader,
    pub(crate) serial: i64,
    /// Whether the row is there. On a full disk, a command runs without.
    pub(super) is_listed: bool,
}

/// Credits a call with changes until it is [finished](Watch::finish).
pub(crate) struct Watch {
    entry: Entry,
    source: Arc<dyn Source>,
    /// Rows up to this number have been reported.
    reported: AtomicI64,
}

pub(crate) struct Findings {
    pub(crate) phases: Vec<Phase>,
    /// Whether they are only what changed meanwhile, by whatever hand.
    pub(crate) is_unsure: bool,
    /// Files in which the command wrote over an edit that was made while it ran.
    pub(crate) overwritten: Vec<PathBuf>,
}

impl Entry {
    /// Lists a watch for the call `header`. The journal has been [prepared](Journal::prepare).
    pub(crate) fn new(
        journal: &Arc<Journal>,
        header: &CallHeader,
        method: Method,
    ) -> Result<Entry> {
        let listed = journal.db.write(|sql| {
            calls::write(sql, header, None)?;
            calls::doubt(sql, header.key, Certainty::Heard)?;
            let serial = calls::next_number(sql)?;
            let row = params![serial, header.key.0, journal.sessions.own, db::to_json(&method)?];
            sql.run("INSERT INTO watches VALUES (?, ?, ?, ?, 0)", row).map(|_| serial)
        });
        let is_listed = listed.is_ok();
        let serial = unless_full(listed)?.unwrap_or_else(number::next);
        Ok(Entry { journal: journal.clone(), header: header.clone(), serial, is_listed })
    }

    pub(crate) fn delist(&self) {
        let delist =
            |sql: &Connection| sql.run("DELETE FROM watches WHERE serial = ?", [self.serial]);
        if self.journal.db.write(delist).is_err() {
            self.journal.abandoned.lock().push(self.serial);
        }
    }

    pub(super) fn author(&self) -> Author {
        Author { call: self.header.key, watch: self.serial }
    }
}

/// Takes a full disk for `None`. A command still has to run then, or nobody could free any space.
pub(crate) fn unless_full<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::Limit => Ok(None),
        result => result.map(Some),
    }
}

impl Watch {
    pub(crate) fn new(entry: Entry, source: Arc<dyn Source>) -> Watch {
        Watch { entry, source, reported: AtomicI64::new(0) }
    }

    pub(crate) fn serial(&self) -> i64 {
        self.entry.serial
    }

    /// What the call has changed so far. It goes on as a job.
    pub(crate) fn detach(&self) -> Result<Findings> {
        self.source.catch_up(false)?;
        let Entry { journal, serial, .. } = &self.entry;
        let rows = journal.db.write(|sql| {
            sql.run("UPDATE watches SET is_job = 1 WHERE serial = ?", [serial])?;
            changes::of_call(sql, self.entry.header.key)
        })?;
        self.findings(rows)
    }

    /// What the call has changed since it began or was detached. It has ended, by itself unless it
    /// was `killed`.
    pub(crate) fn finish(&self, killed: bool) -> Result<Findings> {
        let Entry { journal, header, .. } = &self.entry;
        let closed = self
            .source
            .catch_up(true)
            .and_then(|()| journal.db.write(|sql| close(sql, self.entry.author(), killed)));
        if closed.is_err() {
            // If it is recovered after all, this only makes an undo show its list first.
            journal.writer.push(header.clone(), None);
            journal.abandoned.lock().push(self.entry.serial);
        }
        self.findings(closed?)
    }

    /// Ends a watch whose command never started.
    pub(crate) fn abandon(&self) {
        self.source.abandon();
        self.entry.delist();
    }

    pub(crate) fn refusal(&self) -> Option<Error> {
        self.source.refusal()
    }

    fn findings(&self, mut rows: Vec<changes::Row>) -> Result<Findings> {
        let Entry { journal, serial, .. } = &self.entry;
        rows.retain(|row| row.by.watch == *serial);
        let last = rows.last().map_or(0, |row| row.number);
        let reported = self.reported.fetch_max(last, Ordering::Relaxed);
        rows.retain(|row| row.number > reported);
        sync(journal, rows.iter().map(|row| &row.event))?;
        Ok(Findings {
            phases: changes::phases(&rows),
            is_unsure: self.source.compares(),
            overwritten: overwritten(journal, &rows)?,
        })
    }
}

/// Takes a watch off the list, and gives all the rows of its call.
pub(super) fn close(sql: &Connection, by: Author, killed: bool) -> Sql<Vec<changes::Row>> {
    let query = "DELETE FROM watches WHERE serial = ? RETURNING is_job";
    if sql.number(query, [by.watch])? > 0 && killed {
        sql.run("UPDATE calls SET is_stopped = 1 WHERE key = ?", [by.call.0])?;
    }
    let rows = changes::of_call(sql, by.call)?;
    changes::recount(sql, by.call, &rows)?;
    Ok(rows)
}

/// Takes in what a guest has recorded for a watch that its host did not see out.
pub(crate) type Collector = Box<dyn Fn(&Journal, Orphan) -> Result<()> + Send + Sync>;

/// A watch that nobody is keeping any more.
#[derive(Clone, Copy)]
pub(crate) struct Orphan {
    pub(super) by: Author,
    pub(super) method: Method,
}

impl Orphan {
    #[allow(dead_code, reason = "for the guest")]
    pub(crate) fn serial(&self) -> i64 {
        self.by.watch
    }
}
