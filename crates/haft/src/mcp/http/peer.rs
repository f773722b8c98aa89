//! Telling whose program is at the other end of a connection over the loopback.

use std::net::SocketAddr;

/// Whether the socket at `peer`, which is connected to ours at `local`, is our own user's. It blocks.
#[cfg(target_os = "linux")]
pub(super) fn is_our_user(peer: SocketAddr, local: SocketAddr) -> bool {
    let same = |one: SocketAddr, other: SocketAddr| {
        one.port() == other.port() && one.ip().to_canonical() == other.ip().to_canonical()
    };
    let user = rustix::process::geteuid().as_raw();
    // A socket that has been closed has no inode, and is listed as root's.
    let has_it = |table: fn() -> procfs::ProcResult<Vec<procfs::net::TcpNetEntry>>| {
        table().unwrap_or_default().iter().any(|it| {
            same(it.local_address, peer)
                && same(it.remote_address, local)
                && it.inode != 0
                && it.uid == user
        })
    };
    // The table can change as it is read, and then leave a row out.
    (0..2).any(|_| has_it(procfs::net::tcp) || has_it(procfs::net::tcp6))
}

/// `lsof` shows an ordinary user only their own sockets, and `-u` does the same for root.
#[cfg(not(target_os = "linux"))]
pub(super) fn is_our_user(peer: SocketAddr, local: SocketAddr) -> bool {
    let user = rustix::process::geteuid().as_raw().to_string();
    let listed = std::process::Command::new("/usr/sbin/lsof")
        .args(["-nP", "-Fn", "-a", "-u", &user, &format!("-iTCP:{}", peer.port())])
        .output();
    let wanted = format!("n{peer}->{local}");
    listed.is_ok_and(|it| String::from_utf8_lossy(&it.stdout).lines().any(|line| line == wanted))
}
