//! Finding text in a view: exactly, or allowing for what models get wrong when they copy it.

use std::{cell::OnceCell, ops::Range};

use bstr::ByteSlice;
use memchr::memmem;
use similar::DiffTag;

use super::{
    View, accents,
    indent::{self, Shift},
};
use crate::workspace::diff;

/// How many bytes of candidates are compared, and how many candidates whatever their size. Text
/// that repeats without end would otherwise make the search quadratic.
const MAX_COMPARED_BYTES: usize = 100_000_000;
const MIN_CANDIDATES: usize = 100;

/// A match that differs in trailing space, uniform indentation, typographic quotes and dashes, or
/// the form of its accents.
pub(crate) struct Loose {
    pub range: Range<usize>,
    shift: Shift,
    /// Whether the match includes the indentation of its first line.
    indented: bool,
}

/// Searches one view, any number of times.
pub(crate) struct Finder<'a> {
    pub view: &'a View<'a>,
    normalized: OnceCell<Normalized>,
}

/// A text with each line trimmed, its quotes and dashes made plain and its accents decomposed.
struct Normalized {
    bytes: Vec<u8>,
    /// Where each line starts in the normalized text and in the text.
    lines: Vec<(usize, usize)>,
}

impl<'a> Finder<'a> {
    pub(crate) fn new(view: &'a View<'a>) -> Finder<'a> {
        Finder { view, normalized: OnceCell::new() }
    }

    /// Where `old` starts, at or after `from`. Matches may overlap.
    pub(crate) fn exact<'b>(
        &'b self,
        old: &'b [u8],
        from: usize,
    ) -> impl Iterator<Item = usize> + 'b {
        let admits = self.view.admits(old);
        occurrences(&self.view.bytes, old, from).filter(move |&at| admits(&(at..at + old.len())))
    }

    /// Where `old` matches loosely, at or after `from`. `new` helps to tell how it is indented.
    pub(crate) fn loose<'b>(
        &'b self,
        old: &'b [u8],
        new: &'b [u8],
        from: usize,
    ) -> impl Iterator<Item = Loose> + 'b {
        let normalized = self.normalized.get_or_init(|| Normalized::of(&self.view.bytes));
        let needle = Normalized::of(old).bytes;
        let line = normalized.lines.partition_point(|&(_, start)| start <= from) - 1;
        let mut next = (!needle.trim().is_empty()).then_some(normalized.lines[line].0);
        let starts = std::iter::from_fn(move || {
            let start = occurrences(&normalized.bytes, &needle, next?).next()?;
            next = Some(start + 1);
            Some(start..start + needle.len())
        });
        let candidates = starts.take((MAX_COMPARED_BYTES / old.len().max(1)).max(MIN_CANDIDATES));
        let splits_letter = |at: usize| accents::continues(&normalized.bytes[at..]);
        let candidates =
            candidates.filter(move |it| !splits_letter(it.start) && !splits_letter(it.end));
        let admits = self.view.admits(old);
        let matches =
            candidates.filter_map(move |matched| self.map_back(normalized, matched, old, new));
        matches.filter(move |found| found.range.start >= from && admits(&found.range))
    }

    /// Takes a match in the normalized text back to the text, if its indentation fits.
    fn map_back(
        &self,
        normalized: &Normalized,
        matched: Range<usize>,
        old: &[u8],
        new: &[u8],
    ) -> Option<Loose> {
        let text = &*self.view.bytes;
        let at_start = matched.start == 0 || normalized.bytes[matched.start - 1] == b'\n';
        let at_end = normalized.bytes.get(matched.end).is_none_or(|&byte| byte == b'\n');
        // Space at an edge of `old` can only be indentation, or the end of a line.
        let space_before = is_space(old[0]);
        let space_after = is_space(old[old.len() - 1]);
        if (space_before && !at_start && !indent_only(old)) || (space_after && !at_end) {
            return None;
        }
        let (line, first) = normalized.locate(text, matched.start);
        let (last_line, mut end) = normalized.locate(text, matched.end);
        if old.ends_with(b"\n") {
            end = last_line;
        } else if space_after {
            end += indent::of(&text[end..]).len();
        }

        let indents = |text| {
            <[u8]>::lines(text).map(|line| (!line.trim().is_empty()).then(|| indent::of(line)))
        };
        let start = if at_start { line } else { first };
        let pairs: Vec<_> =
            indents(old).zip(indents(&text[start..end])).map(|(a, b)| a.zip(b)).collect();
        let depths: Vec<&[u8]> = indents(new).flatten().collect();
        let fit = |pairs: &[Option<_>]| {
            Shift::between(&Vec::from_iter(pairs.iter().copied().flatten()), &depths)
        };
        // `old` may begin at the first word of its line, and be exact about the other lines.
        let rest = pairs.get(1..).unwrap_or_default();
        let rest_exact = rest.iter().flatten().next().is_some() && fit(rest) == Some(Shift::NONE);
        if !at_start || (!space_before && rest_exact && pairs[0].is_some()) {
            return Some(Loose { range: first..end, shift: fit(rest)?, indented: false });
        }
        Some(Loose { range: start..end, shift: fit(&pairs)?, indented: true })
    }
}

impl Loose {
    pub(crate) fn is_reindented(&self) -> bool {
        self.shift != Shift::NONE
    }

    /// What to put in place of the match. The lines that `new` shares with `old` stay as the file
    /// has them, and the others are indented to fit.
    pub(crate) fn fit(&self, view: &View<'_>, old: &[u8], new: &[u8]) -> Vec<u8> {
        let split = |text| <[u8]>::split(text, |&byte| byte == b'\n').collect::<Vec<_>>();
        let matched = &view.bytes[self.range.clone()];
        let real = split(matched);
        let conformed = accents::conform(new, old, matched);
        let written = split(&conformed);
        let old = split(old);
        let new = split(new);
        let mut lines: Vec<Vec<u8>> = Vec::new();
        for (tag, old_range, new_range) in
            diff::operations(&old, &new).iter().map(|op| op.as_tag_tuple())
        {
            if tag == DiffTag::Equal {
                lines.extend(real[old_range].iter().map(|line| line.to_vec()));
                continue;
            }
            for line in &written[new_range] {
                let (depth, rest) = line.split_at(indent::of(line).len());
                let as_written = rest.is_empty() || (lines.is_empty() && !self.indented);
                lines.push(if as_written {
                    line.to_vec()
                } else {
                    [&self.shift.apply(depth), rest].concat()
                });
            }
        }
        lines.join(&b'\n')
    }
}

fn occurrences<'a>(
    text: &'a [u8],
    needle: &'a [u8],
    mut from: usize,
) -> impl Iterator<Item = usize> + 'a {
    let finder = memmem::Finder::new(needle);
    std::iter::from_fn(move || {
        let start = from + finder.find(text.get(from..)?)?;
        from = start + 1;
        Some(start)
    })
}

fn is_space(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Whether the first line of `text` is blank, so that its spaces are trailing ones.
fn indent_only(text: &[u8]) -> bool {
    text.get(indent::of(text).len()) == Some(&b'\n')
}

/// Appends the plain form of the letter that `text` starts with, and gives the letter's length.
fn push_plain(text: &[u8], out: &mut Vec<u8>) -> usize {
    let letter = &text[..accents::letter_len(text)];
    // In UTF-8: hyphens, dashes and the minus sign; single quotes; double quotes; the no-break space.
    match *letter {
        [0xE2, 0x80, 0x90..=0x95] | [0xE2, 0x88, 0x92] => out.push(b'-'),
        [0xE2, 0x80, 0x98..=0x9B] => out.push(b'\''),
        [0xE2, 0x80, 0x9C..=0x9F] => out.push(b'"'),
        [0xC2, 0xA0] => out.push(b' '),
        _ => accents::push_decomposed(letter, out),
    }
    letter.len()
}

/// Appends the plain form of `text` until `out` is `len` long, and says how much of it that took.
fn push_until(text: &[u8], len: usize, out: &mut Vec<u8>) -> usize {
    let mut done = 0;
    while done < text.len() && out.len() < len {
        let rest = &text[done..];
        let wanted = &rest[..rest.len().min(len - out.len())];
        let ascii = wanted.find_non_ascii_byte().unwrap_or(wanted.len());
        out.extend_from_slice(&rest[..ascii]);
        done += if ascii > 0 { ascii } else { push_plain(rest, out) };
    }
    done
}

impl Normalized {
    fn of(text: &[u8]) -> Normalized {
        let mut bytes = Vec::with_capacity(text.len());
        let mut lines = Vec::new();
        let mut start = 0;
        for line in text.split(|&byte| byte == b'\n') {
            lines.push((bytes.len(), start));
            start += line.len() + 1;
            let mut rest = &line[indent::of(line).len()..];
            rest =
                &rest[..rest.iter().rposition(|&byte| !is_space(byte)).map_or(0, |last| last + 1)];
            push_until(rest, usize::MAX, &mut bytes);
            bytes.push(b'\n');
        }
        bytes.pop();
        Normalized { bytes, lines }
    }

    /// Where the line that holds `position` starts in the text, and where the position itself is.
    fn locate(&self, text: &[u8], position: usize) -> (usize, usize) {
        let (line_start, line) =
            self.lines[self.lines.partition_point(|&(start, _)| start <= position) - 1];
        let first = line + indent::of(&text[line..]).len();
        (line, first + push_until(&text[first..], position - line_start, &mut Vec::new()))
    }
}
