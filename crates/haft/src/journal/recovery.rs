//! Finishing or rolling back each change that a process was killed in the middle of.

use rusqlite::{Connection, params};

use super::{
    CallKey, Intent, Journal, changes,
    db::{Sql, Statements},
    intent::parents,
    roll_back::{progress, roll_back},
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

    /// Does the same for processes that have been killed since.
    pub(crate) fn recover(&self) -> Result<()> {
        let busy = self.db.read(|sql| self.busy_sessions(sql))?;
        busy.iter().try_for_each(|session| self.recover_from(session))
    }

    /// The other sessions that have begun a change here, and not ended it.
    pub(super) fn busy_sessions(&self, sql: &Connection) -> Sql<Vec<String>> {
        let query = "SELECT session FROM intents WHERE workspace = ? AND session != ?";
        sql.rows(query, params![self.workspace, self.sessions.own], |row| row.get(0))
    }

    /// Does nothing if the session is alive.
    pub(super) fn recover_from(&self, session: &str) -> Result<()> {
        let Some(dead) = self.sessions.claim(session) else { return Ok(()) };
        let process = session.split_once('-').map_or(session, |(process, _)| process);
        for intent in self.db.read(|sql| intents_of(self, sql, session))? {
            let message = resolve(&intent, process)?;
            tracing::warn!(target: "haft", "{message}");
            let update = "UPDATE calls SET outcome = 'cancelled', message = ? WHERE key = ? AND outcome IS NULL";
            self.db.write(|sql| sql.run(update, params![message, intent.call.0]))?;
        }
        dead.remove();
        Ok(())
    }
}

/// Latest first.
fn intents_of<'a>(journal: &'a Journal, sql: &Connection, session: &str) -> Sql<Vec<Intent<'a>>> {
    let query = "SELECT first, last, call FROM intents WHERE session = ? ORDER BY first DESC";
    sql.rows(query, [session], |row| {
        let rows = [row.get(0)?, row.get(1)?];
        let call = CallKey(row.get(2)?);
        let changes = changes::select(sql, "number BETWEEN ? AND ?", rows)?;
        let changes = changes.into_iter().map(|row| row.change);
        let changes = changes.filter(|change| !journal.is_gone(call, &change.path)).collect();
        Ok(Intent { journal, call, rows, changes })
    })
}

/// Ends one change of a killed `process`, and says how.
fn resolve(intent: &Intent<'_>, process: &str) -> Result<String> {
    let restorer = intent.journal.restorer();
    for folder in parents(&intent.changes) {
        if let Some((store, inner)) = intent.journal.mounts.local(folder) {
            store.sweep(inner, process);
        }
    }
    let mut is_done = true;
    for change in &intent.changes {
        // If its store is out of reach, the change waits for a process that can get there.
        is_done &= match progress(&restorer, change)? {
            Some(made) => made.after.agrees_with(&change.after),
            // A path that someone has changed since says nothing either way.
            None => restorer.look(change).is_ok_and(|now| !now.holds_the_same(&change.before)),
        };
    }
    if is_done {
        intent.commit(&[])?;
        return Ok("haft was killed after it had made the change.".into());
    }
    let left = roll_back(restorer, &intent.changes, |_| true, |_| false);
    intent.abort(&left)?;
    Ok(match left.len() {
        0 => "haft was killed during the change, which has been taken back.".into(),
        left => format!(
            "haft was killed during the change, and {} could not be taken back.",
            count(left, "path")
        ),
    })
}
