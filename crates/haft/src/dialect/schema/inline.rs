//! Replacing each `$ref` with what it points to.
//!
//! Gemini refuses some cycles, and the servers that imitate OpenAI each follow other references.
//! A schema with none means the same to all.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{Schema, append_description, children, merge, take};
use crate::{Error, Result, wording::clip};

/// How many schemas a rewritten one may hold, itself included.
const MAX_SCHEMAS: usize = 2000;

/// How many bytes of JSON may be copied in for references.
const MAX_COPIED: usize = 1 << 20;

/// How deep schemas may nest.
const MAX_DEPTH: usize = 48;

/// How many times a recursive type is spelled out. The second shows the model that it repeats.
const MAX_REPEATS: usize = 2;

/// How many references are followed one within another. Each is tried until the result fits.
const REFERENCE_DEPTHS: [usize; 6] = [16, 8, 4, 2, 1, 0];

/// Keywords that serve only references, or a schema's authors.
const DROPPED: [&str; 7] =
    ["$anchor", "$comment", "$defs", "$dynamicAnchor", "$id", "$schema", "definitions"];

pub(super) fn inline(root: &Value) -> Result<Value> {
    for max_references in REFERENCE_DEPTHS {
        let mut inliner =
            Inliner { root, max_references, open: vec![root], room: MAX_SCHEMAS, copied: 0 };
        let mut schema = root.clone();
        match inliner.expand(&mut schema, 0) {
            Ok(()) => return Ok(schema),
            Err(Stop::TooLarge) => {}
            Err(Stop::Dangling(reference)) => {
                return Err(Error::invalid(format!(
                    "its schema refers to `{}`, which is not a path within it. Refer to `#/$defs/NAME`.",
                    clip(&reference, 200)
                )));
            }
        }
    }
    Err(Error::limit(format!(
        "its schema has more than {MAX_SCHEMAS} parts, or nests more than {MAX_DEPTH} deep. Split the tool."
    )))
}

enum Stop {
    TooLarge,
    Dangling(String),
}

struct Inliner<'a> {
    root: &'a Value,
    /// How many references may be followed one within another.
    max_references: usize,
    /// The root, and the targets that are being spelled out within it.
    open: Vec<&'a Value>,
    /// How many more schemas the result may hold.
    room: usize,
    /// Bytes of JSON that have been copied in.
    copied: usize,
}

impl<'a> Inliner<'a> {
    fn expand(&mut self, schema: &mut Value, depth: usize) -> Result<(), Stop> {
        self.room = self.room.checked_sub(1).filter(|_| depth < MAX_DEPTH).ok_or(Stop::TooLarge)?;
        let Value::Object(schema) = schema else { return Ok(()) };
        schema.retain(|keyword, _| !DROPPED.contains(&&**keyword));
        for child in children(schema) {
            self.expand(child, depth + 1)?;
        }
        let Some(Value::String(reference)) =
            take(schema, "$ref").or_else(|| take(schema, "$dynamicRef"))
        else {
            return Ok(());
        };

        let target = self.find(&reference).ok_or(Stop::Dangling(reference))?;
        let repeats = self.open.iter().filter(|open| std::ptr::eq(**open, target)).count();
        if repeats >= MAX_REPEATS || self.open.len() > self.max_references {
            outline(schema, target, repeats > 0);
            return Ok(());
        }
        self.copied += target.to_string().len();
        if self.copied > MAX_COPIED {
            return Err(Stop::TooLarge);
        }
        let mut copy = target.clone();
        self.open.push(target);
        self.expand(&mut copy, depth + 1)?;
        self.open.pop();
        merge::intersect(schema, copy);
        Ok(())
    }

    fn find(&self, reference: &str) -> Option<&'a Value> {
        let pointer = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        self.root.pointer(&pointer)
    }
}

/// Gives `schema` the type of `target`, and nothing that could lead further.
fn outline(schema: &mut Schema, target: &Value, is_recursive: bool) {
    if let Some(kind) = target.get("type") {
        schema.entry("type").or_insert_with(|| kind.clone());
    }
    if is_recursive {
        append_description(schema, "Nests in the same form as above.");
    }
}
