//! The system calls that change files, and what each means.

use std::path::{Path, PathBuf};

use libc::{AT_FDCWD, c_long};
use rustix::io::{self, Errno};

use super::paths::{Last, Resolver, may_append, read_memory, read_path};
use crate::journal::{Operation, Thread};

/// These have one number everywhere, but libc does not name them everywhere.
const SYS_FCHMODAT2: c_long = 452;
const SYS_SETXATTRAT: c_long = 463;

/// Setting this attribute sets the mode, which is how `cp -a` does it.
const ACCESS_LIST: &str = "system.posix_acl_access";

/// `openat2` keeps its flags in memory, where a filter cannot see them.
pub(super) const ALWAYS_HEARD: &[c_long] = &[
    libc::SYS_fallocate,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fsetxattr,
    libc::SYS_ftruncate,
    libc::SYS_linkat,
    libc::SYS_lsetxattr,
    libc::SYS_setxattr,
    SYS_SETXATTRAT,
    libc::SYS_mkdirat,
    libc::SYS_mknodat,
    libc::SYS_openat2,
    libc::SYS_renameat2,
    libc::SYS_symlinkat,
    libc::SYS_truncate,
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

/// These are heard if the argument at that index has one of the [`WRITING_FLAGS`].
pub(super) const OPENS: &[(c_long, u8)] = &[
    (libc::SYS_openat, 2),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, 1),
];

pub(super) const WRITING_FLAGS: [i32; 4] =
    [libc::O_WRONLY, libc::O_RDWR, libc::O_CREAT, libc::O_TRUNC];

/// The ways to destroy what is in a file through a descriptor that was opened to add to it. The last
/// two are heard only if they turn appending off.
pub(super) const ON_OPEN_FILES: [c_long; 4] =
    [libc::SYS_fallocate, libc::SYS_ftruncate, libc::SYS_fcntl, libc::SYS_pwritev2];

const PERMISSIONS: u64 = 0o7777;

/// A path as a call takes it: a folder's descriptor, and the address of a string.
#[derive(Clone, Copy)]
struct At(i32, u64);

pub(super) struct Call<'a> {
    pub(super) thread: Thread,
    pub(super) arguments: [u64; 6],
    pub(super) resolver: &'a mut Resolver,
}

impl Call<'_> {
    /// `None` if the call changes no file. An error is one that it is to fail with.
    pub(super) fn operation(mut self) -> io::Result<Option<Operation>> {
        let [a, b, c, d, e, _] = self.arguments;
        let here = |address| At(AT_FDCWD, address);
        let at = |folder: u64, address| At(folder as i32, address);
        Ok(Some(match self.thread.call as c_long {
            libc::SYS_openat => return self.open(at(a, b), c as i32),
            libc::SYS_openat2 => return self.open_how(at(a, b), c),
            libc::SYS_truncate => rewrite(self.path(here(a), Last::Follow)?),
            libc::SYS_fcntl | libc::SYS_pwritev2 if !may_append(self.thread, a as i32) => {
                return Ok(None);
            }
            call if ON_OPEN_FILES.contains(&call) => rewrite(self.descriptor(a)?),
            libc::SYS_unlinkat => self.remove(at(a, b))?,
            libc::SYS_mkdirat => self.create(at(a, b), true)?,
            libc::SYS_mknodat => self.create(at(a, b), false)?,
            libc::SYS_symlinkat => self.create(at(b, c), false)?,
            libc::SYS_linkat => self.link(at(a, b), at(c, d), e as i32)?,
            libc::SYS_renameat2 => self.rename(at(a, b), at(c, d), e as u32)?,
            libc::SYS_fchmod => set_mode(self.descriptor(a)?, b),
            libc::SYS_fchmodat => set_mode(self.path(at(a, b), Last::Follow)?, c),
            SYS_FCHMODAT2 => {
                let follows = d as i32 & libc::AT_SYMLINK_NOFOLLOW == 0;
                set_mode(self.path(at(a, b), Last::follow_if(follows))?, c)
            }
            libc::SYS_setxattr | libc::SYS_lsetxattr | libc::SYS_fsetxattr => {
                if read_path(self.thread, b)?.as_os_str() != ACCESS_LIST {
                    return Ok(None);
                }
                let path = match self.thread.call as c_long {
                    libc::SYS_fsetxattr => self.descriptor(a)?,
                    call => self.path(here(a), Last::follow_if(call == libc::SYS_setxattr))?,
                };
                Operation::SetMode { path, mode: None }
            }
            // Programs fall back on the three above.
            SYS_SETXATTRAT => return Err(Errno::NOSYS),
            #[cfg(not(target_arch = "riscv64"))]
            libc::SYS_renameat => self.rename(at(a, b), at(c, d), 0)?,
            _ => return self.older_operation(),
        }))
    }

    /// The calls without `at`, which later architectures never had.
    #[cfg(target_arch = "x86_64")]
    fn older_operation(mut self) -> io::Result<Option<Operation>> {
        let [a, b, ..] = self.arguments;
        let here = |address| At(AT_FDCWD, address);
        Ok(Some(match self.thread.call {
            libc::SYS_open => return self.open(here(a), b as i32),
            libc::SYS_creat => return self.open(here(a), libc::O_CREAT | libc::O_TRUNC),
            libc::SYS_unlink | libc::SYS_rmdir => self.remove(here(a))?,
            libc::SYS_mkdir => self.create(here(a), true)?,
            libc::SYS_mknod => self.create(here(a), false)?,
            libc::SYS_symlink => self.create(here(b), false)?,
            libc::SYS_link => self.link(here(a), here(b), 0)?,
            libc::SYS_rename => self.rename(here(a), here(b), 0)?,
            libc::SYS_chmod => set_mode(self.path(here(a), Last::Follow)?, b),
            _ => return Err(Errno::NOSYS),
        }))
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn older_operation(self) -> io::Result<Option<Operation>> {
        Err(Errno::NOSYS)
    }

    fn open(&mut self, At(folder, address): At, flags: i32) -> io::Result<Option<Operation>> {
        self.open_path(folder, &read_path(self.thread, address)?, flags)
    }

    fn open_how(&mut self, At(folder, address): At, how: u64) -> io::Result<Option<Operation>> {
        let mut fields = [[0; 8]; 3];
        read_memory(self.thread, how, fields.as_flattened_mut())?;
        let [flags, _mode, resolve] = fields.map(u64::from_ne_bytes);
        if !WRITING_FLAGS.iter().any(|&flag| flags as i32 & flag != 0) {
            return Ok(None);
        }
        let path = read_path(self.thread, address)?;
        let inside = path.strip_prefix("/").ok().filter(|_| resolve & libc::RESOLVE_IN_ROOT != 0);
        self.open_path(folder, inside.unwrap_or(&path), flags as i32)
    }

    fn open_path(&mut self, folder: i32, path: &Path, flags: i32) -> io::Result<Option<Operation>> {
        let has = |flag| flags & flag == flag;
        if has(libc::O_PATH) || has(libc::O_TMPFILE) || path.as_os_str() == "/dev/null" {
            return Ok(None);
        }
        let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let last = Last::follow_if(!is_exclusive && !has(libc::O_NOFOLLOW));
        let path = self.resolver.resolve(self.thread, folder, path, last)?;
        if is_exclusive {
            return Ok(Some(Operation::Create { path, is_folder: false }));
        }
        // A descriptor that can read as well can be mapped, and written anywhere through that.
        let only_appends = has(libc::O_APPEND) && !has(libc::O_TRUNC) && !has(libc::O_RDWR);
        Ok(Some(Operation::Write { path, may_create: has(libc::O_CREAT), only_appends }))
    }

    fn create(&mut self, at: At, is_folder: bool) -> io::Result<Operation> {
        Ok(Operation::Create { path: self.path(at, Last::Keep)?, is_folder })
    }

    fn remove(&mut self, at: At) -> io::Result<Operation> {
        Ok(Operation::Remove { path: self.path(at, Last::Keep)? })
    }

    fn link(&mut self, from: At, to: At, flags: i32) -> io::Result<Operation> {
        let from = self.path(from, Last::follow_if(flags & libc::AT_SYMLINK_FOLLOW != 0))?;
        Ok(Operation::Link { from, to: self.path(to, Last::Keep)? })
    }

    fn rename(&mut self, from: At, to: At, flags: u32) -> io::Result<Operation> {
        let from = self.path(from, Last::Keep)?;
        let to = self.path(to, Last::Keep)?;
        Ok(if flags & libc::RENAME_EXCHANGE != 0 {
            Operation::Exchange { one: from, other: to }
        } else {
            Operation::Rename { from, to, may_replace: flags & libc::RENAME_NOREPLACE == 0 }
        })
    }

    fn path(&mut self, At(folder, address): At, last: Last) -> io::Result<PathBuf> {
        self.resolver.resolve(self.thread, folder, &read_path(self.thread, address)?, last)
    }

    fn descriptor(&mut self, fd: u64) -> io::Result<PathBuf> {
        self.resolver.resolve(self.thread, fd as i32, Path::new(""), Last::Keep)
    }
}

fn rewrite(path: PathBuf) -> Operation {
    Operation::Write { path, may_create: false, only_appends: false }
}

fn set_mode(path: PathBuf, mode: u64) -> Operation {
    Operation::SetMode { path, mode: Some((mode & PERMISSIONS) as u32) }
}
