use std::{
    any::Any,
    collections::{HashMap, VecDeque},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Instant, SystemTime},
};

use parking_lot::Mutex;

use super::TaskPlan;
use crate::{call::path::within, policy::Question, store::Metadata};

/// How many files are remembered for one caller. Past that, some count as never read.
const MAX_SEEN: usize = 100_000;

/// Only edits that were in flight together matter, and no model sends this many.
const MAX_SHIFTS: usize = 1000;

/// What the runtime keeps for one caller between calls.
pub(crate) struct Caller {
    pub(crate) name: Arc<str>,
    /// The folder for its saved output.
    pub(crate) saved: Arc<Path>,
    /// The questions that a reviewer has answered for good.
    pub(crate) remembered: Mutex<Vec<Question>>,
    #[cfg(feature = "commands")]
    pub(crate) jobs: crate::exec::Jobs,
    seen: Mutex<HashMap<PathBuf, Seen>>,
    /// The latest edits that added or removed lines: when, where, and the first line that moved.
    shifts: Mutex<VecDeque<(Instant, PathBuf, usize)>>,
    /// Its plan, and when the call that wrote it was made.
    plan: Mutex<Option<(Instant, TaskPlan)>>,
    kept: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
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
        Caller {
            name,
            saved,
            remembered: Mutex::default(),
            #[cfg(feature = "commands")]
            jobs: Default::default(),
            seen: Mutex::default(),
            shifts: Mutex::default(),
            plan: Mutex::default(),
            kept: Mutex::default(),
        }
    }

    /// This caller's one `T`, which is made when first asked for.
    pub(crate) fn kept<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut kept = self.kept.lock();
        kept.iter().find_map(|any| any.clone().downcast().ok()).unwrap_or_else(|| {
            let new = Arc::<T>::default();
            kept.push(new.clone());
            new
        })
    }

    pub(crate) fn plan(&self) -> Option<TaskPlan> {
        self.plan.lock().as_ref().map(|(_, plan)| plan.clone())
    }

    /// Two plans in one batch may run in either order, and the one that was sent last must stand.
    pub(crate) fn set_plan(&self, plan: TaskPlan, sent: Instant) {
        let mut current = self.plan.lock();
        if current.as_ref().is_none_or(|(when, _)| *when <= sent) {
            *current = Some((sent, plan));
        }
    }

    pub(crate) fn seen(&self, path: &Path) -> Option<Seen> {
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
        shifts.push_front((Instant::now(), path.to_owned(), line));
    }

    pub(super) fn has_moved(&self, path: &Path, line: usize, since: Instant) -> bool {
        let shifts = self.shifts.lock();
        shifts
            .iter()
            .take_while(|(when, ..)| *when >= since)
            .any(|(_, file, first)| file == path && *first <= line)
    }

    pub(super) fn forget(&self, path: &Path) {
        self.seen.lock().remove(path);
    }

    pub(super) fn forget_tree(&self, root: &Path) {
        self.seen.lock().retain(|path, _| !within(root, path));
    }
}
