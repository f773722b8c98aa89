//! Telling one command's connections from those of other commands and programs.
//!
//! A caller's commands share a loopback, but a host that was approved for one is not for the rest.

use std::{
    collections::HashMap,
    net::{SocketAddr, TcpStream},
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use procfs::process::Process;

use super::family::Family;

/// How long after a `connect` we may take to get to its connection.
const ACCEPT_TIME: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Clients {
    pub(super) supervisor: OnceLock<i32>,
    /// When the command last began to connect to each of our ports.
    dialled: Mutex<HashMap<u16, Instant>>,
}

impl Clients {
    pub(super) fn note_dialled(&self, port: u16) {
        self.dialled.lock().insert(port, Instant::now());
    }

    /// Whether it is the command that has made a connection which we have accepted.
    pub(super) fn has(&self, accepted: &TcpStream) -> bool {
        let (Some(&supervisor), Ok(theirs), Ok(ours)) =
            (self.supervisor.get(), accepted.peer_addr(), accepted.local_addr())
        else {
            return false;
        };
        let socket = || open_socket(supervisor, theirs, ours);
        if socket().is_some_and(|inode| Family::of(supervisor).sockets().contains(&inode)) {
            return true;
        }
        // A program can send its request and close at once, and then nothing shows whose that was.
        let dialled = self.dialled.lock().get(&ours.port()).copied();
        dialled.is_some_and(|then| then.elapsed() < ACCEPT_TIME) && socket().is_none()
    }
}

/// The inode of the socket with these ends, in the network of the process `pid`.
fn open_socket(pid: i32, local: SocketAddr, remote: SocketAddr) -> Option<u64> {
    let process = Process::new(pid).ok()?;
    let same = |one: SocketAddr, other: SocketAddr| {
        one.port() == other.port() && one.ip().to_canonical() == other.ip().to_canonical()
    };
    let mut rows = [Process::tcp, Process::tcp6]
        .into_iter()
        .flat_map(|table| table(&process).unwrap_or_default());
    let row = rows.find(|it| same(it.local_address, local) && same(it.remote_address, remote))?;
    Some(row.inode).filter(|inode| *inode != 0)
}
