//! The HTTP proxy through which a sandbox reaches the hosts that it is allowed.

use std::{
    io::{self, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    sync::Arc,
    time::Duration,
};

use hyper_util::client::proxy::matcher::Intercept;

use super::{
    clients::Clients,
    proxied::Proxied,
    service::{Service, relay},
};
use crate::{exec::HostFilter, net::upstream::upstream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) fn proxy(
    listener: TcpListener,
    host_filter: Arc<HostFilter>,
    clients: Arc<Clients>,
) -> io::Result<Service> {
    Service::start(listener, move |mut client| {
        let Err((status, message)) = serve(client, &host_filter, &clients) else { return Ok(()) };
        let length = message.len() + 1;
        write!(
            client,
            "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{message}\n"
        )
    })
}

/// A status line and a body.
type Refusal = (&'static str, String);

fn malformed(problem: impl ToString) -> Refusal {
    ("400 Bad Request", problem.to_string())
}

fn unreachable(error: io::Error) -> Refusal {
    ("502 Bad Gateway", format!("The host cannot be reached: {error}."))
}

/// Serves one request. Each has a connection to itself, so each is decided.
fn serve(
    mut client: &TcpStream,
    host_filter: &HostFilter,
    clients: &Clients,
) -> Result<(), Refusal> {
    let is_own = clients.has(client);
    _ = client.set_read_timeout(Some(Duration::from_secs(60)));
    let mut incoming = BufReader::new(client);
    let request = Proxied::read(&mut incoming).map_err(malformed)?;
    _ = client.set_read_timeout(None);
    if !is_own {
        return Err((
            "403 Forbidden",
            "This proxy is another command's. Use `$HTTPS_PROXY`.".into(),
        ));
    }
    let admitted = host_filter.admit(&request.endpoint, request.method.as_deref());
    let addresses = admitted.map_err(|why| ("403 Forbidden", why))?;

    let upstream = upstream(request.scheme(), &request.endpoint).map_err(malformed)?;
    let mut server = dial(upstream.as_ref(), addresses).map_err(unreachable)?;
    let head = request.head(upstream.as_ref().map(credentials).as_deref());
    if request.method.is_some() {
        _ = relay(head.chain(incoming.take(request.body)), client, &server, false);
        return Ok(());
    }
    // An upstream proxy's own reply goes to the client with the rest.
    let greeting = match upstream {
        Some(_) => server.write_all(&head),
        None => client.write_all(b"HTTP/1.1 200 Connected\r\n\r\n"),
    };
    _ = greeting.and_then(|()| relay(incoming, client, &server, true));
    Ok(())
}

fn credentials(upstream: &Intercept) -> String {
    let value = upstream.basic_auth().and_then(|value| value.to_str().ok());
    value.map(|value| format!("Proxy-Authorization: {value}\r\n")).unwrap_or_default()
}

fn dial(upstream: Option<&Intercept>, addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let Some(uri) = upstream.map(Intercept::uri) else { return connect(addresses) };
    if uri.scheme_str() != Some("http") {
        return Err(io::Error::other("only an http:// proxy can be used upstream"));
    }
    connect(
        (uri.host().unwrap_or_default().trim_matches(['[', ']']), uri.port_u16().unwrap_or(80))
            .to_socket_addrs()?,
    )
}

fn connect(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("the name was not found");
    for address in addresses {
        match TcpStream::connect_timeout(&address, CONNECT_TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
