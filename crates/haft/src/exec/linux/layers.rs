//! Changing a [`Layer`] as the kernel's overlay would. Commands can put links in it, so nothing here
//! follows one.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    fs::File,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use rustix::{
    fs::{
        self, AtFlags, CWD, FileType, Mode, OFlags, RenameFlags, ResolveFlags, Stat, Timespec,
        Timestamps, XattrFlags,
    },
    io::{self, Errno},
};

use crate::{
    call::{
        path::{own_link, parent},
        random_id,
    },
    store::{Layer, layer::is_whiteout},
};

/// The mark on a file that began as a copy of the user's.
pub(super) const ORIGIN: &str = "user.overlay.origin";

const HANDLE: OFlags = OFlags::PATH.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

/// A handle on what is at a path that holds no links.
pub(super) fn handle(path: &Path) -> io::Result<OwnedFd> {
    fs::openat2(CWD, path, HANDLE, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

pub(super) fn existing_folder_in(layer: &Layer, path: &Path) -> io::Result<OwnedFd> {
    let flags = HANDLE | OFlags::DIRECTORY;
    fs::openat2(CWD, layer.place_of(path), flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// The layer's folder for `path`, which is made if need be.
pub(super) fn folder_in(layer: &Layer, path: &Path) -> io::Result<OwnedFd> {
    match existing_folder_in(layer, path) {
        Err(Errno::NOENT) if path != layer.over => {}
        found => return found,
    }
    let (above, name) = parent(path).zip(path.file_name()).ok_or(Errno::NOENT)?;
    match fs::mkdirat(folder_in(layer, above)?, name, Mode::from_raw_mode(0o755)) {
        Ok(()) | Err(Errno::EXIST) => existing_folder_in(layer, path),
        Err(errno) => Err(errno),
    }
}

/// Gives the layer a copy of the user's file at `path`, unless it has one. A folder's is empty, since
/// the user's entries show through it.
pub(super) fn copy_up(layer: &Layer, path: &Path, keeps_content: bool) -> io::Result<()> {
    let (above, name) = parent(path).zip(path.file_name()).ok_or(Errno::INVAL)?;
    if layer.has(path) {
        return Ok(());
    }
    let users = handle(path)?;
    let found = fs::fstat(&users)?;
    let folder = folder_in(layer, above)?;
    let copied = match FileType::from_raw_mode(found.st_mode) {
        FileType::Directory => folder_in(layer, path).map(drop),
        FileType::Symlink => fs::symlinkat(fs::readlinkat(&users, "", Vec::new())?, &folder, name),
        FileType::RegularFile => {
            // Under another name at first, so that no other command sees half of it.
            let unfinished = format!(".haft-{}", random_id());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let copy =
                File::from(fs::openat(&folder, &unfinished, flags, Mode::RUSR | Mode::WUSR)?);
            _ = fs::fsetxattr(&copy, ORIGIN, &[], XattrFlags::empty());
            let filled = if keeps_content { copy_content(&users, &found, &copy) } else { Ok(()) };
            filled
                .and_then(|()| fs::fchmod(&copy, Mode::from_raw_mode(found.st_mode)))
                .and_then(|()| {
                    fs::renameat_with(&folder, &unfinished, &folder, name, RenameFlags::NOREPLACE)
                })
                .inspect_err(|_| _ = fs::unlinkat(&folder, &unfinished, AtFlags::empty()))
        }
        _ => Err(Errno::ROFS),
    };
    if copied == Err(Errno::EXIST) { Ok(()) } else { copied }
}

/// Copies what is in the file behind a handle, and its times.
pub(super) fn copy_content(from: &OwnedFd, found: &Stat, mut to: &File) -> io::Result<()> {
    let copied = File::open(own_link(from)).and_then(|mut from| std::io::copy(&mut from, &mut to));
    copied.map_err(|error| Errno::from_io_error(&error).unwrap_or(Errno::IO))?;
    let time = |seconds: i64, rest| Timespec { tv_sec: seconds, tv_nsec: rest as _ };
    let last_access = time(found.st_atime, found.st_atime_nsec);
    let last_modification = time(found.st_mtime, found.st_mtime_nsec);
    fs::futimens(to, &Timestamps { last_access, last_modification })
}

/// To be called when a file has been renamed to `path`, where it is no copy of the user's.
pub(super) fn forget_origin(layer: &Layer, path: &Path) {
    if let Ok(file) = handle(&layer.place_of(path)) {
        _ = fs::removexattr(own_link(&file), ORIGIN);
    }
}

/// Makes a name in one of the layer's folders stand for a file that was removed.
pub(super) fn white_out(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    fs::mknodat(folder, name, FileType::CharacterDevice, Mode::empty(), 0)
        .or_else(|_| fs::mknodat(folder, name, FileType::Fifo, Mode::empty(), 0))
}

/// Removes the whiteout of that name, if there is one.
pub(super) fn clear_whiteout(folder: &OwnedFd, name: &OsStr) -> io::Result<()> {
    match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(found) if is_whiteout(&found) => fs::unlinkat(folder, name, AtFlags::empty()),
        _ => Ok(()),
    }
}

/// The names in the folder behind a handle. A whiteout has no kind.
pub(super) fn entries(folder: &OwnedFd) -> io::Result<BTreeMap<OsString, Option<FileType>>> {
    let flags = OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut all = BTreeMap::new();
    for entry in fs::Dir::new(fs::openat(folder, ".", flags, Mode::empty())?)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        let kind = match entry.file_type() {
            _ if name == "." || name == ".." => continue,
            kind @ (FileType::RegularFile | FileType::Directory | FileType::Symlink) => Some(kind),
            _ => fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
                .ok()
                .filter(|found| !is_whiteout(found))
                .map(|found| FileType::from_raw_mode(found.st_mode)),
        };
        all.insert(name.to_owned(), kind);
    }
    Ok(all)
}
