//! System calls relative to an open folder.

use std::{
    ffi::OsStr,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{self, AtFlags, Mode, OFlags},
    io::{self, Errno},
};

use crate::{
    Error,
    store::{Kind, already_there, missing, not_a_file, not_a_folder, not_empty},
};

/// Opens a folder only to reach what is in it, which needs no permission to list it.
#[cfg(target_os = "linux")]
pub(super) const FOLDER: OFlags = OFlags::PATH.union(OFlags::DIRECTORY);
#[cfg(not(target_os = "linux"))]
pub(super) const FOLDER: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY);

/// Opens `path` below `root`, following no link in any component.
pub(super) fn beneath(root: BorrowedFd<'_>, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
    #[cfg(target_os = "linux")]
    {
        let resolve = fs::ResolveFlags::BENEATH | fs::ResolveFlags::NO_SYMLINKS;
        match fs::openat2(root, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve) {
            // Kernels before 5.6 lack the call, and some containers forbid it.
            Err(Errno::NOSYS | Errno::PERM) => {}
            // A command can make a tree that is deeper than any one path may be long.
            Err(Errno::NAMETOOLONG) => {}
            result => return result,
        }
    }
    step_by_step(root, path, flags)
}

fn step_by_step(root: BorrowedFd<'_>, path: &Path, flags: OFlags) -> io::Result<OwnedFd> {
    let mut names = path.iter().peekable();
    let mut opened: Option<OwnedFd> = None;
    while let Some(name) = names.next() {
        if name == ".." || name == "/" {
            return Err(Errno::XDEV);
        }
        let flags = if names.peek().is_some() { FOLDER } else { flags };
        let from = opened.as_ref().map_or(root, AsFd::as_fd);
        let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        opened = Some(fs::openat(from, name, flags, Mode::empty())?);
    }
    opened.ok_or(Errno::NOENT)
}

/// Changes the mode of a file or folder, following no link.
pub(super) fn set_mode(root: BorrowedFd<'_>, path: &Path, mode: Mode) -> io::Result<()> {
    match beneath(root, path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY) {
        // This kind of handle needs no permission, but only its name in `/proc` takes a mode.
        #[cfg(target_os = "linux")]
        Err(Errno::ACCESS) => {
            let handle = beneath(root, path, OFlags::PATH)?;
            fs::chmod(crate::call::path::own_link(&handle), mode)
        }
        opened => fs::fchmod(opened?, mode),
    }
}

/// Renames, unless something is at the new name.
pub(super) fn rename_new(
    from_folder: BorrowedFd<'_>,
    from: &OsStr,
    to_folder: BorrowedFd<'_>,
    to: &OsStr,
) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_vendor = "apple"))]
    match fs::renameat_with(from_folder, from, to_folder, to, fs::RenameFlags::NOREPLACE) {
        // Network file systems cannot do both in one step.
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {}
        result => return result,
    }
    match fs::statat(to_folder, to, AtFlags::SYMLINK_NOFOLLOW) {
        Ok(_) => Err(Errno::EXIST),
        Err(Errno::NOENT) => fs::renameat(from_folder, from, to_folder, to),
        Err(errno) => Err(errno),
    }
}

pub(super) fn explain(errno: Errno) -> Error {
    match errno {
        Errno::NOENT => missing(),
        Errno::EXIST => already_there(),
        Errno::NOTDIR => not_a_folder(),
        Errno::NOTEMPTY => not_empty(),
        Errno::ISDIR => not_a_file(Kind::Folder),
        Errno::NXIO => not_a_file(Kind::Other),
        Errno::LOOP => Error::conflict("a part of the path became a link meanwhile. Try again."),
        other => std::io::Error::from(other).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_way_of_opening_follows_a_link() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("real")).unwrap();
        std::fs::write(dir.path().join("real/file"), "").unwrap();
        std::os::unix::fs::symlink("real", dir.path().join("link")).unwrap();
        std::os::unix::fs::symlink("file", dir.path().join("real/link")).unwrap();
        let root = std::fs::File::open(dir.path()).unwrap();

        for open in [beneath, step_by_step] {
            let opens = |path| open(root.as_fd(), Path::new(path), OFlags::RDONLY).is_ok();
            assert!(opens("real/file"));
            for path in ["link/file", "real/link", "..", "/"] {
                assert!(!opens(path), "{path}");
            }
        }
    }
}
