//! Looking into a thread of a command: its memory, its descriptors and its program.

use std::{
    ffi::OsString,
    os::{fd::OwnedFd, unix::ffi::OsStringExt},
    path::PathBuf,
};

use procfs::process::{Process, Status};
use rustix::{
    fs::{self, Mode, OFlags},
    io::{self, Errno},
};

use super::notices::check;

const PATH_MAX: usize = libc::PATH_MAX as usize;

/// A string is read in pieces of this size, none of which runs on into a page that may be missing.
const PIECE: usize = 256;
const PAGE: usize = 4096;

/// A thread, by its number as we see it.
#[derive(Clone, Copy)]
pub(super) struct Task(pub(super) u32);

/// How a descriptor is open.
pub(super) struct Opening {
    pub(super) flags: i32,
    pub(super) position: u64,
}

impl Task {
    pub(super) fn read(self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: buffer.len() };
        // SAFETY: the kernel writes no more than the length of `buffer` there, and checks `theirs`.
        let read = check(unsafe { libc::process_vm_readv(self.0 as _, &ours, 1, &theirs, 1, 0) })?;
        if read as usize == buffer.len() { Ok(()) } else { Err(Errno::FAULT) }
    }

    pub(super) fn write(self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let ours = libc::iovec { iov_base: bytes.as_ptr() as *mut _, iov_len: bytes.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: bytes.len() };
        // SAFETY: the kernel only reads `bytes`, and checks `theirs`.
        let sent = check(unsafe { libc::process_vm_writev(self.0 as _, &ours, 1, &theirs, 1, 0) })?;
        if sent as usize == bytes.len() { Ok(()) } else { Err(Errno::FAULT) }
    }

    pub(super) fn read_words<const N: usize>(self, address: u64) -> io::Result<[i64; N]> {
        let mut words = [[0; 8]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(i64::from_ne_bytes))
    }

    pub(super) fn read_path(self, mut address: u64) -> io::Result<PathBuf> {
        let mut path = Vec::new();
        while path.len() < PATH_MAX {
            let mut piece = [0; PIECE];
            let piece = &mut piece[..PIECE.min(PAGE - address as usize % PAGE)];
            self.read(address, piece)?;
            if let Some(end) = memchr::memchr(0, piece) {
                path.extend_from_slice(&piece[..end]);
                return Ok(OsString::from_vec(path).into());
            }
            path.extend_from_slice(piece);
            address += piece.len() as u64;
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The link to what it has open as `fd`, or to its working directory.
    pub(super) fn link_to(self, fd: i32) -> String {
        match fd {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.0),
            fd => format!("/proc/{}/fd/{fd}", self.0),
        }
    }

    /// A handle that stays with the file, whatever then becomes of `fd`.
    pub(super) fn handle(self, fd: i32) -> io::Result<OwnedFd> {
        fs::open(self.link_to(fd), OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).map_err(closed)
    }

    pub(super) fn stat(self, fd: i32) -> io::Result<fs::Stat> {
        fs::stat(self.link_to(fd)).map_err(closed)
    }

    /// The C library also connects a UDP socket to each address that it looks up, and sends nothing.
    pub(super) fn is_tcp(self, fd: i32) -> bool {
        let mut name = [0; 16];
        fs::getxattr(self.link_to(fd), "system.sockprotoname", &mut name).is_ok()
            && name.starts_with(b"TCP")
    }

    pub(super) fn opening(self, fd: i32) -> io::Result<Opening> {
        let info = std::fs::read_to_string(format!("/proc/{}/fdinfo/{fd}", self.0));
        let info = info.map_err(|_| Errno::BADF)?;
        let field = |name, radix| {
            let text = info.lines().find_map(|line| line.strip_prefix(name));
            text.and_then(|it| u64::from_str_radix(it.trim(), radix).ok()).ok_or(Errno::BADF)
        };
        Ok(Opening { flags: field("flags:", 8)? as i32, position: field("pos:", 10)? })
    }

    pub(super) fn process(self) -> io::Result<Process> {
        Process::new(self.0 as i32).map_err(|_| Errno::SRCH)
    }

    pub(super) fn status(self) -> io::Result<Status> {
        self.process()?.status().map_err(|_| Errno::SRCH)
    }
}

pub(super) fn closed(errno: Errno) -> Errno {
    if errno == Errno::NOENT { Errno::BADF } else { errno }
}
