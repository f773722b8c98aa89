//! The store for a folder on this machine.
//!
//! Every operation starts from a handle on the root and follows no link on the way down. The
//! workspace has resolved links before the policy decides, so meeting one here means that the
//! tree changed in between, and the operation fails instead of going somewhere undecided.

mod handles;
mod replace;
pub(crate) mod sharing;
pub(crate) mod temporary;

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::Write,
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Instant,
};

use rustix::{
    fs::{self, AtFlags, FileType, Mode, OFlags, Stat},
    io::Errno,
};

use self::{
    handles::{FOLDER, beneath, explain},
    replace::Locked,
};
use super::{
    Entry, Expect, Kind, Metadata, Put, Reader, Stamp, Store, already_there, changed, not_a_file,
};
use crate::Result;

pub(crate) struct LocalStore {
    path: PathBuf,
    /// Opened once, so that it stays the same folder whatever happens to `path`.
    root: OnceLock<OwnedFd>,
}

impl LocalStore {
    /// Opens an existing folder.
    pub(crate) fn open(path: &Path) -> Result<LocalStore> {
        let store = LocalStore::lazy(path);
        store.root()?;
        Ok(store)
    }

    /// A store whose folder is opened on first use, so it need not exist yet.
    pub(crate) fn lazy(path: &Path) -> LocalStore {
        LocalStore { path: path.to_owned(), root: OnceLock::new() }
    }

    fn root(&self) -> Result<BorrowedFd<'_>> {
        if let Some(root) = self.root.get() {
            return Ok(root.as_fd());
        }
        let root =
            fs::open(&self.path, FOLDER | OFlags::CLOEXEC, Mode::empty()).map_err(explain)?;
        Ok(self.root.get_or_init(|| root).as_fd())
    }

    /// Commands go by the folder's path and we by its handle, so the two must not have parted.
    pub(crate) fn check_root(&self) -> Result<()> {
        let identity = |found: fs::Stat| (found.st_dev, found.st_ino);
        let opened = fs::fstat(self.root()?).map(identity);
        if opened.is_ok() && opened == fs::stat(&self.path).map(identity) {
            return Ok(());
        }
        Err(crate::Error::conflict(format!(
            "The workspace {} has been moved or replaced since haft opened it. Start haft again.",
            self.path.display()
        )))
    }

    /// Opens the folder that holds `path`, and gives the name within it.
    fn parent<'a>(&self, path: &'a Path) -> Result<(OwnedFd, &'a OsStr)> {
        let (folder, name) = split(path);
        Ok((beneath(self.root()?, folder, FOLDER).map_err(explain)?, name))
    }

    /// Like [`Store::rename`], to a path in `other`, which may be this store.
    pub(super) fn rename_into(
        &self,
        from: &Path,
        other: &LocalStore,
        to: &Path,
        expect: &Expect,
    ) -> Result<bool> {
        let (from_folder, from) = self.parent(from)?;
        let (to_folder, to) = other.parent(to)?;
        let renamed = match expect {
            Expect::Any => fs::renameat(&from_folder, from, &to_folder, to),
            _ => handles::rename_new(from_folder.as_fd(), from, to_folder.as_fd(), to),
        };
        match renamed {
            Err(Errno::XDEV) => return Ok(false),
            renamed => renamed.map_err(explain)?,
        }
        // Between two names of one file, `rename` succeeds and does nothing.
        let identity = |folder, name| {
            let stat = fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
            let has_other_names = kind_of(&stat) == Kind::File && stat.st_nlink > 1;
            has_other_names.then_some((stat.st_dev, stat.st_ino))
        };
        let left = identity(&from_folder, from);
        Ok(left.is_none() || left != identity(&to_folder, to))
    }
}

#[allow(dead_code, reason = "for the journal")]
impl LocalStore {
    /// Gives a function that stamps names in one folder, at a third of the cost of `stat`.
    pub(crate) fn stamper(
        &self,
        folder: &Path,
    ) -> Result<impl Fn(&OsStr) -> Result<Stamp> + use<>> {
        let folder = beneath(self.root()?, folder, FOLDER).map_err(explain)?;
        Ok(move |name: &OsStr| {
            Ok(Stamp::of(&fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(explain)?))
        })
    }

    /// Opens a regular file for reading, as the kernel's own.
    pub(crate) fn open_plain(&self, path: &Path) -> Result<(File, Stamp)> {
        let (file, stat) = open_file(self.root()?, path, OFlags::RDONLY)?;
        Ok((file, Stamp::of(&stat)))
    }

    /// Gives a file another name, anywhere on its file system.
    pub(crate) fn link_out(&self, path: &Path, to: &Path) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        fs::linkat(&folder, name, fs::CWD, to, AtFlags::empty()).map_err(explain)
    }

    /// Waits until all that has been written to the file system of `folder` is on the disk.
    pub(crate) fn sync_all(&self, folder: &Path) -> Result<()> {
        let folder = beneath(self.root()?, folder, OFlags::RDONLY | OFlags::DIRECTORY);
        match folder {
            #[cfg(target_os = "linux")]
            Ok(folder) => fs::syncfs(folder).map_err(explain)?,
            _ => fs::sync(),
        }
        Ok(())
    }

    /// Waits until a file, or the names in a folder, would survive a power cut.
    pub(crate) fn sync(&self, path: &Path) -> Result<()> {
        match beneath(self.root()?, path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY) {
            Ok(file) => match fs::fsync(file) {
                // `INVAL` is for a pipe or a device, which has nothing to keep.
                Ok(()) | Err(Errno::INVAL) => Ok(()),
                Err(errno) => Err(explain(errno)),
            },
            // What is gone, or is a link or a socket, lasts along with its folder.
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::NXIO) => Ok(()),
            // What we may not open can only be flushed along with all else.
            Err(Errno::ACCESS) => {
                fs::sync();
                Ok(())
            }
            Err(errno) => Err(explain(errno)),
        }
    }

    /// Removes the files that a [process](temporary::PROCESS) was killed before it could rename. One that cannot
    /// be removed stays, as a file like any other.
    pub(crate) fn sweep(&self, folder: &Path, process: &str) {
        let Ok(root) = self.root() else { return };
        let Ok(folder) = beneath(root, folder, OFlags::RDONLY | OFlags::DIRECTORY) else { return };
        let Ok(entries) = fs::Dir::read_from(&folder) else { return };
        for entry in entries.map_while(Result::ok) {
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if temporary::is_left_by(folder.as_fd(), name, process) {
                _ = fs::unlinkat(&folder, name, AtFlags::empty());
            }
        }
    }
}

fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(".".as_ref()))
}

/// Opens a regular file. Nothing here can block, even if `path` is a pipe.
fn open_file(from: BorrowedFd<'_>, path: &Path, flags: OFlags) -> Result<(File, Stat)> {
    let file = beneath(from, path, flags | OFlags::NONBLOCK | OFlags::NOCTTY).map_err(explain)?;
    let stat = fs::fstat(&file).map_err(explain)?;
    match kind_of(&stat) {
        Kind::File => Ok((file.into(), stat)),
        other => Err(not_a_file(other)),
    }
}

fn kind_of(stat: &Stat) -> Kind {
    Stamp::of(stat).kind()
}

fn metadata(stat: &Stat) -> Metadata {
    Metadata::stamped(Stamp::of(stat), None)
}

impl Store for LocalStore {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        let (folder, name) = split(path);
        let look = |folder: BorrowedFd<'_>| {
            let mut found = metadata(&fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)?);
            if found.kind == Kind::Link {
                let target = fs::readlinkat(folder, name, Vec::new())?;
                found.target = Some(OsString::from_vec(target.into_bytes()).into());
            }
            Ok(found)
        };
        let root = self.root()?;
        let found = if folder.as_os_str().is_empty() {
            look(root)
        } else {
            beneath(root, folder, FOLDER).and_then(|folder| look(folder.as_fd()))
        };
        match found {
            Ok(found) => Ok(Some(found)),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(errno) => Err(explain(errno)),
        }
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        let folder = beneath(self.root()?, path, OFlags::RDONLY | OFlags::DIRECTORY);
        let mut folder = folder.and_then(fs::Dir::new).map_err(explain)?;
        let mut entries = Vec::new();
        let deadline = Instant::now() + temporary::GRACE;
        while let Some(entry) = folder.read() {
            let entry = entry.map_err(explain)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let handle = folder.fd().map_err(explain)?;
            if name == "." || name == ".." || temporary::is_transient(handle, name, deadline) {
                continue;
            }
            let kind = match entry.file_type() {
                // Some file systems do not say, and the entry may be gone by the time we ask.
                FileType::Unknown => match fs::statat(handle, name, AtFlags::SYMLINK_NOFOLLOW) {
                    Ok(stat) => kind_of(&stat),
                    Err(Errno::NOENT) => continue,
                    Err(errno) => return Err(explain(errno)),
                },
                known => Kind::of(known),
            };
            entries.push(Entry::new(name, kind));
        }
        Ok(entries)
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        let (file, stat) = open_file(self.root()?, path, OFlags::RDONLY)?;
        Ok(Reader::new(file, metadata(&stat)))
    }

    fn write(&self, path: &Path, put: Put<'_>) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        replace::write(folder.as_fd(), name, put)
    }

    fn append(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        let locked = Locked::acquire(folder.as_fd(), name)?.ok_or_else(super::missing)?;
        let mut file = locked.reopen(OFlags::WRONLY | OFlags::APPEND)?;
        // A full disk must not leave half a line behind.
        if let Err(error) = file.write_all(bytes) {
            _ = file.set_len(locked.size());
            return Err(error.into());
        }
        Ok(())
    }

    fn remove(&self, path: &Path, expect: &Expect) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        let _lock = match expect {
            Expect::Folder => {
                return fs::unlinkat(&folder, name, AtFlags::REMOVEDIR).map_err(|errno| {
                    if errno == Errno::NOTDIR { changed() } else { explain(errno) }
                });
            }
            Expect::Any => None,
            _ => Locked::expecting(folder.as_fd(), name, expect)?,
        };
        let stat = fs::statat(&folder, name, AtFlags::SYMLINK_NOFOLLOW).map_err(explain)?;
        let is_folder = kind_of(&stat) == Kind::Folder;
        let flags = if is_folder { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        fs::unlinkat(&folder, name, flags).map_err(explain)
    }

    fn make_dir(&self, path: &Path) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        match fs::mkdirat(&folder, name, Mode::from_raw_mode(0o777)) {
            Err(Errno::EXIST) => match self.stat(path)? {
                Some(found) if found.kind == Kind::Folder => Ok(()),
                _ => Err(already_there()),
            },
            result => result.map_err(explain),
        }
    }

    fn make_link(&self, path: &Path, target: &Path) -> Result<()> {
        let (folder, name) = self.parent(path)?;
        fs::symlinkat(target, &folder, name).map_err(explain)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> Result<()> {
        handles::set_mode(self.root()?, path, Mode::from_raw_mode(mode as _)).map_err(explain)
    }

    fn rename(&self, from: &Path, to: &Path, expect: &Expect) -> Result<bool> {
        self.rename_into(from, self, to, expect)
    }
}
