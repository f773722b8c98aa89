//! Several messages as one, which only revision 2025-03-26 has.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

const MAX_MESSAGES: usize = 256;

/// What to tell a client whose batch is refused.
pub(super) const RULE: &str =
    "A batch has from 1 to 256 messages, and no two requests with one id.";

/// A list that breaks the [`RULE`].
pub(super) struct Refused;

#[derive(Deserialize)]
struct Request {
    id: Value,
    #[allow(dead_code, reason = "a response has none")]
    method: String,
}

/// The messages of a batch, if `json` is a list.
pub(super) fn split(json: &[u8]) -> Option<Result<Vec<&[u8]>, Refused>> {
    let is_list = json.trim_ascii_start().starts_with(b"[");
    let parts: Vec<&RawValue> = is_list.then(|| serde_json::from_slice(json).ok())??;
    let mut ids = HashSet::new();
    let mut requests = parts.iter().filter_map(|it| serde_json::from_str::<Request>(it.get()).ok());
    if !(1..=MAX_MESSAGES).contains(&parts.len()) || !requests.all(|request| ids.insert(request.id))
    {
        return Some(Err(Refused));
    }
    Some(Ok(parts.into_iter().map(|part| part.get().as_bytes()).collect()))
}
