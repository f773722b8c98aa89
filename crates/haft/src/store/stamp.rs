//! What the kernel says of a file, as a cheap way to tell that it has changed.

use std::{
    path::Path,
    time::{Duration, SystemTime},
};

use rustix::fs::{FileType, Stat};

use super::Kind;

/// What the kernel says of a file, which differs after any change that is not too soon after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct Stamp {
    pub(crate) inode: u64,
    pub(crate) size: u64,
    /// In nanoseconds since 1970: when the content last changed, and when anything about it did.
    pub(crate) modified: i64,
    pub(crate) changed: i64,
    /// The type and the permission bits.
    pub(crate) mode: u32,
    pub(crate) links: u32,
}

/// A second, in the unit of a stamp's times.
const SECOND: i64 = 1_000_000_000;

/// The step of file times where they have no fraction of a second. FAT's is the largest.
const COARSE_GRAIN: i64 = 2 * SECOND;

/// Their step elsewhere is the kernel's tick, which is at most half of this.
const FINE_GRAIN: i64 = SECOND / 50;

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the types of these fields differ between systems")]
    pub(super) fn of(stat: &Stat) -> Stamp {
        let time = |seconds: i64, rest: i64| seconds.saturating_mul(SECOND).saturating_add(rest);
        Stamp {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified: time(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: time(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
            mode: stat.st_mode as u32,
            links: stat.st_nlink as u32,
        }
    }

    #[allow(dead_code, reason = "for the journal")]
    pub(crate) fn of_file(file: &std::fs::File) -> Option<Stamp> {
        rustix::fs::fstat(file).ok().map(|stat| Stamp::of(&stat))
    }

    /// That of what a path on this machine leads to, if anything.
    pub(crate) fn at(path: &Path) -> Option<Stamp> {
        rustix::fs::stat(path).ok().map(|stat| Stamp::of(&stat))
    }

    pub(crate) fn kind(&self) -> Kind {
        Kind::of(FileType::from_raw_mode(self.mode as _))
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & 0o7777
    }

    pub(crate) fn modified(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.modified.max(0) as u64)
    }

    pub(crate) fn changed(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_nanos(self.changed.max(0) as u64)
    }

    /// Whether a change after `now` could leave the stamp as it is, file times being coarse.
    pub(crate) fn is_fresh(&self, now: SystemTime) -> bool {
        let grain = if self.changed % SECOND == 0 { COARSE_GRAIN } else { FINE_GRAIN };
        now < SystemTime::UNIX_EPOCH
            + Duration::from_nanos(self.changed.saturating_add(grain).max(0) as u64)
    }
}
