//! What a search does with each path, whether a walk or the index brings it.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use crate::{
    Error,
    call::path::normalize,
    store::{Metadata, Mount, Mounts},
};

/// A path that a walk has come across.
#[derive(Clone, Copy)]
pub(super) struct WalkEntry<'a> {
    pub(super) path: &'a Path,
    pub(super) name: &'a OsStr,
    /// Whether it is known to be readable, so that the policy need not be asked.
    pub(super) is_readable: bool,
}

impl<'a> WalkEntry<'a> {
    pub(super) fn new(path: &'a Path, name: &'a OsStr) -> WalkEntry<'a> {
        WalkEntry { path, name, is_readable: false }
    }
}

/// The path that a link names. Any link on the way there is left as it is.
pub(super) fn target_of(mounts: &Mounts, link: &Path) -> Option<PathBuf> {
    let found = mounts.stat(link).ok()??;
    Some(normalize(&link.parent()?.join(found.target()?)))
}

/// What one thread of a walk does with the paths that it meets.
pub(super) trait Visitor: Send {
    /// Whether to go into a folder.
    fn enter(&mut self, folder: WalkEntry<'_>) -> bool;
    /// Gives `false` if [`take`](Visitor::take) would do nothing with a file of this name.
    fn may_take(&self, _name: &OsStr) -> bool {
        true
    }
    /// Hears of a regular file, and says whether there is work to do on it. It must not wait.
    fn take(&mut self, file: WalkEntry<'_>) -> bool;
    /// Works on a file that some thread's visitor took. `listed` is what its folder said of it.
    fn work(&mut self, _path: &Path, _listed: Option<Metadata>, _mount: &Mount) {}
    /// Hears of a folder that could not be listed.
    fn unreadable(&mut self, _folder: &Path, _error: &Error) {}
    /// Hears of a path that an ignore file leaves out. A link counts as a folder, as it may be one.
    fn ignored(&mut self, _met: WalkEntry<'_>, _is_folder: bool) {}
    /// Hears of a link, and of its [target](target_of). It must not wait.
    fn link(&mut self, _path: &Path, _target: &Path) {}
    /// Does any last work while it still has a thread of its own.
    fn finish(&mut self) {}
}
