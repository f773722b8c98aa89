//! What one caller has seen of the files.

use std::{
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Instant, SystemTime},
};

use parking_lot::Mutex;

use crate::{call::path::within, store::Metadata};

/// How many files are remembered for one caller. Past that, some count as never read.
const MAX_SEEN: usize = 100_000;

/// Only edits that were in flight together matter, and no model sends this many.
const MAX_SHIFTS: usize = 1000;

/// Whoever makes calls, as far as the files go.
pub(crate) struct Caller {
    pub(crate) name: Arc<str>,
    /// The folder for its saved output.
    pub(crate) saved: Arc<Path>,
    /// The files that it has read or written, by their real paths.
    seen: Mutex<HashMap<PathBuf, Seen>>,
    /// Its latest edits that added or removed lines, newest first.
    shifts: Mutex<VecDeque<Shift>>,
}

struct Shift {
    when: Instant,
    file: PathBuf,
    /// The first line whose number may have changed.
    line: usize,
}

/// A file as a caller last saw it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Seen {
    Content(blake3::Hash),
    /// For a file too large to hash on every read.
    Stamp(u64, Option<SystemTime>),
}

impl Seen {
    /// The largest file that is known by its content.
    pub(crate) const MAX_HASHED: usize = 16 << 20;

    pub(crate) fn content(bytes: &[u8]) -> Seen {
        Seen::Content(blake3::hash(bytes))
    }

    pub(crate) fn stamp(metadata: &Metadata) -> Seen {
        Seen::Stamp(metadata.size(), metadata.modified())
    }
}

impl Caller {
    pub(crate) fn new(name: Arc<str>, saved: Arc<Path>) -> Caller {
        Caller { name, saved, seen: Mutex::default(), shifts: Mutex::default() }
    }

    pub(super) fn seen(&self, path: &Path) -> Option<Seen> {
        self.seen.lock().get(path).cloned()
    }

    pub(crate) fn see(&self, path: &Path, now: Seen) {
        let mut seen = self.seen.lock();
        if seen.len() >= MAX_SEEN {
            seen.retain(|_, _| fastrand::bool());
        }
        seen.insert(path.to_owned(), now);
    }

    pub(super) fn note_shift(&self, path: &Path, line: usize) {
        let mut shifts = self.shifts.lock();
        shifts.truncate(MAX_SHIFTS);
        shifts.push_front(Shift { when: Instant::now(), file: path.to_owned(), line });
    }

    pub(super) fn has_moved(&self, path: &Path, line: usize, since: Instant) -> bool {
        let shifts = self.shifts.lock();
        let mut recent = shifts.iter().take_while(|shift| shift.when >= since);
        recent.any(|shift| shift.file == path && shift.line <= line)
    }

    pub(super) fn forget(&self, path: &Path) {
        self.seen.lock().remove(path);
    }

    pub(super) fn forget_tree(&self, root: &Path) {
        self.seen.lock().retain(|path, _| !within(root, path));
    }
}
