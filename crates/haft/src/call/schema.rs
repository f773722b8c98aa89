//! Schemas derived from Rust types.

use schemars::{JsonSchema, Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::{Map, Value};

/// Derives the plainest schema that describes `T`, since every byte of it goes into each prompt.
pub(super) fn schema_for<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(simplify)).into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    if schema.get("type").is_some_and(|kind| kind == "object") {
        schema.ensure_object().entry("properties").or_insert(Map::new().into());
    }
    schema.to_value()
}

fn simplify(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    let required = schema.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        for (name, property) in properties {
            if let Some(property) = property.as_object_mut() {
                if !required.iter().any(|required| required == name) {
                    drop_null(property);
                }
                flatten_enum(property);
            }
        }
    }
    flatten_enum(schema);
    // Formats such as `uint64` are Rust's, not JSON Schema's.
    if schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number") {
        schema.retain(|key, _| key != "format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        // A doc comment is wrapped for the editor. Only its blank lines mean anything.
        let paragraphs: Vec<_> = description.split("\n\n").map(|p| p.replace('\n', " ")).collect();
        *description = paragraphs.join("\n\n");
    }
}

/// The runtime takes `null` for an optional argument as absent, so the schema need not offer it.
fn drop_null(schema: &mut Map<String, Value>) {
    schema.retain(|key, value| key != "default" || !value.is_null());
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some([only, null]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
    if let Some([Value::Object(only), null]) =
        schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        let only = only.clone();
        schema.retain(|key, _| key != "anyOf");
        for (key, value) in only {
            schema.entry(key).or_insert(value);
        }
    }
}

/// An enum with documented variants comes as a `oneOf` of constants, which some providers refuse.
fn flatten_enum(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.get("oneOf") else { return };
    let mut names = Vec::new();
    let mut description: Vec<String> =
        schema.get("description").and_then(Value::as_str).map(str::to_owned).into_iter().collect();
    for variant in variants {
        match (&variant["const"], &variant["enum"]) {
            (Value::String(name), _) => {
                names.push(name.as_str().into());
                let meaning = variant["description"].as_str();
                description.extend(meaning.map(|meaning| format!("{name}: {meaning}")));
            }
            (_, Value::Array(more)) if variant["type"] == "string" => names.extend(more.clone()),
            _ => return,
        }
    }
    schema.retain(|key, _| key != "oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), names.into());
    if !description.is_empty() {
        schema.insert("description".into(), description.join(" ").into());
    }
}
