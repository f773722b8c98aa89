//! A command's ways out and in: its proxy, and the ports that are forwarded or published.

use std::{
    collections::HashMap,
    ffi::OsString,
    io,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{
    clients::Clients,
    control::Control,
    proxy::proxy,
    service::{Service, connect_to_loopback, forward},
};
use crate::{Error, Result, exec::Confinement};

/// ssh knows nothing of proxies, but takes a command that does.
pub(super) const CONNECT_SCRIPT: &str = r#"#!/usr/bin/env bash
exec 3<>"/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}" || exit
printf 'CONNECT %s:%s HTTP/1.1\r\n\r\n' "$1" "$2" >&3
read -r status <&3
[[ $status == *' 200 '* ]] || { echo "haft: $1:$2: $status" >&2; exit 1; }
while read -r line <&3 && [[ ${#line} -gt 1 ]]; do :; done
cat <&3 &
cat >&3
kill $!
"#;

/// What one command is connected to. Dropping it ends the connections.
#[derive(Default)]
pub(super) struct Network {
    services: Vec<Arc<Service>>,
    pub(super) ports: Ports,
}

/// The ports of the loopback that lead out of the sandbox.
#[derive(Clone, Default)]
pub(super) struct Ports {
    /// The command's proxy, and those that it was granted.
    own: Vec<u16>,
    forwards: Arc<Forwards>,
    pub(super) clients: Arc<Clients>,
}

impl Ports {
    /// To be called as the command connects to `port`. Says whether that is one of its own.
    pub(super) fn dial(&self, port: u16) -> bool {
        let is_own = self.own.contains(&port);
        if is_own {
            self.clients.note_dialled(port);
        }
        is_own
    }

    /// Whether `port` is let in, but only for other commands.
    pub(super) fn is_anothers(&self, port: u16) -> bool {
        !self.own.contains(&port)
            && self.forwards.0.lock().get(&port).is_some_and(|(it, _)| it.strong_count() > 0)
    }
}

/// The commands for which a port is let in.
type Grantees = Arc<Mutex<Vec<Weak<Clients>>>>;

/// The ports that are let in to one caller's loopback, for as long as a command has them.
#[derive(Default)]
pub(super) struct Forwards(Mutex<HashMap<u16, (Weak<Service>, Grantees)>>);

impl Network {
    /// Starts a proxy on `listener`, and tells programs of it. `script` has the [`CONNECT_SCRIPT`].
    pub(super) fn with_proxy(
        listener: TcpListener,
        confinement: &Confinement,
        script: &Path,
        env: &mut Vec<(OsString, OsString)>,
    ) -> Result<Network> {
        let address = listener.local_addr()?;
        let url = format!("http://{address}");
        let proxies = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"].map(|name| (name, url.as_str()));
        for (name, value) in
            proxies.into_iter().chain([("NO_PROXY", "localhost,127.0.0.1,::1,0.0.0.0")])
        {
            env.extend(
                [name.to_owned(), name.to_lowercase()].map(|name| (name.into(), value.into())),
            );
        }
        let ssh = format!("ssh -o BatchMode=yes -o 'ProxyCommand={} %h %p'", script.display());
        env.extend([
            ("GIT_SSH_COMMAND".into(), ssh.into()),
            ("NODE_USE_ENV_PROXY".into(), "1".into()),
        ]);
        let own = [&[address.port()], &confinement.forward[..]].concat();
        let ports = Ports { own, ..Ports::default() };
        let service = proxy(listener, confinement.host_filter.clone(), ports.clients.clone())?;
        Ok(Network { services: vec![Arc::new(service)], ports })
    }

    /// Joins ports of the helper's loopback to those of the machine's.
    pub(super) fn bridge(
        &mut self,
        confinement: &Confinement,
        helper: &Arc<Control>,
        forwards: &Arc<Forwards>,
    ) -> Result<()> {
        self.ports.forwards = forwards.clone();
        let mut forwards = forwards.0.lock();
        for &port in &confinement.forward {
            let (service, grantees) = forwards.entry(port).or_default();
            let service = match service.upgrade() {
                Some(shared) => shared,
                None => {
                    // If one of the caller's own servers has it, `localhost` is the sandbox's.
                    let Ok(listener) = helper.listen(port) else { continue };
                    let started = Arc::new(let_in(listener, port, grantees.clone())?);
                    *service = Arc::downgrade(&started);
                    started
                }
            };
            let mut grantees = grantees.lock();
            grantees.retain(|it| it.strong_count() > 0);
            grantees.push(Arc::downgrade(&self.ports.clients));
            self.services.push(service);
        }
        for &port in &confinement.expose {
            if confinement.forward.contains(&port) {
                return Err(Error::conflict(format!(
                    "Port {port} is forwarded in, so it cannot be exposed too."
                )));
            }
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
                Error::conflict(format!("Port {port} of the host cannot be used: {error}."))
            })?;
            let helper = helper.clone();
            self.services.push(Arc::new(forward(listener, move |_| helper.connect(port))?));
        }
        Ok(())
    }
}

fn let_in(listener: TcpListener, port: u16, grantees: Grantees) -> io::Result<Service> {
    forward(listener, move |client| {
        let commands = Vec::from_iter(grantees.lock().iter().filter_map(Weak::upgrade));
        if !commands.iter().any(|command| command.has(client)) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        connect_to_loopback(port)
    })
}
