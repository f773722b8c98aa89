//! Finding what a path selects.
//!
//! Each value goes on to the next segment as soon as it is found, so no list of them is ever kept.

use std::{
    cell::{Cell, RefCell},
    cmp::Ordering,
    collections::HashMap,
};

use haft_wording::{clip, one_line};
use regex::{Regex, RegexBuilder};

use super::{
    document::{Children, Kind, Node},
    lookups::Lookups,
    path::{Comparison, Operand, Query, Segment, Selector, Test},
    value::{BYTES_PER_STEP, Value, unquote},
};
use crate::{
    budget::Budget,
    error::{Error, Result},
};

/// The steps that it takes to compile a pattern.
const STEPS_TO_COMPILE: usize = 20_000;
/// How many compiled patterns are cached. Patterns can come from the document, one for each value.
const MAX_KEPT_PATTERNS: usize = 32;

/// Takes a value, and says whether it wants more.
pub(super) type Visit<'v, 'a> = &'v mut dyn FnMut(Node<'a>) -> Result<bool>;

/// Compiled patterns by their source, with `None` for one that is not valid.
type PatternCache = RefCell<HashMap<String, Option<Regex>>>;

/// Runs paths against one document, within one budget.
pub(super) struct Selection<'a> {
    pub(super) root: Node<'a>,
    budget: &'a Budget<'a>,
    /// The patterns of `match`, which are anchored at both ends.
    match_patterns: PatternCache,
    search_patterns: PatternCache,
    /// A warning about the first pattern that was not valid.
    note: RefCell<Option<String>>,
    pub(super) lookups: Lookups,
    /// Whether a number was compared with a number in quotes.
    pub(super) compared_with_digits: Cell<bool>,
}

impl<'a> Selection<'a> {
    pub(super) fn new(root: Node<'a>, budget: &'a Budget<'a>) -> Selection<'a> {
        Selection {
            root,
            budget,
            match_patterns: PatternCache::default(),
            search_patterns: PatternCache::default(),
            note: RefCell::default(),
            lookups: Lookups::default(),
            compared_with_digits: Cell::new(false),
        }
    }

    pub(super) fn take_note(&self) -> Option<String> {
        self.note.take()
    }

    /// The first value that `segments` select from the root.
    pub(super) fn first(&self, segments: &[Segment]) -> Result<Option<Node<'a>>> {
        let mut first = None;
        self.each(self.root, segments, &mut |node| {
            first = Some(node);
            Ok(false)
        })?;
        Ok(first)
    }

    /// Visits what `segments` select from `node`, and says whether the visitor still wants more.
    pub(super) fn each(
        &self,
        node: Node<'a>,
        segments: &[Segment],
        visit: Visit<'_, 'a>,
    ) -> Result<bool> {
        self.budget.spend(1)?;
        let Some((segment, rest)) = segments.split_first() else { return visit(node) };
        let mut next = Some(node);
        let mut pending = Vec::new();
        while let Some(node) = next {
            for selector in &segment.selectors {
                if !self.select(node, selector, &mut |found| self.each(found, rest, visit))? {
                    return Ok(false);
                }
            }
            if segment.descends {
                pending.push(node.children());
            }
            next = next_descendant(&mut pending);
        }
        Ok(true)
    }

    /// What a selector of at most one value selects.
    pub(super) fn child(&self, node: Node<'a>, selector: &Selector) -> Result<Option<Node<'a>>> {
        let item = |index: i64| {
            let items = node.children();
            let from = if index < 0 { items.len() as i64 } else { 0 };
            items.get(usize::try_from(from + index).ok()?)
        };
        match (selector, node.kind()) {
            (Selector::Name(name) | Selector::NameOrIndex(name), Kind::Object) => {
                self.member(node, name)
            }
            (Selector::NameOrIndex(name), Kind::Array) if let Ok(index) = name.parse() => {
                Ok(item(index))
            }
            (Selector::Name(name) | Selector::NameOrIndex(name), Kind::Array) => {
                self.lookups.record(node, name, false);
                Ok(None)
            }
            (Selector::Index(index), Kind::Array) => Ok(item(*index)),
            _ => Ok(None),
        }
    }

    /// Of several members with one name, the last counts, as it does for most parsers.
    pub(super) fn member(&self, object: Node<'a>, name: &str) -> Result<Option<Node<'a>>> {
        if object.kind() == Kind::Object {
            for value in object.children().rev() {
                let key = value.key().token();
                self.budget.spend(1 + key.len() / BYTES_PER_STEP)?;
                if unquote(key) == name {
                    self.lookups.record(object, name, true);
                    return Ok(Some(value));
                }
            }
            self.lookups.record(object, name, false);
        }
        Ok(None)
    }

    fn select(&self, node: Node<'a>, selector: &Selector, visit: Visit<'_, 'a>) -> Result<bool> {
        self.budget.spend(1)?;
        let children = node.children();
        match *selector {
            Selector::Wildcard => all(children, visit),
            Selector::Filter(ref test) => {
                all(children, |child| Ok(!self.holds(test, child)? || visit(child)?))
            }
            Selector::Slice { start, end, step } if node.kind() == Kind::Array => all(
                slice(start, end, step, children.len()).filter_map(|at| children.get(at)),
                visit,
            ),
            _ => all(self.child(node, selector)?, visit),
        }
    }

    fn query(&self, query: &Query, current: Node<'a>, visit: Visit<'_, 'a>) -> Result<bool> {
        self.each(if query.from_root { self.root } else { current }, &query.segments, visit)
    }

    fn holds(&self, test: &Test, current: Node<'a>) -> Result<bool> {
        self.budget.spend(1)?;
        let value = |operand| self.operand(operand, current);
        match test {
            Test::All(tests) => all(tests, |test| self.holds(test, current)),
            Test::Any(tests) => Ok(!all(tests, |test| Ok(!self.holds(test, current)?))?),
            Test::Not(test) => Ok(!self.holds(test, current)?),
            Test::Exists(query) => Ok(!self.query(query, current, &mut |_| Ok(false))?),
            Test::Compare(left, comparison, right) => {
                self.compare(value(left)?, *comparison, value(right)?)
            }
            Test::Matches { text, pattern, whole } => match (value(text)?, value(pattern)?) {
                (Some(Value::String(text)), Some(Value::String(pattern))) => {
                    self.matches(&text, &pattern, *whole)
                }
                _ => Ok(false),
            },
        }
    }

    fn operand(&self, operand: &Operand, current: Node<'a>) -> Result<Option<Value<'a>>> {
        let mut count = 0;
        let mut last = None;
        let mut tally = |query, most: usize| {
            self.query(query, current, &mut |node| {
                count += 1;
                last = Some(node);
                Ok(count < most)
            })
        };
        let value = match operand {
            Operand::Literal(value) => Some(value.clone()),
            Operand::Only(query) => {
                tally(query, 2)?;
                if count == 1 { last.map(Value::of) } else { None }
            }
            Operand::Count(query) => {
                tally(query, usize::MAX)?;
                Some(Value::count(count))
            }
            Operand::Length(operand) => match self.operand(operand, current)? {
                Some(Value::String(text)) => Some(Value::count(text.chars().count())),
                Some(Value::Array(node) | Value::Object(node)) => {
                    Some(Value::count(node.children().len()))
                }
                _ => None,
            },
        };
        self.budget.spend(value.as_ref().map_or(0, Value::cost))?;
        Ok(value)
    }

    fn compare(
        &self,
        a: Option<Value<'a>>,
        comparison: Comparison,
        b: Option<Value<'a>>,
    ) -> Result<bool> {
        let order = match (&a, &b) {
            (Some(a), Some(b)) => a.order(b),
            _ => None,
        };
        if let (Some(Value::Number(_)), Some(Value::String(text)))
        | (Some(Value::String(text)), Some(Value::Number(_))) = (&a, &b)
            && text.parse::<f64>().is_ok()
        {
            self.compared_with_digits.set(true);
        }
        let equal = || match (&a, &b, order) {
            (_, _, Some(order)) => Ok(order.is_eq()),
            (Some(a), Some(b), _) => self.equal(a, b),
            _ => Ok(a.is_none() && b.is_none()),
        };
        Ok(match comparison {
            Comparison::Equal => equal()?,
            Comparison::Unequal => !equal()?,
            Comparison::Less => order == Some(Ordering::Less),
            Comparison::Greater => order == Some(Ordering::Greater),
            Comparison::AtMost => order == Some(Ordering::Less) || equal()?,
            Comparison::AtLeast => order == Some(Ordering::Greater) || equal()?,
        })
    }

    fn equal(&self, a: &Value<'a>, b: &Value<'a>) -> Result<bool> {
        self.budget.spend(a.cost() + b.cost())?;
        let same = |a, b| self.equal(&Value::of(a), &Value::of(b));
        let same_size = |a: Node<'a>, b: Node<'a>| a.children().len() == b.children().len();
        match (a, b) {
            (Value::Null, Value::Null) => Ok(true),
            (Value::Boolean(a), Value::Boolean(b)) => Ok(a == b),
            (&Value::Array(a), &Value::Array(b)) if same_size(a, b) => {
                all(a.children().zip(b.children()), |(a, b)| same(a, b))
            }
            (&Value::Object(a), &Value::Object(b)) if same_size(a, b) => {
                all(a.children(), |value| {
                    let key = unquote(value.key().token());
                    self.budget.spend(key.len() / BYTES_PER_STEP)?;
                    self.member(b, &key)?.map_or(Ok(false), |other| same(value, other))
                })
            }
            _ => Ok(a.order(b) == Some(Ordering::Equal)),
        }
    }

    fn matches(&self, text: &str, pattern: &str, whole: bool) -> Result<bool> {
        let cache = if whole { &self.match_patterns } else { &self.search_patterns };
        let mut patterns = cache.borrow_mut();
        if !patterns.contains_key(pattern) {
            self.budget.spend(STEPS_TO_COMPILE)?;
            if patterns.len() == MAX_KEPT_PATTERNS {
                patterns.clear();
            }
            patterns.insert(pattern.to_owned(), self.compile(pattern, whole)?);
        }
        Ok(patterns[pattern].as_ref().is_some_and(|regex| regex.is_match(text)))
    }

    fn compile(&self, pattern: &str, whole: bool) -> Result<Option<Regex>> {
        // In the RFC's patterns, `.` matches neither kind of line ending.
        let build = |pattern: &str| RegexBuilder::new(pattern).crlf(true).build();
        let anchor = |regex| if whole { build(&format!(r"\A(?:{pattern})\z")) } else { Ok(regex) };
        let shown = one_line(&clip(pattern, 40)).into_owned();
        match build(pattern).and_then(anchor) {
            Ok(regex) => Ok(Some(regex)),
            Err(regex::Error::CompiledTooBig(_)) => {
                Err(Error::limit(format!("The pattern `{shown}` is too large. Lower its counts.")))
            }
            // The RFC makes this no error, but silence would pass for "nothing is like that".
            Err(_) => {
                self.note.borrow_mut().get_or_insert_with(|| {
                    format!("The pattern `{shown}` is not valid, so it matched nothing.")
                });
                Ok(None)
            }
        }
    }
}

/// The next node of a depth-first walk. `pending` has the children yet to visit at each depth.
fn next_descendant<'a>(pending: &mut Vec<Children<'a>>) -> Option<Node<'a>> {
    loop {
        if let Some(node) = pending.last_mut()?.next() {
            return Some(node);
        }
        pending.pop();
    }
}

/// Like [`Iterator::all`], with a test that can fail.
pub(super) fn all<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(T) -> Result<bool>,
) -> Result<bool> {
    for item in items {
        if !test(item)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The positions in a slice of an array, as Python has them. A step of zero gives none.
fn slice(
    start: Option<i64>,
    end: Option<i64>,
    step: i64,
    length: usize,
) -> impl Iterator<Item = usize> {
    let length = length as i64;
    let (low, high) = if step < 0 { (-1, length - 1) } else { (0, length) };
    let bound = |index: i64| (if index < 0 { index + length } else { index }).clamp(low, high);
    let (first, beyond) = if step < 0 { (high, low) } else { (low, high) };
    let end = end.map_or(beyond, bound);
    std::iter::successors(Some(start.map_or(first, bound)), move |at| Some(at + step))
        .take_while(move |at| (end - at) * step.signum() > 0)
        .map(|at| at as usize)
}
