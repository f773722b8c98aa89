use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;

use super::{Limits, Service, gauge::Gauge, origin::AllowedNames, state::State, tenant::Tenant};
use crate::{
    Error, Result,
    call::DEFAULT_CALLER,
    mcp::{Reload, Server},
};

/// A shorter token could be guessed.
const MIN_TOKEN: usize = 16;

const MAX_NAME: usize = 64;

/// Connections that the system keeps for us while we are busy.
const BACKLOG: u32 = 1024;

/// Configures a [`Service`]. Mistakes are reported by [`bind`](Builder::bind).
#[derive(Default)]
#[must_use]
pub struct Builder {
    local: Option<Server>,
    callers: Vec<Caller>,
    metrics_token: Option<String>,
    hosts: Vec<String>,
    origins: Vec<String>,
    limits: Limits,
    reload: Option<Reload>,
}

struct Caller {
    name: String,
    token: String,
    server: Server,
}

impl Builder {
    /// Serves every program on this machine, with no token, as the caller `local`. The address
    /// must then be loopback, and there can be no other caller.
    pub fn local(mut self, server: Server) -> Builder {
        self.local = Some(server);
        self
    }

    /// Serves whoever sends the bearer token `token`, as the caller `name`.
    ///
    /// Callers have their own jobs, saved output, approvals, sessions and undo, even if they share
    /// a runtime. Give each a runtime for rules or a workspace of its own, and make the tokens
    /// [secrets](crate::Builder::secret) of every one.
    pub fn caller(
        mut self,
        name: impl Into<String>,
        token: impl Into<String>,
        server: Server,
    ) -> Builder {
        self.callers.push(Caller { name: name.into(), token: token.into(), server });
        self
    }

    /// Sets a token that reads all of `/metrics` and can do nothing else. A caller's token reads
    /// only that caller's figures.
    pub fn metrics_token(mut self, token: impl Into<String>) -> Builder {
        self.metrics_token = Some(token.into());
        self
    }

    /// Accepts a name in the `Host` header, such as `tools.example.com`, on any port unless it has
    /// one. Loopback's names are always accepted, and so is any address if the service is not on
    /// loopback.
    pub fn allow_host(mut self, host: impl Into<String>) -> Builder {
        self.hosts.push(host.into());
        self
    }

    /// Serves the web pages of an origin, such as `https://app.example.com`.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Builder {
        self.origins.push(origin.into());
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Builder {
        self.limits = limits;
        self
    }

    /// Has each request wait for any change to a config file.
    #[doc(hidden)]
    pub fn follow(mut self, reload: Reload) -> Builder {
        self.reload = Some(reload);
        self
    }

    /// Listens at `address`: an IP address or `localhost` with a port, or a bare port on loopback.
    /// With port 0, the system chooses one.
    pub async fn bind(self, address: &str) -> Result<Service> {
        let wanted = parse(address)?;
        let state = Arc::new(self.into_state(wanted)?);
        let listen = || {
            let socket = if wanted.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(wanted)?;
            socket.listen(BACKLOG)
        };
        let listener = listen().map_err(|error| {
            Error::failed(format!("Cannot listen at {wanted}: {error}. Try another port, or 0."))
        })?;
        Ok(Service { address: listener.local_addr()?, listener, state })
    }

    fn into_state(self, address: SocketAddr) -> Result<State> {
        let is_public = !address.ip().to_canonical().is_loopback();
        self.limits.check()?;
        if is_public && self.local.is_some() && self.callers.is_empty() {
            return Err(Error::invalid(format!(
                "Other machines could reach {address}, so it needs bearer tokens. \
                 Add a `[[serve.token]]` for each caller, or give only a port, for loopback."
            )));
        }

        let closed = CancellationToken::new();
        let limits = self.limits.clone();
        let reload = self.reload.clone();
        let names = AllowedNames::new(&self.hosts, &self.origins, is_public)?;
        let metrics_token = self.metrics_digest().into();
        let tenants = self.into_tenants(&limits, reload.as_ref(), &closed)?;
        Ok(State {
            tenants: Vec::from_iter(tenants.into_iter().map(Arc::new)).into(),
            reload,
            names,
            metrics_token,
            traffic: Default::default(),
            connections: Gauge::new(limits.connections),
            draining: CancellationToken::new(),
            closed,
            limits,
        })
    }

    pub(super) fn metrics_digest(&self) -> Option<blake3::Hash> {
        self.metrics_token.as_ref().map(|token| blake3::hash(token.as_bytes()))
    }

    pub(super) fn into_tenants(
        self,
        limits: &Limits,
        reload: Option<&Reload>,
        closed: &CancellationToken,
    ) -> Result<Vec<Tenant>> {
        self.check_callers()?;
        let local = self.local.map(|server| (DEFAULT_CALLER.to_owned(), None, server));
        let callers = self.callers.into_iter().map(|Caller { name, token, server }| {
            (name, Some(blake3::hash(token.as_bytes())), server)
        });
        let tenant = |(name, token, server)| {
            let server = Server { reload: reload.cloned(), ..server };
            Tenant::new(name, token, server, limits, closed.child_token())
        };
        local.into_iter().chain(callers).map(tenant).collect()
    }

    fn check_callers(&self) -> Result<()> {
        if self.local.is_some() != self.callers.is_empty() {
            return Err(Error::invalid(
                "A service has either a `local` server or callers with tokens. Give one of the two.",
            ));
        }
        if let Some(token) = &self.metrics_token {
            check_token(token).map_err(|error| error.about("The metrics token"))?;
        }
        for (index, Caller { name, token, .. }) in self.callers.iter().enumerate() {
            let earlier = &self.callers[..index];
            check_name(name).map_err(|error| error.about(format!("Caller {}", index + 1)))?;
            let about = |error: Error| error.about(format!("The caller `{name}`"));
            check_token(token).map_err(about)?;
            if earlier.iter().any(|other| other.name == *name) {
                return Err(about(Error::invalid("there are two of that name. Rename one.")));
            }
            let mut others = earlier.iter().map(|other| &other.token).chain(&self.metrics_token);
            if others.any(|other| other == token) {
                return Err(about(Error::invalid("its token is used twice. Give it its own.")));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let callers: Vec<_> = self.callers.iter().map(|caller| &caller.name).collect();
        f.debug_struct("Builder").field("callers", &callers).finish_non_exhaustive()
    }
}

/// A name goes into metrics, the journal and a secret's mask as it is.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"_-.@".contains(&c));
    if !is_plain || !(1..=MAX_NAME).contains(&name.len()) {
        return Err(Error::invalid(format!(
            "a name has 1 to {MAX_NAME} letters, digits, `_`, `-`, `.` and `@`."
        )));
    }
    if name == DEFAULT_CALLER {
        return Err(Error::invalid("the name `local` is the operator's. Choose another."));
    }
    Ok(())
}

pub(crate) fn check_token(token: &str) -> Result<()> {
    if token.len() >= MIN_TOKEN && token.bytes().all(|c| c.is_ascii_graphic()) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a token has at least {MIN_TOKEN} ASCII characters, and no spaces. \
         `openssl rand -hex 32` makes one."
    )))
}

/// No name is looked up, so that what is checked is what is bound.
fn parse(address: &str) -> Result<SocketAddr> {
    let port = address.strip_prefix("localhost:").or(address.strip_prefix(':')).unwrap_or(address);
    match port.parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => address.parse().map_err(|_| {
            Error::invalid(format!(
                "`{address}` is not an address. Write a port, such as `8080`, or an IP address \
                 and a port, such as `127.0.0.1:8080` or `[::1]:8080`."
            ))
        }),
    }
}

/// These stop short of binding, so that they can name addresses that are not ours.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_is_served_without_tokens() {
        let server = Server::new(crate::Runtime::builder().build().unwrap());
        for (address, is_loopback) in [
            ("8080", true),
            (":8080", true),
            ("localhost:8080", true),
            ("127.0.0.2:8080", true),
            ("[::1]:8080", true),
            ("0.0.0.0:8080", false),
            ("[::]:8080", false),
            ("192.0.2.7:8080", false),
            ("[::ffff:192.0.2.7]:8080", false),
        ] {
            let address = parse(address).unwrap();
            let refusal = Service::builder().local(server.clone()).into_state(address).err();
            assert_eq!(refusal.is_none(), is_loopback, "{address}");
            assert!(refusal.is_none_or(|error| error.message().contains("needs bearer tokens")));
            let guarded = Service::builder().caller("ada", "0123456789abcdef", server.clone());
            assert!(guarded.into_state(address).is_ok(), "{address}");
        }
    }

    #[test]
    fn names_are_not_addresses() {
        for address in ["", "example.com:80", "127.0.0.1", "65536", "http://127.0.0.1:80"] {
            assert!(parse(address).is_err(), "{address}");
        }
    }
}
