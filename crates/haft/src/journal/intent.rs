//! Writing a change down before it is made, so that it ends up whole or not at all.

use std::{collections::BTreeSet, path::Path};

use rusqlite::{Connection, params};

use super::{
    BlobWriter, CallHeader, CallKey, Change, Journal, Omission, State, changes,
    db::{Sql, Statements},
};
use crate::{Result, wording::count};

/// Changes that are in the journal and may not be on the disk yet.
pub(crate) struct Intent<'a> {
    journal: &'a Journal,
    call: CallKey,
    /// The numbers of their rows.
    rows: [i64; 2],
    pub(crate) changes: Vec<Change>,
}

/// How far some changes have got.
#[derive(Default)]
struct Progress {
    made: Vec<Change>,
    /// Those on a store that is out of reach.
    unknown: Vec<Change>,
}

impl<'a> BlobWriter<'a> {
    /// Records `changes`, of which there must be some, along with the content that was kept.
    pub(crate) fn intend(mut self, head: &CallHeader, changes: Vec<Change>) -> Result<Intent<'a>> {
        let journal = self.journal;
        journal.mounts.check_roots()?;
        journal.sessions.announce().map_err(|error| journal.db.trouble(&error))?;
        let rows = self.finish(|sql| {
            head.write(sql, journal.workspace, None)?;
            let numbers: Vec<i64> = changes
                .iter()
                .map(|change| changes::add(sql, head.key, change, None))
                .collect::<Sql<_>>()?;
            let [first, last] =
                [numbers.first(), numbers.last()].map(|number| number.copied().unwrap_or(0));
            sql.run(
                "INSERT INTO intents VALUES (?, ?, ?, ?, ?)",
                params![first, last, head.key.0, journal.workspace, journal.sessions.own],
            )?;
            Ok([first, last])
        })?;
        journal.note_ephemeral(head.key, &changes);
        Ok(Intent { journal, call: head.key, rows, changes })
    }
}

impl Intent<'_> {
    /// Records that the changes were made, and that they undid some calls.
    pub(crate) fn settle(&self, undone: &[CallKey]) -> Result<()> {
        self.journal.make_lasting(&self.changes)?;
        self.close(|sql| self.journal.note_undone(sql, self.call, undone))
    }

    /// Takes back the changes at the paths that were `begun`, and gives the number that it could
    /// not. Those stay on record, for an undo to try again. So does any `in_doubt` that may have
    /// been made, which is not taken back, since it may as well be someone else's work.
    pub(crate) fn abandon(
        &self,
        begun: impl Fn(&Path) -> bool,
        in_doubt: impl Fn(&Path) -> bool,
    ) -> Result<usize> {
        let journal = self.journal;
        let among = |is_in: &dyn Fn(&Path) -> bool| {
            journal.progress_of(self.changes.iter().filter(|change| is_in(&change.path)))
        };
        let reverse = |change: Change| Change {
            path: change.path,
            before: change.after,
            after: change.before,
        };
        _ = journal.restore(&among(&begun).made.into_iter().map(reverse).collect::<Vec<_>>());
        journal.make_lasting(&self.changes)?;
        let Progress { made, unknown } = among(&|path| begun(path) || in_doubt(path));
        let left = [made, unknown].concat();
        self.close(|sql| {
            sql.run("DELETE FROM changes WHERE number BETWEEN ? AND ?", self.rows)?;
            left.iter().try_for_each(|change| changes::add(sql, self.call, change, None).map(drop))
        })?;
        Ok(left.len())
    }

    fn close(&self, more: impl FnOnce(&Connection) -> Sql<()>) -> Result<()> {
        self.journal.db.write(|sql| {
            sql.run("DELETE FROM intents WHERE first = ?", [self.rows[0]]).and_then(|_| more(sql))
        })
    }

    /// Ends a change whose process was killed, and says how.
    fn resolve(&self, process: &str) -> Result<String> {
        let journal = self.journal;
        for folder in parents(&self.changes) {
            journal.mounts.local(folder).inspect(|(store, inner)| store.sweep(inner, process));
        }
        let mut is_done = true;
        for change in &self.changes {
            // If its store is out of reach, the change waits for a process that can get there.
            is_done &= match journal.progress(change)? {
                Some(made) => made.after.agrees_with(&change.after),
                // A path that someone has changed since says nothing either way.
                None => journal.look(change).is_ok_and(|now| !now.holds_the_same(&change.before)),
            };
        }
        if is_done {
            return self
                .settle(&[])
                .map(|()| "haft was killed after it had made the change.".into());
        }
        Ok(match self.abandon(|_| true, |_| false)? {
            0 => "haft was killed during the change, which has been taken back.".into(),
            left => format!(
                "haft was killed during the change, and {} could not be taken back.",
                count(left, "path")
            ),
        })
    }
}

impl Journal {
    /// Finishes or takes back each change that a process was killed in the middle of.
    pub(crate) fn recover(&self) -> Result<()> {
        let busy = self.db.read(|sql| self.busy_sessions(sql))?;
        busy.iter().try_for_each(|session| self.recover_from(session))
    }

    /// The other sessions that have begun a change here, and not ended it.
    pub(super) fn busy_sessions(&self, sql: &Connection) -> Sql<Vec<String>> {
        let query = "SELECT session FROM intents WHERE workspace = ? AND session != ?";
        sql.rows(query, params![self.workspace, self.sessions.own], |row| row.get(0))
    }

    pub(super) fn recover_from(&self, session: &str) -> Result<()> {
        let Some(dead) = self.sessions.claim(session) else { return Ok(()) };
        let intents = self.db.read(|sql| {
            sql.rows(
                "SELECT first, last, call FROM intents WHERE session = ? ORDER BY first DESC",
                [session],
                |row| {
                    let rows = [row.get(0)?, row.get(1)?];
                    let changes = changes::select(sql, "number BETWEEN ? AND ?", rows)?;
                    let call = CallKey(row.get(2)?);
                    let changes = changes.into_iter().map(|row| row.change);
                    let changes = changes.filter(|it| !self.is_gone(call, &it.path)).collect();
                    Ok(Intent { journal: self, call, rows, changes })
                },
            )
        })?;
        for intent in intents {
            let message =
                intent.resolve(session.split_once('-').map_or(session, |(process, _)| process))?;
            tracing::warn!(target: "haft", "{message}");
            let update = "UPDATE calls SET outcome = 'cancelled', message = ? WHERE key = ? AND outcome IS NULL";
            self.db.write(|sql| sql.run(update, params![message, intent.call.0]))?;
        }
        dead.bury();
        Ok(())
    }

    pub(super) fn look(&self, change: &Change) -> Result<State> {
        State::look(
            &self.mounts,
            &change.path,
            [&change.after, &change.before],
            self.limits.file_bytes,
        )
    }

    fn progress_of<'c>(&self, changes: impl Iterator<Item = &'c Change>) -> Progress {
        let mut progress = Progress::default();
        for change in changes {
            // Each try at a store that is out of reach takes its time.
            let is_far = !progress.unknown.is_empty() && self.mounts.local(&change.path).is_none();
            match (!is_far).then(|| self.progress(change)) {
                Some(Ok(made)) => progress.made.extend(made),
                _ => progress.unknown.push(change.clone()),
            }
        }
        progress
    }

    /// As much of a change as has been made, unless that is none, or someone else has been there.
    /// It is an error if a store that is not on this machine cannot say.
    fn progress(&self, change: &Change) -> Result<Option<Change>> {
        let Change { path, before, after } = change;
        let now = match self.look(change) {
            Ok(now) => now,
            Err(_) if self.mounts.local(path).is_some() => return Ok(None),
            Err(error) => return Err(error),
        };
        if now.omission() == Some(Omission::Unreadable) && self.mounts.local(path).is_none() {
            // It may be the store that went, between the look and the read.
            self.mounts.stat(path)?;
        }
        let is_ours = now.holds_the_same(before)
            || now.holds_the_same(after)
            || (now == State::Absent && change.replaces())
            || self.is_torn(change);
        Ok((is_ours && !now.agrees_with(before)).then(|| Change {
            path: path.clone(),
            before: before.clone(),
            after: now,
        }))
    }

    /// Whether a file that was being written in place holds some of each content.
    fn is_torn(&self, change: &Change) -> bool {
        let [old, new] = [&change.before, &change.after].map(|state| self.load(state.hash()?).ok());
        let now =
            self.mounts.open(&change.path).and_then(|file| file.read_all(self.limits.file_bytes));
        let (Some(old), Some(new), Ok(now)) = (old, new, now) else { return false };
        let is_either = |(at, byte)| old.get(at) == Some(byte) || new.get(at) == Some(byte);
        now.len() >= old.len() && now.iter().enumerate().all(is_either)
    }

    /// With a durable journal, waits until the disk has the changes.
    pub(super) fn make_lasting(&self, changes: &[Change]) -> Result<()> {
        if !self.is_durable() {
            return Ok(());
        }
        let paths = changes.iter().map(|change| change.path.as_path()).chain(parents(changes));
        paths
            .filter_map(|path| self.mounts.local(path))
            .try_for_each(|(store, inner)| store.sync(inner))
    }
}

fn parents(changes: &[Change]) -> BTreeSet<&Path> {
    changes.iter().filter_map(|change| change.path.parent()).collect()
}
