//! The cookies of one request and its redirects. None outlives them.

use std::borrow::Cow;

use cookie_store::CookieStore;

use super::{Request, Response};
use crate::Result;

/// What browsers keep at least: so many cookies of one reply, each of so many bytes.
const MAX_PER_REPLY: usize = 50;
const MAX_BYTES: usize = 4096;

#[derive(Default)]
pub(crate) struct Cookies(CookieStore);

impl Cookies {
    pub(crate) fn take_from(&mut self, response: &Response) {
        let set = response.headers().filter(|(name, _)| *name == "set-cookie");
        for (_, cookie) in set.filter(|(_, it)| it.len() <= MAX_BYTES).take(MAX_PER_REPLY) {
            // As in a browser, one that is malformed or for another site is ignored.
            _ = self.0.parse(cookie, &response.url);
        }
    }

    /// `request` with the cookies for its URL. They replace any of the same names that it has.
    pub(crate) fn add_to<'a>(&self, request: &'a Request) -> Result<Cow<'a, Request>> {
        let set: Vec<(&str, &str)> = self.0.get_request_values(&request.url).collect();
        if set.is_empty() {
            return Ok(Cow::Borrowed(request));
        }
        let own = request.header("cookie").unwrap_or_default().split(';').map(str::trim);
        let is_replaced =
            |pair: &str| set.iter().any(|(name, _)| pair.split('=').next() == Some(name));
        let kept = own.filter(|pair| !pair.is_empty() && !is_replaced(pair)).map(str::to_owned);
        let all: Vec<_> = kept.chain(set.iter().map(|(name, it)| format!("{name}={it}"))).collect();
        request.clone().with_header("cookie", &all.join("; ")).map(Cow::Owned)
    }
}
