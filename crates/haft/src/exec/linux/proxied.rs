//! A request to the sandbox's proxy: where it is for, and what to send there.

use std::io::{self, BufRead, Read};

use url::{Position, Url};

use crate::net::Endpoint;

const MAX_HEAD: u64 = 64 << 10;
const MAX_HEADERS: usize = 128;

pub(crate) struct Proxied {
    /// `None` for a tunnel.
    pub(crate) method: Option<String>,
    pub(crate) endpoint: Endpoint,
    url: Url,
    /// The lines of those headers that are passed on.
    headers: Vec<u8>,
    /// How much of what follows the head is this request's.
    pub(super) body: u64,
}

impl Proxied {
    /// Reads the head of one request, or says what is wrong with it.
    pub(crate) fn read(incoming: &mut impl BufRead) -> Result<Proxied, String> {
        let head = read_head(incoming).map_err(|error| error.to_string())?;
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(&head).map_err(|error| error.to_string())?;
        let (method, target) =
            request.method.zip(request.path).ok_or("The request is incomplete.")?;

        let is_tunnel = method == "CONNECT";
        let url = if is_tunnel { format!("https://{target}") } else { target.to_owned() };
        let url = Url::parse(&url).ok().filter(|url| is_tunnel || url.scheme() == "http");
        let url = url.ok_or("A proxy takes CONNECT, or a whole http:// URL.")?;
        let host = Endpoint::parse(url.host_str().unwrap_or_default());
        let host = host.map_err(|error| error.to_string())?;

        let mut headers = Vec::new();
        let mut body = 0;
        for header in request.headers.iter() {
            match header.name.to_ascii_lowercase().as_str() {
                "host" | "connection" | "keep-alive" => continue,
                "proxy-connection" | "proxy-authorization" => continue,
                "content-length" => {
                    let length = String::from_utf8_lossy(header.value).trim().parse();
                    body = body.max(length.map_err(|_| "The Content-Length is no number.")?);
                }
                "transfer-encoding" => body = u64::MAX,
                _ => {}
            }
            headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
        }
        Ok(Proxied {
            method: (!is_tunnel).then(|| method.to_owned()),
            endpoint: Endpoint { port: url.port_or_known_default(), ..host },
            url,
            headers,
            body,
        })
    }

    pub(super) fn scheme(&self) -> &str {
        self.url.scheme()
    }

    /// The head to send on. `upstream` has the header lines for another proxy, if it goes to one.
    pub(crate) fn head(&self, upstream: Option<&str>) -> Vec<u8> {
        let Proxied { endpoint, url, .. } = self;
        let own = upstream.unwrap_or_default();
        let Some(method) = &self.method else {
            return format!("CONNECT {endpoint} HTTP/1.1\r\nHost: {endpoint}\r\n{own}\r\n").into();
        };
        let host = &url[Position::BeforeHost..Position::AfterPort];
        let path = &url[Position::BeforePath..Position::AfterQuery];
        let origin = upstream.map(|_| format!("http://{host}")).unwrap_or_default();
        let start = format!(
            "{method} {origin}{path} HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n{own}"
        );
        [start.as_bytes(), &self.headers, b"\r\n"].concat()
    }
}

fn read_head(incoming: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    let mut incoming = incoming.take(MAX_HEAD);
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") {
        if incoming.read_until(b'\n', &mut head)? == 0 {
            return Err(io::Error::other("The request's head is incomplete or too long."));
        }
    }
    Ok(head)
}
