//! What haft's own sandbox can tell of a running command, and do with it, beyond a [`Handle`](super::Handle).

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::OwnedFd,
    sync::Arc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{Result, net::Endpoint};

/// Its methods may block.
pub(crate) trait Monitor: Send + Sync {
    /// How long its processes have computed, together.
    fn cpu_time(&self) -> Duration;

    /// Stops its processes, or lets them go on.
    fn freeze(&self, yes: bool);

    /// Its listening TCP sockets.
    fn servers(&self) -> Vec<Server>;

    /// Gives a stream socket that is connected to one of those.
    fn connect(&self, server: SocketAddr) -> Result<OwnedFd>;

    /// Opens a port of the sandbox on this machine's loopback, until the command ends.
    #[allow(dead_code, reason = "for the command tools")]
    fn publish(&self, port: u16) -> Result<()>;
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Server {
    pub(crate) address: SocketAddr,
    /// Whether the user's own programs can connect to it.
    pub(crate) is_published: bool,
}

/// A server of one of the caller's commands.
#[derive(Clone)]
#[allow(dead_code, reason = "for the HTTP client")]
pub(crate) struct OwnServer {
    monitor: Arc<dyn Monitor>,
    address: SocketAddr,
}

impl OwnServer {
    /// The one of a command's servers that a request for `endpoint` is meant for. It blocks.
    pub(super) fn find(monitor: Arc<dyn Monitor>, endpoint: &Endpoint) -> Option<OwnServer> {
        // Servers differ in which of its two addresses they take `localhost` for.
        let named =
            endpoint.address().filter(|it| !endpoint.is_localhost() && !it.is_unspecified());
        let is_meant = |own: IpAddr| own.is_unspecified() || named.is_none_or(|it| it == own);
        let mut all = monitor.servers().into_iter().map(|server| server.address);
        let mut address =
            all.find(|it| Some(it.port()) == endpoint.port && is_meant(it.ip().to_canonical()))?;
        match address.ip() {
            IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
            IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
            _ => {}
        }
        Some(OwnServer { monitor, address })
    }

    /// It blocks.
    #[allow(dead_code, reason = "for the HTTP client")]
    pub(crate) fn connect(&self) -> Result<OwnedFd> {
        self.monitor.connect(self.address)
    }
}
