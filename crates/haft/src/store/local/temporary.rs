//! The file in which new content is put together before it takes its place.
//!
//! A command can give a file any name, so a name is never a reason to hide a file or to remove it.
//!
//! - While it is being written, the file has no name at all, and a crash leaves nothing behind.
//! - It then needs a name for the instant before the rename. A listing that meets
//!   such a name [waits](is_transient) for it to go, and shows it if it stays.
//! - That name is a hash of the file's identity and of the [process](PROCESS). After a crash it
//!   [proves](is_left_by) that this is the very file that we wrote, and that nobody has changed it.
//!
//! Where a file cannot be made without a name, as on NFS and macOS, it has a random one throughout.
//! Only the process that writes it is then sure to leave it out, and after a crash it stays.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs::File,
    os::fd::BorrowedFd,
    sync::LazyLock,
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustix::{
    fs::{self, AtFlags, Mode, OFlags, Stat},
    io::{self, Errno},
};

use super::handles::rename_new;
use crate::{
    call::random_id,
    store::{Kind, Stamp},
};

/// A temporary name is this, and then so many hexadecimal digits.
const PREFIX: &str = ".haft-tmp-";
const DIGITS: usize = 24;

/// How long a temporary name may take to go, on a busy machine. No listing waits for longer.
pub(super) const GRACE: Duration = Duration::from_secs(1);

/// How often a listing looks whether it has gone.
const POLL: Duration = Duration::from_millis(1);

/// Stands for this process in the journal. No name in a workspace gives it away.
pub(crate) static PROCESS: LazyLock<String> = LazyLock::new(random_id);

/// The random names under which this process is writing at the moment.
static IN_USE: Mutex<BTreeSet<OsString>> = Mutex::new(BTreeSet::new());

/// A file that is gone again when this is dropped, unless it has been put in place.
pub(super) struct Temporary<'a> {
    folder: BorrowedFd<'a>,
    pub(super) file: File,
    /// The temporary name that it has in the folder, if any.
    name: Option<OsString>,
}

impl<'a> Temporary<'a> {
    pub(super) fn create(folder: BorrowedFd<'a>, mode: Mode) -> io::Result<Temporary<'a>> {
        match create_unnamed(folder, mode) {
            Some(file) => Ok(Temporary { folder, file, name: None }),
            // If the reason is a lasting one, such as a full disk, this will give it.
            None => Temporary::create_named(folder, mode),
        }
    }

    fn create_named(folder: BorrowedFd<'a>, mode: Mode) -> io::Result<Temporary<'a>> {
        let name = OsString::from(format!("{PREFIX}{}{}", random_id(), random_id()));
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(folder, &name, flags, mode)?.into();
        IN_USE.lock().insert(name.clone());
        Ok(Temporary { folder, file, name: Some(name) })
    }

    /// Puts the file at `name`, unless something is there.
    pub(super) fn persist_new(mut self, name: &OsStr) -> io::Result<()> {
        // A link would do it in one step, but programs that watch a folder wait for a rename.
        let folder = self.folder;
        rename_new(folder, self.named()?, folder, name)?;
        self.release_name();
        Ok(())
    }

    /// Puts the file in the place of the one at `name`.
    pub(super) fn persist_over(mut self, name: &OsStr) -> io::Result<()> {
        let folder = self.folder;
        fs::renameat(folder, self.named()?, folder, name)?;
        self.release_name();
        Ok(())
    }

    /// Gives the finished file a temporary name, if it has none.
    fn named(&mut self) -> io::Result<&OsStr> {
        let name = match self.name.take() {
            Some(name) => name,
            None => {
                let name = name_for(&fs::fstat(&self.file)?, &PROCESS);
                self.link(&name)?;
                name
            }
        };
        Ok(self.name.insert(name))
    }

    fn link(&self, name: &OsStr) -> io::Result<()> {
        let handle = crate::call::path::own_link(&self.file);
        fs::linkat(fs::CWD, handle, self.folder, name, AtFlags::SYMLINK_FOLLOW)
    }

    fn release_name(&mut self) {
        if let Some(name) = self.name.take() {
            IN_USE.lock().remove(&name);
        }
    }
}

impl Drop for Temporary<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.name {
            // If this fails, the file stays in plain sight.
            _ = fs::unlinkat(self.folder, name, AtFlags::empty());
        }
        self.release_name();
    }
}

#[cfg(target_os = "linux")]
fn create_unnamed(folder: BorrowedFd<'_>, mode: Mode) -> Option<File> {
    /// Without `/proc`, such a file could never be given a name.
    static HAS_PROC: LazyLock<bool> =
        LazyLock::new(|| std::path::Path::new("/proc/self/fd").is_dir());

    if !*HAS_PROC {
        return None;
    }
    let flags = OFlags::WRONLY | OFlags::TMPFILE | OFlags::CLOEXEC;
    fs::openat(folder, ".", flags, mode).ok().map(File::from)
}

#[cfg(not(target_os = "linux"))]
fn create_unnamed(_: BorrowedFd<'_>, _: Mode) -> Option<File> {
    None
}

fn name_for(file: &Stat, process: &str) -> OsString {
    let Stamp { inode, size, modified, .. } = Stamp::of(file);
    let hash = blake3::hash(format!("{process} {inode} {size} {modified}").as_bytes());
    format!("{PREFIX}{}", &hash.to_hex()[..DIGITS]).into()
}

fn looks_temporary(name: &OsStr) -> bool {
    let rest = name.as_encoded_bytes().strip_prefix(PREFIX.as_bytes());
    rest.is_some_and(|rest| rest.len() == DIGITS && rest.iter().all(u8::is_ascii_hexdigit))
}

/// Whether a listing should leave out a name that it has just read: we are writing that file, or
/// it looks like another haft's and has gone by the `deadline`.
pub(super) fn is_transient(folder: BorrowedFd<'_>, name: &OsStr, deadline: Instant) -> bool {
    if !looks_temporary(name) {
        return false;
    }
    loop {
        if IN_USE.lock().contains(name) {
            return true;
        }
        let stamp = match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => Stamp::of(&stat),
            Err(errno) => return errno == Errno::NOENT,
        };
        // To be written to and to be given a name both count as a change.
        let is_idle = stamp.changed().elapsed().is_ok_and(|idle| idle > GRACE);
        if stamp.kind() != Kind::File || is_idle || Instant::now() > deadline {
            return false;
        }
        thread::sleep(POLL);
    }
}

/// Whether `name` is a file that `process` was killed before it could rename, and is still as it was.
pub(super) fn is_left_by(folder: BorrowedFd<'_>, name: &OsStr, process: &str) -> bool {
    looks_temporary(name)
        && fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|stat| name_for(&stat, process) == name)
}

#[cfg(test)]
mod tests {
    use std::{io::Write, os::fd::AsFd};

    use super::*;
    use crate::store::{LocalStore, Store};

    fn names(store: &LocalStore) -> BTreeSet<OsString> {
        store.list("".as_ref()).unwrap().into_iter().map(|entry| entry.name).collect()
    }

    #[test]
    fn a_file_that_needs_a_name_while_it_is_written_is_not_listed() {
        let dir = tempfile::tempdir().unwrap();
        let folder = File::open(dir.path()).unwrap();
        let store = LocalStore::open(dir.path()).unwrap();

        let kept = Temporary::create_named(folder.as_fd(), Mode::RWXU).unwrap();
        let dropped = Temporary::create_named(folder.as_fd(), Mode::RWXU).unwrap();
        assert_eq!(names(&store), [].into());
        kept.persist_new("kept".as_ref()).unwrap();
        drop(dropped);
        assert_eq!(names(&store), ["kept".into()].into());
    }

    #[test]
    #[cfg_attr(not(target_os = "linux"), ignore = "needs files without names")]
    fn a_sweep_removes_only_what_a_killed_process_left_and_nobody_has_touched() {
        let dir = tempfile::tempdir().unwrap();
        let folder = File::open(dir.path()).unwrap();
        let store = LocalStore::open(dir.path()).unwrap();
        let leave = || {
            let mut new = Temporary::create(folder.as_fd(), Mode::RWXU).unwrap();
            new.file.write_all(b"ours").unwrap();
            let path = dir.path().join(new.named().unwrap());
            new.release_name();
            path
        };
        let untouched = leave();
        let edited = leave();
        std::fs::write(&edited, "the user's").unwrap();
        let replaced = leave();
        std::fs::write(dir.path().join("other"), "mine").unwrap();
        std::fs::rename(dir.path().join("other"), &replaced).unwrap();
        let imitation = dir.path().join(format!("{PREFIX}{}{}", *PROCESS, random_id()));
        std::fs::write(&imitation, "ours").unwrap();

        store.sweep("".as_ref(), "another process");
        assert_eq!(names(&store).len(), 4);
        store.sweep("".as_ref(), &PROCESS);
        assert!(!untouched.exists());
        assert!(edited.exists() && replaced.exists() && imitation.exists());
    }
}
