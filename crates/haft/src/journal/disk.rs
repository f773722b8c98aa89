//! The free space where the journal is kept.
//!
//! On a full disk the journal still has to take the rows, the undo and the approval with which
//! someone gets out of that. So it keeps a reserve, which it gives up when nothing else is left.

use std::{fs, path::Path};

const RESERVE: &str = "reserve";

/// The reserve is this share of the quota, up to a size that is enough for a few dozen calls.
const RESERVE_SHARE: u64 = 64;
const MAX_RESERVE: u64 = 2 << 20;

/// With less free space than this, the disk is full.
const FULL: u64 = 256 << 10;

/// Large files are saved only while this much stays free, or a twentieth of a small disk.
const HEADROOM: u64 = 256 << 20;
const HEADROOM_SHARE: u64 = 20;

/// The bytes that are free and the size of the disk, unless its file system does not say.
fn space(folder: &Path) -> Option<(u64, u64)> {
    let found = folder.ancestors().find_map(|above| rustix::fs::statvfs(above).ok())?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
    (found.f_blocks > 0).then(|| (bytes(found.f_bavail), bytes(found.f_blocks)))
}

/// How many more bytes large files may take. It is negative if they should give some back.
pub(super) fn room(folder: &Path) -> i64 {
    let Some((free, size)) = space(folder) else { return i64::MAX };
    free.min(i64::MAX as u64) as i64 - HEADROOM.min(size / HEADROOM_SHARE) as i64
}

pub(super) fn is_full(folder: &Path) -> bool {
    space(folder).is_some_and(|(free, _)| free < FULL)
}

/// Makes the reserve in the journal's folder, if it is not there and the disk can spare it.
pub(super) fn keep_reserve(folder: &Path, quota: u64) {
    let path = folder.join(RESERVE);
    let size = (quota / RESERVE_SHARE).min(MAX_RESERVE);
    if path.exists() || room(folder) < size as i64 {
        return;
    }
    // Without one, a full disk only comes a little sooner.
    if let Ok(file) = fs::File::create_new(path) {
        _ = rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, size);
    }
}

pub(super) fn use_reserve_if_full(folder: &Path) {
    if is_full(folder) {
        _ = fs::remove_file(folder.join(RESERVE));
    }
}
