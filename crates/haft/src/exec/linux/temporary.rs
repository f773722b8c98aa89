//! Measuring a caller's temporary files: its `/tmp`, which is on a disk, and its `/dev/shm`.

use std::{path::PathBuf, sync::Arc};

use parking_lot::Mutex;
use rustix::fs::statvfs;

use super::{belongings::Belongings, capacity::used_bytes};
use crate::store::tree::disk_usage;

pub(super) struct Temporary {
    /// It has the caller's `/tmp` and `TMPDIR`.
    pub(super) folder: Option<PathBuf>,
    /// All of the caller's commands share it.
    pub(super) measured: Arc<Mutex<Option<Measured>>>,
    pub(super) shared_memory: SharedMemory,
}

pub(super) enum SharedMemory {
    /// In a file system of its own, which the kernel bounds.
    Mounted(PathBuf),
    Among(Arc<Belongings>),
}

#[derive(Clone, Copy)]
pub(super) struct Measured {
    bytes: u64,
    /// How much of the whole disk was in use then.
    of_disk: u64,
}

impl Temporary {
    /// How many bytes they take. It is exact only if they could be near `limit`, which spares a walk.
    pub(super) fn bytes(&self, limit: u64) -> u64 {
        let in_memory = match &self.shared_memory {
            SharedMemory::Mounted(folder) => statvfs(folder).map_or(0, |it| used_bytes(&it)),
            SharedMemory::Among(belongings) => belongings.bytes_in_memory(limit / 4),
        };
        in_memory + self.on_disk(limit.saturating_sub(in_memory), limit / 100)
    }

    fn on_disk(&self, room: u64, precision: u64) -> u64 {
        let Some(folder) = &self.folder else { return 0 };
        let of_disk = statvfs(folder).map_or(0, |disk| used_bytes(&disk));
        let mut measured = self.measured.lock();
        let will_do = |last: &Measured| {
            let change = last.of_disk.abs_diff(of_disk);
            change < precision || last.bytes + change < room / 2
        };
        let measure = || Measured { bytes: disk_usage(folder), of_disk };
        let latest = measured.filter(will_do).unwrap_or_else(measure);
        measured.insert(latest).bytes
    }
}
