//! The messages, as JSON.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{Content, Error, ErrorKind, Outcome, Result, call::Errno, wording::clip};

/// What the name of each method begins with, and the id of each callback.
pub(super) const PREFIX: &str = "haft/";

/// The notification, in either direction, that an answer is no longer wanted.
pub(super) const CANCEL: &str = "haft/cancel";

/// JSON-RPC's codes.
const SERVER_ERROR: i32 = -32000;
const METHOD_NOT_FOUND: i32 = -32601;

/// A request, a notification or the answer to a callback.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::mcp) struct Message {
    pub(super) id: Value,
    pub(super) method: Option<String>,
    pub(super) params: Value,
    result: Value,
    error: Option<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    message: String,
    data: Value,
}

impl Message {
    /// Whether a message with this id and method is a program's, and not MCP.
    pub(in crate::mcp) fn is_ours(id: Option<&str>, method: Option<&str>) -> bool {
        method.or(id).is_some_and(|name| name.starts_with(PREFIX))
    }

    /// Stands for an answer that could not be read.
    pub(in crate::mcp) fn failed_answer(id: &str, message: String) -> Message {
        let error = Some(Failure { message, data: Value::Null });
        Message { id: id.into(), error, ..Message::default() }
    }

    /// Whether it begins work of its own. The rest only let work end, so nothing may hold them up.
    pub(in crate::mcp) fn begins_work(&self) -> bool {
        self.is_request() && self.params["options"]["within"].is_null()
    }

    pub(super) fn is_request(&self) -> bool {
        self.method.is_some() && !self.id.is_null()
    }

    pub(super) fn into_answer(self) -> Result<Value> {
        let Some(Failure { message, data }) = self.error else { return Ok(self.result) };
        let kind = ErrorKind::deserialize(&data["kind"]).unwrap_or(ErrorKind::Failed);
        let error = Error::new(kind, message).with_errno(Errno::deserialize(&data["errno"]).ok());
        Err(error)
    }
}

/// Why a request has no result.
pub(super) enum Fault {
    UnknownMethod(String),
    /// `call` is the id of the call that it came to, if any.
    Failed {
        error: Error,
        call: Option<String>,
    },
}

impl From<Error> for Fault {
    fn from(error: Error) -> Fault {
        Fault::Failed { error, call: None }
    }
}

pub(super) fn response(id: &Value, answer: Result<Value, Fault>) -> Value {
    let mut response = json!({"jsonrpc": "2.0", "id": id});
    match answer {
        Ok(result) => response["result"] = result,
        Err(Fault::UnknownMethod(method)) => {
            let message = format!("There is no method `{}` here.", clip(&method, 100));
            response["error"] = json!({"code": METHOD_NOT_FOUND, "message": message});
        }
        Err(Fault::Failed { error, call }) => {
            let data = json!({"kind": error.kind(), "errno": error.errno(), "id": call, "data": error.data()});
            response["error"] =
                json!({"code": SERVER_ERROR, "message": error.message(), "data": data});
        }
    }
    response
}

pub(super) fn notification(method: &str, params: Value) -> Value {
    let mut message = json!({"jsonrpc": "2.0", "method": method});
    message["params"] = params;
    message
}

/// Reads parameters, of which there may be none, or a part of them.
pub(super) fn parse<T: DeserializeOwned>(params: Value) -> Result<T> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_path_to_error::deserialize(params).map_err(|error| {
        Error::invalid(format!("The parameters are wrong: {}.", clip(&error.to_string(), 400)))
    })
}

/// The parameters of a method that has none.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Nothing {}

/// Bytes, which are base64 on the wire.
#[derive(Default)]
pub(super) struct Bytes(pub(super) Vec<u8>);

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(from)?);
        bytes.map(Bytes).map_err(|error| serde::de::Error::custom(format!("not base64 ({error})")))
    }
}

pub(super) fn encode(bytes: &[u8]) -> Value {
    BASE64_STANDARD.encode(bytes).into()
}

pub(super) fn outcome(outcome: &Outcome) -> Value {
    let error = outcome.error().map(
        |error| json!({"kind": error.kind(), "errno": error.errno(), "message": error.message()}),
    );
    json!({
        "id": outcome.id(),
        "tool": outcome.tool(),
        "ok": outcome.is_ok(),
        "text": outcome.text(),
        "data": outcome.data(),
        "content": Vec::from_iter(outcome.content().iter().map(content)),
        "duration_ms": outcome.duration().as_micros() as f64 / 1e3,
        "stop": outcome.is_stop(),
        "again": false,
        "error": error,
    })
}

fn content(content: &Content) -> Value {
    let mut part = match content {
        Content::Image { .. } => json!({"type": "image"}),
        Content::Audio { .. } => json!({"type": "audio"}),
        Content::Resource { uri, .. } => json!({"type": "resource", "uri": uri}),
    };
    part["mime_type"] = content.mime_type().into();
    part["data"] = encode(content.bytes());
    part
}

/// A time limit, which is in seconds on the wire.
pub(super) fn seconds(seconds: f64) -> Result<std::time::Duration> {
    const DAY: f64 = 86_400.0;
    if seconds > 0.0 && seconds <= DAY {
        Ok(std::time::Duration::from_secs_f64(seconds))
    } else {
        Err(Error::invalid(format!("`timeout` is in seconds, above 0 and at most {DAY}.")))
    }
}
