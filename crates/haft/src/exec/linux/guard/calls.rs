//! The system calls that the guard hears, and our own copy of what each asks for.

use std::{ffi::OsString, path::PathBuf};

use libc::{AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, c_long};
use rustix::{
    fs::{Timespec, Timestamps, UTIME_NOW},
    io::{self, Errno},
};

use super::{
    notices::Call,
    resolve::{At, Last},
    task::Task,
};

/// It has one number everywhere, but libc does not name it everywhere.
const SYS_FCHMODAT2: c_long = 452;

/// The kernel's limit on the value of an extended attribute.
const MAX_ATTRIBUTE: u64 = 64 << 10;

/// The calls on files that are always heard, but for the [`OPENS`].
pub(super) const ON_FILES: &[c_long] = &[
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_fallocate,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fsetxattr,
    libc::SYS_ftruncate,
    libc::SYS_linkat,
    libc::SYS_lsetxattr,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_renameat2,
    libc::SYS_setxattr,
    libc::SYS_symlinkat,
    libc::SYS_truncate,
    libc::SYS_umask,
    libc::SYS_unlinkat,
    #[cfg(not(target_arch = "riscv64"))]
    libc::SYS_renameat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_creat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_link,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mkdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_mknod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rename,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_rmdir,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_symlink,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_unlink,
];

/// These are heard unless the argument at that index has `O_PATH`, which opens nothing.
pub(super) const OPENS: &[(c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

/// What a read-only mount would stop, and Landlock does not.
pub(super) const ON_METADATA: &[c_long] = &[
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_fremovexattr,
    libc::SYS_lremovexattr,
    libc::SYS_removexattr,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
];

pub(super) enum Request {
    Open { at: At, flags: i32, mode: u32 },
    Run { at: At, last: Last },
    Make { at: At, new: New },
    Link { from: At, last: Last, to: At },
    Rename { from: At, to: At, flags: u32 },
    Remove { at: At, flags: u32 },
    Alter { at: At, last: Last, change: Alteration },
}

pub(super) enum New {
    Folder {
        mode: u32,
    },
    /// The mode has its kind too.
    Node {
        mode: u32,
    },
    Link {
        target: PathBuf,
    },
}

/// A change to a file that leaves its name alone.
pub(super) enum Alteration {
    Length(u64),
    Mode(u32),
    Owner { user: u32, group: u32 },
    Times(Timestamps),
    SetAttribute { name: OsString, value: Vec<u8>, flags: u32 },
    RemoveAttribute { name: OsString },
}

impl Request {
    /// An error is one that the call is to fail with.
    pub(super) fn read(call: Call) -> io::Result<Request> {
        let task = Task(call.thread);
        let [a, b, c, d, e, _] = call.arguments;
        let at = |folder, address| path_at(task, folder, address, 0);
        let here = |address| at(AT_FDCWD as u64, address);
        let flagged =
            |address, flags| Ok::<_, Errno>((path_at(task, a, address, flags)?, last(flags)));
        let open_file = || (At { folder: a as i32, path: PathBuf::new() }, Last::Keep);
        let alter = |(at, last), change| Request::Alter { at, last, change };
        // The attribute calls come in threes, which differ in how they name the file.
        let attribute_of = |[by_path, by_link]: [c_long; 2]| match call.number {
            number if number == by_path => Ok::<_, Errno>((here(a)?, Last::Follow)),
            number if number == by_link => Ok((here(a)?, Last::Keep)),
            _ => Ok(open_file()),
        };
        Ok(match call.number {
            libc::SYS_openat => Request::Open { at: at(a, b)?, flags: c as i32, mode: d as u32 },
            libc::SYS_execve => Request::Run { at: here(a)?, last: Last::Follow },
            libc::SYS_execveat => Request::Run { at: path_at(task, a, b, e)?, last: last(e) },
            libc::SYS_mkdirat => {
                Request::Make { at: at(a, b)?, new: New::Folder { mode: c as u32 } }
            }
            libc::SYS_mknodat => Request::Make { at: at(a, b)?, new: New::Node { mode: c as u32 } },
            libc::SYS_symlinkat => {
                Request::Make { at: at(b, c)?, new: New::Link { target: task.read_path(a)? } }
            }
            libc::SYS_linkat => {
                let last = Last::follow_if(e as i32 & AT_SYMLINK_FOLLOW != 0);
                Request::Link { from: path_at(task, a, b, e)?, last, to: at(c, d)? }
            }
            libc::SYS_renameat2 => {
                Request::Rename { from: at(a, b)?, to: at(c, d)?, flags: e as u32 }
            }
            #[cfg(not(target_arch = "riscv64"))]
            libc::SYS_renameat => Request::Rename { from: at(a, b)?, to: at(c, d)?, flags: 0 },
            libc::SYS_unlinkat => Request::Remove { at: at(a, b)?, flags: c as u32 },
            libc::SYS_truncate => alter((here(a)?, Last::Follow), Alteration::Length(b)),
            libc::SYS_fchmod => alter(open_file(), Alteration::Mode(b as u32)),
            libc::SYS_fchmodat => alter(flagged(b, 0)?, Alteration::Mode(c as u32)),
            SYS_FCHMODAT2 => alter(flagged(b, d)?, Alteration::Mode(c as u32)),
            libc::SYS_fchown => alter(open_file(), owner(b, c)),
            libc::SYS_fchownat => alter(flagged(b, e)?, owner(c, d)),
            libc::SYS_utimensat => {
                let file = if b == 0 { open_file() } else { flagged(b, d)? };
                alter(file, times(c, || task.read_words(c))?)
            }
            libc::SYS_setxattr | libc::SYS_lsetxattr | libc::SYS_fsetxattr => {
                if d > MAX_ATTRIBUTE {
                    return Err(Errno::TOOBIG);
                }
                let mut value = vec![0; d as usize];
                task.read(c, &mut value)?;
                let name = task.read_path(b)?.into();
                let file = attribute_of([libc::SYS_setxattr, libc::SYS_lsetxattr])?;
                alter(file, Alteration::SetAttribute { name, value, flags: e as u32 })
            }
            libc::SYS_removexattr | libc::SYS_lremovexattr | libc::SYS_fremovexattr => {
                let file = attribute_of([libc::SYS_removexattr, libc::SYS_lremovexattr])?;
                alter(file, Alteration::RemoveAttribute { name: task.read_path(b)?.into() })
            }
            _ => return Request::read_older(call),
        })
    }

    /// The calls without `at`, which later architectures never had.
    #[cfg(target_arch = "x86_64")]
    fn read_older(call: Call) -> io::Result<Request> {
        let task = Task(call.thread);
        let [a, b, c, ..] = call.arguments;
        let here = AT_FDCWD as u64;
        let later = |number, arguments| Request::read(Call { number, arguments, ..call });
        let touch = |at, change| Ok(Request::Alter { at, last: Last::Follow, change });
        let in_microseconds = |address| {
            let nano = |micro: i64| micro.saturating_mul(1000);
            times(address, || task.read_words(address).map(|[a, b, c, d]| [a, nano(b), c, nano(d)]))
        };
        let creates = (libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC) as u64;
        match call.number {
            libc::SYS_open => later(libc::SYS_openat, [here, a, b, c, 0, 0]),
            libc::SYS_creat => later(libc::SYS_openat, [here, a, creates, b, 0, 0]),
            libc::SYS_unlink => later(libc::SYS_unlinkat, [here, a, 0, 0, 0, 0]),
            libc::SYS_rmdir => {
                later(libc::SYS_unlinkat, [here, a, libc::AT_REMOVEDIR as u64, 0, 0, 0])
            }
            libc::SYS_mkdir => later(libc::SYS_mkdirat, [here, a, b, 0, 0, 0]),
            libc::SYS_mknod => later(libc::SYS_mknodat, [here, a, b, c, 0, 0]),
            libc::SYS_symlink => later(libc::SYS_symlinkat, [a, here, b, 0, 0, 0]),
            libc::SYS_link => later(libc::SYS_linkat, [here, a, here, b, 0, 0]),
            libc::SYS_rename => later(libc::SYS_renameat2, [here, a, here, b, 0, 0]),
            libc::SYS_chmod => later(libc::SYS_fchmodat, [here, a, b, 0, 0, 0]),
            libc::SYS_chown => later(libc::SYS_fchownat, [here, a, b, c, 0, 0]),
            libc::SYS_lchown => {
                later(libc::SYS_fchownat, [here, a, b, c, AT_SYMLINK_NOFOLLOW as u64, 0])
            }
            libc::SYS_utimes => touch(path_at(task, here, a, 0)?, in_microseconds(b)?),
            libc::SYS_futimesat => touch(path_at(task, a, b, 0)?, in_microseconds(c)?),
            libc::SYS_utime => {
                let change = times(b, || task.read_words(b).map(|[a, b]| [a, 0, b, 0]))?;
                touch(path_at(task, here, a, 0)?, change)
            }
            _ => Err(Errno::NOSYS),
        }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn read_older(_: Call) -> io::Result<Request> {
        Err(Errno::NOSYS)
    }
}

pub(super) fn path_at(task: Task, folder: u64, address: u64, flags: u64) -> io::Result<At> {
    let path = task.read_path(address)?;
    if path.as_os_str().is_empty() && flags as i32 & AT_EMPTY_PATH == 0 {
        return Err(Errno::NOENT);
    }
    Ok(At { folder: folder as i32, path })
}

pub(super) fn last(flags: u64) -> Last {
    Last::follow_if(flags as i32 & AT_SYMLINK_NOFOLLOW == 0)
}

fn owner(user: u64, group: u64) -> Alteration {
    Alteration::Owner { user: user as u32, group: group as u32 }
}

/// `read` gives the seconds and nanoseconds of the last access and the last change. With no
/// `address` to read them from, both are now.
fn times(address: u64, read: impl FnOnce() -> io::Result<[i64; 4]>) -> io::Result<Alteration> {
    let [a, b, c, d] = if address == 0 { [0, UTIME_NOW, 0, UTIME_NOW] } else { read()? };
    Ok(Alteration::Times(Timestamps {
        last_access: Timespec { tv_sec: a, tv_nsec: b },
        last_modification: Timespec { tv_sec: c, tv_nsec: d },
    }))
}
