//! Looking a connection up in the kernel's table of sockets.

use std::net::SocketAddr;

use procfs::{net::TcpNetEntry, process::Process};

/// The socket with these ends, in the network of the process `pid`, if any process has it open.
pub(crate) fn open_socket(pid: i32, local: SocketAddr, remote: SocketAddr) -> Option<TcpNetEntry> {
    let process = Process::new(pid).ok()?;
    let same = |one: SocketAddr, other: SocketAddr| {
        one.port() == other.port() && one.ip().to_canonical() == other.ip().to_canonical()
    };
    let tables = [Process::tcp, Process::tcp6].into_iter();
    let mut rows = tables.flat_map(|table| table(&process).unwrap_or_default());
    // One that has been closed has no inode, and is listed as root's.
    rows.find(|it| {
        same(it.local_address, local) && same(it.remote_address, remote) && it.inode != 0
    })
}
