//! Rewriting a tool's schema to what a provider accepts.
//!
//! The result may allow more than the original, since the runtime checks each call against the
//! original anyway. So a constraint that a provider refuses is put into words, or dropped.

mod inline;
mod keywords;
mod merge;
mod names;

use serde_json::{Map, Value};

pub(super) use self::names::{Names, is_portable, substitutes};
use super::Dialect;
use crate::{Error, Result};

type Schema = Map<String, Value>;

/// Keywords whose value is a schema, or a list of them.
const SCHEMA_KEYWORDS: [&str; 16] = [
    "additionalItems",
    "additionalProperties",
    "allOf",
    "anyOf",
    "contains",
    "contentSchema",
    "else",
    "if",
    "items",
    "not",
    "oneOf",
    "prefixItems",
    "propertyNames",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// Keywords whose value maps names to schemas.
const SCHEMA_MAP_KEYWORDS: [&str; 4] =
    ["dependencies", "dependentSchemas", "patternProperties", "properties"];

/// The schema for `dialect`, and the names that were changed in it.
pub(super) fn rewrite(dialect: Dialect, original: &Value) -> Result<(Value, Names)> {
    let mut root = match inline::inline(original)? {
        Value::Object(root) if original["type"] == "object" => root,
        _ => return Err(Error::invalid("its schema must describe an object.")),
    };
    merge::flatten_root(&mut root);
    let mut schema = Value::Object(root);
    each(&mut schema, &mut keywords::modernise);
    if dialect == Dialect::Gemini {
        each(&mut schema, &mut keywords::narrow_for_gemini);
    }
    let names = Names::assign(dialect, &mut schema);
    Ok((schema, names))
}

/// The schema with a plain object for its root, if it has a union there. No provider takes one.
#[cfg(feature = "mcp")]
pub(crate) fn without_root_union(original: &Value) -> Option<Value> {
    ["allOf", "anyOf", "oneOf"].iter().find_map(|keyword| original.get(keyword))?;
    let Ok(Value::Object(mut root)) = inline::inline(original) else { return None };
    merge::flatten_root(&mut root);
    Some(root.into())
}

/// The schemas directly inside `schema`. Going by keyword keeps a property that is named `items`,
/// or a default that holds a `$ref`, from being taken for one.
fn children(schema: &mut Schema) -> Vec<&mut Value> {
    let mut children = Vec::new();
    for (keyword, value) in schema {
        match (SCHEMA_KEYWORDS.contains(&&**keyword), value) {
            (true, Value::Array(list)) => children.extend(list),
            (true, one) => children.push(one),
            (false, Value::Object(table)) if SCHEMA_MAP_KEYWORDS.contains(&&**keyword) => {
                children.extend(table.values_mut());
            }
            _ => {}
        }
    }
    children
}

/// Applies `edit` to `schema`, and then to every schema that is left inside it.
fn each(schema: &mut Value, edit: &mut impl FnMut(&mut Schema)) {
    if let Value::Object(schema) = schema {
        edit(schema);
        for child in children(schema) {
            each(child, edit);
        }
    }
}

/// Removes a keyword. `Map::remove` would disturb the order of the rest.
fn take(schema: &mut Schema, keyword: &str) -> Option<Value> {
    let value = schema.get_mut(keyword)?.take();
    schema.retain(|key, _| key != keyword);
    Some(value)
}

/// Adds a sentence to the description.
fn append_description(schema: &mut Schema, sentence: &str) {
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(before) if !before.is_empty() => format!("{before} {sentence}"),
        _ => sentence.to_owned(),
    };
    schema.insert("description".into(), description.into());
}
