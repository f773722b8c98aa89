//! A caller's own package caches, and keeping those of all callers within the quota.
//!
//! Each session takes a *slot*: a folder that it locks for as long as it lives. An overlay's
//! writable layer serves one mount at a time, so two processes cannot share one.

use std::{
    collections::HashMap,
    ffi::OsString,
    fs::{self, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use super::{
    control::Control,
    wire::{Request, STAGE},
};
use crate::{
    exec::{Cache, Reach},
    store::tree::{disk_usage, paths_in, remove_all},
};

/// How many processes can have caches for one caller at a time.
const MAX_SLOTS: usize = 64;

/// A slot that is larger than this takes a while to measure. So that waits until its disk has changed
/// by a share of the quota.
const SMALL: u64 = 64 << 20;
const MEASURE_SHARE: u64 = 64;

/// The file in a slot that says how many bytes it held when it was last measured.
const SIZE: &str = "size";

pub(super) struct Caches {
    slot: PathBuf,
    _lock: File,
    /// Whether each cache could be mounted.
    mounted: HashMap<&'static str, bool>,
    /// The free bytes of its disk when it was last measured.
    free: u64,
}

impl Caches {
    pub(super) fn take(folder: &Path) -> Option<Caches> {
        (0..MAX_SLOTS).find_map(|number| {
            let slot = folder.join(number.to_string());
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&slot).ok()?;
            let lock = lock(&slot)?;
            Some(Caches { free: free_bytes(&slot), slot, _lock: lock, mounted: HashMap::new() })
        })
    }

    /// A plain folder, for where nothing can be mounted.
    pub(super) fn folder(&self, name: &str) -> Option<PathBuf> {
        let folder = self.slot.join("plain").join(name);
        fs::create_dir_all(&folder).ok().map(|()| folder)
    }

    /// Where the helper has the writable copy of a cache, if it could be mounted.
    pub(super) fn mount(
        &mut self,
        cache: &Cache,
        helper: &Control,
    ) -> Option<(PathBuf, PathBuf, Reach)> {
        let is_mounted = *self.mounted.entry(cache.name).or_insert_with(|| {
            let [upper, work] = ["files", "work"].map(|part| self.slot.join(cache.name).join(part));
            let made = fs::create_dir_all(&upper).and(fs::create_dir_all(&work));
            let name = cache.name.to_owned();
            let lower = cache.users_own().map(OsString::from);
            let request = Request::Cache { name, lower, upper: upper.into(), work: work.into() };
            made.is_ok() && helper.ask(&request, &[]).is_ok()
        });
        let staged = Path::new(STAGE).join("cache").join(cache.name);
        is_mounted.then(|| (staged, cache.path.clone(), Reach::Write))
    }

    pub(super) fn have_been_mounted(&self) -> bool {
        !self.mounted.is_empty()
    }

    /// Removes idle slots, oldest first, until all are within `quota`. Says whether this one is over
    /// it by itself.
    pub(super) fn trim(&mut self, quota: u64) -> bool {
        let free = free_bytes(&self.slot);
        let is_large = noted_size(&self.slot).is_some_and(|bytes| bytes > SMALL);
        if is_large && free.abs_diff(self.free) < quota / MEASURE_SHARE {
            return false;
        }
        self.free = free;
        let own = disk_usage(&self.slot);
        _ = fs::write(self.slot.join(SIZE), own.to_string());

        let callers = self.slot.ancestors().nth(2).into_iter().flat_map(paths_in);
        let slots = callers.flat_map(|caller| paths_in(&caller)).filter(|slot| *slot != self.slot);
        let mut others = Vec::from_iter(slots.map(|slot| {
            let used = slot.join(SIZE).metadata().and_then(|it| it.modified()).ok();
            (used, noted_size(&slot).unwrap_or_else(|| disk_usage(&slot)), slot)
        }));
        others.sort();
        let mut total = others.iter().map(|(_, bytes, _)| bytes).sum::<u64>();
        total += if own > quota { 0 } else { own };
        for (_, bytes, slot) in others {
            if total > quota
                && let Some(_idle) = lock(&slot)
            {
                for part in paths_in(&slot) {
                    remove_all(&part);
                }
                total -= bytes;
            }
        }
        own > quota
    }

    /// Empties the slot. No command may be using it.
    pub(super) fn clear(&mut self, helper: &Control) {
        for (name, _) in self.mounted.drain().filter(|(_, is_mounted)| *is_mounted) {
            _ = helper.ask(&Request::DropCache { name: name.to_owned() }, &[]);
        }
        for part in paths_in(&self.slot) {
            remove_all(&part);
        }
        self.free = free_bytes(&self.slot);
    }
}

fn noted_size(slot: &Path) -> Option<u64> {
    fs::read_to_string(slot.join(SIZE)).ok()?.parse().ok()
}

fn lock(slot: &Path) -> Option<File> {
    File::open(slot).ok().filter(|folder| folder.try_lock().is_ok())
}

fn free_bytes(folder: &Path) -> u64 {
    rustix::fs::statvfs(folder).map_or(0, |disk| disk.f_bavail * disk.f_frsize)
}
