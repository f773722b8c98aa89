//! From the bytes of a response to its JSON values, as they arrive.

use serde_json::{Deserializer, Value};

use super::Failure;
use crate::net::events::Events;

/// The largest body that is read. A stream repeats its framing for every token.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// How much of a body's start is kept, to show what came in place of a reply.
const START_BYTES: usize = 2048;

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

pub(super) struct Frames {
    /// Whether JSON values follow each other, as Ollama's do. Otherwise JSON is one whole body.
    is_sequence: bool,
    /// Known from the first byte that is no white space.
    framing: Option<Framing>,
    stream: Stream,
    start: Vec<u8>,
    length: usize,
}

enum Framing {
    /// With the bytes that are not yet parsed.
    Json(Vec<u8>),
    Events(Events),
}

impl Frames {
    pub(super) fn new(is_sequence: bool) -> Frames {
        let stream = Stream::default();
        Frames { is_sequence, framing: None, stream, start: Vec::new(), length: 0 }
    }

    /// Takes the next bytes, and gives the events that they complete.
    pub(super) fn feed(&mut self, mut bytes: &[u8]) -> Result<&[Value], Failure> {
        self.length += bytes.len();
        if self.length > MAX_BYTES {
            return Err(Failure::TooLarge { limit: MAX_BYTES });
        }
        if self.framing.is_none() {
            bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii_start();
            self.framing = bytes.first().map(|first| match first {
                b'{' | b'[' => Framing::Json(Vec::new()),
                _ => Framing::Events(Events::default()),
            });
        }
        self.start.extend(bytes.iter().take(START_BYTES - self.start.len()));
        let known = self.stream.events.len();
        self.split(bytes)?;
        Ok(&self.stream.events[known..])
    }

    pub(super) fn is_done(&self) -> bool {
        self.stream.is_done
    }

    pub(super) fn start(&self) -> String {
        String::from_utf8_lossy(&self.start).trim_end().to_owned()
    }

    pub(super) fn finish(mut self) -> Result<Body, Failure> {
        // The last event need not have its end.
        self.split(b"\n\n")?;
        match &self.framing {
            Some(Framing::Json(rest)) if !rest.trim_ascii().is_empty() => {
                match serde_json::from_slice(rest).map_err(Failure::Damaged)? {
                    // Gemini streams a list, unless it is asked for events.
                    Value::Array(events) => Ok(Body::Stream(Stream { events, is_done: false })),
                    whole => Ok(Body::Whole(whole)),
                }
            }
            _ if self.stream.events.is_empty() => Err(Failure::Unframed { start: self.start() }),
            _ => Ok(Body::Stream(self.stream)),
        }
    }

    fn split(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        match &mut self.framing {
            None => {}
            Some(Framing::Json(rest)) => {
                rest.extend(bytes);
                if self.is_sequence && bytes.contains(&b'\n') {
                    take_values(rest, &mut self.stream.events)?;
                }
            }
            // Only the `data` of an event matters: every provider repeats the event's name in it.
            Some(Framing::Events(events)) => {
                for data in events.feed(bytes) {
                    if data.trim_ascii() == b"[DONE]" {
                        self.stream.is_done = true;
                        continue;
                    }
                    // To skip a damaged one could lose a piece from the middle of an argument.
                    let event = serde_json::from_slice(&data).map_err(Failure::Damaged)?;
                    self.stream.events.push(event);
                }
            }
        }
        Ok(())
    }
}

/// Moves the complete values at the start of `json` to `values`.
fn take_values(json: &mut Vec<u8>, values: &mut Vec<Value>) -> Result<(), Failure> {
    let lines = memchr::memrchr(b'\n', json).unwrap_or(0);
    let mut parser = Deserializer::from_slice(&json[..lines]).into_iter();
    for value in &mut parser {
        match value {
            Ok(value) => values.push(value),
            Err(error) if error.is_eof() => break,
            Err(error) => return Err(Failure::Damaged(error)),
        }
    }
    let parsed = parser.byte_offset();
    json.drain(..parsed);
    Ok(())
}
