//! Connecting along a [`Route`], and keeping the connection for the next request along the same.

use std::{
    collections::VecDeque,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use hyper_util::client::proxy::matcher::Intercept;
use parking_lot::Mutex;
use reqwest::{
    Client, Proxy,
    dns::{Addrs, Name, Resolve, Resolving},
    header::{self, HeaderMap, HeaderValue},
};

use super::{Method, Request, Route, coding, response::Arriving};
use crate::{Error, Result, net::tls};

/// How many servers one caller keeps connections to, how many to each, and for how long.
const MAX_SERVERS: usize = 16;
const MAX_IDLE: usize = 4;
const IDLE_TIME: Duration = Duration::from_secs(30);

/// The headers of a reply, in number and in bytes. Large sites pass the library's defaults.
const MAX_HEADERS: usize = 500;
const MAX_HEADER_BYTES: u32 = 256 << 10;

const USER_AGENT: &str = concat!("haft/", env!("CARGO_PKG_VERSION"), " (an LLM agent's tool)");

/// An origin, and the addresses that it had.
#[derive(PartialEq)]
struct Key {
    origin: url::Origin,
    addresses: Vec<IpAddr>,
}

/// One caller's open connections, the latest first.
///
/// A pool that went by name alone could hand out a connection to an address that the name had
/// earlier, which is not the one that was just decided. So each set of addresses has its own client.
#[derive(Default)]
pub(crate) struct Connections(Mutex<VecDeque<(Key, Client)>>);

impl Connections {
    /// Sends `request` as it is, and reads at most `limit` bytes of the body.
    pub(crate) async fn exchange(
        &self,
        request: &Request,
        route: &Route,
        limit: usize,
    ) -> Result<Arriving> {
        let key = Key { origin: request.url.origin(), addresses: route.sorted() };
        let kept = self.0.lock().iter().find(|(own, _)| *own == key).map(|(_, kept)| kept.clone());
        let is_reusable = route.tunnel.is_none();
        let reply = match kept.filter(|_| is_reusable) {
            Some(client) => match client.execute(wire(request)).await {
                // A server can close an idle connection just as it is used again.
                Err(error) if !error.is_connect() && !request.writes() => None,
                reply => Some(reply),
            },
            None => None,
        };
        let reply = match reply {
            Some(reply) => reply,
            None => {
                let client = client(request, route).await?;
                if is_reusable {
                    self.keep(key, client.clone());
                }
                client.execute(wire(request)).await
            }
        };
        let reply = reply.map_err(|error| failure(error, request, route))?;
        Arriving::begin(reply, request, limit).await
    }

    fn keep(&self, key: Key, client: Client) {
        let mut clients = self.0.lock();
        clients.retain(|(own, _)| *own != key);
        clients.push_front((key, client));
        clients.truncate(MAX_SERVERS);
    }
}

/// A resolver that gives the addresses that were decided, whatever it is asked.
struct Pinned(Vec<IpAddr>);

impl Resolve for Pinned {
    fn resolve(&self, _: Name) -> Resolving {
        let addresses = self.0.clone().into_iter().map(|address| SocketAddr::new(address, 0));
        Box::pin(std::future::ready(Ok(Box::new(addresses) as Addrs)))
    }
}

async fn client(request: &Request, route: &Route) -> Result<Client> {
    let proxy_scheme = route.proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str());
    let is_secure = request.url.scheme() == "https" || proxy_scheme == Some("https");
    let headers = HeaderMap::from_iter([
        (header::USER_AGENT, HeaderValue::from_static(USER_AGENT)),
        (header::ACCEPT_ENCODING, HeaderValue::from_static(coding::ACCEPTED)),
    ]);
    let builder = tls::client(is_secure, &["h2", "http/1.1"])
        .await?
        .default_headers(headers)
        .pool_max_idle_per_host(MAX_IDLE)
        .pool_idle_timeout(IDLE_TIME)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        // Browsers take all of these, so servers get away with them.
        .http1_allow_obsolete_multiline_headers_in_responses(true)
        .http1_allow_spaces_after_header_name_in_responses(true)
        .http1_ignore_invalid_headers_in_responses(true)
        .http1_max_headers(MAX_HEADERS)
        .http2_max_header_list_size(MAX_HEADER_BYTES)
        // Another crate in the build can turn these on, and they know no limit.
        .no_gzip()
        .no_deflate()
        .no_brotli()
        .no_zstd();
    let builder = match (&route.tunnel, &route.proxy) {
        (Some(tunnel), _) => builder.unix_socket(tunnel.path()),
        (None, Some(intercept)) => builder.proxy(proxy(intercept)?),
        (None, None) => builder.dns_resolver(Pinned(route.addresses.clone())),
    };
    builder.build().map_err(|error| failure(error, request, route))
}

fn proxy(intercept: &Intercept) -> Result<Proxy> {
    let is_http = matches!(intercept.uri().scheme_str(), Some("http" | "https"));
    let proxy = Proxy::all(intercept.uri().to_string()).ok().filter(|_| is_http);
    let proxy = proxy.ok_or_else(|| {
        Error::failed("The proxy in the environment is of no use: only an HTTP or HTTPS one works.")
    })?;
    Ok(match intercept.basic_auth() {
        Some(login) => proxy.custom_http_auth(login.clone()),
        None => proxy,
    })
}

fn wire(request: &Request) -> reqwest::Request {
    let method = match request.method {
        Method::Get => reqwest::Method::GET,
        Method::Post => reqwest::Method::POST,
        Method::Put => reqwest::Method::PUT,
        Method::Patch => reqwest::Method::PATCH,
        Method::Delete => reqwest::Method::DELETE,
        Method::Head => reqwest::Method::HEAD,
        Method::Options => reqwest::Method::OPTIONS,
    };
    let mut wire = reqwest::Request::new(method, request.url.clone());
    wire.headers_mut().clone_from(&request.headers);
    if !request.body.is_empty() {
        *wire.body_mut() = Some(request.body.clone().into());
    } else if matches!(request.method, Method::Post | Method::Put | Method::Patch) {
        // Many servers refuse these without a length.
        wire.headers_mut().insert(header::CONTENT_LENGTH, 0.into());
    }
    wire
}

fn failure(error: reqwest::Error, request: &Request, route: &Route) -> Error {
    let endpoint = &request.endpoint;
    let cause = tls::cause(&error);
    let way = if route.proxy.is_some() { " through the proxy" } else { "" };
    let message = if error.is_connect() || error.is_builder() {
        // This is what rustls makes of the `HTTP/` with which a plain server answers.
        let hint = if cause.contains("InvalidContentType") { " Try http://." } else { "" };
        format!("{endpoint} cannot be reached{way}: {cause}.{hint}")
    } else {
        format!("{endpoint} gave no valid answer{way}: {cause}.{}", request.caution())
    };
    // The URL may hold a key.
    Error::failed(message).with_source(error.without_url())
}
