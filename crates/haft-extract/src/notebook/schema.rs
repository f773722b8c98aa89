//! What version 4 of the notebook format requires, beyond what it takes to read a file.

use std::collections::HashSet;

use super::{
    file::{self, CellType, File, MINOR_WITH_IDS},
    json::{Object, Value},
};
use crate::error::Result;

/// The longest id of a cell.
const MAX_ID: usize = 64;

/// What is wrong, to follow the name of a place.
type Check = std::result::Result<(), String>;

/// A key, and whether a value suits it.
type Rule = (&'static str, fn(Value<'_>) -> bool);

const NOTEBOOK: [Rule; 4] = [
    ("cells", is_array),
    ("metadata", is_object),
    ("nbformat", is_count),
    ("nbformat_minor", is_count),
];
const METADATA: [Rule; 3] =
    [("kernelspec", is_kernel), ("language_info", is_language), ("title", is_string)];

const CELL: [Rule; 3] = [("cell_type", is_string), ("metadata", is_object), ("source", is_text)];
const CODE: [Rule; 2] = [("execution_count", is_count_or_null), ("outputs", is_array)];
const ID: Rule = ("id", is_id);
const ATTACHMENTS: Rule = ("attachments", is_attachments);
const CELL_METADATA: [Rule; 3] = [("name", is_string), ("tags", is_tags), ("jupyter", is_object)];
const CODE_METADATA: [Rule; 3] =
    [("collapsed", is_bool), ("scrolled", is_scrolling), ("execution", is_object)];

const OUTPUT_TYPE: Rule = ("output_type", is_string);
const DATA: Rule = ("data", is_bundle);
const STREAM: [Rule; 3] = [OUTPUT_TYPE, ("name", is_string), ("text", is_text)];
const DISPLAY: [Rule; 3] = [OUTPUT_TYPE, DATA, ("metadata", is_object)];
const RESULT: [Rule; 4] =
    [OUTPUT_TYPE, DATA, ("metadata", is_object), ("execution_count", is_count_or_null)];
const ERROR: [Rule; 4] =
    [OUTPUT_TYPE, ("ename", is_string), ("evalue", is_string), ("traceback", is_lines)];

pub(super) fn check(file: &File<'_>) -> Result<()> {
    let root = file::root(file.json())?;
    let notebook = exactly(&root, &NOTEBOOK, &[]).and_then(|()| metadata(&root, &METADATA));
    notebook.map_err(|problem| file::damaged(format_args!("it {problem}")))?;
    let mut ids = HashSet::new();
    for (index, cell) in file.cells.iter().enumerate() {
        let mut checked = check_cell(&file.members(cell), cell.cell_type, file.minor_version);
        if cell.id.as_ref().is_some_and(|id| !ids.insert(id)) {
            checked = Err("has the `id` of another".to_owned());
        }
        checked.map_err(|problem| file::damaged(format_args!("cell {} {problem}", index + 1)))?;
    }
    Ok(())
}

fn check_cell(cell: &Object<'_>, cell_type: CellType, minor_version: u64) -> Check {
    let mut required = CELL.to_vec();
    if minor_version >= MINOR_WITH_IDS {
        required.push(ID);
    }
    metadata(cell, &CELL_METADATA)?;
    if cell_type != CellType::Code {
        return exactly(cell, &required, &[ATTACHMENTS]);
    }
    required.extend(CODE);
    exactly(cell, &required, &[])?;
    metadata(cell, &CODE_METADATA)?;
    for output in cell.get("outputs").and_then(Value::array).unwrap_or_default() {
        let output = output.object().unwrap_or_default();
        let required: &[Rule] = match output.string("output_type").as_deref() {
            Some("stream") => &STREAM,
            Some("display_data") => &DISPLAY,
            Some("execute_result") => &RESULT,
            Some("error") => &ERROR,
            _ => return Err("has an output with no known `output_type`".to_owned()),
        };
        exactly(&output, required, &[])
            .map_err(|problem| format!("has an output that {problem}"))?;
    }
    Ok(())
}

/// Checks that `object` has every required key, and no other but the optional ones.
fn exactly(object: &Object<'_>, required: &[Rule], optional: &[Rule]) -> Check {
    if let Some((key, _)) = required.iter().find(|(key, _)| object.get(key).is_none()) {
        return Err(format!("has no `{key}`"));
    }
    for (key, value) in object.entries() {
        match required.iter().chain(optional).find(|(known, _)| *known == key) {
            Some((_, suits)) if suits(value) => {}
            Some(_) => return Err(format!("has a wrong value for `{key}`")),
            None => return Err(format!("cannot have `{}`", haft_wording::clip(&key, 100))),
        }
    }
    Ok(())
}

/// Metadata may hold anything, but some keys have a meaning.
fn metadata(owner: &Object<'_>, known: &[Rule]) -> Check {
    let metadata = owner.get("metadata").and_then(Value::object).unwrap_or_default();
    match known.iter().find(|(key, suits)| metadata.get(key).is_some_and(|value| !suits(value))) {
        Some((key, _)) => Err(format!("has a wrong value for `metadata.{key}`")),
        None => Ok(()),
    }
}

fn is_array(value: Value<'_>) -> bool {
    value.0.starts_with('[')
}

fn is_object(value: Value<'_>) -> bool {
    value.0.starts_with('{')
}

fn is_string(value: Value<'_>) -> bool {
    value.0.starts_with('"')
}

fn is_bool(value: Value<'_>) -> bool {
    matches!(value.0, "true" | "false")
}

fn is_scrolling(value: Value<'_>) -> bool {
    is_bool(value) || value.0 == "\"auto\""
}

fn is_count(value: Value<'_>) -> bool {
    value.integer().is_some()
}

fn is_count_or_null(value: Value<'_>) -> bool {
    is_count(value) || value.0 == "null"
}

fn is_lines(value: Value<'_>) -> bool {
    value.array().is_some_and(|lines| lines.into_iter().all(is_string))
}

fn is_text(value: Value<'_>) -> bool {
    is_string(value) || is_lines(value)
}

fn is_id(value: Value<'_>) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_';
    value.string().is_some_and(|id| (1..=MAX_ID).contains(&id.len()) && id.bytes().all(is_allowed))
}

fn is_tags(value: Value<'_>) -> bool {
    let Some(tags) = value.array() else { return false };
    let mut seen = HashSet::new();
    let mut tags = tags.into_iter().map(Value::string);
    tags.all(|tag| tag.is_some_and(|tag| !tag.is_empty() && !tag.contains(',') && seen.insert(tag)))
}

fn is_kernel(value: Value<'_>) -> bool {
    let kernel = value.object().unwrap_or_default();
    kernel.string("name").is_some() && kernel.string("display_name").is_some()
}

fn is_language(value: Value<'_>) -> bool {
    value.object().is_some_and(|language| language.string("name").is_some())
}

/// One thing in several media types. Only JSON is held as anything but text.
fn is_bundle(value: Value<'_>) -> bool {
    let Some(bundle) = value.object() else { return false };
    bundle.entries().all(|(media_type, data)| media_type.ends_with("json") || is_text(data))
}

fn is_attachments(value: Value<'_>) -> bool {
    value.object().is_some_and(|attachments| attachments.entries().all(|(_, it)| is_bundle(it)))
}
