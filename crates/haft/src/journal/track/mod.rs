//! Finding out what commands change, and crediting each change to one of them.
//!
//! Whenever a command starts or ends, the workspace is compared with a baseline, which has or can
//! get the content of every file. What differs, and is no recorded work of another call, goes to
//! the youngest command that was running in the foreground, or else to the youngest job.

mod capture;
#[cfg(feature = "guest")]
mod mirror;
mod node;
mod repo;
mod scan;
mod snapshot;

use std::{collections::HashMap, path::Path, sync::Arc};

use rusqlite::{Connection, params};

#[cfg(feature = "guest")]
pub(crate) use self::mirror::{contents_for_host, fetch_contents, tidy};
pub(crate) use self::snapshot::Snapshot;
use super::{
    CallHeader, CallKey, Change, Journal,
    calls::{self, BY_A_LASTING_JOB, UNSURE},
    changes::{self, Row},
    db::{self, Sql, Statements},
    intent::sync,
    net, quota,
};
use crate::Result;

/// With less free space than this, there may be no room to record what a command did.
const MIN_FREE: u64 = 256 << 10;

type Hides = dyn Fn(&Path, bool) -> bool + Send + Sync;

/// How a command that is about to start wants the workspace looked at.
pub(crate) struct SnapshotFilter {
    /// Whether a path, which may be a folder, must stay out of the journal.
    pub(crate) hides: Box<Hides>,
    /// Differs whenever `hides` may.
    pub(crate) rules: blake3::Hash,
    /// Whether git's objects can be expected to outlive the command.
    pub(crate) trusts_git: bool,
}

/// What the workspace is compared with, to find what commands have changed. It is kept beside the
/// files, on whichever machine they are.
pub(crate) trait Baseline: Send {
    /// Whether bringing it up to date would do for a command, or a new one must be taken.
    /// `cleanups` is how many times the journal has removed content.
    fn serves(&self, filter: &SnapshotFilter, cleanups: i64) -> bool;

    /// Whether it is known that nothing has changed.
    fn is_current(&self, journal: &Journal) -> bool;

    /// Brings it up to date, and gives the changes if they are wanted. Their content is saved.
    fn refresh(&mut self, journal: &Journal, wants_changes: bool) -> Result<Vec<Change>>;
}

#[derive(Default)]
pub(super) struct Tracker {
    snapshot: Option<Box<dyn Baseline>>,
    /// The number of a change, up to which the baseline has seen them all.
    seen: i64,
    /// Oldest first.
    running: Vec<Command>,
}

struct Command {
    serial: CallKey,
    call: CallKey,
    in_background: bool,
    /// What it has been credited with since it last reported.
    found: Findings,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) changes: Vec<Change>,
    /// Whether another command ran in the foreground meanwhile.
    pub(crate) overlapped: bool,
}

/// Credits a call with changes until it is [finished](Watch::finish).
#[derive(Clone)]
pub(crate) struct Watch {
    journal: Arc<Journal>,
    serial: CallKey,
    call: CallKey,
}

impl Journal {
    /// Makes sure of the content of every file, and then begins to watch for the call `head`. If a
    /// new baseline is needed, `take` is given the filter and the count of clean-ups.
    pub(crate) fn watch(
        self: &Arc<Self>,
        head: &CallHeader,
        filter: SnapshotFilter,
        take: impl FnOnce(SnapshotFilter, i64) -> Result<Box<dyn Baseline>>,
    ) -> Result<Watch> {
        let space = self.db.folder.as_ref().and_then(|folder| rustix::fs::statvfs(folder).ok());
        if space.is_some_and(|space| {
            space.f_blocks > 0 && space.f_bavail.saturating_mul(space.f_frsize) < MIN_FREE
        }) {
            return Err(self.db.full());
        }
        self.mounts.check_roots()?;
        self.sessions.announce().map_err(|error| self.db.trouble(&error))?;
        let mut tracker = self.tracker.lock();
        let (cleanups, busy) = self.db.write(|sql| {
            calls::write(sql, self.workspace, head, None)?;
            sql.run("UPDATE calls SET watched = max(watched, 1) WHERE key = ?", [head.key.0])?;
            sql.run("REPLACE INTO workspaces VALUES (?, ?)", [self.workspace, db::now()])?;
            Ok((quota::cleanups(sql)?, self.busy_sessions(sql)?))
        })?;
        busy.iter().try_for_each(|session| self.recover_from(session))?;

        let serves = |tracker: &Tracker| {
            tracker.snapshot.as_ref().is_some_and(|snapshot| snapshot.serves(&filter, cleanups))
        };
        if serves(&tracker) || (tracker.snapshot.is_some() && !tracker.running.is_empty()) {
            tracker.catch_up(self)?;
        }
        if !serves(&tracker) {
            tracker.snapshot = None;
            tracker.seen = self.db.read(horizon)?;
            tracker.snapshot = Some(take(filter, cleanups)?);
        }

        let mut found = Findings::default();
        for other in tracker.running.iter_mut().filter(|other| {
            !other.in_background && Some(other.call) != head.parent && other.call != head.key
        }) {
            other.found.overlapped = true;
            found.overlapped = true;
        }
        let serial = CallKey::next();
        let call = head.key;
        self.db.write(|sql| self.enlist(sql, serial))?;
        tracker.running.push(Command { serial, call, in_background: false, found });
        Ok(Watch { journal: self.clone(), serial, call })
    }

    /// Lists a command where other processes can see it, and marks it and theirs if there are any.
    fn enlist(&self, sql: &Connection, serial: CallKey) -> Sql<()> {
        let ours = params![self.workspace, self.sessions.own];
        let query = "SELECT DISTINCT session FROM watches WHERE workspace = ? AND session != ?";
        for session in sql.rows(query, ours, |row| row.get::<_, String>(0))? {
            if self.sessions.claim(&session).is_some() {
                sql.run("DELETE FROM watches WHERE session = ?", [session])?;
            }
        }
        let others = sql
            .run("UPDATE watches SET overlapped = 1 WHERE workspace = ? AND session != ?", ours)?;
        let row = params![serial.0, self.workspace, self.sessions.own, others > 0];
        sql.run("REPLACE INTO watches VALUES (?, ?, ?, ?)", row).map(drop)
    }
}

impl Watch {
    /// What the call has changed so far. It goes on as a job.
    pub(crate) fn detach(&self) -> Result<Findings> {
        self.report(|running, index| running[index].in_background = true)
    }

    /// What the call has changed since it began or was detached. It has ended.
    pub(crate) fn finish(&self) -> Result<Findings> {
        self.report(|running, index| _ = running.remove(index))
    }

    /// Vouches that the call ran to its end, rather than until it was stopped.
    pub(crate) fn note_completed(&self) -> Result<()> {
        let update = "UPDATE calls SET watched = min(watched, ?) WHERE key = ?";
        self.journal.db.write(|sql| sql.run(update, [UNSURE, self.call.0])).map(drop)
    }

    fn report(&self, then: impl FnOnce(&mut Vec<Command>, usize)) -> Result<Findings> {
        let mut tracker = self.journal.tracker.lock();
        let Some(index) = tracker.running.iter().position(|command| command.serial == self.serial)
        else {
            return Ok(Findings::default());
        };
        let caught_up = tracker.catch_up(&self.journal);
        let Findings { changes, overlapped } = std::mem::take(&mut tracker.running[index].found);
        then(&mut tracker.running, index);
        let delist =
            |sql: &Connection| sql.run("DELETE FROM watches WHERE serial = ?", [self.serial.0]);
        caught_up
            .and(self.journal.db.write(delist).map(drop))
            .map(|()| Findings { changes: net(changes), overlapped })
    }
}

impl Tracker {
    fn catch_up(&mut self, journal: &Journal) -> Result<()> {
        if self.snapshot.as_ref().is_some_and(|snapshot| snapshot.is_current(journal)) {
            return Ok(());
        }
        // After an error it is in no known state, and so stays away.
        let Some(mut snapshot) = self.snapshot.take() else {
            return Err(crate::Error::failed("haft lost track of the workspace after an error."));
        };
        let horizon = journal.db.read(horizon)?;
        let owner =
            self.running.iter_mut().max_by_key(|command| (!command.in_background, command.serial));
        let changes = snapshot.refresh(journal, owner.is_some())?;
        if let Some(owner) = owner.filter(|_| !changes.is_empty()) {
            sync(journal, &changes)?;
            let credited =
                journal.db.write(|sql| owner.credit(sql, changes, self.seen, horizon))?;
            owner.found.changes.extend(credited);
        }
        self.snapshot = Some(snapshot);
        self.seen = horizon;
        Ok(())
    }
}

impl Command {
    /// Records the part of `changes` that the rows after number `seen` do not account for.
    fn credit(
        &mut self,
        sql: &Connection,
        changes: Vec<Change>,
        seen: i64,
        horizon: i64,
    ) -> Sql<Vec<Change>> {
        let recorded = changes::select(sql, "number > ?", [seen])?;
        let mut by_path: HashMap<&Path, Vec<&Row>> = HashMap::new();
        for row in recorded.iter() {
            by_path.entry(&row.change.path).or_default().push(row);
        }

        let mut credited = Vec::new();
        for change in changes {
            let others = by_path.get(&*change.path).map_or(&[][..], Vec::as_slice);
            for (part, precedes) in unexplained(change, others, horizon) {
                changes::add(sql, self.call, &part, precedes)?;
                credited.push(part);
            }
        }
        self.found.overlapped |= sql
            .number("SELECT max(overlapped) FROM watches WHERE serial = ?", [self.serial.0])?
            > 0;
        if self.in_background || self.found.overlapped {
            let doubt = if self.in_background { BY_A_LASTING_JOB } else { UNSURE };
            sql.run(
                "UPDATE calls SET watched = max(watched, ?) WHERE key = ?",
                [doubt, self.call.0],
            )?;
        }
        Ok(credited)
    }
}

/// The number up to which every change is on the disk.
fn horizon(sql: &Connection) -> Sql<i64> {
    sql.number(
        "SELECT coalesce((SELECT min(first) - 1 FROM intents), (SELECT max(number) FROM changes))",
        [],
    )
}

/// The parts of `change` that came before and after what `others` did to the same path, the first
/// with the number of the row that it precedes. A row after `horizon` may not have been made yet.
fn unexplained(change: Change, others: &[&Row], horizon: i64) -> Vec<(Change, Option<i64>)> {
    let known = others.iter().rposition(|row| row.change.after.agrees_with(&change.before));
    let others = &others[known.map_or(0, |index| index + 1)..];
    let (Some(first), Some(last)) = (others.first(), others.last()) else {
        return vec![(change, None)];
    };
    if change.before.omission().or(change.after.omission()).is_some() {
        return Vec::new();
    }
    let Change { path, before, after } = change;
    let is_midway =
        others.iter().any(|row| row.number > horizon && row.change.before.agrees_with(&after));
    let early = Change { path: path.clone(), before, after: first.change.before.clone() };
    let late =
        (!is_midway).then(|| (Change { path, before: last.change.after.clone(), after }, None));
    [(early, Some(first.order.0))]
        .into_iter()
        .chain(late)
        .filter(|(part, _)| part.is_real())
        .collect()
}
