//! Ending a command, from any of the threads that see to it.

use std::{net::Shutdown, os::unix::net::UnixStream, sync::OnceLock};

use crate::Error;

/// Has the supervisor end a command.
pub(super) struct Stopper {
    socket: UnixStream,
    reason: OnceLock<Error>,
}

impl Stopper {
    pub(super) fn new(socket: UnixStream) -> Stopper {
        Stopper { socket, reason: OnceLock::new() }
    }

    pub(super) fn end(&self) {
        _ = self.socket.shutdown(Shutdown::Write);
    }

    /// The first reason is the one that the call fails with.
    pub(super) fn stop(&self, reason: Error) {
        _ = self.reason.set(reason);
        self.end();
    }

    pub(super) fn reason(&self) -> Option<Error> {
        self.reason.get().cloned()
    }
}
