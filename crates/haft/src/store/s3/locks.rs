//! One write at a time to each key.
//!
//! Of the writes that start from one version, all but one must fail. Some servers queue them on a
//! lock first, for so long that the answers are given up for lost.

use std::collections::HashSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub(super) struct KeyLocks {
    taken: Mutex<HashSet<String>>,
    freed: Condvar,
}

/// Holds one key until it is dropped.
pub(super) struct KeyGuard<'a> {
    locks: &'a KeyLocks,
    key: &'a str,
}

impl KeyLocks {
    pub(super) fn take<'a>(&'a self, key: &'a str) -> KeyGuard<'a> {
        self.freed.wait_while(&mut self.taken.lock(), |taken| !taken.insert(key.to_owned()));
        KeyGuard { locks: self, key }
    }
}

impl Drop for KeyGuard<'_> {
    fn drop(&mut self) {
        self.locks.taken.lock().remove(self.key);
        self.locks.freed.notify_all();
    }
}
