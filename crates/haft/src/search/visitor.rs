//! What a search does with each path, whether a walk or the index brings it.

use std::{ffi::OsStr, path::Path};

use crate::store::{Metadata, Mount};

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
    fn work(&mut self, path: &Path, listed: Option<Metadata>, mount: &Mount);
    /// Hears of a folder that could not be listed.
    fn unreadable(&mut self);
    /// Hears of a path that an ignore file leaves out.
    fn ignored(&mut self, met: WalkEntry<'_>, is_folder: bool);
    /// Does any last work while it still has a thread of its own.
    fn finish(&mut self) {}
}
