//! Telling one command's connections from those of other commands and programs.
//!
//! A caller's commands share a loopback, but a host that was approved for one is not for the rest.

use std::{
    collections::HashMap,
    net::TcpStream,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::family::Family;
use crate::net::sockets::open_socket;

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
        if socket().is_some_and(|it| Family::of(supervisor).sockets().contains(&it.inode)) {
            return true;
        }
        // A program can send its request and close at once, and then nothing shows whose that was.
        let dialled = self.dialled.lock().get(&ours.port()).copied();
        dialled.is_some_and(|then| then.elapsed() < ACCEPT_TIME) && socket().is_none()
    }
}
