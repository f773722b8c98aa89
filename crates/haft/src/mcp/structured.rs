//! The data of a result, as far as it goes to the client.

use serde_json::Value;

use crate::{
    Limits, Outcome, Spec,
    call::LongIntegers,
    runtime::{IMPORTED, META_TOOLS},
    wording::size,
};

/// A string no longer than this, such as an id or a choice, is never cut.
const SHORT: usize = 256;

const CUT: &str = "… [The rest was cut.]";

/// Many clients show it to the model in place of the text. So our own tools give it only if they
/// have a schema for it, and an imported tool's is held to the limit on text.
pub(super) fn for_the_client(outcome: &mut Outcome, spec: &Spec, limits: &Limits) -> Option<Value> {
    let data = outcome.data()?;
    let has_schema = spec.output_schema().is_some();
    let [_, forward] = META_TOOLS;
    if spec.category() != IMPORTED && spec.name() != forward {
        return has_schema.then(|| data.clone());
    }
    let bytes = data.to_string().len();
    let mut room = limits.output_bytes;
    let why = if bytes > room {
        format!("it has {}, and the limit is {}", size(bytes), size(room))
    } else if LongIntegers::may_be_in(data) {
        "it has a number that is exact only in the text".to_owned()
    } else {
        return Some(data.clone());
    };
    // A client refuses a result that lacks the data which a schema has promised.
    let data = has_schema.then(|| shortened(data, &mut room));
    let fate = if has_schema { "is not whole" } else { "was left out" };
    outcome.add_note(&format!("The structured result {fate}: {why}."));
    data
}

/// `value` in the same shape, with its long strings and its lists cut once `room` is used up.
fn shortened(value: &Value, room: &mut usize) -> Value {
    match value {
        Value::String(text) => {
            let kept = &text[..text.floor_char_boundary(SHORT.max(*room))];
            *room = room.saturating_sub(kept.len() + 2);
            if kept.len() < text.len() { format!("{kept}{CUT}") } else { text.clone() }.into()
        }
        Value::Array(items) => {
            let mut kept = Vec::new();
            for item in items {
                kept.push(shortened(item, room));
                *room = room.saturating_sub(1);
                if *room == 0 {
                    break;
                }
            }
            kept.into()
        }
        Value::Object(fields) => {
            let shorten = |(name, field): (&String, &Value)| {
                *room = room.saturating_sub(name.len() + 4);
                (name.clone(), shortened(field, room))
            };
            Value::Object(fields.iter().map(shorten).collect())
        }
        other => {
            *room = room.saturating_sub(other.to_string().len());
            other.clone()
        }
    }
}
