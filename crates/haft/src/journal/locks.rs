//! Making the commands and file transactions of all processes take turns at each path.
//!
//! Whoever is about to change a path holds its lock from saving what is there until it has recorded
//! the result. So each change starts from the one before, and none is credited with another's work.
//! The lock is a byte of one file, chosen by the path's hash.

use std::{
    fs::File,
    ops::Range,
    path::Path,
    thread,
    time::{Duration, Instant},
};

use super::{Journal, db, number};
use crate::store::local::sharing::{try_lock_range, unlock_range};

/// How many locks there are. Two paths that share one only wait for each other needlessly.
const SLOTS: u32 = 1 << 24;

/// For more paths than this, it is quicker to take every lock at once.
const MAX_SINGLE: usize = 256;

/// A holder that takes longer has been stopped, or is copying something huge. Stores still check
/// that a file is as it was, so at worst an undo will be a conflict.
const TIMEOUT: Duration = Duration::from_millis(1500);

const POLL: Duration = Duration::from_micros(500);

/// One holder's locks, which all go when it is dropped.
pub(crate) struct PathLocks {
    /// `None` if the journal has no folder, or it cannot be written.
    file: Option<File>,
}

impl Journal {
    pub(super) fn path_locks(&self) -> PathLocks {
        let open =
            |folder: &Path| File::options().append(true).create(true).open(folder.join("locks"));
        PathLocks { file: self.db.folder.as_deref().and_then(|folder| open(folder).ok()) }
    }

    /// Waits for the turn at each of `paths`.
    pub(crate) fn lock(&self, paths: &[&Path]) -> PathLocks {
        let locks = self.path_locks();
        let deadline = Instant::now() + TIMEOUT;
        if paths.len() > MAX_SINGLE {
            // A busy job may never leave them all free, so this is not worth a long wait.
            locks.wait_for(0..SLOTS, Instant::now() + TIMEOUT / 8);
            return locks;
        }
        // In one order, so that two holders never wait for each other.
        let mut slots: Vec<_> = paths.iter().map(|path| slot(path)).collect();
        slots.sort_by_key(|slot| slot.start);
        for slot in slots {
            locks.wait_for(slot, deadline);
        }
        locks
    }
}

impl PathLocks {
    /// Says whether the turn came in time.
    pub(super) fn acquire(&self, path: &Path) -> bool {
        self.wait_for(slot(path), Instant::now() + TIMEOUT)
    }

    pub(super) fn release(&self, path: &Path) {
        if let Some(file) = &self.file {
            unlock_range(file, slot(path));
        }
    }

    fn wait_for(&self, slots: Range<u32>, deadline: Instant) -> bool {
        let Some(file) = &self.file else { return true };
        while !try_lock_range(file, slots.clone()) {
            if Instant::now() >= deadline {
                return false;
            }
            thread::sleep(POLL);
        }
        true
    }
}

impl Drop for PathLocks {
    /// Closing the file would not do if a child that is being started has a copy of it.
    fn drop(&mut self) {
        if let Some(file) = &self.file {
            unlock_range(file, 0..SLOTS);
        }
    }
}

fn slot(path: &Path) -> Range<u32> {
    let slot = number::digest(db::bytes(path)) as u32 % SLOTS;
    slot..slot + 1
}
