//! A command's ways out and in: its proxy, and the ports that are forwarded or published.

use std::{
    collections::HashMap,
    ffi::OsString,
    net::{Ipv4Addr, TcpListener},
    path::Path,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;

use super::{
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
    /// The ports of its loopback at which we listen for it.
    pub(super) ports: Vec<u16>,
}

/// The ports that are let in to one caller's loopback, for as long as a command has them.
#[derive(Default)]
pub(super) struct Forwards(Mutex<HashMap<u16, Weak<Service>>>);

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
        let service = Arc::new(proxy(listener, confinement.host_filter.clone())?);
        Ok(Network { services: vec![service], ports: vec![address.port()] })
    }

    /// Joins ports of the helper's loopback to those of the machine's.
    pub(super) fn bridge(
        &mut self,
        confinement: &Confinement,
        helper: &Arc<Control>,
        forwards: &Forwards,
    ) -> Result<()> {
        let mut forwards = forwards.0.lock();
        for &port in &confinement.forward {
            let service = match forwards.get(&port).and_then(Weak::upgrade) {
                Some(shared) => shared,
                None => match helper.listen(port) {
                    Ok(listener) => Arc::new(forward(listener, move || connect_to_loopback(port))?),
                    // One of the caller's own servers has it, and `localhost` is the sandbox's.
                    Err(_) => continue,
                },
            };
            forwards.insert(port, Arc::downgrade(&service));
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
            self.services.push(Arc::new(forward(listener, move || helper.connect(port))?));
        }
        Ok(())
    }
}
