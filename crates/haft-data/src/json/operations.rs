//! The seven operations.

use haft_wording::{clip, count, list, nearest, one_line};

use super::{
    document::{Kind, Node},
    parser,
    path::{Path, Selector},
    print::{self, List},
    select::{Selection, Visit, all},
    value::unquote,
};
use crate::{
    error::{Error, Result},
    text::check_result,
};

/// How many keys an error lists, and among how many it looks for the one that was meant.
const SHOWN_KEYS: usize = 20;
const COMPARED_KEYS: usize = 1000;

/// What a path selects: one value or, if it could select several, an array of them.
pub(super) struct Target<'a> {
    pub(super) selection: &'a Selection<'a>,
    pub(super) path: &'a Path<'a>,
}

impl<'a> Target<'a> {
    pub(super) fn get(&self, unquoted: bool) -> Result<String> {
        if !self.path.is_standard
            && let Some(node) = self.one()?
        {
            if unquoted && node.kind() == Kind::String {
                check_result(node.token())?;
                return Ok(unquote(node.token()).into_owned());
            }
            return print::one(node);
        }
        let mut found = List::default();
        self.each(&mut |node| {
            found.push(node)?;
            Ok(true)
        })?;
        Ok(found.finish())
    }

    pub(super) fn map(&self, field: &str) -> Result<String> {
        let (_, values) = self.with_field(field, |_, value| value)?;
        let heading = format!("Extracted {} values for field '{field}':", values.count);
        Ok(format!("{heading}\n{}", values.finish()))
    }

    pub(super) fn filter(&self, field: &str) -> Result<String> {
        let (total, kept) = self.with_field(field, |item, _| item)?;
        let heading =
            format!("Filtered {total} items to {} items with field '{field}':", kept.count);
        Ok(format!("{heading}\n{}", kept.finish()))
    }

    pub(super) fn keys(&self) -> Result<String> {
        let many = "`keys` needs a path to one object, with no `*`, `..`, slice or filter.";
        let object = self.one()?.ok_or_else(|| Error::invalid(many))?;
        self.require(object, &[Kind::Object], "an object")?;
        let mut keys = List::default();
        for value in object.children() {
            keys.push(value.key())?;
        }
        Ok(keys.finish())
    }

    pub(super) fn values(&self) -> Result<String> {
        let mut values = List::default();
        self.items(&[Kind::Object, Kind::Array], "an object or an array", &mut |value| {
            values.push(value)?;
            Ok(true)
        })?;
        Ok(values.finish())
    }

    pub(super) fn exists(&self) -> Result<String> {
        let mut exists = false;
        self.each(&mut |_| {
            exists = true;
            Ok(false)
        })?;
        Ok(exists.to_string())
    }

    /// With nothing expected, it is enough that the JSON is valid and the value is there.
    pub(super) fn validate(&self, expected: Option<Kind>) -> Result<String> {
        let kind = self.one()?.map_or(Kind::Array, Node::kind);
        Ok(match expected.filter(|&expected| expected != kind) {
            None => format!("true - Value is of type '{}'", kind.name()),
            Some(other) => {
                format!("false - Value is of type '{}', expected '{}'", kind.name(), other.name())
            }
        })
    }

    /// Counts the items, and lists what `pick` makes of each one that has `field` and of its value.
    fn with_field(
        &self,
        field: &str,
        pick: fn(Node<'a>, Node<'a>) -> Node<'a>,
    ) -> Result<(usize, List)> {
        // A field is a key. Failing that, it may be a path such as `address.city`.
        let nested = parser::parse(field).ok().filter(|_| field.contains(['.', '[']));
        let mut total = 0;
        let mut picked = List::default();
        self.items(&[Kind::Array], "an array", &mut |item| {
            let mut value = self.selection.member(item, field)?;
            if let (None, Some(path)) = (value, &nested) {
                self.selection.each(item, &path.segments, &mut |first| {
                    value = Some(first);
                    Ok(false)
                })?;
            }
            total += 1;
            if let Some(value) = value {
                picked.push(pick(item, value))?;
            }
            Ok(true)
        })?;
        if picked.count == 0 && field.contains(['<', '>', '=']) {
            return Err(Error::invalid(format!(
                "No item has the key `{}`: `field` is a name, and not a condition. To compare, use `get` with a `path` such as `$.people[?@.age>26]`.",
                one_line(&clip(field, 80))
            )));
        }
        Ok((total, picked))
    }

    /// Visits the children of the one value, or else each of the several.
    fn items(&self, kinds: &[Kind], wanted: &str, visit: Visit<'_, 'a>) -> Result<bool> {
        match self.one()? {
            Some(node) => {
                self.require(node, kinds, wanted)?;
                all(node.children(), visit)
            }
            None => self.each(visit),
        }
    }

    fn each(&self, visit: Visit<'_, 'a>) -> Result<bool> {
        self.selection.each(self.selection.root, &self.path.segments, visit)
    }

    /// The one value, or `None` if the path could select several.
    ///
    /// It is an error if the path breaks off before it spreads out, which is most likely a slip.
    fn one(&self) -> Result<Option<Node<'a>>> {
        let mut node = self.selection.root;
        for segment in &self.path.segments {
            let Some(selector) = segment.singular() else { return Ok(None) };
            let child = self.selection.child(node, selector)?;
            node = child.ok_or_else(|| self.missing(node, selector, segment.start))?;
        }
        Ok(Some(node))
    }

    fn require(&self, node: Node<'a>, kinds: &[Kind], wanted: &str) -> Result<()> {
        if kinds.contains(&node.kind()) {
            return Ok(());
        }
        let place = self.place(self.path.source.len());
        Err(Error::invalid(format!(
            "The operation needs {wanted}, but {place} is {}.",
            describe(node)
        )))
    }

    fn missing(&self, parent: Node<'a>, selector: &Selector, start: usize) -> Error {
        let path = self.place(self.path.source.len());
        let place = self.place(start);
        let error =
            Error::not_found(format!("Nothing is at {path}: {place} is {}.", describe(parent)));
        let (Selector::Name(name) | Selector::NameOrIndex(name)) = selector else { return error };
        match parent.kind() {
            Kind::Array if name.parse::<i64>().is_err() => {
                error.with_hint("To look in each item, put `[*]` after the array.")
            }
            Kind::Object => {
                let keys: Vec<_> = keys(parent).take(COMPARED_KEYS).collect();
                let rest = self.path.source[start..].trim_start_matches('.');
                let is_split = |key: &&String| {
                    key.len() > name.len() && key.contains(['.', '[']) && rest.starts_with(&**key)
                };
                if let Some(key) = keys.iter().find(is_split) {
                    return error.with_hint(format_args!("Write the key `{key}` as `['{key}']`."));
                }
                match nearest(name, keys.iter().map(|key| &**key)) {
                    Some(key) => error.with_hint(format_args!("Did you mean `{key}`?")),
                    None => error,
                }
            }
            _ => error,
        }
    }

    /// Names the place where the path has got to at the offset `end`.
    fn place(&self, end: usize) -> String {
        match &self.path.source[..end] {
            "" | "." | "$" => "the top level".to_owned(),
            path => format!("`{}`", one_line(&clip(path, 200))),
        }
    }
}

/// The keys of an object, fit for a message.
fn keys(object: Node<'_>) -> impl Iterator<Item = String> {
    object.children().map(|value| one_line(&clip(&unquote(value.key().token()), 80)).into_owned())
}

fn describe(node: Node<'_>) -> String {
    match (node.kind(), node.children().len()) {
        (Kind::Object, 0) => "an empty object".to_owned(),
        (Kind::Object, _) => {
            format!("an object with {}", list(keys(node).map(|key| format!("`{key}`")), SHOWN_KEYS))
        }
        (Kind::Array, items) => format!("an array of {}", count(items, "item")),
        (Kind::Null, _) => "null".to_owned(),
        (kind, _) => format!("a {}", kind.name()),
    }
}
