//! The seven operations.

use haft_wording::{clip, nearest, one_line};

use super::{
    document::{Kind, Node},
    jq::Subject,
    lookups::{COMPARED_KEYS, LOOK_IN_EACH, describe, keys},
    parser,
    path::{Path, Selector},
    print::{self, List},
    select::{Selection, Visit, all},
    value::unquote,
};
use crate::{
    answer::Answer,
    error::{Error, Result},
    text::check_result,
};

/// What to do with the value that a path selects.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// Prints it.
    Get,
    /// Takes this field from each of its items. A jq filter needs none.
    Map(Option<&'a str>),
    /// Keeps those of its items that have this field. A jq filter needs none.
    Filter(Option<&'a str>),
    /// Lists its keys.
    Keys,
    /// Lists its values or items.
    Values,
    /// Says whether it is there.
    Exists,
    /// Says what kind it is, and whether that is the one expected.
    Validate(Option<Kind>),
}

/// What a path selects: one value or, if it could select several, an array of them.
pub(super) struct Target<'a> {
    pub(super) selection: &'a Selection<'a>,
    pub(super) path: &'a Path<'a>,
}

impl<'a> Target<'a> {
    pub(super) fn apply(&self, operation: Operation<'_>, unquoted: bool) -> Result<String> {
        match operation {
            Operation::Get => self.get(unquoted),
            Operation::Map(Some(field)) => self.map(field),
            Operation::Filter(Some(field)) => self.filter(field),
            Operation::Map(None) | Operation::Filter(None) => {
                Err(Error::invalid("`map` and `filter` need `field`, a key that the items have."))
            }
            Operation::Keys => self.keys(),
            Operation::Values => self.values(),
            Operation::Exists => self.exists(),
            Operation::Validate(expected) => self.validate(expected),
        }
    }

    /// The length of the one value. Of several, it is that of each if they are arrays or strings,
    /// and otherwise their number.
    pub(super) fn length(&self) -> Result<Answer> {
        let length = |node: Node<'_>| match node.kind() {
            Kind::String => unquote(node.token()).chars().count(),
            _ => node.children().len(),
        };
        if let Some(node) = self.one()? {
            self.require(node, &[Kind::Array, Kind::Object, Kind::String], "an array")?;
            return Ok(Answer::text(length(node).to_string()));
        }
        let mut count = 0;
        let mut lengths = String::new();
        let mut each_has_one = true;
        self.each(&mut |node| {
            each_has_one &= matches!(node.kind(), Kind::Array | Kind::String);
            if each_has_one {
                lengths += &format!("{}{}", if count == 0 { "" } else { ", " }, length(node));
                check_result(&lengths)?;
            }
            count += 1;
            Ok(true)
        })?;
        if count == 0 || !each_has_one {
            return Ok(Answer::text(count.to_string()));
        }
        let note = format!("That is the length of each value. The path selects {count}.");
        Ok(Answer::text(format!("[{lengths}]")).with_notes([note]))
    }

    /// What the path selects, as the input of a jq filter, if that is no more than `most` values.
    pub(super) fn subject(&self, most: usize) -> Result<Subject> {
        if let Some(node) = self.one()? {
            return Ok(Subject::One(node.place()));
        }
        let mut places = Vec::new();
        self.each(&mut |node| {
            if places.len() == most {
                return Err(Error::limit(
                    "The path selects values many times over. Use fewer `..`.",
                ));
            }
            places.push(node.place());
            Ok(true)
        })?;
        Ok(Subject::Several(places))
    }

    fn get(&self, unquoted: bool) -> Result<String> {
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

    fn map(&self, field: &str) -> Result<String> {
        let (_, values) = self.with_field(field, |_, value| value)?;
        let heading = format!("Extracted {} values for field '{field}':", values.count);
        Ok(format!("{heading}\n{}", values.finish()))
    }

    fn filter(&self, field: &str) -> Result<String> {
        let (total, kept) = self.with_field(field, |item, _| item)?;
        let heading =
            format!("Filtered {total} items to {} items with field '{field}':", kept.count);
        Ok(format!("{heading}\n{}", kept.finish()))
    }

    fn keys(&self) -> Result<String> {
        let many = "`keys` needs a path to one object, with no `*`, `..`, slice or filter.";
        let object = self.one()?.ok_or_else(|| Error::invalid(many))?;
        self.require(object, &[Kind::Object], "an object")?;
        let mut keys = List::default();
        for value in object.children() {
            keys.push(value.key())?;
        }
        Ok(keys.finish())
    }

    fn values(&self) -> Result<String> {
        let mut values = List::default();
        self.items(&[Kind::Object, Kind::Array], "an object or an array", &mut |value| {
            values.push(value)?;
            Ok(true)
        })?;
        Ok(values.finish())
    }

    fn exists(&self) -> Result<String> {
        let mut exists = false;
        self.each(&mut |_| {
            exists = true;
            Ok(false)
        })?;
        Ok(exists.to_string())
    }

    /// With nothing expected, it is enough that the JSON is valid and the value is there.
    fn validate(&self, expected: Option<Kind>) -> Result<String> {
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
        if picked.count == 0 && field.contains(['<', '>', '=', '|', '(']) {
            return Err(Error::invalid(format!(
                "No item has the key `{}`: `field` is a name, and not a condition. To compare, use `get` with a `path` such as `$.people[?@.age>26]` or `.people | map(select(.age>26))`.",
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
            Kind::Array if name.parse::<i64>().is_err() => error.with_hint(LOOK_IN_EACH),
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
