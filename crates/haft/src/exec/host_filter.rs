//! Deciding where a command may connect.

use std::{
    net::{IpAddr, SocketAddr, ToSocketAddrs},
    sync::Arc,
};

use super::Refusals;
use crate::net::Endpoint;

type Check = dyn Fn(&Endpoint, Option<&str>, Option<IpAddr>) -> Result<(), String> + Send + Sync;

/// The policy for one command's connections, and a record of those that it refused.
pub(crate) struct HostFilter {
    /// Is asked about a name before it is looked up, and then about each address that it has.
    check: Box<Check>,
    refusals: Arc<Refusals>,
}

#[allow(dead_code, reason = "for the Linux sandbox")]
impl HostFilter {
    pub(crate) fn new(
        refusals: Arc<Refusals>,
        check: impl Fn(&Endpoint, Option<&str>, Option<IpAddr>) -> Result<(), String>
        + Send
        + Sync
        + 'static,
    ) -> HostFilter {
        HostFilter { check: Box::new(check), refusals }
    }

    pub(crate) fn closed() -> HostFilter {
        HostFilter::new(Arc::default(), |_, _, _| Err("There is no network.".into()))
    }

    /// The addresses to connect to, of which there are none if the name is not known here.
    pub(super) fn admit(
        &self,
        endpoint: &Endpoint,
        method: Option<&str>,
    ) -> Result<Vec<SocketAddr>, String> {
        let admitted = (self.check)(endpoint, method, None).and_then(|()| {
            // Looking a name up tells its owner the name, so that comes second.
            let name = (endpoint.host.trim_matches(['[', ']']), endpoint.port.unwrap_or(0));
            let addresses: Vec<SocketAddr> = name.to_socket_addrs().into_iter().flatten().collect();
            addresses
                .iter()
                .try_for_each(|address| (self.check)(endpoint, method, Some(address.ip())))
                .map(|()| addresses)
        });
        admitted.inspect_err(|refusal| self.refusals.note_host(refusal.clone()))
    }
}
