//! The values that a filter works on.
//!
//! jaq-json has a type for this, but it calculates in floats, reorders keys on `del`, and cannot be
//! held to a limit. Here every string, array and object is charged to the meter as it grows.

use std::{cmp::Ordering, ops::Deref, rc::Rc};

use indexmap::IndexMap;

use super::{
    doubts::Doubt,
    meter::{self, Charge, HEADER_BYTES},
    number::{Number, is_decimal},
    stored::Stored,
    text::Text,
};
use crate::{
    error::Error,
    json::document::{Kind, MAX_DEPTH},
};

/// What an item and a member take, with the room that their containers keep spare.
const ITEM_BYTES: usize = 40;
const MEMBER_BYTES: usize = 80;

/// Longer text is not taken for a number that someone put in quotes.
const MAX_QUOTED_NUMBER: usize = 40;

pub(super) type ValueError = jaq_core::Error<Value>;
pub(super) type ValueResult<T = Value> = Result<T, ValueError>;

#[derive(Clone, Default)]
pub(super) enum Value {
    #[default]
    Null,
    Boolean(bool),
    Number(Number),
    String(Text),
    Array(Rc<Array>),
    Object(Rc<Object>),
    /// An array or an object of the document. [`Value::open`] makes it one of the above.
    Stored(Stored),
}

impl Value {
    pub(super) fn load(stored: Stored) -> Value {
        meter::spend(1);
        let node = stored.node();
        match node.kind() {
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Boolean(node.token() == "true"),
            Kind::String => Value::text(&stored.text()),
            Kind::Number => {
                // A number that is a secret has become its mask.
                let text = stored.text();
                Number::parse(&text).map_or_else(|| Value::text(&text), Value::Number)
            }
            Kind::Array | Kind::Object => Value::Stored(stored),
        }
    }

    pub(super) fn text(text: &str) -> Value {
        Value::String(Text::new(text))
    }

    pub(super) fn object<'a>(members: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
        let mut object = Object::new();
        for (key, value) in members {
            object.insert(Text::new(key), value);
        }
        object.into()
    }

    /// The same value, with its top level out of the document.
    pub(super) fn open(self) -> Value {
        let Value::Stored(stored) = self else { return self };
        let children = (0..).map_while(|position| stored.child(position));
        if stored.node().kind() == Kind::Array {
            return children.map(Value::load).collect();
        }
        let mut object = Object::new();
        for child in children {
            object.insert(Text::new(&child.key().text()), Value::load(child));
        }
        object.into()
    }

    pub(super) fn kind(&self) -> Kind {
        match self {
            Value::Null => Kind::Null,
            Value::Boolean(_) => Kind::Boolean,
            Value::Number(_) => Kind::Number,
            Value::String(_) => Kind::String,
            Value::Array(_) => Kind::Array,
            Value::Object(_) => Kind::Object,
            Value::Stored(stored) => stored.node().kind(),
        }
    }

    /// The text of a string. This pays for one pass over it.
    pub(super) fn as_str(&self) -> ValueResult<&str> {
        let Value::String(text) = self else {
            return Err(ValueError::typ(self.clone(), "a string"));
        };
        meter::read(text);
        Ok(text)
    }

    pub(super) fn as_number(&self) -> ValueResult<&Number> {
        match self {
            Value::Number(number) => Ok(number),
            _ => Err(ValueError::typ(self.clone(), "a number")),
        }
    }

    pub(super) fn into_array(self) -> ValueResult<Rc<Array>> {
        match self.open() {
            Value::Array(array) => Ok(array),
            other => Err(ValueError::typ(other, "an array")),
        }
    }

    pub(super) fn is_quoted_number(&self) -> bool {
        matches!(self, Value::String(text) if text.len() <= MAX_QUOTED_NUMBER && is_decimal(text))
    }

    /// The depth of a container that holds this. It bounds the recursion of dropping and printing.
    fn depth_of_parent(&self) -> usize {
        let depth = match self {
            Value::Array(array) => array.depth,
            Value::Object(object) => object.depth,
            _ => 0,
        };
        if depth == MAX_DEPTH {
            meter::stop(Error::limit(format!("A value nests more than {MAX_DEPTH} deep.")));
        }
        depth + 1
    }
}

#[derive(Clone)]
pub(super) struct Array {
    charge: Charge,
    /// At least that of the deepest item, plus one.
    depth: usize,
    items: Vec<Value>,
}

impl Array {
    pub(super) fn new() -> Array {
        Array { charge: Charge::new(HEADER_BYTES), depth: 1, items: Vec::new() }
    }

    pub(super) fn push(&mut self, item: Value) {
        self.charge.grow(ITEM_BYTES);
        self.depth = self.depth.max(item.depth_of_parent());
        self.items.push(item);
    }

    pub(super) fn replace(&mut self, position: usize, item: Value) -> Value {
        self.depth = self.depth.max(item.depth_of_parent());
        std::mem::replace(&mut self.items[position], item)
    }
}

impl Deref for Array {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

#[derive(Clone)]
pub(super) struct Object {
    charge: Charge,
    /// At least that of the deepest value, plus one.
    depth: usize,
    members: IndexMap<Text, Value>,
}

impl Object {
    pub(super) fn new() -> Object {
        Object { charge: Charge::new(2 * HEADER_BYTES), depth: 1, members: IndexMap::new() }
    }

    /// Gives the value that the key had. A key that is there already keeps its place.
    pub(super) fn insert(&mut self, key: Text, value: Value) -> Option<Value> {
        meter::read(&key);
        self.depth = self.depth.max(value.depth_of_parent());
        let old = self.members.insert(key, value);
        if old.is_none() {
            self.charge.grow(MEMBER_BYTES);
        }
        old
    }

    pub(super) fn remove(&mut self, key: &str) {
        // The later members move up, and each is found again in the table.
        meter::spend(self.members.len() / 8);
        self.members.shift_remove(key);
    }

    /// The keys in order, and then their values: jq compares objects by these two.
    fn sorted(&self) -> (Vec<Value>, Vec<Value>) {
        let members = self.iter().map(|(key, value)| (Value::String(key.clone()), value.clone()));
        let mut members: Vec<_> = members.collect();
        members.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        members.into_iter().unzip()
    }
}

impl Deref for Object {
    type Target = IndexMap<Text, Value>;

    fn deref(&self) -> &Self::Target {
        &self.members
    }
}

impl From<Array> for Value {
    fn from(array: Array) -> Value {
        Value::Array(Rc::new(array))
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Value {
        Value::Object(Rc::new(object))
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        let mut array = Array::new();
        for item in items {
            array.push(item);
        }
        array.into()
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Value) -> Ordering {
        meter::spend(1);
        let by_kind = self.kind().cmp(&other.kind());
        match (self, other) {
            (Value::Number(_), text) | (text, Value::Number(_)) if text.is_quoted_number() => {
                Doubt::ComparedWithDigits.raise();
                by_kind
            }
            _ if by_kind.is_ne() => by_kind,
            (Value::Boolean(a), Value::Boolean(b)) => a.cmp(b),
            (Value::Number(a), Value::Number(b)) => a.compare(b),
            (Value::String(a), Value::String(b)) => {
                meter::read(if a.len() < b.len() { a } else { b });
                (**a).cmp(b)
            }
            (Value::Array(a), Value::Array(b)) => a.iter().cmp(b.iter()),
            (Value::Object(a), Value::Object(b)) if a.is_empty() || b.is_empty() => {
                a.len().cmp(&b.len())
            }
            (Value::Object(a), Value::Object(b)) => a.sorted().cmp(&b.sorted()),
            (Value::Stored(_), _) | (_, Value::Stored(_)) => {
                self.clone().open().cmp(&other.clone().open())
            }
            _ => Ordering::Equal,
        }
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Value) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Value {}
