//! Keeping one command's change to a name from falling between another's check and its change.

use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::RwLock;
use rustix::io::{self, Errno};

use super::resolve::Entry;

/// Held for writing while a name moves, and for reading while one is made. Without it, one command
/// could rename a folder to `.vscode` just as another makes `tasks.json` in it.
static NAMES: RwLock<()> = RwLock::new(());

/// Counts the names that all guards have made or moved.
static CHANGES: AtomicU64 = AtomicU64::new(0);

/// The time from looking a name up to changing it. No lock is held meanwhile, since a person may
/// have to be asked. If another command has changed any name by then, we look again.
#[derive(Clone, Copy)]
pub(super) struct Turn(u64);

impl Turn {
    pub(super) fn begin() -> Turn {
        Turn(CHANGES.load(Ordering::Acquire))
    }

    pub(super) fn make<T>(
        self,
        entry: &Entry,
        make: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let _names = NAMES.read();
        self.finish(|| entry.is_in_place(), || entry.fill(make))
    }

    pub(super) fn rename(
        self,
        still_holds: impl FnOnce() -> bool,
        rename: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let _names = NAMES.write();
        self.finish(still_holds, rename)
    }

    fn finish<T>(
        self,
        still_holds: impl FnOnce() -> bool,
        change: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        if CHANGES.load(Ordering::Acquire) != self.0 && !still_holds() {
            return Err(Errno::NOENT);
        }
        let changed = change();
        CHANGES.fetch_add(1, Ordering::Release);
        changed
    }
}
