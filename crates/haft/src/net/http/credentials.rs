//! Keeping the keys of a request out of what comes back from it.

use percent_encoding::percent_decode_str;

use super::Request;
use crate::{
    Error, Result,
    call::secrets::{Mask, is_credential},
};

/// The credentials in a request.
pub(crate) struct Credentials(Mask);

impl Credentials {
    pub(crate) fn of(request: &Request) -> Result<Credentials> {
        let mut found = Vec::new();
        for (name, value) in request.headers.iter().filter(|(_, value)| value.is_sensitive()) {
            found.push((name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        }
        let pairs = request.url.query().unwrap_or_default().split('&');
        for (name, value) in pairs.filter_map(|pair| pair.split_once('=')) {
            if is_credential(name) {
                found.push((name.to_owned(), value.to_owned()));
                found.push((name.to_owned(), percent_decode_str(value).decode_utf8_lossy().into()));
            }
        }
        Mask::of_credentials(&found).map(Credentials)
    }

    pub(crate) fn hide(&self, mut text: String) -> String {
        self.0.text(&mut text);
        text
    }

    pub(crate) fn hide_in_value(&self, value: &mut serde_json::Value) {
        self.0.value(value);
    }

    pub(crate) fn hide_in_error(&self, mut error: Error) -> Error {
        let (message, data) = error.parts_mut();
        self.0.text(message);
        if let Some(data) = data {
            self.0.value(data);
        }
        error
    }
}
