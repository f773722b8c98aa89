//! Keeping the keys of a configured request out of what comes back from it.

use percent_encoding::percent_decode_str;

use super::Request;
use crate::{
    Error, Result,
    call::secrets::{Mask, is_credential},
};

/// Masking a shorter value would garble ordinary text.
const MIN_LENGTH: usize = 6;

/// The credentials in a request that the host wrote. Servers like to quote them in their errors.
pub(crate) struct Credentials(Mask);

impl Credentials {
    pub(crate) fn of(request: &Request) -> Result<Credentials> {
        let mut found = Vec::new();
        for (name, value) in request.headers.iter().filter(|(_, value)| value.is_sensitive()) {
            let value = String::from_utf8_lossy(value.as_bytes());
            // The first word of `Bearer KEY` is no secret, and a server quotes only the second.
            let key = value.split_once(' ').map(|(_, key)| key);
            let values = key.into_iter().chain([&*value]);
            found.extend(values.map(|value| (name.to_string(), value.to_owned())));
        }
        let pairs = request.url.query().unwrap_or_default().split('&');
        for (name, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            let values = [value.into(), percent_decode_str(value).decode_utf8_lossy()];
            let values = values.into_iter().filter(|_| is_credential(name));
            found.extend(values.map(|value| (name.to_owned(), value.into_owned())));
        }
        found.retain(|(_, value)| value.trim().len() >= MIN_LENGTH);
        Mask::new(&found).map(Credentials)
    }

    pub(crate) fn hide(&self, mut text: String) -> String {
        self.0.text(&mut text);
        text
    }

    pub(crate) fn hide_in_value(&self, value: &mut serde_json::Value) {
        self.0.value(value);
    }

    pub(crate) fn hide_in_error(&self, mut error: Error) -> Error {
        self.0.text(error.parts_mut().0);
        error
    }
}
