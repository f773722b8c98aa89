//! The keywords that providers refuse, and what stands in for each.

use serde_json::{Value, json};

use super::{Schema, append_description, merge, take};

/// What Gemini documents for JSON schemas, and `default`, which it also takes.
const GEMINI_KEEPS: [&str; 16] = [
    "additionalProperties",
    "anyOf",
    "default",
    "description",
    "enum",
    "format",
    "items",
    "maxItems",
    "maximum",
    "minItems",
    "minimum",
    "prefixItems",
    "properties",
    "required",
    "title",
    "type",
];

/// Constraints that a model can still honour if it is told of them.
const WORTH_SAYING: [&str; 7] = [
    "exclusiveMaximum",
    "exclusiveMinimum",
    "maxLength",
    "minLength",
    "multipleOf",
    "pattern",
    "uniqueItems",
];

/// Turns the spellings of older drafts into those of 2020-12, which Anthropic checks against, and
/// spells out what OpenAI will not have left out.
pub(super) fn modernise(schema: &mut Schema) {
    if schema.get("items").is_some_and(Value::is_array) {
        for (old, new) in [("items", "prefixItems"), ("additionalItems", "items")] {
            if let Some(value) = take(schema, old) {
                schema.insert(new.into(), value);
            }
        }
    }
    for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if schema.get(flag).is_some_and(Value::is_boolean)
            && take(schema, flag) == Some(true.into())
            && let Some(bound) = take(schema, bound)
        {
            schema.insert(flag.into(), bound);
        }
    }

    let is_array = schema.get("type").is_some_and(|kind| {
        kind == "array" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("array")))
    });
    if is_array && !schema.get("items").is_some_and(Value::is_object) {
        schema.insert("items".into(), json!({}));
    }
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| property != false);
        for any in properties.values_mut().filter(|property| *property == true) {
            *any = json!({});
        }
    }
}

pub(super) fn narrow_for_gemini(schema: &mut Schema) {
    while let Some(Value::Array(parts)) = take(schema, "allOf") {
        for part in parts {
            merge::intersect(schema, part);
        }
    }
    if let Some(choices) = take(schema, "oneOf") {
        schema.entry("anyOf").or_insert(choices);
    }
    if let Some(only) = take(schema, "const") {
        if only.is_string() {
            schema.entry("type").or_insert("string".into());
        }
        schema.insert("enum".into(), json!([only]));
    }
    let is_plain = |choice: &Value| choice.is_string() || choice.is_number();
    if schema.get("enum").and_then(Value::as_array).is_some_and(|all| !all.iter().all(is_plain))
        && let Some(choices) = take(schema, "enum")
    {
        append_description(schema, &format!("One of {choices}."));
    }

    let said: Vec<String> = WORTH_SAYING
        .iter()
        .filter_map(|keyword| Some(format!("{keyword}: {}", schema.get(*keyword)?)))
        .collect();
    if !said.is_empty() {
        append_description(schema, &format!("({})", said.join(", ")));
    }
    // Without the patterns, `additionalProperties` would speak for the names that they matched.
    if schema.contains_key("patternProperties") {
        take(schema, "additionalProperties");
    }
    schema.retain(|keyword, _| GEMINI_KEEPS.contains(&&**keyword));

    // It refuses to require a property that is not described.
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for name in required.iter().filter_map(Value::as_str) {
        if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
            properties.entry(name).or_insert(json!({}));
        }
    }
}
