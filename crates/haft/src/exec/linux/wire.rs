//! Messages between haft, a helper and a supervisor: JSON after its length, with descriptors.

use std::{
    ffi::OsString,
    io::{self, IoSlice, IoSliceMut, Read},
    mem::MaybeUninit,
    os::{
        fd::{BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
    path::{Path, PathBuf},
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::leftovers::{Identity, Ipc};
use crate::exec::{Exit, Reach};

/// Where a helper keeps its own mounts. Every system has it, and no command needs the real one.
pub(super) const STAGE: &str = "/dev/pts";

/// To a helper. It replies with a [`Reply`].
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Sets up the namespaces, now that their user ids are mapped. `/dev/shm` is to hold `bytes`.
    Prepare {
        bytes: u64,
    },
    /// Forks a supervisor, and gives its number. With it comes its socket.
    Spawn,
    /// Asks for a TCP socket in the helper's network.
    Socket {
        ipv6: bool,
    },
    Mount(Overlay),
    Unmount(usize),
    /// Has the overlays forget what they have seen of the user's folders.
    Refresh,
    /// Removes a file or a folder once haft and its commands have gone, if it is still the same.
    RemoveLater(OsString, Identity),
    DestroyLater(Ipc),
}

/// A package store in the stage: `upper`, with `lower` showing through.
#[derive(Serialize, Deserialize)]
pub(super) struct Overlay {
    pub(super) number: usize,
    pub(super) lower: OsString,
    /// What does not show, relative to `lower`.
    pub(super) hidden: Vec<OsString>,
    pub(super) upper: OsString,
    pub(super) work: OsString,
}

impl Overlay {
    /// Where the one of that number is mounted.
    pub(super) fn target(number: usize) -> PathBuf {
        Path::new(STAGE).join("cache").join(number.to_string())
    }
}

/// The number is 0 unless the request gives one.
pub(super) type Reply = Result<i32, String>;

/// How a command is confined. A supervisor is sent this first, and sets it up at once. A [`Reply`]
/// then comes with the terminal, if it has one, and another with the listener, if it is guarded.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Enclosure {
    /// They build its root, if there are namespaces.
    pub(super) steps: Vec<Step>,
    pub(super) access: Option<AccessRules>,
    pub(super) guarding: Option<Guarding>,
    /// It takes the place of the three streams.
    pub(super) has_terminal: bool,
}

/// A supervisor is sent this next, with the command's three streams and any descriptor that it is
/// only to keep open. It sends a [`Reply`], and later an [`Exit`]. Closing the socket kills.
#[derive(Serialize, Deserialize)]
pub(super) struct Program {
    pub(super) arguments: Vec<OsString>,
    pub(super) cwd: OsString,
    pub(super) env: Vec<(OsString, OsString)>,
}

/// Which calls the guard hears, beyond those that reach a file.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct Guarding {
    /// Whether it has to do the work of namespaces too.
    pub(super) is_alone: bool,
    pub(super) filters_listings: bool,
    /// Whether it lays a layer over any folder itself.
    pub(super) has_layers: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) enum Step {
    /// Shows `source` at `target`. The target is made if it is not within an earlier one.
    Bind {
        source: OsString,
        target: OsString,
        reach: Reach,
        make: bool,
    },
    Link {
        path: OsString,
        target: OsString,
    },
    /// An empty folder for the later steps to make their targets in. If it `is_sealed`, it is then
    /// made read-only.
    Scaffold {
        path: OsString,
        is_sealed: bool,
    },
    File {
        path: OsString,
        content: Vec<u8>,
    },
    /// Keeps a folder from being renamed.
    Pin {
        path: OsString,
    },
}

/// What Landlock and seccomp allow.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct AccessRules {
    pub(super) readable: Vec<OsString>,
    pub(super) writable: Vec<OsString>,
    pub(super) sockets: Sockets,
    /// Whether root gives up ignoring file modes, which is what closes a hidden folder.
    pub(super) obeys_modes: bool,
    pub(super) landlock_version: i64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Sockets {
    None,
    Internet,
    /// Those that the guard makes.
    Guarded,
    /// Those that the namespaces contain.
    Contained,
}

pub(super) fn send(
    socket: &UnixStream,
    message: &impl Serialize,
    fds: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    let frame = [&(body.len() as u32).to_ne_bytes()[..], &body].concat();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut extra = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() {
        extra.push(SendAncillaryMessage::ScmRights(fds));
    }
    let first =
        || rustix::net::sendmsg(socket, &[IoSlice::new(&frame)], &mut extra, SendFlags::NOSIGNAL);
    let mut sent = rustix::io::retry_on_intr(first)?;
    while sent < frame.len() {
        sent += rustix::io::retry_on_intr(|| {
            rustix::net::send(socket, &frame[sent..], SendFlags::NOSIGNAL)
        })?;
    }
    Ok(())
}

pub(super) fn receive<T: DeserializeOwned>(
    mut socket: &UnixStream,
) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(4))];
    let mut extra = RecvAncillaryBuffer::new(&mut space);
    let first = || {
        rustix::net::recvmsg(
            socket,
            &mut [IoSliceMut::new(&mut length)],
            &mut extra,
            RecvFlags::CMSG_CLOEXEC,
        )
    };
    let received = rustix::io::retry_on_intr(first)?.bytes;
    socket.read_exact(&mut length[received..])?;
    let fds = extra.drain().flat_map(|message| match message {
        RecvAncillaryMessage::ScmRights(fds) => fds.collect(),
        _ => Vec::new(),
    });
    let fds = fds.collect();
    let mut body = vec![0; u32::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&body)?, fds))
}

/// Takes a [`Reply`], and gives the number and the descriptors that came with a success.
pub(super) fn reply(socket: &UnixStream) -> io::Result<(i32, Vec<OwnedFd>)> {
    let (reply, fds) =
        receive::<Reply>(socket).map_err(|_| io::Error::other("the sandbox's helper has gone"))?;
    reply.map(|number| (number, fds)).map_err(io::Error::other)
}

/// The exit of a command whose supervisor was killed.
pub(super) const LOST: Exit = Exit { code: 128 + libc::SIGKILL, lingering: false };
