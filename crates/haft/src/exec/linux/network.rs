//! A command's ways out and in: its proxy, and the ports that are let in or published.

use std::{
    collections::HashMap,
    ffi::OsString,
    io,
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    path::Path,
    sync::Arc,
};

use super::{
    control::Control,
    ports::{Forwards, Ports},
    proxy::proxy,
    proxy_settings::announce,
    service::{Service, forward},
};
use crate::{Error, Result, exec::Confinement};

/// What one command is connected to. Dropping it ends the connections.
pub(super) struct Network {
    pub(super) ports: Arc<Ports>,
    _proxy: Service,
    /// What holds its loopback, unless that is the machine's.
    helper: Option<Arc<Control>>,
    published: HashMap<u16, Service>,
}

impl Network {
    /// Starts a proxy, and tells programs of it. `scripts` is the folder with the files for that.
    /// There are `forwards` if the command has a loopback of its own.
    pub(super) fn start(
        confinement: &Confinement,
        forwards: Option<Arc<Forwards>>,
        scripts: &Path,
        env: &mut Vec<(OsString, OsString)>,
    ) -> Result<Network> {
        let helper = forwards.as_ref().map(|it| it.helper.clone());
        let anywhere = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        let listener = match &helper {
            Some(helper) => helper.listen(anywhere)?,
            None => TcpListener::bind(anywhere)?,
        };
        let address = listener.local_addr()?;
        announce(address, scripts, env);
        let host_filter = &confinement.host_filter;
        let ports = Arc::new(Ports::new(address, host_filter.clone(), forwards));
        let proxy = proxy(listener, host_filter.clone(), ports.clients.clone())?;
        let mut network = Network { ports, _proxy: proxy, helper, published: HashMap::new() };
        for &port in &confinement.forward {
            network.ports.grant(port);
        }
        for &port in &confinement.expose {
            network.publish(port)?;
        }
        Ok(network)
    }

    pub(super) fn is_published(&self, port: u16) -> bool {
        self.helper.is_none() || self.published.contains_key(&port)
    }

    pub(super) fn publish(&mut self, port: u16) -> Result<()> {
        let Some(helper) = self.helper.clone().filter(|_| !self.is_published(port)) else {
            return Ok(());
        };
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, port));
        if self.ports.is_let_in(address) {
            return Err(Error::conflict(format!(
                "Port {port} is forwarded in, so it cannot be exposed too."
            )));
        }
        let listener = TcpListener::bind(address).map_err(|error| {
            Error::conflict(format!("Port {port} of the host cannot be used: {error}."))
        })?;
        self.published.insert(port, forward(listener, move |_| helper.connect_to_loopback(port))?);
        Ok(())
    }

    /// Connects to a server on the command's loopback.
    pub(super) fn connect(&self, server: SocketAddr) -> io::Result<TcpStream> {
        match &self.helper {
            Some(helper) => helper.connect(server),
            None => TcpStream::connect(server),
        }
    }
}

impl Drop for Network {
    /// The guard has the ports too, and may be waiting for a person.
    fn drop(&mut self) {
        self.ports.close();
    }
}
