//! Making one schema out of several.

use serde_json::{Value, json};

use super::{Schema, append_description, take};
use crate::wording::clip;

/// Keywords that OpenAI or Anthropic refuse at the root, or that would outlive their subject.
const NOT_AT_ROOT: [&str; 6] = ["const", "else", "enum", "if", "not", "then"];

/// Leaves the root a plain object, which is all that any provider takes there.
pub(super) fn flatten_root(root: &mut Schema) {
    flatten(root);
    root.retain(|keyword, _| !NOT_AT_ROOT.contains(&&**keyword));
    root.insert("type".into(), "object".into());
    root.entry("properties").or_insert(json!({}));
}

fn flatten(schema: &mut Schema) {
    for mut part in branches(schema, "allOf") {
        flatten(&mut part);
        intersect(schema, part.into());
    }
    for keyword in ["oneOf", "anyOf"] {
        let mut choices = branches(schema, keyword);
        choices.retain(|choice| choice.get("type").is_none_or(allows_object));
        for choice in &mut choices {
            flatten(choice);
        }
        if choices.len() > 1 {
            let forms: Vec<String> = choices.iter().map(form).collect();
            append_description(schema, &format!("Give one of: {}.", clip(&forms.join("; "), 2000)));
        }
        intersect(schema, unite(choices));
    }
}

fn allows_object(kind: &Value) -> bool {
    kind == "object" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("object")))
}

fn branches(schema: &mut Schema, keyword: &str) -> Vec<Schema> {
    let Some(Value::Array(branches)) = take(schema, keyword) else { return Vec::new() };
    let as_schema = |branch| match branch {
        Value::Object(schema) => Some(schema),
        Value::Bool(true) => Some(Schema::new()),
        _ => None,
    };
    branches.into_iter().filter_map(as_schema).collect()
}

/// Adds what `other` demands to `schema`. Where the two disagree, `schema` stands.
pub(super) fn intersect(schema: &mut Schema, other: Value) {
    let Value::Object(other) = other else { return };
    for (keyword, value) in other {
        match (&*keyword, schema.get_mut(&keyword), value) {
            ("properties", Some(Value::Object(ours)), Value::Object(theirs)) => {
                for (name, property) in theirs {
                    match ours.get_mut(&name) {
                        Some(Value::Object(ours)) => intersect(ours, property),
                        _ => _ = ours.insert(name, property),
                    }
                }
            }
            ("required" | "allOf", Some(Value::Array(ours)), Value::Array(theirs)) => {
                extend_distinct(ours, theirs);
            }
            (_, Some(_), _) => {}
            (_, None, value) => _ = schema.insert(keyword, value),
        }
    }
}

/// An object with the properties of every choice, which requires only what all of them do.
fn unite(choices: Vec<Schema>) -> Value {
    let mut common: Vec<&str> = choices.first().map(required).unwrap_or_default();
    common.retain(|name| choices.iter().all(|choice| required(choice).contains(name)));

    let mut variants = Schema::new();
    for (name, property) in choices.iter().flat_map(properties) {
        if let Value::Array(list) = variants.entry(name).or_insert(json!([])) {
            extend_distinct(list, [property.clone()]);
        }
    }
    for property in variants.values_mut() {
        *property = either(property.as_array().map_or(&[], Vec::as_slice));
    }
    match (variants.is_empty(), common.is_empty()) {
        (true, true) => json!({}),
        (_, true) => json!({"properties": variants}),
        _ => json!({"properties": variants, "required": common}),
    }
}

/// A schema for whatever fits one of `variants`. The tags of a tagged union become one `enum`.
fn either(variants: &[Value]) -> Value {
    if let [only] = variants {
        return only.clone();
    }
    let tags: Option<Vec<&[Value]>> = variants.iter().map(constants).collect();
    match tags.map(|tags| tags.concat()).filter(|tags| tags.iter().all(Value::is_string)) {
        Some(tags) => {
            let mut distinct = Vec::new();
            extend_distinct(&mut distinct, tags);
            json!({"type": "string", "enum": distinct})
        }
        None => json!({"anyOf": variants}),
    }
}

/// Says in words what one choice takes, such as `kind="circle", radius, colour?`.
fn form(choice: &Schema) -> String {
    let required = required(choice);
    let mut words: Vec<String> = properties(choice)
        .map(|(name, property)| match constants(property) {
            Some([tag]) => format!("{name}={tag}"),
            _ if required.contains(&&**name) => name.clone(),
            _ => format!("{name}?"),
        })
        .collect();
    let unlisted = required.iter().filter(|name| !properties(choice).any(|(own, _)| own == *name));
    words.extend(unlisted.map(|name| name.to_string()));
    match choice.get("description").and_then(Value::as_str) {
        Some(purpose) => format!("{{{}}} ({})", words.join(", "), purpose.trim_end_matches('.')),
        None => format!("{{{}}}", words.join(", ")),
    }
}

fn constants(schema: &Value) -> Option<&[Value]> {
    schema.get("const").map(std::slice::from_ref).or(schema["enum"].as_array().map(Vec::as_slice))
}

fn properties(schema: &Schema) -> impl Iterator<Item = (&String, &Value)> {
    schema.get("properties").and_then(Value::as_object).into_iter().flatten()
}

fn required(schema: &Schema) -> Vec<&str> {
    let names = schema.get("required").and_then(Value::as_array).into_iter().flatten();
    names.filter_map(Value::as_str).collect()
}

fn extend_distinct(list: &mut Vec<Value>, more: impl IntoIterator<Item = Value>) {
    for value in more {
        if !list.contains(&value) {
            list.push(value);
        }
    }
}
