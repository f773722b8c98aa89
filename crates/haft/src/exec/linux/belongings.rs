//! What a caller's commands have made among the things that all of the machine's programs share.
//!
//! With no namespaces there is one `/dev/shm`, one loopback and one set of shared memory segments. A
//! command can add to each, and reaches only what is noted here.

use std::{
    collections::{HashMap, HashSet},
    fs,
    mem::MaybeUninit,
    net::{IpAddr, SocketAddr},
    os::fd::{AsRawFd, OwnedFd},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rustix::{
    event::{Timespec, epoll},
    io::{self, Errno},
};

use super::{
    capacity::used_bytes,
    control::Control,
    leftovers::{Identity, Ipc},
    wire::Request,
};
use crate::store::tree::disk_usage;

/// The folders in which anyone can make a file, but for `/tmp`, of which each caller has its own.
pub(super) const SHARED_FOLDERS: [&str; 2] = ["/var/tmp", "/dev/shm"];

/// Past this, we forget the files that have been removed.
const MAX_REMOVED: usize = 10_000;

pub(super) struct Belongings {
    /// The helper clears up when we have gone, even if we are killed.
    helper: Arc<Control>,
    /// The entries of the shared folders.
    files: Mutex<HashMap<PathBuf, Identity>>,
    /// The path and the inode of those that a command may still have open.
    removed: Mutex<HashSet<(PathBuf, u64)>>,
    /// Listening sockets, by inode.
    servers: Mutex<HashMap<u64, Server>>,
    /// It has each of the servers. Unlike a copy of a socket, that does not keep it open.
    watch: OwnedFd,
    ipc: Mutex<HashSet<Ipc>>,
}

pub(super) enum Server {
    Internet { address: SocketAddr, is_v6_only: bool },
    Abstract(Vec<u8>),
}

impl Belongings {
    pub(super) fn new(helper: Arc<Control>) -> io::Result<Belongings> {
        Ok(Belongings {
            helper,
            files: Mutex::default(),
            removed: Mutex::default(),
            servers: Mutex::default(),
            watch: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            ipc: Mutex::default(),
        })
    }

    pub(super) fn add_file(&self, path: &Path) {
        let Some(identity) = Identity::of(path) else { return };
        self.files.lock().insert(path.to_owned(), identity);
        if !path.starts_with("/dev/pts") {
            _ = self.helper.ask(&Request::RemoveLater(path.into(), identity), &[]);
        }
    }

    pub(super) fn has_file(&self, path: &Path) -> bool {
        let known = self.files.lock().get(path).copied();
        known.is_some() && known == Identity::of(path)
    }

    pub(super) fn note_removed(&self, path: &Path) {
        let known = self.files.lock().get(path).copied();
        if let Some(identity) = known.filter(|_| path.symlink_metadata().is_err()) {
            self.files.lock().remove(path);
            self.add_removed(path.to_owned(), identity.inode);
        }
    }

    pub(super) fn add_removed(&self, path: PathBuf, inode: u64) {
        let mut removed = self.removed.lock();
        if removed.len() == MAX_REMOVED {
            removed.retain(|_| fastrand::bool());
        }
        removed.insert((path, inode));
    }

    pub(super) fn once_had(&self, path: &Path, inode: u64) -> bool {
        self.removed.lock().contains(&(path.to_owned(), inode))
    }

    /// The size of the files that are in memory. It is taken as 0 if all programs' files together
    /// are under `least`, which spares a walk.
    pub(super) fn bytes_in_memory(&self, least: u64) -> u64 {
        let is_in_memory = |folder: &&str| {
            rustix::fs::statfs(*folder).is_ok_and(|it| it.f_type as u32 == libc::TMPFS_MAGIC as u32)
        };
        let folders: Vec<&str> = SHARED_FOLDERS.into_iter().filter(is_in_memory).collect();
        let disks = folders.iter().filter_map(|folder| rustix::fs::statvfs(*folder).ok());
        if disks.map(|disk| used_bytes(&disk)).sum::<u64>() < least {
            return 0;
        }
        let is_there = |path: &&PathBuf| folders.iter().any(|folder| path.starts_with(folder));
        let own: Vec<PathBuf> = self.files.lock().keys().filter(is_there).cloned().collect();
        own.iter().map(|path| disk_usage(path)).sum()
    }

    /// Notes a socket that has begun to listen.
    pub(super) fn add_server(&self, socket: &OwnedFd, server: Server) -> io::Result<()> {
        let inode = rustix::fs::fstat(socket)?.st_ino;
        let mut servers = self.live_servers();
        // Two programs can share a port, and a connection could then go to either.
        if let Server::Internet { address, .. } = server {
            let all = crate::net::sockets::listeners(std::process::id() as i32);
            let mut rivals = all.filter(|it| it.local_address.port() == address.port());
            if rivals.any(|it| {
                it.inode != inode
                    && !servers.contains_key(&it.inode)
                    && overlap(it.local_address.ip(), address.ip())
            }) {
                return Err(Errno::ADDRINUSE);
            }
        }
        epoll::add(
            &self.watch,
            socket,
            epoll::EventData::new_u64(inode),
            epoll::EventFlags::ONESHOT,
        )?;
        servers.insert(inode, server);
        Ok(())
    }

    /// Whether a connection to `target` would be taken by one of the caller's own servers.
    pub(super) fn serves(&self, target: SocketAddr) -> bool {
        self.live_servers().values().any(|server| match *server {
            Server::Internet { address, is_v6_only } if address.port() == target.port() => {
                let own = address.ip().to_canonical();
                let takes_its_kind =
                    own.is_ipv6() == target.is_ipv6() || (own.is_ipv6() && !is_v6_only);
                own == target.ip() || (own.is_unspecified() && takes_its_kind)
            }
            _ => false,
        })
    }

    pub(super) fn serves_name(&self, name: &[u8]) -> bool {
        self.live_servers().values().any(|it| matches!(it, Server::Abstract(own) if own == name))
    }

    /// The servers, less those that have been closed or shut down.
    fn live_servers(&self) -> parking_lot::MutexGuard<'_, HashMap<u64, Server>> {
        let mut servers = self.servers.lock();
        let mut room = [MaybeUninit::uninit(); 16];
        while let Ok((ended @ [_, ..], _)) =
            epoll::wait(&self.watch, &mut room, Some(&Timespec::default()))
        {
            for event in ended {
                servers.remove(&{ event.data }.u64());
            }
        }
        let watched = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.watch.as_raw_fd()));
        let watched = watched.unwrap_or_default();
        let inodes = watched.split_whitespace().filter_map(|word| word.strip_prefix("ino:"));
        let open: HashSet<u64> =
            inodes.filter_map(|hex| u64::from_str_radix(hex, 16).ok()).collect();
        servers.retain(|inode, _| open.contains(inode));
        servers
    }

    pub(super) fn add_ipc(&self, object: Ipc) {
        self.ipc.lock().insert(object);
        _ = self.helper.ask(&Request::DestroyLater(object), &[]);
    }

    pub(super) fn has_ipc(&self, object: Ipc) -> bool {
        self.ipc.lock().contains(&object)
    }
}

/// Whether servers at these two addresses could be reached by the same one.
fn overlap(one: IpAddr, other: IpAddr) -> bool {
    let (one, other) = (one.to_canonical(), other.to_canonical());
    one == other || one.is_unspecified() || other.is_unspecified()
}
