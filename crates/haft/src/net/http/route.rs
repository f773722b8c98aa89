//! Finding out, once, where a request is going to connect.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    os::fd::OwnedFd,
    time::Duration,
};

use hyper_util::client::proxy::matcher::Intercept;
use url::Host;

use super::{Request, tunnel::Tunnel};
use crate::{Error, Result, net::upstream::upstream};

/// How many addresses of one name are decided and tried.
const MAX_ADDRESSES: usize = 32;

/// Behind a proxy, the resolver here may never answer for a name outside.
const PROXIED_LOOKUP: Duration = Duration::from_secs(2);

pub(crate) struct Route {
    /// In the order to try them. Without a proxy, a connection goes to no others.
    pub(crate) addresses: Vec<IpAddr>,
    pub(super) proxy: Option<Intercept>,
    /// It takes the place of both, and serves one request.
    pub(super) tunnel: Option<Tunnel>,
}

impl Route {
    /// The route over a socket that is connected to the server.
    pub(crate) fn over(socket: OwnedFd) -> Result<Route> {
        Ok(Route { addresses: Vec::new(), proxy: None, tunnel: Some(Tunnel::to(socket)?) })
    }

    /// A lookup tells the name to its owner, so the name must have been allowed by now.
    pub(crate) async fn find(request: &Request) -> Result<Route> {
        let endpoint = &request.endpoint;
        let name = &request.endpoint.host;
        let proxy = upstream(request.url.scheme(), endpoint)?;
        let addresses = match (request.url.host(), endpoint.address()) {
            (Some(Host::Ipv4(address)), _) => vec![address.into()],
            (Some(Host::Ipv6(address)), _) => vec![address.into()],
            // Not every resolver knows these names.
            _ if endpoint.is_localhost() => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            (_, Some(address)) => vec![address],
            _ if proxy.is_some() => {
                let lookup = tokio::time::timeout(PROXIED_LOOKUP, look_up(name)).await;
                lookup.ok().and_then(Result::ok).unwrap_or_default()
            }
            _ => look_up(name).await?,
        };
        Ok(Route { addresses, proxy, tunnel: None })
    }

    /// The addresses in an order that does not change from one lookup to the next.
    pub(crate) fn sorted(&self) -> Vec<IpAddr> {
        let mut addresses = self.addresses.clone();
        addresses.sort();
        addresses.dedup();
        addresses
    }
}

async fn look_up(name: &str) -> Result<Vec<IpAddr>> {
    let found = tokio::net::lookup_host((name, 0)).await.map_err(|error| {
        let message = format!("The host {name} was not found. Its name is wrong, or DNS is down.");
        Error::failed(message).with_source(error)
    })?;
    Ok(found.map(|address| address.ip()).take(MAX_ADDRESSES).collect())
}
