//! Telling what went wrong with a request, and whether to make it again.
//!
//! No error of genai's or reqwest's is kept as a source, since those can hold a key.

use std::{
    sync::atomic::Ordering,
    time::{Duration, SystemTime},
};

use genai::Error as Genai;
use reqwest::header::HeaderMap;
use serde_json::Value;

use super::Provider;
use crate::{
    Error, ErrorKind,
    agent::{Fault, model::Remedy},
    wording::{clip, one_line},
};

/// Servers agree on no code for these, so their words have to do.
const TOO_LONG: [&str; 7] = [
    "context length",
    "context_length",
    "context size",
    "context window",
    "prompt is too long",
    "input token count",
    "request_too_large",
];
const NO_CREDIT: [&str; 2] = ["insufficient_quota", "credit balance"];
const BAD_KEY: [&str; 2] = ["api_key_invalid", "api key not valid"];
const NO_IMAGES: [&str; 4] = ["image", "vision", "multimodal", "multi-modal"];

impl Provider {
    pub(super) fn fault(&self, error: &Genai) -> Fault {
        match error {
            Genai::HttpError { status, body, headers, .. } => {
                self.refusal(Some(status.as_u16()), body, retry_after(headers))
            }
            Genai::WebStream { error, .. } => match error.downcast_ref::<Genai>() {
                Some(inner) => self.fault(inner),
                None => self.broken(&**error),
            },
            Genai::ChatResponse { body, .. } => self.refusal(None, &body.to_string(), None),
            Genai::StreamParse { serde_error, .. } => {
                self.refusal(None, &serde_error.to_string(), None)
            }
            error => {
                let problem = self.quote(&error.to_string());
                let message = format!("The exchange with {self} failed: {problem}.");
                Error::failed(message).with_hint("Check the provider and the base URL.").into()
            }
        }
    }

    /// The fault of a stream that ended too soon, after so many bytes of events.
    pub(super) fn broken_off(&self, bytes: usize) -> Fault {
        if bytes == 0 && !self.shared.has_replied.load(Ordering::Relaxed) {
            let message = format!("{} did not stream its reply, as {self} must.", self.address());
            return Error::failed(message).with_hint("Check the provider and the base URL.").into();
        }
        Fault::passing(Error::failed(format!("The reply of {self} broke off.")), None)
    }

    /// An error in the middle of a stream has no status of its own.
    fn refusal(&self, status: Option<u16>, body: &str, wait: Option<Duration>) -> Fault {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let lower = body.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
        let json = json.get(0).unwrap_or(&json);
        let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
        let words = self.quote(places.into_iter().find_map(Value::as_str).unwrap_or(body));
        let colon = if words.is_empty() { "" } else { ": " };
        let how = status.map_or("with an error".to_owned(), |status| status.to_string());
        let error = Error::failed(format!("{self} answered {how}{colon}{words}."));
        let status = status.unwrap_or_else(|| implied_status(json));
        match status {
            _ if matches!(status, 401 | 403) || says(&BAD_KEY) => {
                let verb = if self.key.is_some() { "Check" } else { "Set" };
                match self.api.variables.first() {
                    Some(name) => {
                        error.with_hint(format_args!("{verb} {name}, or `key` under [model]."))
                    }
                    None => {
                        error.with_hint("For a server that needs a key, use the provider openai.")
                    }
                }
                .into()
            }
            _ if status == 402 || says(&NO_CREDIT) => {
                error.with_hint("Add credit to the account.").into()
            }
            _ if status == 413 || (status != 429 && says(&TOO_LONG)) => Fault::too_long(error),
            // The server could not parse the model's call, and the next one will differ.
            _ if says(&["tool_use_failed"]) => Fault::passing(error, Some(Duration::ZERO)),
            408 | 409 | 425 | 429 | 500 | 502.. => {
                Fault::passing(error, wait.or(retry_delay(json)))
            }
            300..400 | 404 | 405 => {
                let address = self.address();
                error
                    .with_hint(format_args!("Check the model's name, and the base URL {address}."))
                    .into()
            }
            _ => error.into(),
        }
    }

    fn broken(&self, error: &(dyn std::error::Error + 'static)) -> Fault {
        let cause = std::iter::successors(Some(error), |cause| cause.source()).last();
        let cause = self.quote(&cause.unwrap_or(error).to_string());
        let address = self.address();
        if error.is::<genai::webc::StreamTimeout>() {
            let idle = self.idle_timeout;
            let message =
                format!("{address} was silent for {idle:?}. If it is slow, raise `idle_timeout`.");
            return Fault::passing(Error::new(ErrorKind::Timeout, message), None);
        }
        if !error.downcast_ref().is_some_and(reqwest::Error::is_connect) {
            let message = format!("The connection to {address} broke: {cause}.");
            return Fault::passing(Error::failed(message), None);
        }
        let error = Error::failed(format!(
            "{address} cannot be reached: {cause}. Start the server, or set its address with \
             --base-url or `base_url` under [model]."
        ));
        // One that has never replied is most likely not there, and waiting would only hide that.
        if self.shared.has_replied.load(Ordering::Relaxed) {
            Fault::passing(error, None)
        } else {
            error.into()
        }
    }

    /// A server's words, short, on one line and without the key.
    pub(super) fn quote(&self, words: &str) -> String {
        let secrets =
            self.key.as_deref().into_iter().chain(self.url.password()).chain(self.url.query());
        let secrets = secrets.filter(|secret| secret.len() >= 4);
        let words =
            secrets.fold(words.to_owned(), |words, secret| words.replace(secret, "[secret]"));
        let words = words.split_whitespace().take(200).collect::<Vec<_>>().join(" ");
        one_line(&clip(words.trim_end_matches('.'), 500)).into_owned()
    }
}

/// Whether a request might succeed without its images. llama.cpp calls this a fault of its own.
pub(super) fn is_about_images(fault: &Fault) -> bool {
    let message = fault.error.message().to_lowercase();
    // The model's name comes first, and may well have one of the words.
    let words = message.split_once(" answered ").map_or("", |(_, words)| words);
    !matches!(fault.remedy, Remedy::Shorten)
        && !words.starts_with("429")
        && NO_IMAGES.iter().any(|word| words.contains(word))
}

fn implied_status(body: &Value) -> u16 {
    let error = body.get("error").unwrap_or(body);
    let code = error["code"].as_u64().and_then(|code| code.try_into().ok());
    code.unwrap_or(if error["type"] == "invalid_request_error" { 400 } else { 500 })
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let millis = header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000);
    millis.or_else(|| {
        let value = header("retry-after")?;
        let date = || httpdate::parse_http_date(value).ok();
        seconds(value)
            .or_else(|| Some(date()?.duration_since(SystemTime::now()).unwrap_or_default()))
    })
}

/// Gemini names the wait in the body.
fn retry_delay(body: &Value) -> Option<Duration> {
    let details = body["error"]["details"].as_array()?;
    details.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?))
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
