//! The calls that only look at a path. They are heard where the guard lays a layer over some folder,
//! since the kernel knows nothing of that.

use std::os::{fd::AsRawFd, unix::ffi::OsStrExt};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::{
    fs,
    io::{self, Errno},
};

use super::{
    Guard,
    calls::{last, path_at},
    detour::Detour,
    notices::{Reply, check},
    places::Place,
    resolve::{At, Last, Object, Resolver, path_of},
};
use crate::exec::Reach;

/// These are heard unless the argument at that index has `AT_EMPTY_PATH`, for a file that is open.
pub(super) const STATS: [(c_long, u8); 2] = [(libc::SYS_newfstatat, 3), (libc::SYS_statx, 2)];

pub(super) const OTHER_LOOKS: &[c_long] = &[
    libc::SYS_chdir,
    libc::SYS_faccessat,
    libc::SYS_faccessat2,
    libc::SYS_getcwd,
    libc::SYS_getxattr,
    libc::SYS_inotify_add_watch,
    libc::SYS_lgetxattr,
    libc::SYS_listxattr,
    libc::SYS_llistxattr,
    libc::SYS_readlinkat,
    libc::SYS_statfs,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_access,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lstat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_readlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_stat,
];

/// What a call wants to know. The numbers are its own arguments.
enum Look {
    Stat {
        buffer: u64,
    },
    Statx {
        mask: u64,
        buffer: u64,
    },
    Access {
        mode: u64,
        flags: u64,
    },
    Link {
        buffer: u64,
        length: u64,
    },
    /// Something that only the kernel can do, with the path in the argument at that index.
    Other(usize),
}

impl Guard {
    /// Gives `None` if the call in hand is no such call.
    pub(super) fn look(&self) -> Option<io::Result<Reply>> {
        let [a, b, c, d, e, _] = self.notice.call.arguments;
        let here = AT_FDCWD as u64;
        let no_follow = AT_SYMLINK_NOFOLLOW as u64;
        let opens_nothing = |flags: u64| flags as i32 & libc::O_PATH != 0;
        let of_open = |flags: u64| if flags as i32 & libc::O_NOFOLLOW != 0 { no_follow } else { 0 };
        let (folder, path, flags, look) = match self.notice.call.number {
            libc::SYS_getcwd => return Some(self.working_directory(a, b)),
            libc::SYS_newfstatat => (a, b, d, Look::Stat { buffer: c }),
            libc::SYS_statx => (a, b, c, Look::Statx { mask: d, buffer: e }),
            libc::SYS_faccessat => (a, b, 0, Look::Access { mode: c, flags: 0 }),
            libc::SYS_faccessat2 => (a, b, d, Look::Access { mode: c, flags: d }),
            libc::SYS_readlinkat => {
                (a, b, no_follow | AT_EMPTY_PATH as u64, Look::Link { buffer: c, length: d })
            }
            libc::SYS_chdir | libc::SYS_getxattr | libc::SYS_listxattr | libc::SYS_statfs => {
                (here, a, 0, Look::Other(0))
            }
            libc::SYS_lgetxattr | libc::SYS_llistxattr => (here, a, no_follow, Look::Other(0)),
            libc::SYS_inotify_add_watch => (here, b, 0, Look::Other(1)),
            libc::SYS_openat if opens_nothing(c) => (a, b, of_open(c), Look::Other(1)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open if opens_nothing(b) => (here, a, of_open(b), Look::Other(0)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_stat => (here, a, 0, Look::Stat { buffer: b }),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lstat => (here, a, no_follow, Look::Stat { buffer: b }),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_access => (here, a, 0, Look::Access { mode: b, flags: 0 }),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_readlink => (here, a, no_follow, Look::Link { buffer: b, length: c }),
            _ => return None,
        };
        let at = path_at(self.task(), folder, path, flags);
        Some(at.and_then(|at| self.answer_look(&at, last(flags), look)))
    }

    fn answer_look(&self, at: &At, last: Last, look: Look) -> io::Result<Reply> {
        if at.path.starts_with("/proc") {
            return Ok(Reply::GoOn);
        }
        let found = self.resolver.object(self.task(), at, last)?;
        let places = &self.orders.places;
        let place = found.path.as_deref().map(|path| (path, places.find(path)));
        // As with mounts, what is out of reach is not there. A program that sees a file which it
        // cannot open may well give up.
        if let Some((path, None)) = place
            && self.orders.belongings.is_some()
            && !found.kind().is_symlink()
            && !places.is_on_the_way(path)
        {
            return Err(Errno::NOENT);
        }
        let handle = found.handle.as_raw_fd();
        match look {
            Look::Stat { buffer } => self.pass_on::<libc::stat>(buffer, |ours| {
                // SAFETY: `ours` has room for the structure that the call fills.
                unsafe {
                    libc::syscall(libc::SYS_newfstatat, handle, c"".as_ptr(), ours, AT_EMPTY_PATH)
                }
            }),
            Look::Statx { mask, buffer } => self.pass_on::<fs::Statx>(buffer, |ours| {
                // SAFETY: likewise.
                unsafe {
                    libc::syscall(libc::SYS_statx, handle, c"".as_ptr(), AT_EMPTY_PATH, mask, ours)
                }
            }),
            // Programs ask that of the home folder before they make a store of their own in it.
            Look::Access { mode, .. }
                if mode as i32 & libc::W_OK != 0
                    && found.path.as_deref() != places.home()
                    && matches!(
                        place,
                        Some((_, None | Some((_, Place::Granted(Reach::Read)))))
                    ) =>
            {
                Err(Errno::ROFS)
            }
            Look::Access { mode, flags } => {
                let flags = flags as i32 & libc::AT_EACCESS | AT_EMPTY_PATH;
                // SAFETY: the call only reads the empty string.
                let allowed = unsafe {
                    libc::syscall(libc::SYS_faccessat2, handle, c"".as_ptr(), mode, flags)
                };
                check(allowed).map(Reply::Value)
            }
            Look::Link { .. } if !found.kind().is_symlink() => Err(Errno::INVAL),
            Look::Link { buffer, length } => {
                let target = fs::readlinkat(&found.handle, "", Vec::new())?;
                let target =
                    &target.as_bytes()[..target.as_bytes().len().min(length as u32 as usize)];
                self.task().write(buffer, target).map(|()| Reply::Value(target.len() as i64))
            }
            Look::Other(_) if self.kernel_finds(at, last, &found) => Ok(Reply::GoOn),
            Look::Other(index) => self.send_on(Detour::to(index, path_of(&found.link())?)),
        }
    }

    /// Has `call` fill a `T`, and gives that to the command.
    fn pass_on<T>(&self, address: u64, call: impl FnOnce(*mut u8) -> c_long) -> io::Result<Reply> {
        let mut ours = vec![0; size_of::<T>()];
        check(call(ours.as_mut_ptr()))?;
        self.task().write(address, &ours).map(|()| Reply::DONE)
    }

    fn working_directory(&self, buffer: u64, length: u64) -> io::Result<Reply> {
        let place = path_of(&self.task().link_to(AT_FDCWD))?;
        let Some(path) = self.orders.places.path_of(&place) else { return Ok(Reply::GoOn) };
        let bytes = [path.as_os_str().as_bytes(), b"\0"].concat();
        if bytes.len() as u64 > length {
            return Err(Errno::RANGE);
        }
        self.task().write(buffer, &bytes).map(|()| Reply::Value(bytes.len() as i64))
    }

    /// Whether the kernel, left to itself, would take `at` for what we have `found`.
    pub(super) fn kernel_finds(&self, at: &At, last: Last, found: &Object) -> bool {
        let Ok(spelled) = Resolver::spelling(self.task(), at) else { return true };
        if found.path.as_deref().is_none_or(|it| it.starts_with("/proc")) {
            return true;
        }
        let Ok(plain) = self.resolver.without_layers(&spelled, last) else { return false };
        fs::fstat(plain)
            .is_ok_and(|it| (it.st_dev, it.st_ino) == (found.stat.st_dev, found.stat.st_ino))
    }
}
