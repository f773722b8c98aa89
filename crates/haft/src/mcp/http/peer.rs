//! Telling whose program is at the other end of a connection over the loopback.

use std::net::SocketAddr;

/// Whether the socket at `peer`, which is connected to ours at `local`, is our own user's. It blocks.
#[cfg(target_os = "linux")]
pub(super) fn is_our_user(peer: SocketAddr, local: SocketAddr) -> bool {
    use rustix::process::{geteuid, getpid};

    let socket = || crate::net::sockets::open_socket(getpid().as_raw_pid(), peer, local);
    // The table can change as it is read, and then leave a row out.
    socket().or_else(socket).is_some_and(|it| it.uid == geteuid().as_raw())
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
