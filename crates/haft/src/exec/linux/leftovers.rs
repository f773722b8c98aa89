//! What a helper with no namespaces clears up once haft has gone: temporary files, and shared memory.

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};

use crate::store::tree::remove_all;

/// With this many files, we forget those that have gone already.
const TIDY_AT: usize = 1024;

#[derive(Default)]
pub(super) struct Leftovers {
    files: HashMap<PathBuf, Identity>,
    objects: Vec<Ipc>,
}

impl Leftovers {
    pub(super) fn add_file(&mut self, path: PathBuf, identity: Identity) {
        if self.files.len() >= TIDY_AT && self.files.len() == self.files.capacity() {
            self.files.retain(|path, _| path.symlink_metadata().is_ok());
        }
        self.files.insert(path, identity);
    }

    pub(super) fn add_object(&mut self, object: Ipc) {
        self.objects.push(object);
    }

    pub(super) fn remove(self) {
        for (path, identity) in self.files {
            if Identity::of(&path) == Some(identity) {
                remove_all(&path);
            }
        }
        for object in self.objects {
            object.remove();
        }
    }
}

/// Tells a file from a later one with its name, which may well get its inode too.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) inode: u64,
    born: Option<SystemTime>,
}

impl Identity {
    pub(super) fn of(path: &Path) -> Option<Identity> {
        let found = path.symlink_metadata().ok()?;
        // A terminal has no time of birth, and its status does not change.
        let changed = || {
            SystemTime::UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32)
        };
        let born =
            if path.starts_with("/dev/pts") { Some(changed()) } else { found.created().ok() };
        Some(Identity { inode: found.ino(), born })
    }
}

/// One of System V's objects, by its number.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Ipc {
    Memory(i32),
    Semaphores(i32),
    Queue(i32),
}

impl Ipc {
    fn remove(self) {
        // SAFETY: with this command, none of the three uses its last argument.
        unsafe {
            match self {
                Ipc::Memory(id) => libc::shmctl(id, libc::IPC_RMID, std::ptr::null_mut()),
                Ipc::Semaphores(id) => libc::semctl(id, 0, libc::IPC_RMID),
                Ipc::Queue(id) => libc::msgctl(id, libc::IPC_RMID, std::ptr::null_mut()),
            }
        };
    }
}
