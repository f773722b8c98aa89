//! Sending a request over a socket that is connected already, as one into a sandbox is.
//!
//! The client library makes its own connections, and can be pointed only at a Unix socket.

use std::{io, os::fd::OwnedFd, path::PathBuf};

use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::Result;

/// A Unix socket that takes one connection, and joins it to the server. It has to be used before
/// this is dropped.
pub(super) struct Tunnel {
    /// Only this user can enter it.
    folder: tempfile::TempDir,
    _stop_listening: DropGuard,
}

impl Tunnel {
    /// `server` is a stream socket of any family. It is only read, written and shut down.
    pub(super) fn to(server: OwnedFd) -> Result<Tunnel> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("haft-").permissions(private).tempdir()?;
        let dropped = CancellationToken::new();
        let tunnel = Tunnel { folder, _stop_listening: dropped.clone().drop_guard() };
        let listener = UnixListener::bind(tunnel.path())?;
        let server = std::os::unix::net::UnixStream::from(server);
        server.set_nonblocking(true)?;
        let mut server = UnixStream::from_std(server)?;
        tokio::spawn(async move {
            if let Some(accepted) = dropped.run_until_cancelled(listener.accept()).await {
                tokio::io::copy_bidirectional(&mut accepted?.0, &mut server).await?;
            }
            io::Result::Ok(())
        });
        Ok(tunnel)
    }

    pub(super) fn path(&self) -> PathBuf {
        self.folder.path().join("socket")
    }
}
