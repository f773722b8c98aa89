//! The servers of this machine that a command can reach on its loopback.

use std::{
    collections::HashMap,
    io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream},
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{
    clients::Clients,
    control::Control,
    service::{Service, connect_to_loopback, forward},
};
use crate::{exec::HostFilter, net::sockets};

/// One command's.
pub(super) struct Ports {
    pub(super) proxy: SocketAddr,
    pub(super) clients: Arc<Clients>,
    host_filter: Arc<HostFilter>,
    /// `None` if the command has the machine's own loopback.
    forwards: Option<Arc<Forwards>>,
    /// Its proxy and the servers that it was granted, each with what lets it in, if anything does.
    open: Mutex<HashMap<SocketAddr, Option<Arc<Service>>>>,
}

/// The commands for which a server is let in.
type Grantees = Arc<Mutex<Vec<Weak<Clients>>>>;

/// The servers that are let in to one caller's loopback, for as long as a command has them.
pub(super) struct Forwards {
    pub(super) helper: Arc<Control>,
    by_address: Mutex<HashMap<SocketAddr, (Weak<Service>, Grantees)>>,
}

impl Ports {
    pub(super) fn new(
        proxy: SocketAddr,
        host_filter: Arc<HostFilter>,
        forwards: Option<Arc<Forwards>>,
    ) -> Ports {
        let open = Mutex::new([(proxy, None)].into());
        Ports { proxy, clients: Arc::default(), host_filter, forwards, open }
    }

    /// Opens a port of `localhost` beforehand, since its server may be yet to start.
    pub(super) fn grant(&self, port: u16) {
        self.let_in((Ipv4Addr::LOCALHOST, port).into());
        if self.forwards.is_none() {
            self.let_in((Ipv6Addr::LOCALHOST, port).into());
        }
    }

    /// To be called as the command connects to `target`. Says whether that is open to it already.
    pub(super) fn dial(&self, target: SocketAddr) -> bool {
        let is_open = self.open.lock().contains_key(&target);
        if is_open {
            self.clients.note_dialled(target.port());
        }
        is_open
    }

    /// Opens a server of this machine if the policy or a person allows it, and says whether it is open.
    /// It blocks.
    pub(super) fn ask_for(&self, target: SocketAddr) -> bool {
        if self.host_filter.admits(target) {
            self.let_in(target);
        }
        self.dial(target)
    }

    /// Whether `target` is let in for some command.
    pub(super) fn is_let_in(&self, target: SocketAddr) -> bool {
        self.forwards.as_ref().is_some_and(|forwards| {
            forwards.by_address.lock().get(&target).is_some_and(|(it, _)| it.strong_count() > 0)
        })
    }

    /// Ends the connections that no other command has a share in.
    pub(super) fn close(&self) {
        self.open.lock().clear();
    }

    fn let_in(&self, target: SocketAddr) {
        // If one of the caller's own servers has the port, `localhost` is the sandbox's.
        let service = self.forwards.as_ref().map(|it| it.share(target, &self.clients));
        if let Ok(service) = service.transpose() {
            self.open.lock().insert(target, service);
        }
    }
}

impl Forwards {
    pub(super) fn new(helper: Arc<Control>) -> Forwards {
        Forwards { helper, by_address: Mutex::default() }
    }

    fn share(&self, target: SocketAddr, clients: &Arc<Clients>) -> io::Result<Arc<Service>> {
        let mut by_address = self.by_address.lock();
        let (known, grantees) = by_address.entry(target).or_default();
        let service = match known.upgrade() {
            Some(shared) => shared,
            None => Arc::new(self.start(target, grantees.clone())?),
        };
        *known = Arc::downgrade(&service);
        let mut grantees = grantees.lock();
        grantees.retain(|it| it.strong_count() > 0);
        grantees.push(Arc::downgrade(clients));
        Ok(service)
    }

    fn start(&self, target: SocketAddr, grantees: Grantees) -> io::Result<Service> {
        forward(self.helper.listen(target)?, move |client| {
            let commands = Vec::from_iter(grantees.lock().iter().filter_map(Weak::upgrade));
            if !commands.iter().any(|command| command.has(client)) {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            if target.ip() == Ipv4Addr::LOCALHOST {
                return connect_to_loopback(target.port());
            }
            TcpStream::connect(target)
        })
    }
}

/// Whether a program of this machine, outside any namespace of ours, listens at `target`.
pub(super) fn machine_serves(target: SocketAddr) -> bool {
    // The kernel's table takes milliseconds to read, and a command may connect thousands of times.
    !is_free(target) && sockets::is_served(std::process::id() as i32, target)
}

/// A socket that is only bound, with this option, keeps no server from its port.
fn is_free(address: SocketAddr) -> bool {
    use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

    let family = if address.is_ipv6() { AddressFamily::INET6 } else { AddressFamily::INET };
    net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None).is_ok_and(|socket| {
        net::sockopt::set_socket_reuseaddr(&socket, true).is_ok()
            && net::bind(&socket, &address).is_ok()
    })
}
