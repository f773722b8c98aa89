//! Building a command's view of the disk, and moving into it.
//!
//! Other commands may be changing the workspace meanwhile, so no step follows a link.

use std::{
    io::{self, Write},
    os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd},
    path::Path,
};

use rustix::{
    fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags},
    io::Errno,
    mount::{
        MountFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount, move_mount, open_tree,
        unmount,
    },
};

use super::wire::{STAGE, Step};
use crate::{call::path::own_link, exec::Reach, store::layer::MOUNT_POINT};

const FOLDER: Mode = Mode::from_raw_mode(0o755);

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;
const NO_DEVICES: u64 = libc::MOUNT_ATTR_NODEV;

struct Root {
    fd: OwnedFd,
    scaffolds: Vec<OwnedFd>,
    pins: usize,
}

/// Builds a new root, and moves in.
pub(super) fn enter(steps: &[Step]) -> io::Result<()> {
    let path = Path::new(STAGE).join("root");
    mount("tmpfs", &path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=755")?;
    let mut root = Root { fd: open(CWD, &path)?, scaffolds: Vec::new(), pins: 0 };
    for folder in ["proc", "dev/pts"] {
        root.mount_point(folder.as_ref(), true)?;
    }
    let no_programs = MountFlags::NOSUID | MountFlags::NOEXEC;
    let terminals = c"newinstance,ptmxmode=0666,mode=620";
    mount("devpts", path.join("dev/pts"), "devpts", no_programs, terminals)?;
    steps.iter().try_for_each(|step| root.apply(step))?;
    // Read-only, since to `/proc/sys` the real root user is root in any namespace.
    let flags = no_programs | MountFlags::NODEV | MountFlags::RDONLY;
    mount("proc", path.join("proc"), "proc", flags, None)?;
    for folder in root.scaffolds.iter().chain([&root.fd]) {
        restrict(folder.as_fd(), READ_ONLY, false)?;
    }
    rustix::process::fchdir(&root.fd)?;
    rustix::process::pivot_root(".", ".")?;
    unmount(".", UnmountFlags::DETACH)?;
    Ok(rustix::process::chdir("/")?)
}

impl Root {
    fn apply(&mut self, step: &Step) -> io::Result<()> {
        match step {
            Step::Bind { source, target, reach, make } => {
                match self.bind(source.as_ref(), inside(target), *reach, *make) {
                    // What is not there needs no showing and no hiding.
                    Err(Errno::NOENT) => Ok(()),
                    Err(Errno::ACCESS) if *make => Ok(()),
                    result => result.map_err(|error| {
                        io::Error::other(format!("{}: {error}", target.display()))
                    }),
                }
            }
            Step::Link { path, target } => {
                let (folder, name) = self.parent(inside(path))?;
                Ok(fs::symlinkat(target, folder, name)?)
            }
            Step::Scaffold { path, is_sealed } => {
                let target = self.mount_point(inside(path), true)?;
                mount(
                    "tmpfs",
                    own_link(&target),
                    "tmpfs",
                    MountFlags::NOSUID | MountFlags::NODEV,
                    c"mode=755",
                )?;
                if *is_sealed {
                    self.scaffolds.push(open(self.fd.as_fd(), inside(path))?);
                }
                Ok(())
            }
            Step::File { path, content } => {
                let (folder, name) = self.parent(inside(path))?;
                let file = fs::openat(
                    folder,
                    name,
                    OFlags::CREATE | OFlags::WRONLY | OFlags::CLOEXEC,
                    Mode::from_raw_mode(0o755),
                )?;
                std::fs::File::from(file).write_all(content)
            }
            Step::Pin { path } => match self.pin(path.as_ref()) {
                Err(Errno::NOENT) => Ok(()),
                result => Ok(result?),
            },
        }
    }

    fn bind(&self, source: &Path, target: &Path, reach: Reach, make: bool) -> Result<(), Errno> {
        let mut source = open(CWD, source)?;
        let kind = FileType::from_raw_mode(fs::fstat(&source)?.st_mode);
        let limits = match reach {
            Reach::Write if kind == FileType::CharacterDevice => READ_ONLY,
            Reach::Write => NO_DEVICES,
            Reach::Read => READ_ONLY | NO_DEVICES,
            // A device on a mount that allows none fails to open, even for root.
            Reach::Hidden => {
                let blank =
                    if kind.is_dir() { Path::new(STAGE).join("empty") } else { "/dev/null".into() };
                source = open(CWD, &blank)?;
                READ_ONLY | NO_DEVICES
            }
        };
        let copy = clone(&source)?;
        restrict(copy.as_fd(), limits | libc::MOUNT_ATTR_NOSUID, true)?;
        attach(
            &copy,
            &if make {
                self.mount_point(target, kind.is_dir())?
            } else {
                open(self.fd.as_fd(), target)?
            },
        )
    }

    /// A mount point cannot be renamed, wherever in the namespace the mount is. Putting this one
    /// out of sight, under `/proc`, spares the command a boundary that files could not move across.
    fn pin(&mut self, folder: &Path) -> Result<(), Errno> {
        let spot = format!("proc/{}", self.pins);
        self.pins += 1;
        attach(&clone(&open(CWD, folder)?)?, &self.mount_point(spot.as_ref(), true)?)?;
        attach(
            &clone(&open(CWD, &Path::new(STAGE).join("empty"))?)?,
            &open(self.fd.as_fd(), spot.as_ref())?,
        )
    }

    /// One in the caller's `/tmp` or its layer stays there, so its mode tells it from a command's file.
    fn mount_point(&self, path: &Path, is_folder: bool) -> Result<OwnedFd, Errno> {
        self.make(path, is_folder, Mode::from_raw_mode(MOUNT_POINT))
    }

    /// Opens `path` in the new root, making it and the folders on the way if need be.
    fn make(&self, path: &Path, is_folder: bool, mode: Mode) -> Result<OwnedFd, Errno> {
        match open(self.fd.as_fd(), path) {
            Err(Errno::NOENT) => {}
            found => return found,
        }
        let (folder, name) = self.parent(path)?;
        let kind = if is_folder {
            fs::mkdirat(&folder, name, mode)
        } else {
            fs::mknodat(&folder, name, FileType::RegularFile, mode, 0)
        };
        // `/tmp` is shared, so another command may have got there first.
        kind.or_else(|error| if error == Errno::EXIST { Ok(()) } else { Err(error) })?;
        open(folder.as_fd(), name)
    }

    fn parent<'a>(&self, path: &'a Path) -> Result<(OwnedFd, &'a Path), Errno> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((
            self.make(if folder == "" { ".".as_ref() } else { folder }, true, FOLDER)?,
            name.as_ref(),
        ))
    }
}

fn inside(path: &std::ffi::OsStr) -> &Path {
    Path::new(path).strip_prefix("/").unwrap_or(path.as_ref())
}

fn open(from: BorrowedFd<'_>, path: &Path) -> Result<OwnedFd, Errno> {
    fs::openat2(
        from,
        path,
        OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )
}

fn clone(source: &OwnedFd) -> Result<OwnedFd, Errno> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC;
    open_tree(source, "", flags | OpenTreeFlags::AT_EMPTY_PATH | OpenTreeFlags::AT_RECURSIVE)
}

fn attach(mount: &OwnedFd, target: &OwnedFd) -> Result<(), Errno> {
    move_mount(
        mount,
        "",
        target,
        "",
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH,
    )
}

fn restrict(mount: BorrowedFd<'_>, attributes: u64, recursive: bool) -> Result<(), Errno> {
    // Private, so that nothing that the host mounts later turns up here without these limits.
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: libc::MS_PRIVATE as _,
        userns_fd: 0,
    };
    let flags = libc::AT_EMPTY_PATH | if recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount.as_raw_fd(),
            c"".as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    if result == 0 {
        Ok(())
    } else {
        Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::INVAL))
    }
}
