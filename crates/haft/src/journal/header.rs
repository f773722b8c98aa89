//! What the journal records of a call, other than its changes to files.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use super::number;
use crate::{
    call::secrets::{HIDDEN, is_credential, redact},
    wording::clip,
};

/// How many characters of one text are kept.
pub(super) const MAX_TEXT: usize = 2000;

/// How many characters of all the arguments are kept.
const MAX_ARGUMENTS: usize = 16_000;

/// Tells a call from every other, which its id need not. Later calls have greater keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct CallKey(pub(super) i64);

impl CallKey {
    pub(crate) fn next() -> CallKey {
        CallKey(number::next())
    }
}

/// What is known of a call before it ends. Secrets in it are masked.
#[derive(Clone)]
pub(crate) struct CallHeader {
    pub(crate) key: CallKey,
    pub(crate) parent: Option<CallKey>,
    pub(crate) id: String,
    pub(crate) caller: Arc<str>,
    pub(crate) conversation: Option<Arc<str>>,
    pub(crate) turn: Option<Arc<str>>,
    pub(crate) tool: String,
    /// As [`CallHeader::abridge`] gives them.
    pub(crate) arguments: String,
    /// The policy's strictest verdict, once it has given one.
    pub(crate) decision: Option<&'static str>,
    /// A reviewer's last answer, if there was one.
    pub(crate) approval: Option<&'static str>,
}

/// How a call ended.
pub(crate) struct CallEnd {
    /// `ok`, or the kind of its error.
    pub(crate) outcome: &'static str,
    pub(crate) message: Option<String>,
    pub(crate) duration: Duration,
}

/// What became of an ask that was left in the journal.
pub(crate) enum Parked {
    /// It waits, under this id.
    Waiting(String),
    /// It had been answered, and the answer is now used up.
    Answered(crate::policy::Answer),
}

impl CallHeader {
    /// Arguments as JSON, less the ends of long texts and whatever looks like a credential.
    pub(crate) fn abridge(arguments: &Value) -> String {
        let json =
            serde_json::to_string(&Abridged(arguments)).expect("JSON can be written as JSON");
        if json.len() <= MAX_ARGUMENTS {
            json
        } else {
            Value::from(clip(&json, MAX_ARGUMENTS)).to_string()
        }
    }
}

struct Abridged<'a>(&'a Value);

impl Serialize for Abridged<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        static CREDENTIAL: LazyLock<Value> = LazyLock::new(|| HIDDEN.into());
        match self.0 {
            Value::String(text) => serializer.serialize_str(&redact(&clip(text, MAX_TEXT))),
            Value::Array(items) => serializer.collect_seq(items.iter().map(Abridged)),
            Value::Object(map) => serializer.collect_map(map.iter().map(|(name, item)| {
                let is_hidden = item.is_string() && name != "key" && is_credential(name);
                (name, Abridged(if is_hidden { &CREDENTIAL } else { item }))
            })),
            other => other.serialize(serializer),
        }
    }
}
