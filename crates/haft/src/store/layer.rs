//! A folder that holds commands' changes to files which they may not really change.
//!
//! It has the form of the writable layer of Linux's overlay file system, which is what fills it where
//! there are namespaces: each file is at its own path below the layer's root, and a *whiteout* stands
//! for one that was removed.

use std::path::{Path, PathBuf};

use rustix::{
    fs::{self, FileType, Stat},
    io::Errno,
};

use crate::call::path::{below, rebase};

#[derive(Clone)]
pub(crate) struct Layer {
    /// The folder that it lies over.
    pub(crate) over: PathBuf,
    pub(crate) root: PathBuf,
}

/// What a layer has at a path.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layered {
    Nothing,
    Removed,
    Folder,
    Other,
}

#[allow(dead_code, reason = "for the Linux sandbox")]
impl Layer {
    /// Where it has, or would have, the file at a normal path below the folder that it lies over.
    pub(crate) fn place_of(&self, path: &Path) -> PathBuf {
        rebase(path, &self.over, &self.root)
    }

    /// The reverse, if `place` is in the layer.
    pub(crate) fn path_of(&self, place: &Path) -> Option<PathBuf> {
        let rest = below(&self.root, place)?;
        Some(if rest.as_os_str().is_empty() { self.over.clone() } else { self.over.join(rest) })
    }

    pub(crate) fn look(&self, path: &Path) -> Layered {
        match fs::lstat(self.place_of(path)) {
            Ok(found) if is_whiteout(&found) => Layered::Removed,
            Ok(found) if is_a_mount_point(found.st_mode as _) => Layered::Nothing,
            Ok(found) if FileType::from_raw_mode(found.st_mode).is_dir() => Layered::Folder,
            Ok(_) => Layered::Other,
            Err(Errno::NOTDIR) => Layered::Removed,
            Err(_) => Layered::Nothing,
        }
    }

    pub(crate) fn has(&self, path: &Path) -> bool {
        matches!(self.look(path), Layered::Folder | Layered::Other)
    }
}

/// The mode of an empty file or folder that is there only for something to be mounted on.
pub(crate) const MOUNT_POINT: u32 = 0o1500;

pub(crate) fn is_a_mount_point(mode: u32) -> bool {
    mode & 0o7777 == MOUNT_POINT
}

/// The kernel's is a device with the number 0. A container's own file system takes no such, so there
/// it is a pipe that nobody may open.
pub(crate) fn is_whiteout(found: &Stat) -> bool {
    match FileType::from_raw_mode(found.st_mode) {
        FileType::CharacterDevice => found.st_rdev == 0,
        FileType::Fifo => found.st_mode & 0o777 == 0,
        _ => false,
    }
}
