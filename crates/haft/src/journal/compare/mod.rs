//! Finding changes by comparing, for what runs where no listener can hear it.
//!
//! Beforehand, every file that is in no cache is saved. Whenever such a command starts or ends, the
//! workspace is compared with that snapshot. What differs, and is no recorded work of another call,
//! goes to the youngest that was running in the foreground, or else to the youngest job. It may as
//! well be the user's work, so it is never undone before someone has seen the list.

mod scan;
mod snapshot;

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use rusqlite::Connection;

use self::snapshot::Snapshot;
use super::{
    Asker, CallHeader, CallKey, Change, Event, Hides, Journal, Loss, Omission, State,
    calls::{self, Certainty},
    changes::{self, Author, Row},
    databases,
    db::{self, Sql, Statements},
    number,
    watch::{Entry, Method, Source, Watch, unless_full},
};
use crate::{Cancel, Result, call::path::within, policy::names};

#[derive(Default)]
pub(super) struct Tracker {
    /// `None` until it is needed, and after an error has left it in no known state.
    snapshot: Option<Snapshot>,
    /// The snapshot has seen every change with a number up to this.
    seen: i64,
}

/// The source for one watch.
struct Comparison {
    journal: Arc<Journal>,
    hides: Box<Hides>,
    /// Whether there was a snapshot when the watch began.
    has_snapshot: bool,
    is_a_command: bool,
}

impl Journal {
    /// Saves every file but those that it `hides`, and then begins to watch for the call `header`.
    /// If there is an `asker`, it has to approve of any that cannot be saved.
    pub(crate) fn compare(
        self: &Arc<Self>,
        header: &CallHeader,
        hides: Box<Hides>,
        asker: Option<&Asker>,
        cancel: &Cancel,
    ) -> Result<Watch> {
        let mut tracker = self.tracker.lock();
        let secured =
            tracker.catch_up(self, &hides, cancel).and_then(|it| it.secure(self, &hides, cancel));
        if secured.is_err() {
            tracker.snapshot = None;
        }
        let unsaved = unless_full(secured)?;
        let entry = Entry::new(self, header, Method::Comparison)?;
        drop(tracker);

        let has_snapshot = unsaved.is_some() && entry.is_listed;
        let watch = Watch::new(
            entry,
            Arc::new(Comparison {
                journal: self.clone(),
                hides,
                has_snapshot,
                is_a_command: asker.is_some(),
            }),
        );
        let files = Loss::of(unsaved.unwrap_or_default()).map_or_else(Vec::new, |loss| loss.files);
        if let Some(ask) = asker.filter(|_| !has_snapshot || !files.is_empty())
            && let Err(refusal) = ask(&Loss { scope: self.root.clone(), files })
        {
            watch.abandon();
            return Err(refusal);
        }
        Ok(watch)
    }
}

impl Source for Comparison {
    fn catch_up(&self, _: bool) -> Result<()> {
        if !self.has_snapshot {
            return Err(self.journal.db.trouble(&"the disk was full"));
        }
        let mut tracker = self.journal.tracker.lock();
        if let Some(snapshot) = tracker.snapshot.as_mut().filter(|_| self.is_a_command) {
            snapshot.distrust_events();
        }
        tracker.catch_up(&self.journal, &self.hides, &Cancel::new()).map(drop)
    }

    fn compares(&self) -> bool {
        true
    }
}

/// Credits the watch of a killed process with what differs from the snapshot that it left.
pub(super) fn recover(journal: &Journal) -> Result<()> {
    let mut tracker = journal.tracker.lock();
    tracker.snapshot = None;
    tracker.catch_up(journal, &|path| names::is_secret(path, false), &Cancel::new()).map(drop)
}

impl Tracker {
    fn catch_up(
        &mut self,
        journal: &Journal,
        hides: &Hides,
        cancel: &Cancel,
    ) -> Result<&mut Snapshot> {
        let (owner, horizon) = journal.db.read(|sql| Ok((owner(sql)?, horizon(sql)?)))?;
        let mut snapshot = match self.snapshot.take() {
            Some(snapshot) => snapshot,
            None => {
                self.seen = owner.map_or(0, |owner| owner.watch);
                Snapshot::load(journal)?
            }
        };
        let seen = self.seen;
        snapshot.refresh(journal, hides, cancel, |sql, changes| match owner {
            Some(owner) => credit(sql, owner, changes, seen, horizon),
            None => Ok(()),
        })?;
        self.seen = horizon;
        Ok(self.snapshot.insert(snapshot))
    }
}

/// The watch that gets what has changed, in whichever process it is.
fn owner(sql: &Connection) -> Sql<Option<Author>> {
    let query = "SELECT call, serial FROM watches WHERE method = ? ORDER BY is_job, serial DESC";
    sql.row(query, [db::to_json(&Method::Comparison)?], |row| {
        Ok(Author { call: CallKey(row.get(0)?), watch: row.get(1)? })
    })
}

/// The number up to which every change is on the disk.
fn horizon(sql: &Connection) -> Sql<i64> {
    sql.number("SELECT coalesce(min(number) - 1, ?) FROM intents", [number::next()])
}

/// Records the part of `changes` that the rows after number `seen` do not account for.
pub(super) fn credit(
    sql: &Connection,
    by: Author,
    changes: Vec<Change>,
    seen: i64,
    horizon: i64,
) -> Sql<()> {
    if changes.is_empty() {
        return Ok(());
    }
    // A job that is being heard keeps one row up to date, however old that is.
    let recent = "call IN (SELECT key FROM calls WHERE changed > ? UNION SELECT call FROM watches)";
    let recorded = changes::select(sql, recent, [seen])?;
    let mut by_path: HashMap<&Path, Vec<(i64, &Change)>> = HashMap::new();
    let mut moved = Vec::new();
    for Row { number, event, .. } in &recorded {
        match event {
            Event::Change(change) => {
                by_path.entry(&change.path).or_default().push((*number, change))
            }
            Event::Move(_) if *number > seen => moved.extend(event.paths()),
            Event::Move(_) => {}
        }
    }

    let now = calls::next_number(sql)?;
    let real = changes.iter().filter(|change| change.is_real());
    let with_logs: HashSet<PathBuf> =
        real.filter_map(|it| databases::main_of(&it.path)).map(Into::into).collect();
    for change in changes {
        if moved.iter().any(|end| within(end, &change.path)) {
            continue;
        }
        let others = by_path.get(&*change.path).map_or(&[][..], Vec::as_slice);
        for (part, precedes) in unexplained(change, others, seen, horizon) {
            let is_needed =
                part.is_real() || (precedes.is_none() && with_logs.contains(&part.path));
            if !is_needed {
                continue;
            }
            changes::add(sql, by, precedes.map_or(now, |later| later - 1), &part)?;
            calls::doubt(sql, by.call, Certainty::Meanwhile)?;
            if !part.is_minor() {
                calls::note_change(sql, by.call, now)?;
            }
        }
    }
    Ok(())
}

/// The parts of `change` that came before and after what `others` did to the same path, the first
/// with the number of the row that it precedes. A row after `horizon` may not have been made yet.
fn unexplained(
    change: Change,
    others: &[(i64, &Change)],
    seen: i64,
    horizon: i64,
) -> Vec<(Change, Option<i64>)> {
    if let Some((number, last)) = others.last()
        && (last.after == State::UNFINISHED
            || (*number <= seen && last.after.agrees_with(&change.after)))
    {
        return Vec::new();
    }
    let is_known = |(number, other): &(i64, &Change)| {
        *number <= seen || other.after.agrees_with(&change.before)
    };
    let others = &others[others.iter().rposition(is_known).map_or(0, |index| index + 1)..];
    let (Some((first_number, first)), Some((_, last))) = (others.first(), others.last()) else {
        return vec![(change, None)];
    };
    let is_unknown = |state: &State| state.omission().is_some_and(|why| why != Omission::Special);
    if is_unknown(&change.before) || is_unknown(&change.after) {
        return Vec::new();
    }
    let Change { path, before, after } = change;
    let is_midway =
        others.iter().any(|(number, other)| *number > horizon && other.before.agrees_with(&after));
    let early = Change { path: path.clone(), before, after: first.before.clone() };
    let late = (!is_midway).then(|| (Change { path, before: last.after.clone(), after }, None));
    [(early, Some(*first_number))].into_iter().chain(late).collect()
}
