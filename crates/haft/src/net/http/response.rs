use std::fmt;

use url::Url;

use super::{
    Method, Request,
    coding::{too_large, unpack},
};
use crate::{
    Effects, Error, Result,
    call::budget::{SMALL, Share},
    net::tls,
    wording::size,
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
    /// The last fragment that a redirect named.
    pub(crate) fragment: Option<String>,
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

    pub(crate) fn into_body(self) -> (Vec<u8>, Option<Share>) {
        (self.body, self.share)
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
            fragment: None,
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
        let arrived = self.response.body.len();
        let most = match (&self.reply, self.response.header("content-encoding")) {
            (None, None) => arrived,
            // Deflate makes nothing more than about a thousand times larger. The others can.
            (None, Some("gzip" | "deflate")) => arrived.saturating_mul(1032),
            (Some(reply), None) => {
                reply.content_length().map_or(self.limit, |rest| arrived + rest as usize)
            }
            (_, Some(_)) => self.limit,
        };
        Some(most.min(self.limit)).filter(|most| *most > SMALL)
    }

    pub(crate) async fn finish(mut self, mut share: Option<Share>) -> Result<Response> {
        self.download(usize::MAX).await?;
        let Arriving { mut response, answered, limit, .. } = self;
        let codings = response.headers().filter(|(name, _)| *name == "content-encoding");
        let codings = Vec::from_iter(codings.map(|(_, value)| value)).join(",").to_lowercase();
        if !codings.is_empty() && !response.body.is_empty() {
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
                |error| Error::failed(format!("the body broke off ({}).", tls::cause(&error)));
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
