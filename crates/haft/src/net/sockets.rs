//! Looking things up in the kernel's table of sockets.

use std::net::SocketAddr;

use procfs::{net::TcpNetEntry, process::Process};

/// The socket with these ends, in the network of the process `pid`, if any process has it open.
pub(crate) fn open_socket(pid: i32, local: SocketAddr, remote: SocketAddr) -> Option<TcpNetEntry> {
    let same = |one: SocketAddr, other: SocketAddr| {
        one.port() == other.port() && one.ip().to_canonical() == other.ip().to_canonical()
    };
    // One that has been closed has no inode, and is listed as root's.
    all(pid).find(|it| {
        same(it.local_address, local) && same(it.remote_address, remote) && it.inode != 0
    })
}

/// The listening sockets in the network of the process `pid`.
#[cfg(feature = "commands")]
pub(crate) fn listeners(pid: i32) -> impl Iterator<Item = TcpNetEntry> {
    all(pid).filter(|it| it.state == procfs::net::TcpState::Listen)
}

/// Whether one of those could take a connection to `target`.
#[cfg(feature = "commands")]
pub(crate) fn is_served(pid: i32, target: SocketAddr) -> bool {
    listeners(pid).map(|it| it.local_address).any(|own| {
        let address = own.ip().to_canonical();
        let takes_any = address.is_unspecified() && (address.is_ipv6() || target.is_ipv4());
        own.port() == target.port() && (takes_any || address == target.ip())
    })
}

fn all(pid: i32) -> impl Iterator<Item = TcpNetEntry> {
    let tables = [Process::tcp, Process::tcp6].into_iter();
    tables.flat_map(move |table| Process::new(pid).and_then(|it| table(&it)).unwrap_or_default())
}
