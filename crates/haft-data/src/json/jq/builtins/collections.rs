//! Builtins on arrays and objects.

use std::collections::BTreeMap;

use jaq_core::{
    Bind, Cv, ValT, ValX,
    box_iter::box_once,
    native::{bome, unary, v},
};

use crate::json::{
    document::Kind,
    jq::{
        doubts::Doubt,
        meter::{self, Charge},
        native::{Metered, Native},
        traits::{position, span},
        value::{Value, ValueError, ValueResult},
    },
};

/// About what it takes to keep one position that is to be deleted.
const BYTES_PER_DELETION: usize = 128;

pub(super) fn natives() -> Vec<Native> {
    vec![
        ("type", v(0), |(_, value)| bome(Ok(Value::text(value.kind().name())))),
        ("length", v(0), |(_, value)| bome(length(value))),
        ("keys_unsorted", v(0), |(_, value)| bome(keys(value))),
        ("has", v(1), |call| unary(call, has)),
        ("contains", v(1), |call| unary(call, contains)),
        ("indices", v(1), |call| unary(call, indices)),
        ("add", [Bind::Fun(())].into(), |call| box_once(add(call))),
        ("delpaths", v(1), |call| unary(call, delete_paths)),
    ]
}

fn length(value: Value) -> ValueResult {
    match value {
        Value::Null => Ok(0usize.into()),
        Value::Boolean(_) => Err(ValueError::typ(value, "something with a length")),
        Value::Number(_) if value < 0usize.into() => -value,
        Value::Number(_) => Ok(value),
        Value::String(_) => Ok(value.as_str()?.chars().count().into()),
        Value::Array(array) => Ok(array.len().into()),
        Value::Object(object) => Ok(object.len().into()),
        Value::Stored(stored) if value.kind() == Kind::Array => Ok(stored.len().into()),
        // The text of an object can have a key twice.
        Value::Stored(_) => length(value.open()),
    }
}

fn keys(value: Value) -> ValueResult {
    if let Value::Stored(stored) = &value {
        stored.expect_keys();
    }
    value.key_values().map(|member| member.map(|(key, _)| key)).collect()
}

fn has(value: Value, key: Value) -> ValueResult {
    let has = match (&value, value.kind(), &key) {
        (_, Kind::Null, _) => false,
        (Value::Object(object), _, Value::String(_)) => object.contains_key(key.as_str()?),
        (Value::Stored(stored), Kind::Object, Value::String(_)) => {
            stored.member(key.as_str()?).is_some()
        }
        (_, Kind::Array, Value::Number(_)) => key >= 0usize.into() && key < length(value)?,
        _ => {
            if let Value::Stored(stored) = &value {
                stored.expect_keys();
            }
            return Err(ValueError::index(value, key));
        }
    };
    Ok(has.into())
}

fn contains(whole: Value, part: Value) -> ValueResult {
    // To answer `false` for `["a"] | contains("a")` would mislead.
    if whole.kind() != part.kind() {
        return Err(ValueError::str(format_args!(
            "`contains` needs two values of one type, not {whole} and {part}"
        )));
    }
    Ok(is_within(&part, &whole).into())
}

fn is_within(part: &Value, whole: &Value) -> bool {
    meter::spend(1);
    match (part.clone().open(), whole.clone().open()) {
        (Value::String(part), Value::String(whole)) => {
            meter::read(&whole);
            whole.contains(&*part)
        }
        (Value::Array(parts), Value::Array(items)) => {
            parts.iter().all(|part| items.iter().any(|item| is_within(part, item)))
        }
        (Value::Object(parts), Value::Object(members)) => parts.iter().all(|(key, part)| {
            meter::read(key);
            members.get(key).is_some_and(|value| is_within(part, value))
        }),
        (part, whole) => part == whole,
    }
}

fn indices(whole: Value, part: Value) -> ValueResult {
    match whole.kind() {
        Kind::Null => Ok(Value::Null),
        Kind::String => {
            let text = whole.as_str()?;
            let part = part.as_str()?;
            let starts = text.char_indices().enumerate().filter(|(_, (at, _))| {
                meter::read(part);
                !part.is_empty() && text[*at..].starts_with(part)
            });
            Ok(starts.map(|(position, _)| Value::from(position)).collect())
        }
        _ => {
            let items = whole.into_array()?;
            let part = if part.kind() == Kind::Array { part } else { Value::from_iter([part]) };
            let part = part.into_array()?;
            meter::spend(items.len());
            let is_start = |&at: &usize| !part.is_empty() && items[at..].starts_with(&part);
            Ok((0..items.len()).filter(is_start).map(Value::from).collect())
        }
    }
}

fn add<'a>((mut context, input): Cv<'a, Metered>) -> ValX<'a, Value> {
    let (items, context) = context.pop_fun();
    let mut sum = Value::Null;
    let mut quoted_numbers = 0;
    let mut has_null = false;
    for item in items.run((context, input)) {
        let item = item?;
        quoted_numbers += usize::from(item.is_quoted_number());
        has_null |= item.kind() == Kind::Null;
        sum = (sum + item)?;
    }
    if quoted_numbers > 1 {
        Doubt::JoinedDigits.raise();
    }
    if has_null && sum.kind() == Kind::Number {
        Doubt::SkippedNull.raise();
    }
    Ok(sum)
}

/// Deletes them all at once. One after another, each would move the items that the next one means.
fn delete_paths(value: Value, paths: Value) -> ValueResult {
    let paths = paths.values().map(|path| path?.into_array());
    let paths = paths.collect::<ValueResult<Vec<_>>>()?;
    let paths: Vec<&[Value]> = paths.iter().map(|path| &path[..]).collect();
    Ok(without(value, &paths)?.unwrap_or_default())
}

/// What is left of `value`, which is nothing if a path ends at it.
fn without(value: Value, paths: &[&[Value]]) -> ValueResult<Option<Value>> {
    meter::spend(paths.len());
    if paths.iter().any(|path| path.is_empty()) {
        return Ok(None);
    }
    if paths.is_empty() || value.kind() == Kind::Null {
        return Ok(Some(value));
    }
    let value = value.open();
    // The rest of each path, by the position of the child that it goes through.
    let mut below: BTreeMap<usize, Vec<&[Value]>> = BTreeMap::new();
    let mut charge = Charge::new(0);
    for (key, rest) in paths.iter().filter_map(|path| path.split_first()) {
        let positions = match (&value, key) {
            (Value::Object(object), Value::String(_)) => {
                Vec::from_iter(object.get_index_of(key.as_str()?))
            }
            (Value::Array(array), Value::Number(index)) => {
                Vec::from_iter(position(index, array.len()))
            }
            (Value::Array(array), Value::Object(ends)) => {
                let slice = span(ends.get("start")..ends.get("end"), array.len())?;
                match rest.split_first() {
                    None => slice.collect(),
                    Some((index, rest)) => {
                        let at = position(index.as_number()?, slice.len());
                        if let Some(at) = at.filter(|&at| at < slice.len()) {
                            below.entry(slice.start + at).or_default().push(rest);
                        }
                        continue;
                    }
                }
            }
            _ => return Err(ValueError::index(value, key.clone())),
        };
        charge.grow(positions.len() * BYTES_PER_DELETION);
        for at in positions {
            below.entry(at).or_default().push(rest);
        }
    }
    let is_object = value.kind() == Kind::Object;
    let mut kept = Vec::new();
    for (at, member) in value.key_values().enumerate() {
        let (key, child) = member?;
        let paths = below.get(&at).map_or(&[][..], Vec::as_slice);
        kept.extend(without(child, paths)?.map(|child| (key, child)));
    }
    if is_object {
        return Value::from_map(kept).map(Some);
    }
    Ok(Some(kept.into_iter().map(|(_, item)| item).collect()))
}
