//! Putting right what a process was killed in the middle of.
//!
//! A file transaction is finished or rolled back. A command's changes are recorded, for an undo.

use std::{collections::BTreeSet, path::Path};

use rusqlite::{Connection, params};

use super::{
    CallKey, Event, Intent, Journal,
    calls::{self, Certainty},
    changes::{self, Author},
    compare,
    db::{self, Sql, Statements},
    listen,
    roll_back::{is_made, progress, roll_back, roll_back_move},
    watch::{Method, Orphan, close},
};
use crate::{Result, wording::count};

impl Journal {
    /// Puts right what killed processes have left. Only if there is one does it open the database.
    pub(super) fn recover_at_start(&self) {
        // Reading still works without a journal, and a change will meet the same error again.
        if let Err(error) = self.sessions.others().try_for_each(|it| self.recover_from(&it)) {
            tracing::warn!(target: "haft", "{error}");
        }
    }

    /// Does the same for processes that have been killed since, and for what we could not finish.
    pub(crate) fn recover(&self) -> Result<()> {
        let query = "SELECT session FROM intents UNION SELECT session FROM watches";
        let busy: Vec<String> = self.db.read(|sql| sql.rows(query, [], |row| row.get(0)))?;
        busy.iter().try_for_each(|session| self.recover_from(session))?;
        recover_abandoned(self);
        Ok(())
    }

    /// Does nothing if the session is alive.
    fn recover_from(&self, session: &str) -> Result<()> {
        let Some(dead) = self.sessions.claim(session) else { return Ok(()) };
        let process = session.split_once('-').map_or(session, |(process, _)| process);
        let calls = self.db.read(|sql| {
            let query = "SELECT call, max(is_last) FROM intents WHERE session = ? GROUP BY call ORDER BY max(number) DESC";
            sql.rows(query, [session], |row| Ok((CallKey(row.get(0)?), row.get(1)?)))
        })?;
        for (call, has_last) in calls {
            let intents = self.db.read(|sql| intents_of(self, sql, session, call))?;
            let message = resolve(self, &intents, has_last, process)?;
            tracing::warn!(target: "haft", "{message}");
            self.db.write(|sql| calls::cancel(sql, call, &message))?;
        }
        recover_session(self, session)?;
        if let Some(large) = &self.large {
            large.part_from_all();
        }
        dead.remove();
        Ok(())
    }
}

/// Latest first.
fn intents_of<'a>(
    journal: &'a Journal,
    sql: &Connection,
    session: &str,
    call: CallKey,
) -> Sql<Vec<Intent<'a>>> {
    let query = "SELECT number FROM intents WHERE session = ? AND call = ? ORDER BY number DESC";
    sql.rows(query, params![session, call.0], |row| {
        let number = row.get(0)?;
        let rows = changes::select(sql, "call = ? AND number = ?", [call.0, number])?;
        let mut events: Vec<Event> = rows.into_iter().map(|row| row.event).collect();
        events.retain(|event| !journal.is_gone(call, event));
        Ok(Intent { journal, call, number, events, _links: Vec::new() })
    })
}

/// Ends one transaction of a killed `process`, and says how.
fn resolve(
    journal: &Journal,
    intents: &[Intent<'_>],
    has_last: bool,
    process: &str,
) -> Result<String> {
    let Some(latest) = intents.first() else { return Ok(String::new()) };
    let folders: BTreeSet<&Path> =
        latest.events.iter().flat_map(Event::paths).filter_map(Path::parent).collect();
    for (store, inner) in folders.into_iter().filter_map(|folder| journal.mounts.local(folder)) {
        store.sweep(inner, process);
    }
    // A phase is written down only once those before it have been made.
    if has_last && is_done(latest)? {
        Intent::commit(&Vec::from_iter(intents), &[])?;
        return Ok("haft was killed after it had made the change.".into());
    }
    let mut stuck = 0;
    for intent in intents {
        let left = match &intent.events[..] {
            [Event::Move(moved)] => roll_back_move(&journal.mounts, moved),
            _ => roll_back(journal.restorer(), &intent.changes(), |_| true, |_| false),
        };
        intent.abort(&left)?;
        stuck += left.len();
    }
    Ok(match stuck {
        0 => "haft was killed during the change, which has been taken back.".into(),
        _ => format!(
            "haft was killed during the change, and {} could not be taken back.",
            count(stuck, "path")
        ),
    })
}

/// If a store is out of reach this fails, and the change waits for a process that can get there.
fn is_done(intent: &Intent<'_>) -> Result<bool> {
    let restorer = intent.journal.restorer();
    let mut is_done = true;
    for event in &intent.events {
        is_done &= match event {
            Event::Move(moved) => is_made(&intent.journal.mounts, moved)?,
            Event::Change(change) => match progress(&restorer, change)? {
                Some(made) => made.after.agrees_with(&change.after),
                // A path that someone has changed since says nothing either way.
                None => restorer.look(change).is_ok_and(|now| !now.holds_the_same(&change.before)),
            },
        };
    }
    Ok(is_done)
}

/// Records what the commands of a killed process did.
fn recover_session(journal: &Journal, session: &str) -> Result<()> {
    for orphan in journal.db.read(|sql| orphans(sql, "session = ?", [session]))? {
        recover(journal, orphan)?;
        let message = "haft was killed while it ran.";
        journal.db.write(|sql| calls::cancel(sql, orphan.by.call, message))?;
    }
    Ok(())
}

/// Tries again for our own commands whose changes could not be recorded when they ended.
fn recover_abandoned(journal: &Journal) {
    let mut abandoned = std::mem::take(&mut *journal.abandoned.lock());
    abandoned.retain(|serial| {
        let found = journal.db.read(|sql| orphans(sql, "serial = ?", [serial]));
        found.and_then(|all| all.into_iter().try_for_each(|it| recover(journal, it))).is_err()
    });
    journal.abandoned.lock().extend(abandoned);
}

fn orphans(sql: &Connection, condition: &str, value: impl rusqlite::Params) -> Sql<Vec<Orphan>> {
    let query =
        format!("SELECT call, serial, method FROM watches WHERE {condition} ORDER BY serial DESC");
    sql.rows(&query, value, |row| {
        let by = Author { call: CallKey(row.get(0)?), watch: row.get(1)? };
        Ok(Orphan { by, method: db::json(row, 2)? })
    })
}

fn recover(journal: &Journal, orphan: Orphan) -> Result<()> {
    match (orphan.method, &journal.collector) {
        (Method::Listener, _) => listen::recover(journal, orphan.by)?,
        (Method::Comparison, _) => compare::recover(journal)?,
        (Method::Guest, Some(collect)) => collect(journal, orphan)?,
        (Method::Guest, None) => {
            journal.db.write(|sql| calls::doubt(sql, orphan.by.call, Certainty::Unrecorded))?;
        }
    }
    journal.db.write(|sql| close(sql, orphan.by, true)).map(drop)
}
