//! Giving a file new content without losing anything else about it.

use std::{
    ffi::OsStr,
    fs::{File, TryLockError},
    io::{self, BufReader},
    os::fd::BorrowedFd,
    time::{Duration, Instant},
};

use rustix::fs::{self, Access, AtFlags, Gid, Mode, OFlags, Stat, Uid};

use super::{handles::explain, open_file, temporary::Temporary};
use crate::{
    Error, ErrorKind, Result,
    store::{Expect, Put, Version, changed},
};

/// How long to wait for a lock that some other program holds on a file.
const LOCK_WAIT: Duration = Duration::from_secs(10);

/// The pause between tries at a lock. It is random, so that rivals do not keep in step.
const LOCK_BACKOFF_MICROS: std::ops::Range<u64> = 100..2000;

/// The bounds on the buffer through which content is copied. Between them, it fits the content.
const MIN_BUFFER: u64 = 8 << 10;
const MAX_BUFFER: u64 = 1 << 20;

/// Linux's limit on the value of an extended attribute.
const MAX_ATTRIBUTE: usize = 64 << 10;

/// The mode of a new file, before the umask, and that of one whose real mode is set once it is full.
const USUAL: Mode = Mode::from_raw_mode(0o666);
const PRIVATE: Mode = Mode::from_raw_mode(0o600);

/// Writes a new file beside the old one and renames it into place, so that no reader and no crash
/// sees half of it. Where that would change the file's identity, it is overwritten in place.
pub(super) fn write(folder: BorrowedFd<'_>, name: &OsStr, mut put: Put<'_>) -> Result<()> {
    let old = match put.expect {
        Expect::Absent => None,
        _ => Locked::expecting(folder, name, &put.expect)?,
    };
    let Some(old) = old else {
        let mode = if put.mode.is_some() { PRIVATE } else { USUAL };
        let mut new = Temporary::create(folder, mode).map_err(explain)?;
        fill(&mut new.file, &mut put)?;
        set_mode(&new.file, put.mode);
        return new.persist_new(name).map_err(explain);
    };

    old.require_writable()?;
    let Some(mut new) = old.successor()? else {
        return old.overwrite(put);
    };
    fill(&mut new.file, &mut put)?;
    // Last, because writing to a file clears its set-user-id bit.
    set_mode(&new.file, put.mode.or(super::metadata(&old.stat).mode));
    new.persist_over(name).map_err(explain)
}

fn fill(file: &mut File, put: &mut Put<'_>) -> io::Result<u64> {
    let buffer = put.size.clamp(MIN_BUFFER, MAX_BUFFER) as usize;
    let size = io::copy(&mut BufReader::with_capacity(buffer, &mut *put), file)?;
    if put.durable {
        file.sync_data()?;
    }
    Ok(size)
}

/// A failure is ignored, since some file systems have no modes.
fn set_mode(file: &File, mode: Option<u32>) {
    if let Some(mode) = mode {
        _ = fs::fchmod(file, Mode::from_raw_mode(mode as _));
    }
}

/// An existing file that no other haft process can change until this is dropped.
pub(super) struct Locked<'a> {
    folder: BorrowedFd<'a>,
    name: &'a OsStr,
    file: File,
    stat: Stat,
}

impl<'a> Locked<'a> {
    pub(super) fn acquire(folder: BorrowedFd<'a>, name: &'a OsStr) -> Result<Option<Locked<'a>>> {
        let deadline = Instant::now() + LOCK_WAIT;
        while Instant::now() < deadline {
            let (file, opened) = match open_file(folder, name.as_ref(), OFlags::RDONLY) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                opened => opened?,
            };
            // Any other error means that this file system has no locks.
            if let Err(TryLockError::WouldBlock) = file.try_lock() {
                std::thread::sleep(Duration::from_micros(fastrand::u64(LOCK_BACKOFF_MICROS)));
                continue;
            }
            // The last holder may have renamed another file over the one that we opened.
            match fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW) {
                Ok(stat) if same_file(&stat, &opened) => {
                    return Ok(Some(Locked { folder, name, file, stat }));
                }
                _ => continue,
            }
        }
        Err(Error::new(ErrorKind::Timeout, "another program keeps it locked. Try again later."))
    }

    pub(super) fn expecting(
        folder: BorrowedFd<'a>,
        name: &'a OsStr,
        expect: &Expect,
    ) -> Result<Option<Locked<'a>>> {
        let locked = Locked::acquire(folder, name)?;
        if *expect != Expect::Any {
            expect.check(locked.as_ref().map(Locked::version).transpose()?.as_ref())?;
        }
        Ok(locked)
    }

    /// Goes by content: an editor can change a file twice within one tick of its timestamp.
    fn version(&self) -> Result<Version> {
        Ok(Version::hashed(blake3::Hasher::new().update_reader(&self.file)?.finalize()))
    }

    pub(super) fn size(&self) -> u64 {
        self.stat.st_size as u64
    }

    /// A rename would replace a read-only file without complaint, and so would anything root does.
    fn require_writable(&self) -> Result<()> {
        let allowed = fs::accessat(self.folder, self.name, Access::WRITE_OK, AtFlags::EACCESS);
        if self.stat.st_mode & 0o222 == 0 || allowed == Err(rustix::io::Errno::ACCESS) {
            return Err(Error::failed(
                "its permissions make it read-only. Ask the user to allow it.",
            )
            .with_errno(crate::call::Errno::Access));
        }
        Ok(())
    }

    pub(super) fn reopen(&self, flags: OFlags) -> Result<File> {
        self.require_writable()?;
        let (file, stat) = open_file(self.folder, self.name.as_ref(), flags)?;
        if same_file(&stat, &self.stat) { Ok(file) } else { Err(changed()) }
    }

    /// Makes an empty file with this one's owner and attributes, if we are allowed to, and if a
    /// rename would not part the file from its other names.
    fn successor(&self) -> Result<Option<Temporary<'a>>> {
        if self.stat.st_nlink != 1
            || self.is_a_mount()
            || fs::accessat(self.folder, ".", Access::WRITE_OK, AtFlags::EACCESS).is_err()
        {
            return Ok(None);
        }
        let new = Temporary::create(self.folder, PRIVATE).map_err(explain)?;
        let made = fs::fstat(&new.file).map_err(explain)?;
        let uid = self.stat.st_uid;
        let gid = self.stat.st_gid;
        let owned = (made.st_uid, made.st_gid) == (uid, gid)
            || fs::fchown(&new.file, Some(Uid::from_raw(uid)), Some(Gid::from_raw(gid))).is_ok();
        let alike = owned && made.st_dev == self.stat.st_dev;
        Ok((alike && copy_attributes(&self.file, &new.file).is_ok()).then_some(new))
    }

    /// A file that is mounted by itself, as containers do, cannot be renamed over.
    fn is_a_mount(&self) -> bool {
        cfg_select! {
            target_os = "linux" => {
                let found = fs::statx(&self.file, "", AtFlags::EMPTY_PATH, fs::StatxFlags::empty());
                found.is_ok_and(|it| it.stx_attributes.contains(fs::StatxAttributes::MOUNT_ROOT))
            }
            _ => false,
        }
    }

    fn overwrite(&self, mut put: Put<'_>) -> Result<()> {
        let mut file = self.reopen(OFlags::WRONLY)?;
        // Claim the space first, so that a full disk fails before any byte has changed.
        #[cfg(target_os = "linux")]
        if let Err(full @ (rustix::io::Errno::NOSPC | rustix::io::Errno::DQUOT)) =
            fs::fallocate(&file, fs::FallocateFlags::KEEP_SIZE, 0, put.size)
        {
            return Err(explain(full));
        }
        let size = fill(&mut file, &mut put)?;
        file.set_len(size)?;
        set_mode(&file, put.mode);
        Ok(())
    }
}

fn same_file(a: &Stat, b: &Stat) -> bool {
    (a.st_dev, a.st_ino) == (b.st_dev, b.st_ino)
}

/// Copies extended attributes, which is where access control lists and security labels live.
fn copy_attributes(from: &File, to: &File) -> rustix::io::Result<()> {
    let len = match fs::flistxattr(from, &mut [0u8; 0]) {
        Ok(0) | Err(rustix::io::Errno::NOTSUP) => return Ok(()),
        len => len?,
    };
    let mut names = vec![0u8; len];
    let len = fs::flistxattr(from, &mut names[..])?;
    let mut value = vec![0u8; MAX_ATTRIBUTE];
    for name in names[..len].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
        let len = fs::fgetxattr(from, name, &mut value[..])?;
        fs::fsetxattr(to, name, &value[..len], fs::XattrFlags::empty())?;
    }
    Ok(())
}
