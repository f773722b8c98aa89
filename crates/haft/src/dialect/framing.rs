//! From the text of a response to its JSON values.

use serde_json::Value;

use crate::{
    Error, Result,
    wording::{clip, one_line, size},
};

/// The largest body that is read. A stream repeats its framing for every token.
const MAX_BYTES: usize = 64 << 20;

pub(super) enum Body {
    Whole(Value),
    Stream(Stream),
}

#[derive(Default)]
pub(super) struct Stream {
    pub(super) events: Vec<Value>,
    /// Whether it has OpenAI's `[DONE]`.
    pub(super) is_done: bool,
}

pub(super) fn read(body: &str) -> Result<Body> {
    if body.len() > MAX_BYTES {
        let most = size(MAX_BYTES);
        return Err(Error::limit(format!("The reply is over {most}. Ask for fewer tokens.")));
    }
    let body = body.trim_start_matches('\u{feff}').trim_start();
    if !body.starts_with(['{', '[']) {
        return events(body).map(Body::Stream);
    }
    match serde_json::from_str(body) {
        // Gemini streams a list, unless it is asked for events.
        Ok(Value::Array(events)) => Ok(Body::Stream(Stream { events, is_done: false })),
        Ok(whole) => Ok(Body::Whole(whole)),
        Err(error) => Err(damaged(&error)),
    }
}

/// Only the `data` of an event matters: every provider repeats the event's name in it.
fn events(body: &str) -> Result<Stream> {
    let lines = body.lines().flat_map(|line| line.split('\r'));
    let mut stream = Stream::default();
    let mut data = String::new();
    for line in lines.chain([""]) {
        if let Some(more) = line.strip_prefix("data:") {
            data.extend([more, "\n"]);
        } else if line.is_empty() {
            match data.trim() {
                "" => {}
                "[DONE]" => stream.is_done = true,
                // To skip one could lose a piece from the middle of an argument.
                json => stream.events.push(serde_json::from_str(json).map_err(|e| damaged(&e))?),
            }
            data.clear();
        }
    }
    match (stream.events.is_empty(), body.trim_end()) {
        (false, _) => Ok(stream),
        (_, "") => Err(Error::failed("The reply is empty. Send the request again.")),
        (_, body) => Err(Error::failed(format!(
            "The reply has neither JSON nor events. Check the URL and any proxy. It begins: {}",
            one_line(&clip(body, 200))
        ))),
    }
}

fn damaged(error: &serde_json::Error) -> Error {
    Error::failed(format!("The reply is damaged or broke off: {error}. Send the request again."))
}
