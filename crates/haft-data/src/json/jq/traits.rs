//! What jaq asks of a value: to be built, indexed, sliced and updated.

use std::{ops::Range, rc::Rc};

use dashu_ratio::RBig;
use jaq_core::{ValX, box_iter::box_once, path::Opt, val};

use super::{
    meter,
    number::Number,
    print,
    value::{Array, Object, Value, ValueError, ValueResult},
};
use crate::json::document::Kind;

type Many<T> = Box<dyn Iterator<Item = ValueResult<T>>>;

impl jaq_core::ValT for Value {
    fn from_num(text: &str) -> ValueResult {
        let number = Number::parse(text).map(Value::Number);
        number.ok_or_else(|| ValueError::typ(Value::text(text), "a number"))
    }

    fn from_map<I: IntoIterator<Item = (Value, Value)>>(members: I) -> ValueResult {
        let mut object = Object::new();
        for (key, value) in members {
            let Value::String(key) = key else {
                return Err(ValueError::typ(key, "a key, without `tostring`"));
            };
            object.insert(key, value);
        }
        Ok(object.into())
    }

    fn key_values(self) -> Many<(Value, Value)> {
        if self.kind() == Kind::Array {
            let items = self.values().enumerate();
            return Box::new(items.map(|(position, item)| Ok((position.into(), item?))));
        }
        match self.open() {
            Value::Object(object) => Box::new((0..object.len()).map(move |position| {
                meter::spend(1);
                let (key, value) = object.get_index(position).expect("it is within the length");
                Ok((Value::String(key.clone()), value.clone()))
            })),
            other => box_once(Err(not_iterable(other))),
        }
    }

    fn values(self) -> Many<Value> {
        match self {
            Value::Stored(stored) if self.kind() == Kind::Array => {
                let items = (0..stored.len()).filter_map(move |position| stored.child(position));
                Box::new(items.map(|item| Ok(Value::load(item))))
            }
            Value::Array(array) => Box::new((0..array.len()).map(move |position| {
                meter::spend(1);
                Ok(array[position].clone())
            })),
            other => Box::new(other.key_values().map(|member| member.map(|(_, value)| value))),
        }
    }

    fn index(self, key: &Value) -> ValueResult {
        meter::spend(1);
        match (&self, self.kind(), key) {
            (_, Kind::Null, _) => Ok(Value::Null),
            (Value::Stored(stored), Kind::Object, Value::String(_)) => {
                let name = key.as_str()?;
                let member = stored.member(name);
                stored.store.lookups.record(stored.node(), name, member.is_some());
                Ok(member.map_or(Value::Null, Value::load))
            }
            (Value::Object(object), _, Value::String(_)) => {
                Ok(object.get(key.as_str()?).cloned().unwrap_or_default())
            }
            (Value::Stored(stored), Kind::Array, Value::Number(index)) => {
                let item = position(index, stored.len()).and_then(|at| stored.child(at));
                Ok(item.map_or(Value::Null, Value::load))
            }
            (Value::Array(array), _, Value::Number(index)) => {
                let item = position(index, array.len()).and_then(|at| array.get(at));
                Ok(item.cloned().unwrap_or_default())
            }
            (Value::Stored(stored), Kind::Array, Value::String(name)) => {
                stored.expect_keys();
                if &**name == "length" && stored.store.answers_length {
                    return Ok(stored.len().into());
                }
                Err(ValueError::index(self, key.clone()))
            }
            // This is how a path has a slice.
            (_, Kind::Array | Kind::String, Value::Object(ends)) => {
                self.range(ends.get("start")..ends.get("end"))
            }
            _ => Err(ValueError::index(self, key.clone())),
        }
    }

    fn range(self, ends: val::Range<&Value>) -> ValueResult {
        match (&self, self.kind()) {
            (_, Kind::Null) => Ok(Value::Null),
            (_, Kind::String) => {
                let text = self.as_str()?;
                let span = span(ends, text.chars().count())?;
                Ok(String::from_iter(text.chars().take(span.end).skip(span.start)).into())
            }
            (Value::Stored(stored), Kind::Array) => {
                let span = span(ends, stored.len())?;
                Ok(span.filter_map(|at| stored.child(at)).map(Value::load).collect())
            }
            (Value::Array(array), _) => {
                Ok(array[span(ends, array.len())?].iter().cloned().collect())
            }
            _ => Err(ValueError::typ(self, "an array or a string")),
        }
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        match self.open() {
            Value::Array(array) => {
                meter::spend(array.len());
                array.iter().cloned().flat_map(update).collect()
            }
            Value::Object(object) => {
                meter::spend(object.len());
                let mut updated = Object::new();
                for (key, value) in object.iter() {
                    if let Some(value) = update(value.clone()).next() {
                        updated.insert(key.clone(), value?);
                    }
                }
                Ok(updated.into())
            }
            other => opt.fail(other, |value| not_iterable(value).into()),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        key: &Value,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        if let (Value::Stored(stored), Value::String(_)) = (&self, key) {
            stored.expect_keys();
        }
        match (self.open(), key) {
            (Value::Null, Value::String(_)) => {
                Value::from(Object::new()).map_index(key, opt, update)
            }
            (Value::Null, Value::Number(_)) => {
                Value::from(Array::new()).map_index(key, opt, update)
            }
            (Value::Object(mut shared), Value::String(name)) => {
                let object = Rc::make_mut(&mut shared);
                // The old value is taken out, so that it can be changed without a copy.
                let old = object.insert(name.clone(), Value::Null).unwrap_or_default();
                match update(old).next() {
                    Some(new) => _ = object.insert(name.clone(), new?),
                    None => object.remove(name),
                }
                Ok(Value::Object(shared))
            }
            (Value::Array(mut shared), Value::Number(index)) => {
                let at = position(index, shared.len())
                    .ok_or_else(|| ValueError::typ(key.clone(), "an index of this array"))?;
                let array = Rc::make_mut(&mut shared);
                let old =
                    if at < array.len() { array.replace(at, Value::Null) } else { Value::Null };
                let Some(new) = update(old).next() else {
                    return Ok(splice(array, at..at.saturating_add(1), &[]));
                };
                while array.len() <= at {
                    array.push(Value::Null);
                }
                array.replace(at, new?);
                Ok(Value::Array(shared))
            }
            (array @ Value::Array(_), Value::Object(ends)) => {
                array.map_range(ends.get("start")..ends.get("end"), opt, update)
            }
            (other, _) => opt.fail(other, |value| ValueError::index(value, key.clone()).into()),
        }
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Value>>>(
        self,
        ends: val::Range<&Value>,
        opt: Opt,
        update: impl Fn(Value) -> I,
    ) -> ValX<'a, Value> {
        if self.kind() != Kind::Array {
            return opt.fail(self, |value| ValueError::typ(value, "an array").into());
        }
        let array = self.into_array()?;
        let span = span(ends, array.len())?;
        let new = match update(array[span.clone()].iter().cloned().collect()).next() {
            Some(new) => new?.into_array()?,
            None => Rc::new(Array::new()),
        };
        Ok(splice(&array, span, &new))
    }

    fn as_bool(&self) -> bool {
        !matches!(self, Value::Null | Value::Boolean(false))
    }

    fn into_string(self) -> Value {
        if self.kind() == Kind::String { self } else { print::to_json(&self) }
    }
}

/// Where `index` is among `length` items. A negative one counts from the end.
pub(super) fn position(index: &Number, length: usize) -> Option<usize> {
    let index = index.to_isize().unwrap_or_else(|| index.to_float().floor() as isize);
    if index < 0 { length.checked_add_signed(index) } else { Some(index.unsigned_abs()) }
}

/// The positions of a slice, among `length` items.
pub(super) fn span(ends: val::Range<&Value>, length: usize) -> ValueResult<Range<usize>> {
    let bound = |end: Option<&Value>, default: usize, round: fn(&RBig) -> _| match end {
        None | Some(Value::Null) => Ok(default),
        Some(end) => end.as_number().map(|end| {
            let whole: dashu_int::IBig = round(&end.value());
            position(&Number::new(whole.into()), length).unwrap_or(0).min(length)
        }),
    };
    let start = bound(ends.start, 0, RBig::floor)?;
    let end = bound(ends.end, length, RBig::ceil)?;
    Ok(start..end.max(start))
}

/// `items`, with `new` in place of those in `span`.
fn splice(items: &[Value], span: Range<usize>, new: &[Value]) -> Value {
    let before = items.iter().take(span.start);
    let after = items.iter().skip(span.end);
    before.chain(new).chain(after).cloned().collect()
}

fn not_iterable(value: Value) -> ValueError {
    ValueError::typ(value, "an array or an object")
}
