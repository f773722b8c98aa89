//! Other names for the arguments whose own a provider refuses, and the way back.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Dialect, Schema, each};

/// The longest name that every provider takes.
const MAX_NAME: usize = 64;

/// The characters that a made-up name leaves for `_` and a number.
const SUFFIX_ROOM: usize = 8;

/// The original of each name that was made up. One name means one thing throughout a schema.
#[derive(Clone, Debug, Default)]
pub(in crate::dialect) struct Names(BTreeMap<String, String>);

impl Names {
    /// Renames the properties in `schema` that `dialect` would refuse.
    pub(super) fn assign(dialect: Dialect, schema: &mut Value) -> Names {
        let mut taken = BTreeSet::new();
        each(schema, &mut |schema| {
            let properties = schema.get("properties").and_then(Value::as_object);
            taken.extend(properties.into_iter().flat_map(Schema::keys).cloned());
        });
        let renamed = substitutes(taken, |name| accepts(dialect, name));
        if !renamed.is_empty() {
            each(schema, &mut |schema| rename(schema, &renamed));
        }
        Names(renamed.into_iter().map(|(old, new)| (new, old)).collect())
    }

    /// Undoes the renaming in `arguments`, which were written for the rewritten `schema`.
    pub(in crate::dialect) fn restore(&self, schema: &Value, arguments: &mut Value) {
        if self.0.is_empty() {
            return;
        }
        if let Some(Ok(object @ Value::Object(_))) = arguments.as_str().map(serde_json::from_str) {
            *arguments = object;
        }
        self.restore_within(vec![schema], arguments);
    }

    /// It follows the schemas, so that the keys of a free-form map are left as they are.
    fn restore_within(&self, mut schemas: Vec<&Value>, value: &mut Value) {
        let mut next = 0;
        while let Some(&schema) = schemas.get(next) {
            let lists = ["allOf", "anyOf", "oneOf"].map(|keyword| schema[keyword].as_array());
            schemas.extend(lists.into_iter().flatten().flatten());
            schemas.extend(["then", "else"].iter().filter_map(|keyword| schema.get(keyword)));
            next += 1;
        }
        if schemas.is_empty() {
            return;
        }
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let inner = schemas.iter().filter_map(|schema| {
                        schema["prefixItems"].get(index).or(schema.get("items"))
                    });
                    self.restore_within(inner.collect(), item);
                }
            }
            Value::Object(map) => {
                for (name, mut value) in std::mem::take(map) {
                    let mut inner: Vec<&Value> = schemas
                        .iter()
                        .filter_map(|schema| schema["properties"].get(&name))
                        .collect();
                    let original = self.0.get(&name).filter(|_| !inner.is_empty());
                    if inner.is_empty() {
                        inner.extend(schemas.iter().filter_map(|s| s.get("additionalProperties")));
                    }
                    self.restore_within(inner, &mut value);
                    map.insert(original.cloned().unwrap_or(name), value);
                }
            }
            _ => {}
        }
    }
}

/// A new name for each of `names` that is not accepted, unlike any of the others.
pub(in crate::dialect) fn substitutes(
    mut names: BTreeSet<String>,
    accepts: impl Fn(&str) -> bool,
) -> BTreeMap<String, String> {
    let refused: Vec<String> = names.iter().filter(|name| !accepts(name)).cloned().collect();
    let substitute = |name: String| {
        let stem = stem(&name);
        let mut candidate = stem.clone();
        let mut number = 1;
        while !names.insert(candidate.clone()) {
            number += 1;
            candidate = format!("{stem}_{number}");
        }
        (name, candidate)
    };
    refused.into_iter().map(substitute).collect()
}

/// Whether every provider accepts `name` for a tool.
pub(in crate::dialect) fn is_portable(name: &str) -> bool {
    is_made_of(name, "_-") && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

fn is_made_of(name: &str, marks: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

fn accepts(dialect: Dialect, name: &str) -> bool {
    match dialect {
        Dialect::OpenAi | Dialect::OpenAiResponses | Dialect::Ollama => true,
        Dialect::Anthropic => is_made_of(name, "_.-"),
        Dialect::Gemini => is_made_of(name, "_") && !name.starts_with(|c: char| c.is_ascii_digit()),
    }
}

/// The nearest name that every provider accepts, with room left for a number.
fn stem(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("_");
    if !stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        stem.insert_str(0, if stem.is_empty() { "arg" } else { "arg_" });
    }
    stem.truncate(MAX_NAME - SUFFIX_ROOM);
    stem
}

fn rename(schema: &mut Schema, renamed: &BTreeMap<String, String>) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in std::mem::take(properties) {
            properties.insert(renamed.get(&name).cloned().unwrap_or(name), property);
        }
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        for name in required {
            if let Some(new) = name.as_str().and_then(|old| renamed.get(old)) {
                *name = new.as_str().into();
            }
        }
    }
}
