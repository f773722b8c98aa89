use std::{fmt, io::Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use url::Url;

use super::{Method, Request};
use crate::{
    Effects, Error, Result,
    call::budget::{SMALL, Share},
    wording::{clip, size},
};

/// What a server answered, with the whole body, decompressed. Any status is a response.
pub struct Response {
    status: reqwest::StatusCode,
    pub(crate) url: Url,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    /// All that was decided on the way here: each host and each of its addresses.
    pub(crate) trail: Effects,
    /// Whether a redirect led to another origin, which did not get all the headers.
    pub(crate) dropped_headers: bool,
    /// The part of the process's budget that a large body has.
    pub(crate) share: Option<Share>,
}

/// A response of which no more than a small body has been read.
pub(crate) struct Arriving {
    response: Response,
    /// `None` once all of it has come.
    reply: Option<reqwest::Response>,
    /// What an error about the body begins with.
    answered: String,
    limit: usize,
}

impl Response {
    /// The status code, such as 200.
    pub fn status(&self) -> u16 {
        self.status.as_u16()
    }

    /// The URL that answered, after any redirects.
    pub fn url(&self) -> &str {
        self.url.as_str()
    }

    /// The first header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Each header, with its name in lower case.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The status with its usual words: `404 Not Found`.
    pub(crate) fn status_line(&self) -> String {
        let reason = self.status.canonical_reason().map(|reason| format!(" {reason}"));
        format!("{}{}", self.status(), reason.unwrap_or_default())
    }

    /// Where to go next, if this is a redirect.
    pub(crate) fn location(&self) -> Option<&str> {
        self.header("location").filter(|_| matches!(self.status(), 301..=303 | 307 | 308))
    }
}

impl Arriving {
    pub(super) async fn begin(
        reply: reqwest::Response,
        request: &Request,
        limit: usize,
    ) -> Result<Arriving> {
        let headers = reply.headers().iter().map(|(name, value)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        });
        let response = Response {
            status: reply.status(),
            url: request.url.clone(),
            headers: headers.collect(),
            body: Vec::new(),
            trail: Effects::none(),
            dropped_headers: false,
            share: None,
        };
        let answered = format!("{} answered {}", request.endpoint, response.status_line());
        let has_body = request.method != Method::Head && response.location().is_none();
        if has_body && reply.content_length().is_some_and(|length| length > limit as u64) {
            return Err(too_large(limit).about(answered));
        }
        let mut arriving = Arriving { response, reply: has_body.then_some(reply), answered, limit };
        arriving.download(SMALL).await.map(|()| arriving)
    }

    /// How large the body could turn out to be, unless it is sure to be small.
    pub(crate) fn room_needed(&self) -> Option<usize> {
        // Deflate makes nothing more than about a thousand times larger.
        let arrived = self.response.body.len();
        let most = match (&self.reply, self.response.header("content-encoding")) {
            (None, None) => arrived,
            (None, Some(_)) => arrived.saturating_mul(1032),
            (Some(reply), None) => {
                reply.content_length().map_or(self.limit, |rest| arrived + rest as usize)
            }
            (Some(_), Some(_)) => self.limit,
        };
        Some(most.min(self.limit)).filter(|most| *most > SMALL)
    }

    pub(crate) async fn finish(mut self, mut share: Option<Share>) -> Result<Response> {
        self.download(usize::MAX).await?;
        let Arriving { mut response, answered, limit, .. } = self;
        if let Some(codings) =
            response.header("content-encoding").filter(|_| !response.body.is_empty())
        {
            let codings = codings.to_ascii_lowercase();
            let packed = std::mem::take(&mut response.body);
            let work = tokio::task::spawn_blocking(move || unpack(packed, &codings, limit));
            response.body =
                work.await.map_err(|_| Error::cancelled())?.map_err(|it| it.about(answered))?;
        }
        let needed = response.body.len().div_ceil(1 << 10);
        response.share = share.as_mut().and_then(|it| it.split(needed.min(it.num_permits())));
        Ok(response)
    }

    /// Reads on until the body has ended, or is over `enough` bytes.
    async fn download(&mut self, enough: usize) -> Result<()> {
        let body = &mut self.response.body;
        while let Some(reply) = self.reply.as_mut().filter(|_| body.len() <= enough) {
            let broken =
                |error| Error::failed(format!("the body broke off ({}).", root_cause(&error)));
            match reply.chunk().await.map_err(|error| broken(error).about(&self.answered))? {
                Some(chunk) if body.len() + chunk.len() > self.limit => {
                    return Err(too_large(self.limit).about(&self.answered));
                }
                Some(chunk) => body.extend_from_slice(&chunk),
                None => self.reply = None,
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Response({}, {})", self.status_line(), size(self.body.len()))
    }
}

/// Undoes a `Content-Encoding`, and stops as soon as the result is over `limit`.
fn unpack(packed: Vec<u8>, coding: &str, limit: usize) -> Result<Vec<u8>> {
    // RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
    let has_zlib_header = matches!(packed[..], [method, flags, ..]
        if method & 0x0f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0);
    let decoder: Box<dyn Read> = match coding.trim() {
        "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(&packed[..])),
        "deflate" if has_zlib_header => Box::new(ZlibDecoder::new(&packed[..])),
        "deflate" => Box::new(DeflateDecoder::new(&packed[..])),
        other if other.contains(',') || ["br", "compress", "zstd"].contains(&other) => {
            let other = clip(other, 40);
            return Err(Error::failed(format!("the body is packed as `{other}`, unasked.")));
        }
        // Servers put all sorts here that is no compression, such as `identity` and `utf-8`.
        _ => return Ok(packed),
    };
    let mut body = Vec::new();
    decoder
        .take((limit as u64).saturating_add(1))
        .read_to_end(&mut body)
        .map_err(|error| Error::failed(format!("the compressed body is broken ({error}).")))?;
    if body.len() > limit { Err(too_large(limit)) } else { Ok(body) }
}

fn too_large(limit: usize) -> Error {
    Error::limit(format!("the body is over the limit of {}. Ask for less.", size(limit)))
}

/// The innermost error, since the outer ones only say which layer it came through.
pub(super) fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}
