//! The folder for a guest's journal, logs and caches.
//!
//! It goes with the last guest that uses it, unless its journal has changes that no host has taken
//! in. So the next guest for the same root has to find it again.

use std::{
    fs::{self, File},
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
};

use crate::store::tree::remove_all;

pub(super) struct StateFolder {
    pub(super) path: PathBuf,
    /// Each guest that uses it has a shared lock on it.
    lock: File,
}

impl StateFolder {
    /// `None` if it cannot be made, or someone else has taken its name.
    pub(super) fn open(root: &Path) -> Option<StateFolder> {
        let user = rustix::process::geteuid().as_raw();
        let digest = blake3::hash(root.as_os_str().as_encoded_bytes());
        let path =
            std::env::temp_dir().join(format!("haft-guest-{user}-{}", &digest.to_hex()[..16]));
        // A guest that is leaving may remove it under us, but not again and again.
        for _ in 0..3 {
            _ = fs::DirBuilder::new().mode(0o700).create(&path);
            let Ok(found) = path.symlink_metadata() else { continue };
            if !found.is_dir() || found.uid() != user || found.mode() & 0o077 != 0 {
                return None;
            }
            let Ok(lock) = File::open(&path) else { continue };
            lock.lock_shared().ok()?;
            if lock.metadata().is_ok_and(|opened| opened.ino() == found.ino() && opened.nlink() > 0)
            {
                return Some(StateFolder { path, lock });
            }
        }
        None
    }

    /// Whether no other guest uses it. If so, none can begin to while this lasts.
    pub(super) fn claim(&self) -> bool {
        self.lock.try_lock().is_ok()
    }

    pub(super) fn remove(self) {
        remove_all(&self.path);
    }
}
