//! Replacing one piece of text with another, as `edit` and SEARCH/REPLACE blocks do.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use bstr::ByteSlice;

use super::{Document, Finder, View, accents, ambiguous, endings, indent, not_found};
use crate::{Error, Plan, Result};

const REINDENTED: &str = "with other indentation, so the new text was re-indented to fit";

/// The most exact and the most loose matches that are gathered, and the memory that they may take.
const MAX_MATCHES: usize = 1000;
const MAX_LOOSE_MATCHES: usize = 50;
const MAX_MATCH_BYTES: usize = 64 << 20;

/// What a match must cover.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Span {
    Anything,
    /// `old` ends in a line feed, and must start where a line does.
    WholeLines,
    /// A part of a line, which neither starts nor ends within a word.
    Words,
}

impl Span {
    fn fits(self, view: &View<'_>, range: Range<usize>) -> bool {
        let in_word = |at: usize| {
            view.bytes.get(at).is_some_and(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let splits = |at: usize| at > 0 && in_word(at - 1) && in_word(at);
        match self {
            Span::Anything => true,
            Span::WholeLines => view.starts_line(range.start),
            Span::Words => !splits(range.start) && !splits(range.end),
        }
    }
}

/// A match, and what is to take its place.
pub(crate) struct Found {
    pub range: Range<usize>,
    pub new: Vec<u8>,
    /// For the model, if the match was not exact.
    pub note: Option<String>,
}

/// Finds the places that `old` could mean at or after `from`: the exact ones, or else loose ones.
pub(crate) fn find(
    finder: &Finder<'_>,
    old: &[u8],
    new: &[u8],
    span: Span,
    from: usize,
) -> Vec<Found> {
    let view = finder.view;
    let starts = finder.exact(old, from).filter(|&start| span.fits(view, start..start + old.len()));
    let exact: Vec<Found> =
        starts.take(enough(old, new)).map(|start| exactly(view, start, old, new)).collect();
    if exact.is_empty() { find_loosely(finder, old, new, span, from) } else { exact }
}

/// Finds the loose matches, which include the exact ones.
pub(crate) fn find_loosely(
    finder: &Finder<'_>,
    old: &[u8],
    new: &[u8],
    span: Span,
    from: usize,
) -> Vec<Found> {
    let view = finder.view;
    let loose = finder.loose(old, new, from).filter(|found| span.fits(view, found.range.clone()));
    let loose = loose.take(enough(old, new).min(MAX_LOOSE_MATCHES)).map(|found| {
        let how = if found.is_reindented() {
            REINDENTED
        } else {
            "apart from trailing space, quotes, dashes or how accents are stored"
        };
        let note = format!("Line {} matched {how}.", view.line_number(found.range.start));
        Found { new: found.fit(view, old, new), range: found.range, note: Some(note) }
    });
    loose.collect()
}

/// How many matches show that there are too many. Each has its own copy of `new`.
fn enough(old: &[u8], new: &[u8]) -> usize {
    (MAX_MATCH_BYTES / (old.len() + new.len()).max(1)).clamp(2, MAX_MATCHES)
}

fn exactly(view: &View<'_>, start: usize, old: &[u8], new: &[u8]) -> Found {
    let range = start..start + old.len();
    // One line with too little indentation matches too, and what is added to it needs the rest.
    let depth =
        view.bytes[..start].iter().rev().take_while(|byte| matches!(byte, b' ' | b'\t')).count();
    let shallow = depth > 0 && view.starts_line(start - depth) && !indent::of(old).is_empty();
    if !shallow || old.trim_end().contains(&b'\n') || !new.trim_end().contains(&b'\n') {
        return Found { range, new: new.to_vec(), note: None };
    }
    let mut indented = Vec::new();
    for (index, line) in new.lines_with_terminator().enumerate() {
        if index > 0 && !line.trim().is_empty() {
            indented.extend_from_slice(&view.bytes[start - depth..start]);
        }
        indented.extend_from_slice(line);
    }
    let note = format!("Line {} matched {REINDENTED}.", view.line_number(start));
    Found { range, new: indented, note: Some(note) }
}

/// Whether a match is only a part of the new text, as `port = 80` is once it says `port = 8080`.
fn is_made_already(
    view: &View<'_>,
    range: &Range<usize>,
    old: &[u8],
    new: &[u8],
    span: Span,
) -> bool {
    let inside_new = |offset| {
        range.start.checked_sub(offset).is_some_and(|at| view.bytes[at..].starts_with(new))
    };
    let suspect = span == Span::Words || !Span::Words.fits(view, range.clone());
    suspect && new.len() > old.len() && new.find_iter(old).take(100).any(inside_new)
}

/// The outcome of a replacement.
pub(crate) struct Replaced {
    pub text: Vec<u8>,
    /// How many places changed.
    pub places: usize,
    /// For the model, if the match was not exact.
    pub note: Option<String>,
}

/// Replaces the one match of `old`, or every exact one if `all`.
pub(crate) fn replace(
    document: &Document<'_>,
    old: &str,
    new: &str,
    all: bool,
    span: Span,
    plan: &Plan<'_>,
) -> Result<Replaced> {
    let text = &*document.body;
    let old = endings::normalize(old);
    let new = new.replace("\r\n", "\n");
    let old = old.as_bytes();
    let new = new.as_bytes();
    let attempt = |text: &[u8], old: &[u8], new: &[u8], span| -> Result<Option<Replaced>> {
        let view = View::new(text).within(document.scope.as_ref());
        if all && let Some(replaced) = replace_all(&view, old, new, plan)? {
            return Ok(Some(replaced));
        }
        match &mut find(&Finder::new(&view), old, new, span, 0)[..] {
            [] => Ok(None),
            [only] if is_made_already(&view, &only.range, old, new, span) => Ok(None),
            [only] => {
                let text = view.splice([(only.range.clone(), &only.new)], plan)?;
                Ok(Some(Replaced { text, places: 1, note: only.note.take() }))
            }
            several => Err(ambiguous(&view, several.iter().map(|found| found.range.start))),
        }
    };

    // A model need not know that the last line has no ending.
    let open_ended =
        old.ends_with(b"\n") && !text.is_empty() && !matches!(text.last(), Some(b'\n' | b'\r'));
    let exact_as_it_is = span == Span::Anything && !all && open_ended && {
        memchr::memmem::find(&View::new(text).bytes, old).is_some()
    };
    let mut replaced = if open_ended && !exact_as_it_is {
        let closed = [text, endings::last(text).unwrap_or(b"\n")].concat();
        attempt(&closed, old, new, span)?.map(|it| Replaced { text: reopen(it.text), ..it })
    } else {
        attempt(text, old, new, span)?
    };
    // A block may also quote only a part of a line.
    if replaced.is_none()
        && span == Span::WholeLines
        && let Some(part @ [_, ..]) = old.strip_suffix(b"\n")
    {
        replaced = attempt(text, part, new.strip_suffix(b"\n").unwrap_or(new), Span::Words)?;
        if let Some(Replaced { note, .. }) = &mut replaced {
            note.get_or_insert("SEARCH matched only a part of a line.".to_owned());
        }
    }
    replaced.ok_or_else(|| not_found(&View::new(text), old, new))
}

/// Replaces every match that is exact but for the form of its accents, if there is any.
fn replace_all(
    view: &View<'_>,
    old: &[u8],
    new: &[u8],
    plan: &Plan<'_>,
) -> Result<Option<Replaced>> {
    let forms = accents::forms(old);
    let news: Vec<_> = forms.iter().map(|form| accents::conform(new, old, form)).collect();
    let searcher;
    let matches: Box<dyn Iterator<Item = (usize, usize)>> = if forms.len() == 1 {
        Box::new(memchr::memmem::find_iter(&view.bytes, old).map(|start| (start, 0)))
    } else {
        let built = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&forms);
        searcher = built.map_err(|_| Error::limit("`old` is too long."))?;
        Box::new(searcher.find_iter(&*view.bytes).map(|it| (it.start(), it.pattern().as_usize())))
    };
    let admits = view.admits(old);
    let mut places = 0;
    let mut note = None;
    let edits = matches.filter_map(|(start, form)| {
        let range = Some(start..start + forms[form].len()).filter(&admits)?;
        places += 1;
        if form > 0 {
            note = Some("Some text matched apart from how its accents are stored.");
        }
        Some((range, &news[form]))
    });
    let text = view.splice(edits, plan)?;
    Ok((places > 0).then(|| Replaced { text, places, note: note.map(str::to_owned) }))
}

/// Takes the ending off the last line again.
pub(crate) fn reopen(mut text: Vec<u8>) -> Vec<u8> {
    let endings: [&[u8]; 3] = [b"\r\n", b"\n", b"\r"];
    let ending = endings.into_iter().find(|ending| text.ends_with(ending));
    text.truncate(text.len() - ending.map_or(0, <[u8]>::len));
    text
}
