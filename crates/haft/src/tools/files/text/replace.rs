//! Replacing one piece of text with another, as `edit` and SEARCH/REPLACE blocks do.

use std::ops::Range;

use super::{Finder, View, ambiguous, endings, not_found};
use crate::{Plan, Result};

/// How many matches are enough to know that there are too many.
const ENOUGH: usize = 1000;

/// What a match must cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Span {
    Anything,
    /// `old` ends in a line feed, and must start where a line does.
    WholeLines,
}

/// A match, and what is to take its place.
pub struct Found {
    pub range: Range<usize>,
    pub new: Vec<u8>,
    /// For the model, if the match was not exact.
    pub note: Option<String>,
}

/// Finds the places that `old` could mean at or after `from`: the exact ones, or else loose ones.
pub fn find(finder: &Finder<'_>, old: &[u8], new: &[u8], span: Span, from: usize) -> Vec<Found> {
    let view = finder.view;
    let spans = |start| span == Span::Anything || view.starts_line(start);
    let exact = finder.exact(old, from).filter(|&start| spans(start));
    // Each match is given its own copy of `new`, so a long one allows fewer.
    let most = ENOUGH.min((64 << 20) / (old.len() + new.len()).max(1)).max(2);
    let exact =
        exact.map(|start| Found { range: start..start + old.len(), new: new.to_vec(), note: None });
    let exact: Vec<Found> = exact.take(most).collect();
    if !exact.is_empty() {
        return exact;
    }
    let loose =
        finder.loose(old, new, from).filter(|found| spans(found.range.start)).take(most.min(50));
    let loose = loose.map(|found| {
        let how = match found.is_reindented() {
            true => "with other indentation, so the new text was re-indented to fit",
            false => "apart from trailing space, quotes or dashes",
        };
        let note = format!("Line {} matched {how}.", view.line_number(found.range.start));
        Found { new: found.fit(view, old, new), range: found.range, note: Some(note) }
    });
    loose.collect()
}

/// The text after a replacement, how many places changed, and any remark for the model.
type Replaced = (Vec<u8>, usize, Option<String>);

/// Replaces the one match of `old`, or every exact one if `all`.
pub fn replace(
    text: &[u8],
    old: &str,
    new: &str,
    all: bool,
    span: Span,
    plan: &Plan<'_>,
) -> Result<Replaced> {
    let (old, new) = (endings::normalize(old), new.replace("\r\n", "\n"));
    let (old, new) = (old.as_bytes(), new.as_bytes());
    let attempt = |text: &[u8], old: &[u8], new: &[u8], span| -> Result<Option<Replaced>> {
        let view = View::new(text);
        let mut places = 0;
        if all && memchr::memmem::find(&view.bytes, old).is_some() {
            let starts = memchr::memmem::find_iter(&view.bytes, old).inspect(|_| places += 1);
            let text = view.splice(starts.map(|start| (start..start + old.len(), new)), plan)?;
            return Ok(Some((text, places, None)));
        }
        match &mut find(&Finder::new(&view), old, new, span, 0)[..] {
            [] => Ok(None),
            [only] => Ok(Some((
                view.splice([(only.range.clone(), &only.new)], plan)?,
                1,
                only.note.take(),
            ))),
            several => Err(ambiguous(&view, several)),
        }
    };

    // A model need not know that the last line has no ending.
    let open_ended =
        old.ends_with(b"\n") && !text.is_empty() && !matches!(text.last(), Some(b'\n' | b'\r'));
    let exact_as_it_is = span == Span::Anything && !all && open_ended && {
        memchr::memmem::find(&View::new(text).bytes, old).is_some()
    };
    let mut replaced = match open_ended && !exact_as_it_is {
        true => {
            let closed = [text, endings::last(text).unwrap_or(b"\n")].concat();
            attempt(&closed, old, new, span)?.map(|(text, n, note)| (reopen(text), n, note))
        }
        false => attempt(text, old, new, span)?,
    };
    // A block may also quote only a part of a line.
    if let (None, Span::WholeLines, Some(part @ [_, ..])) =
        (&replaced, span, old.strip_suffix(b"\n"))
    {
        replaced = attempt(text, part, new.strip_suffix(b"\n").unwrap_or(new), Span::Anything)?;
    }
    replaced.ok_or_else(|| not_found(&View::new(text), old, new))
}

/// Takes the ending off the last line again.
pub fn reopen(mut text: Vec<u8>) -> Vec<u8> {
    let endings: [&[u8]; 3] = [b"\r\n", b"\n", b"\r"];
    let ending = endings.into_iter().find(|ending| text.ends_with(ending));
    text.truncate(text.len() - ending.map_or(0, <[u8]>::len));
    text
}
