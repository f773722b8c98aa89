//! Finding which file a waiting thread means, as it sees the disk.
//!
//! The workspace has the same path inside the sandbox as outside, so the answer holds for us too.

use std::{
    ffi::{OsStr, OsString},
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::{OsStrExt, OsStringExt},
    },
    path::{Component, Path, PathBuf},
};

use rustix::{
    fs::{self, AtFlags, Mode, OFlags, ResolveFlags},
    io::{self, Errno},
};

use crate::{call::path::normalize, journal::Thread};

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// Memory is read in pieces that end at multiples of this, so that none runs into a missing page.
const PIECE: usize = 512;

/// How many links one path may lead through.
const MAX_LINKS: usize = 40;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

/// What to do if the last name in a path is a link.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Last {
    Follow,
    Keep,
}

impl Last {
    pub(super) fn follow_if(yes: bool) -> Last {
        if yes { Last::Follow } else { Last::Keep }
    }
}

pub(super) fn read_memory(thread: Thread, address: u64, buffer: &mut [u8]) -> io::Result<()> {
    let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    let theirs = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
    // SAFETY: the kernel writes no more than the length of `buffer` there, and checks `theirs`.
    match unsafe { libc::process_vm_readv(thread.id as _, &ours, 1, &theirs, 1, 0) } {
        -1 => Err(Errno::from_io_error(&std::io::Error::last_os_error()).unwrap_or(Errno::PERM)),
        read if read as usize == buffer.len() => Ok(()),
        _ => Err(Errno::FAULT),
    }
}

pub(super) fn read_path(thread: Thread, mut address: u64) -> io::Result<PathBuf> {
    let mut path = Vec::new();
    while path.len() < PATH_MAX {
        let mut piece = [0; PIECE];
        let piece = &mut piece[address as usize % PIECE..];
        read_memory(thread, address, piece)?;
        if let Some(end) = memchr::memchr(0, piece) {
            path.extend_from_slice(&piece[..end]);
            return Ok(OsString::from_vec(path).into());
        }
        path.extend_from_slice(piece);
        address += piece.len() as u64;
    }
    Err(Errno::NAMETOOLONG)
}

/// Resolves paths for one command, all of whose processes have the same root.
#[derive(Default)]
pub(super) struct Resolver {
    root: Option<OwnedFd>,
}

impl Resolver {
    /// Where `path` leads from the descriptor `folder`. What does not exist is taken at its word.
    pub(super) fn resolve(
        &mut self,
        thread: Thread,
        folder: i32,
        path: &Path,
        last: Last,
    ) -> io::Result<PathBuf> {
        let whole =
            if path.is_absolute() { path.to_owned() } else { path_of(thread, folder)?.join(path) };
        let is_one_name = !path.as_os_str().as_bytes().contains(&b'/');
        if path.as_os_str().is_empty() || (is_one_name && last == Last::Keep) {
            return Ok(normalize(&whole));
        }
        let root = match &mut self.root {
            Some(root) => root,
            None => self.root.insert(fs::open(
                format!("/proc/{}/root", thread.id),
                HANDLE,
                Mode::empty(),
            )?),
        };
        // Nearly every path holds no link, and one call shows that.
        let flags = if last == Last::Keep { HANDLE | OFlags::NOFOLLOW } else { HANDLE };
        let strictly = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        match fs::openat2(&*root, &whole, flags, Mode::empty(), strictly) {
            Ok(_) | Err(Errno::NOENT) => Ok(normalize(&whole)),
            Err(_) => walk(thread, root, &whole, last),
        }
    }
}

/// Follows the links in an absolute path, one name at a time.
fn walk(thread: Thread, root: &OwnedFd, whole: &Path, last: Last) -> io::Result<PathBuf> {
    let mut waiting = names(whole);
    let mut path = PathBuf::from("/");
    // A handle for each name in `path`, or `None` from the first that could not be opened.
    let mut handles: Vec<Option<OwnedFd>> = Vec::new();
    let mut links = 0;
    while let Some(name) = waiting.pop() {
        if name == ".." {
            path.pop();
            handles.pop();
            continue;
        }
        let folder = handles.last().map_or(Some(root), Option::as_ref);
        // These two mean whoever reads them.
        if path == Path::new("/proc") && (name == "self" || name == "thread-self") {
            handles.push(fs::open(format!("/proc/{}", thread.id), HANDLE, Mode::empty()).ok());
            path.push(name);
            continue;
        }
        let follows = !waiting.is_empty() || last == Last::Follow;
        let target =
            folder.filter(|_| follows).and_then(|it| fs::readlinkat(it, &name, Vec::new()).ok());
        let Some(target) = target.map(|it| PathBuf::from(OsString::from_vec(it.into_bytes())))
        else {
            let open =
                |folder| fs::openat(folder, &name, HANDLE | OFlags::NOFOLLOW, Mode::empty()).ok();
            handles.push(folder.and_then(open));
            path.push(name);
            continue;
        };
        links += 1;
        if links > MAX_LINKS {
            return Err(Errno::LOOP);
        }
        if target.is_absolute() {
            path = "/".into();
            handles.clear();
        }
        waiting.extend(names(&target));
    }
    Ok(path)
}

/// The names in `path`, last first.
fn names(path: &Path) -> Vec<OsString> {
    let counts = |part: &Component<'_>| matches!(part, Component::Normal(_) | Component::ParentDir);
    path.components().rev().filter(counts).map(|part| part.as_os_str().to_owned()).collect()
}

/// Whether a thread may have `fd` open for appending.
pub(super) fn may_append(thread: Thread, fd: i32) -> bool {
    let flags = || {
        let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/{fd}", thread.id)).ok()?;
        let octal = info.lines().find_map(|line| line.strip_prefix("flags:"))?;
        i32::from_str_radix(octal.trim(), 8).ok()
    };
    flags().is_none_or(|flags| flags & libc::O_APPEND != 0)
}

/// The path of what a thread has open as `fd`, or of its working directory.
fn path_of(thread: Thread, fd: i32) -> io::Result<PathBuf> {
    let link = match fd {
        libc::AT_FDCWD => format!("/proc/{}/cwd", thread.id),
        fd => format!("/proc/{}/fd/{fd}", thread.id),
    };
    match read_link(&link) {
        Err(Errno::NOENT) => Err(Errno::BADF),
        Err(Errno::NAMETOOLONG) => {
            match fs::open(link, HANDLE | OFlags::DIRECTORY, Mode::empty()) {
                // It is a file, which was heard of when it was opened if it can be written.
                Err(Errno::NOTDIR) => Ok(PathBuf::new()),
                folder => long_path_of(folder?),
            }
        }
        path => path,
    }
}

fn read_link(link: &str) -> io::Result<PathBuf> {
    Ok(OsString::from_vec(fs::readlink(link, Vec::new())?.into_bytes()).into())
}

/// The kernel gives no path over [`PATH_MAX`], so this climbs until it will.
fn long_path_of(mut folder: OwnedFd) -> io::Result<PathBuf> {
    let mut below = Vec::new();
    loop {
        match read_link(&format!("/proc/self/fd/{}", folder.as_raw_fd())) {
            Err(Errno::NAMETOOLONG) => {}
            top => return Ok(top?.join(PathBuf::from_iter(below.iter().rev()))),
        }
        let inode = fs::fstat(&folder)?.st_ino;
        folder = fs::openat(folder, "..", OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        let is_it = |entry: &fs::DirEntry| {
            let found = fs::statat(folder.as_fd(), entry.file_name(), AtFlags::SYMLINK_NOFOLLOW);
            found.is_ok_and(|found| found.st_ino == inode)
        };
        let entry = fs::Dir::read_from(&folder)?.flatten().find(is_it).ok_or(Errno::NOENT)?;
        below.push(OsStr::from_bytes(entry.file_name().to_bytes()).to_owned());
    }
}
