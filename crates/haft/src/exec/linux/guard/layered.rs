//! Laying a caller's private layer over a folder where nothing can be mounted.
//!
//! Programs must find their files at the usual paths, which they write into projects. So each call
//! goes by such a path, and we carry it out on the layer's file, or else on the user's. The user's is
//! only ever read: whatever is to change is first copied to the layer.

use std::{collections::BTreeMap, ffi::OsString, os::fd::OwnedFd, path::Path};

use rustix::{
    fs::{self, AtFlags, FileType},
    io::{self, Errno},
};

use crate::{
    exec::linux::layers::{self, clear_whiteout, entries, existing_folder_in, white_out},
    policy::machine::Stores,
    store::{Layer, layer::is_whiteout},
};

/// A layer, with what shows through it.
#[derive(Clone, Copy)]
pub(super) struct Merged<'a> {
    pub(super) layer: &'a Layer,
    /// `None` if nothing does, as for `/tmp`.
    pub(super) stores: Option<&'a Stores>,
}

impl Merged<'_> {
    /// A handle on what is at `path`. It fails with `ELOOP` if there is a link on the way.
    pub(super) fn handle(self, path: &Path) -> io::Result<OwnedFd> {
        match layers::handle(&self.layer.place_of(path)) {
            Ok(own) if is_whiteout(&fs::fstat(&own)?) => Err(Errno::NOENT),
            // A folder keeps its inode when the layer gets one too. `rm -r` checks that.
            Ok(own) if is_folder(&own) => {
                Ok(self.users(path).ok().filter(is_folder).unwrap_or(own))
            }
            Err(Errno::NOENT) => self.users(path),
            // Some folder on the way may be a whiteout.
            Err(Errno::NOTDIR) if self.stores.is_some() => Err(Errno::NOENT),
            own => own,
        }
    }

    /// The user's own file at `path`, if it is one that is shown.
    fn users(self, path: &Path) -> io::Result<OwnedFd> {
        self.stores.filter(|stores| stores.shows(path)).ok_or(Errno::NOENT)?;
        layers::handle(path)
    }

    /// Whether the user has something at `path`, which shows unless the layer covers it.
    pub(super) fn is_shared(self, path: &Path) -> bool {
        self.users(path).is_ok()
    }

    /// Whether the user's folder at `path` lists just what a command has there.
    pub(super) fn is_as_the_users(self, path: &Path) -> bool {
        !self.layer.has(path) && self.stores.is_some_and(|stores| stores.shows(&path.join("any")))
    }

    pub(super) fn list(self, path: &Path) -> io::Result<BTreeMap<OsString, FileType>> {
        let mut all = self.users_entries(path);
        if let Ok(own) = existing_folder_in(self.layer, path) {
            all.extend(entries(&own)?);
        }
        Ok(all.into_iter().filter_map(|(name, kind)| Some((name, kind?))).collect())
    }

    fn users_entries(self, path: &Path) -> BTreeMap<OsString, Option<FileType>> {
        let mut all = self.users(path).and_then(|folder| entries(&folder)).unwrap_or_default();
        all.retain(|name, _| self.stores.is_some_and(|stores| stores.shows(&path.join(name))));
        all
    }

    /// Puts something at `path`, which is free, by `make`. `folder` is the layer's for its parent.
    pub(super) fn fill<T>(
        self,
        folder: &OwnedFd,
        path: &Path,
        make: impl FnOnce() -> io::Result<T>,
    ) -> io::Result<T> {
        let name = path.file_name().ok_or(Errno::INVAL)?;
        clear_whiteout(folder, name)?;
        let made = make();
        match existing_folder_in(self.layer, path) {
            // A new folder must not show what the user has in theirs.
            Ok(new) if made.is_ok() => {
                for name in self.users_entries(path).keys() {
                    _ = white_out(&new, name);
                }
            }
            _ if made.is_err() && !self.layer.has(path) => self.cover(folder, path)?,
            _ => {}
        }
        made
    }

    /// Removes what is at `path`, which has to be a folder if `flags` say so.
    pub(super) fn remove(self, folder: &OwnedFd, path: &Path, flags: AtFlags) -> io::Result<()> {
        let name = path.file_name().ok_or(Errno::INVAL)?;
        match (is_folder(&self.handle(path)?), flags.contains(AtFlags::REMOVEDIR)) {
            (true, false) => return Err(Errno::ISDIR),
            (false, true) => return Err(Errno::NOTDIR),
            (true, true) => self.empty_out(path)?,
            (false, false) => {}
        }
        if self.layer.has(path) {
            fs::unlinkat(folder, name, flags)?;
        }
        self.cover(folder, path)
    }

    /// Readies what is at `path` to be renamed in the layer.
    pub(super) fn take_up(self, path: &Path) -> io::Result<()> {
        // As the kernel's overlay says. Programs then copy the folder.
        if is_folder(&self.handle(path)?) && self.is_shared(path) {
            return Err(Errno::XDEV);
        }
        layers::copy_up(self.layer, path, true)
    }

    /// Takes the whiteouts out of a folder that is about to go. It fails if there is anything else.
    pub(super) fn empty_out(self, path: &Path) -> io::Result<()> {
        if !self.list(path)?.is_empty() {
            return Err(Errno::NOTEMPTY);
        }
        let Ok(own) = existing_folder_in(self.layer, path) else { return Ok(()) };
        entries(&own)?.keys().try_for_each(|name| clear_whiteout(&own, name))
    }

    /// Hides the user's file at `path`, if they have one, now that the layer has none.
    pub(super) fn cover(self, folder: &OwnedFd, path: &Path) -> io::Result<()> {
        match path.file_name().filter(|_| self.is_shared(path)) {
            Some(name) => white_out(folder, name),
            None => Ok(()),
        }
    }
}

fn is_folder(handle: &OwnedFd) -> bool {
    fs::fstat(handle).is_ok_and(|found| FileType::from_raw_mode(found.st_mode).is_dir())
}
