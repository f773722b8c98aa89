//! Our end of the socket to a helper.

use std::{
    io,
    net::{Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream},
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::net::UnixStream,
    },
};

use parking_lot::Mutex;

use super::wire::{self, Enclosure, Request};

pub(super) struct Control(Mutex<UnixStream>);

/// A supervisor that waits for its command.
pub(super) struct Waiting {
    pub(super) socket: UnixStream,
    pub(super) pid: i32,
}

impl Control {
    /// Waits for the helper to say that it has started.
    pub(super) fn greet(socket: UnixStream) -> io::Result<Control> {
        wire::reply(&socket).map(|_| Control(Mutex::new(socket)))
    }

    pub(super) fn ask(
        &self,
        request: &Request,
        fds: &[BorrowedFd<'_>],
    ) -> io::Result<(i32, Vec<OwnedFd>)> {
        let socket = self.0.lock();
        wire::send(&socket, request, fds)?;
        wire::reply(&socket)
    }

    /// Tells the helper to clear up and end.
    pub(super) fn close(&self) {
        _ = self.0.lock().shutdown(Shutdown::Both);
    }

    pub(super) fn supervisor(&self, enclosure: &Enclosure) -> io::Result<Waiting> {
        let (socket, theirs) = UnixStream::pair()?;
        let (pid, _) = self.ask(&Request::Spawn, &[theirs.as_fd()])?;
        drop(theirs);
        wire::send(&socket, enclosure, &[]).map(|()| Waiting { socket, pid })
    }

    fn socket(&self, ipv6: bool) -> io::Result<OwnedFd> {
        let (_, mut fds) = self.ask(&Request::Socket { ipv6 }, &[])?;
        fds.pop().ok_or_else(|| io::Error::other("too many open files"))
    }

    /// Listens on the sandbox's loopback.
    pub(super) fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = self.socket(address.is_ipv6())?;
        rustix::net::sockopt::set_socket_reuseaddr(&socket, true)?;
        rustix::net::bind(&socket, &address)?;
        rustix::net::listen(&socket, 128)?;
        Ok(socket.into())
    }

    /// Connects to the sandbox's loopback.
    pub(super) fn connect(&self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = self.socket(address.is_ipv6())?;
        rustix::net::connect(&socket, &address)?;
        Ok(socket.into())
    }

    /// The same, at whichever address of `localhost` the server has.
    pub(super) fn connect_to_loopback(&self, port: u16) -> io::Result<TcpStream> {
        let first = self.connect((Ipv4Addr::LOCALHOST, port).into());
        first.or_else(|_| self.connect((Ipv6Addr::LOCALHOST, port).into()))
    }
}
