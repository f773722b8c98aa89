//! Telling a path from a jq filter, since one argument takes both.
//!
//! A key can be any text, even `length` or `a | b`. So a path that selects something is a path.

use super::{
    document::{Kind, Node},
    parser,
    path::{Path, Segment, Selector},
    select::Selection,
};
use crate::error::{Error, Result};

/// The builtins that a word alone can mean, on an object that has no such key. Other words, such as
/// `error` and `values`, are more likely keys that are missing.
const BUILTINS_FOR_OBJECTS: &[&str] = &[
    "length",
    "keys",
    "keys_unsorted",
    "to_entries",
    "add",
    "type",
    "paths",
    "leaf_paths",
    "tojson",
    "tostring",
];

/// How many `|` are tried as the end of a path, which can have some in its filters and strings.
const MAX_PIPES: usize = 32;

pub(super) enum Route<'a> {
    Path(Path<'a>),
    /// The length of what the path selects.
    Length(Path<'a>),
    /// A filter. Should it not be valid jq either, it is taken for this path or this error.
    Jq {
        otherwise: Option<Result<Path<'a>>>,
    },
}

/// How to answer `source`. If `prefers_key`, a word alone is never a builtin.
pub(super) fn choose<'a>(
    source: &'a str,
    selection: &Selection<'_>,
    prefers_key: bool,
) -> Result<Route<'a>> {
    let root = selection.root;
    if let Some(before) = source.strip_suffix(".length()").or(source.strip_suffix(".size()"))
        && let Ok(path) = parser::parse(before)
        && !has_operators(&path)
    {
        return Ok(Route::Length(within_lines(path, root)));
    }
    let path = match parser::parse(source) {
        Ok(path) => within_lines(path, root),
        Err(error) if parser::is_standard(source) => return Err(error),
        Err(error) => return Ok(jq_or(source, Err(error))),
    };
    if is_jq_slice(&path) {
        return Ok(jq_or(source, Ok(path)));
    }
    let needs_a_look = has_operators(&path) || is_word(path.source) || ends_in_length(&path);
    if !needs_a_look || selection.first(&path.segments)?.is_some() {
        return Ok(Route::Path(path));
    }
    if has_operators(&path) {
        return Ok(jq_or(source, Ok(path)));
    }
    if is_word(path.source) {
        let may_be_key = root.kind() == Kind::Object || root.is_lines() && is_keylike(path.source);
        let is_builtin = !may_be_key || BUILTINS_FOR_OBJECTS.contains(&path.source);
        let is_jq = is_builtin && !prefers_key;
        return Ok(if is_jq { jq_or(source, Ok(path)) } else { Route::Path(path) });
    }
    let before = path.source.strip_suffix("length").map(|it| it.strip_suffix('.').unwrap_or(it));
    if let Some(Ok(parent)) = before.map(parser::parse) {
        let parent = within_lines(parent, root);
        let found = selection.first(&parent.segments)?.map(Node::kind);
        if matches!(found, Some(Kind::Array | Kind::String)) {
            return Ok(Route::Length(parent));
        }
    }
    Ok(Route::Path(path))
}

/// A path that is not jq and the filter after it, as in `$.items[*].price | add`.
pub(super) fn split_pipe<'a>(source: &'a str, root: Node<'_>) -> Option<(Path<'a>, &'a str)> {
    source.match_indices('|').take(MAX_PIPES).find_map(|(at, _)| {
        let path = parser::parse(source[..at].trim()).ok().filter(|it| !has_operators(it))?;
        Some((within_lines(path, root), source[at + 1..].trim()))
    })
}

fn jq_or<'a>(source: &str, path: Result<Path<'a>, Error>) -> Route<'a> {
    let is_like_jq = source.contains(['|', '(', '{', ';']) && !source.contains("[?");
    Route::Jq { otherwise: (!is_like_jq).then_some(path) }
}

/// A path that starts with a key applies to each of the JSON Lines.
fn within_lines<'a>(mut path: Path<'a>, root: Node<'_>) -> Path<'a> {
    let is_key = match path.segments.first().and_then(Segment::singular) {
        Some(Selector::Name(_)) => true,
        Some(Selector::NameOrIndex(name)) => name.parse::<i64>().is_err(),
        _ => false,
    };
    if is_key && root.is_lines() {
        let each = Segment { selectors: vec![Selector::Wildcard], descends: false, start: 0 };
        path.segments.insert(0, each);
        path.is_per_line = true;
    }
    path
}

/// Whether a name in a plain path has anything that jq would read as an operator.
fn has_operators(path: &Path<'_>) -> bool {
    let mut selectors = path.segments.iter().flat_map(|segment| &segment.selectors);
    selectors.any(|selector| match selector {
        Selector::NameOrIndex(name) => {
            name.ends_with('-') || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        }
        _ => false,
    })
}

fn is_word(source: &str) -> bool {
    source.starts_with(char::is_alphabetic)
        && source.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// Whether a builtin's name is a common key in logs, and of no use on the array of their lines.
fn is_keylike(word: &str) -> bool {
    ["error", "debug", "stderr", "log", "now", "values"].contains(&word)
}

fn ends_in_length(path: &Path<'_>) -> bool {
    let last = path.segments.last().and_then(Segment::singular);
    matches!(last, Some(Selector::Name(name) | Selector::NameOrIndex(name)) if name == "length")
}

/// In jq a slice is one value, where in a path it is each of its items. A leading dot says jq,
/// unless a key follows the slice, which only a path allows.
fn is_jq_slice(path: &Path<'_>) -> bool {
    let is_slice = |it: &Segment| matches!(it.selectors[..], [Selector::Slice { .. }]);
    let Some(at) = path.segments.iter().position(is_slice) else { return false };
    let next = path.segments.get(at + 1).and_then(Segment::singular);
    path.source.starts_with('.')
        && !matches!(next, Some(Selector::Name(_) | Selector::NameOrIndex(_)))
}
