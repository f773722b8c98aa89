//! What is kept of an operation that is under way. A move's row is written only once it is made.

use std::path::PathBuf;

use crate::journal::{Change, Event, Journal, Move, State, Thread, large::Link, saving::Saved};

/// What was at a path before the command touched it.
pub(super) struct Before {
    pub(super) saved: Saved,
    /// Whether nothing more needs saving, whatever is done to the file.
    pub(super) is_enough: bool,
}

pub(super) struct Moving {
    pub(super) number: i64,
    pub(super) moved: Move,
    /// That of what is being moved.
    pub(super) inode: u64,
    pub(super) thread: Thread,
    /// What it is to replace.
    pub(super) displaced: State,
    pub(super) _link: Option<Link>,
    /// The files in it that the command has open for writing, as they were just before.
    pub(super) open_files: Vec<(PathBuf, Before)>,
}

pub(super) fn was_made(journal: &Journal, moved: &Move, inode: u64) -> bool {
    let is_at = |path| {
        let stamp = journal.mounts.stat(path).ok().flatten().and_then(|found| found.stamp);
        stamp.is_some_and(|stamp| stamp.inode == inode)
    };
    is_at(&moved.to) && !is_at(&moved.from)
}

/// The events of a move that took the place of what was `displaced`.
pub(super) fn events_of(moved: Move, displaced: State) -> Vec<Event> {
    let mut events = Vec::new();
    if displaced != State::Absent {
        let path = moved.to.clone();
        events.push(Event::Change(Change { path, before: displaced, after: State::Absent }));
    }
    events.push(Event::Move(moved));
    events
}
