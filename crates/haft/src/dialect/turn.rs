//! A reply with its provider's spelling taken off.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::Usage;
use crate::{Error, Result, call::random_id};

/// How a [`Reply`](super::Reply) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ending {
    /// The model finished its turn.
    Whole,
    /// It reached the token limit. None of its calls run.
    Cut,
    /// The model declined, or a filter stopped it. None of its calls run.
    Refused,
    /// The provider paused a long turn. Send the conversation again for the rest.
    Paused,
    /// It is still being written in the background. Fetch it again later.
    Pending,
}

#[derive(Clone, Debug)]
pub(crate) struct Turn {
    /// The messages that stand for it in the next request.
    pub(super) replay: Vec<Value>,
    pub(crate) text: String,
    pub(crate) calls: Vec<RawCall>,
    pub(crate) ending: Ending,
    pub(crate) usage: Usage,
    /// The ids of `calls` and of those in earlier turns, no two of which are the same.
    ids: HashSet<String>,
}

/// A part of a reply that can be shown before the rest has come.
#[derive(Clone, Copy)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Reasoning(&'a str),
}

/// A call as the model wrote it.
#[derive(Clone, Debug)]
pub(crate) struct RawCall {
    pub(super) id: String,
    /// Whether the replay has the id too.
    pub(super) shows_id: bool,
    pub(super) name: String,
    pub(super) arguments: Result<Value>,
}

impl Turn {
    /// An empty turn, which follows calls that have these `ids`.
    pub(super) fn after(ids: HashSet<String>) -> Turn {
        Turn {
            replay: Vec::new(),
            text: String::new(),
            calls: Vec::new(),
            ending: Ending::Whole,
            usage: Usage::default(),
            ids,
        }
    }

    pub(super) fn add_text(&mut self, text: &Value) {
        self.text += text.as_str().unwrap_or_default();
    }

    /// Adds a call. Some servers give no ids, or the same to all, so it may be given a new one.
    pub(super) fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value) -> &mut RawCall {
        let mut id = id.as_str().unwrap_or_default().to_owned();
        while id.is_empty() || !self.ids.insert(id.clone()) {
            id = format!("call_{}", random_id());
        }
        let name = name.as_str().unwrap_or_default().to_owned();
        self.calls.push_mut(RawCall { id, shows_id: true, name, arguments: decode(arguments) })
    }
}

impl RawCall {
    /// The arguments for the replay. Servers refuse a history in which they are not an object.
    pub(super) fn object(&self) -> Value {
        let object = self.arguments.as_ref().ok().and_then(Value::as_object);
        object.cloned().unwrap_or_default().into()
    }

    /// The same as text. It is `written` if that will do, since any change spoils the server's cache.
    pub(super) fn object_text(&self, written: &Value) -> Value {
        match (written.as_str(), &self.arguments) {
            (Some(text), Ok(Value::Object(_))) if !text.trim().is_empty() => text.into(),
            _ => self.object().to_string().into(),
        }
    }
}

pub(super) fn decode(arguments: &Value) -> Result<Value> {
    let text = match arguments {
        Value::Null => "",
        Value::String(text) => text.trim(),
        other => return Ok(other.clone()),
    };
    match serde_json::from_str(text) {
        Ok(value) => Ok(value),
        Err(_) if text.is_empty() => Ok(Map::new().into()),
        // The runtime would take some of these for a bare main argument.
        Err(error) if text.starts_with(['{', '[', '"']) => Err(Error::invalid(format!(
            "The arguments are not valid JSON: {error}. Send the whole call again."
        ))),
        Err(_) => Ok(arguments.clone()),
    }
}
