//! Placing and applying the hunks of a diff or an envelope.

use bstr::ByteSlice;

use crate::{
    Error, Plan, Result,
    tools::files::text::{self, Document, Finder, Found, Span, View, endings},
    wording::clip,
};

/// Something that a hunk has one of for the file before it, and one for the file after.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Sides<T> {
    pub(super) old: T,
    pub(super) new: T,
}

/// Some lines of a file, before and after.
#[derive(Default)]
pub(super) struct Hunk {
    pub(super) old: String,
    pub(super) new: String,
    /// Lines that come somewhere before it, such as the head of its function.
    pub(super) anchors: Vec<String>,
    /// The line at which the patch says that it starts.
    line: Option<usize>,
    pub(super) at_end: bool,
    /// Whether the patch ends before it has all the lines that its header promises.
    pub(super) short: bool,
    /// Whether each side's last line is marked as having no ending.
    open: Sides<bool>,
    /// How many lines `old` and `new` have.
    counts: Sides<usize>,
    last_sign: u8,
    /// Bare empty lines at the end so far, which only count if the hunk goes on.
    blanks: usize,
}

impl Hunk {
    /// Starts a hunk from `@@ -1,2 +1,3 @@`, and gives the numbers of lines that this promises.
    pub(super) fn numbered(header: &str) -> Option<(Hunk, Option<Sides<usize>>)> {
        let mut words = header.trim_start_matches('@').split_whitespace();
        let mut side = |sign| -> Option<(usize, usize)> {
            let range = words.next()?.strip_prefix(sign)?;
            let (start, count) = range.split_once(',').unwrap_or((range, "1"));
            start.parse().ok().zip(count.parse().ok())
        };
        let (start, old) = side('-')?;
        let (_, new) = side('+')?;
        // An empty range names the line before it.
        let line = Some(start.saturating_add(usize::from(old == 0)));
        Some((Hunk { line, ..Hunk::default() }, Some(Sides { old, new })))
    }

    /// Takes one more line, or says that it is no line of a hunk.
    pub(super) fn push(&mut self, line: &str) -> bool {
        match line.as_bytes().first() {
            None => self.blanks += 1,
            Some(b'\\') => {
                self.open.old |= self.last_sign != b'+';
                self.open.new |= self.last_sign != b'-';
            }
            Some(&sign @ (b' ' | b'-' | b'+')) => {
                let blanks = std::iter::repeat_n((b' ', ""), std::mem::take(&mut self.blanks));
                for (sign, text) in blanks.chain([(sign, &line[1..])]) {
                    if sign != b'+' {
                        self.old.extend([text, "\n"]);
                        self.counts.old += 1;
                    }
                    if sign != b'-' {
                        self.new.extend([text, "\n"]);
                        self.counts.new += 1;
                    }
                }
                self.last_sign = sign;
            }
            Some(_) => return false,
        }
        true
    }

    pub(super) fn counts(&self) -> Sides<usize> {
        Sides { old: self.counts.old + self.blanks, new: self.counts.new + self.blanks }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.counts.old == 0 && self.counts.new == 0
    }

    /// The new side, as the content of a file.
    pub(super) fn new_content(&self) -> &str {
        self.new.strip_suffix('\n').filter(|_| self.open.new).unwrap_or(&self.new)
    }
}

/// Whether a file holds just these lines, give or take trailing space.
pub(super) fn same_lines(body: &[u8], lines: &str) -> bool {
    let view = View::new(body);
    let lines = lines
        .trim_start_matches('\u{feff}')
        .trim_end()
        .lines()
        .map(|line| line.trim_end().as_bytes());
    view.bytes.trim_end().lines().map(|line| line.trim_end()).eq(lines)
}

/// Gives the new text, and remarks about hunks that did not match exactly.
pub(super) fn apply(
    document: &Document<'_>,
    hunks: &[Hunk],
    plan: &Plan<'_>,
) -> Result<(Vec<u8>, Vec<String>)> {
    let Document { codec, body, scope } = document;
    let was_open = !matches!(body.last(), None | Some(b'\n' | b'\r'));
    let closed =
        [&**body, if was_open { endings::last(body).unwrap_or(b"\n") } else { b"" }].concat();
    let view = View::new(&closed).within(scope.as_ref());
    let finder = Finder::new(&view);

    let mut edits = Vec::<(usize, Found)>::new();
    let mut cursor = 0;
    for (index, hunk) in hunks.iter().enumerate().filter(|(_, hunk)| !hunk.is_empty()) {
        plan.files.cancel.check()?;
        let twins = hunks[index..]
            .iter()
            .filter(|other| other.old == hunk.old && other.new == hunk.new)
            .count();
        let placer = Placer { finder: &finder, hunk, twins, marked: !codec.bom.is_empty() };
        let found = placer
            .place(cursor)
            .map_err(|error| error.about(format_args!("hunk {}", index + 1)))?;
        if !hunk.old.is_empty() {
            cursor = found.range.end;
        }
        edits.push((index + 1, found));
    }
    edits.sort_by_key(|(_, found)| (found.range.start, found.range.end));
    if let Some([(a, _), (b, _)]) =
        edits.array_windows().find(|[(_, a), (_, b)]| a.range.end > b.range.start)
    {
        return Err(Error::invalid(format!("hunks {a} and {b} overlap. Join them into one.")));
    }

    let text =
        view.splice(edits.iter().map(|(_, found)| (found.range.clone(), &found.new)), plan)?;
    // The last line keeps its ending, or its lack of one, unless the patch says otherwise.
    let marked = hunks.iter().map(|hunk| hunk.open).find(|open| open.old != open.new);
    let text = if marked.map_or(was_open, |open| open.new) { text::reopen(text) } else { text };
    Ok((text, edits.into_iter().filter_map(|(_, found)| found.note).collect()))
}

struct Placer<'a> {
    finder: &'a Finder<'a>,
    hunk: &'a Hunk,
    /// How many hunks just like this one are left, itself included.
    twins: usize,
    /// Whether the file has a byte-order mark, which a real diff shows as text.
    marked: bool,
}

impl Placer<'_> {
    /// Finds the hunk's place, which is normally after `cursor`, the end of the one before.
    fn place(&self, cursor: usize) -> Result<Found> {
        let view = self.finder.view;
        let hunk = self.hunk;
        let [old, new] = [&hunk.old, &hunk.new]
            .map(|side| side.strip_prefix('\u{feff}').filter(|_| self.marked).unwrap_or(side));
        let old = endings::normalize(old);
        let new = new.as_bytes();
        let old = old.as_bytes();
        let anchor = self.anchor(cursor)?;
        let stated = hunk.line.and_then(|line| view.line_start(line));
        let found =
            |start: usize| Found { range: start..start + old.len(), new: new.to_vec(), note: None };
        if old.is_empty() {
            let after_anchor =
                anchor.and_then(|at| Some(at + view.bytes[at..].find_byte(b'\n')? + 1));
            return Ok(found(
                stated.or(after_anchor.filter(|_| !hunk.at_end)).unwrap_or(view.bytes.len()),
            ));
        }

        let at_end = view
            .bytes
            .len()
            .checked_sub(old.len())
            .filter(|_| hunk.at_end || hunk.open.old || hunk.open.new);
        let fits = |&start: &usize| view.starts_line(start) && view.bytes[start..].starts_with(old);
        if let Some(start) =
            at_end.filter(fits).or(stated.filter(fits).filter(|&start| start >= cursor))
        {
            return Ok(found(start));
        }
        let mut matches =
            text::find(self.finder, old, new, Span::WholeLines, anchor.unwrap_or(cursor));
        if matches.is_empty() && anchor.is_none() && cursor > 0 {
            matches = text::find(self.finder, old, new, Span::WholeLines, 0);
        }
        // Right after its anchor, a loose match is likelier than an exact one further on.
        if let Some(anchor) = anchor
            && let Some(nearer) =
                text::find_loosely(self.finder, old, new, Span::WholeLines, anchor)
                    .into_iter()
                    .next()
            && matches.first().is_some_and(|exact| nearer.range.start < exact.range.start)
        {
            matches.insert(0, nearer);
        }
        let by_place = |found: &Found| {
            Some(found.range.start) == stated
                || (hunk.at_end && found.range.end == view.bytes.len())
        };
        match matches.iter().position(by_place) {
            Some(index) => Ok(matches.swap_remove(index)),
            None if matches.is_empty() => Err(text::not_found(view, old, new)),
            None if matches.len() <= self.twins || anchor.is_some() => Ok(matches.swap_remove(0)),
            None => Err(text::ambiguous(view, matches.iter().map(|found| found.range.start))),
        }
    }

    /// Where the last of the hunk's anchors is, if it has any.
    fn anchor(&self, cursor: usize) -> Result<Option<usize>> {
        let bytes = &*self.finder.view.bytes;
        let mut position = None;
        for anchor in &self.hunk.anchors {
            let seek = |from: usize, whole: bool| {
                let mut start = from;
                bytes[from..].lines_with_terminator().find_map(|line| {
                    let at = start;
                    start += line.len();
                    let fits = if whole {
                        line.trim() == anchor.as_bytes()
                    } else {
                        has_words(line, anchor)
                    };
                    fits.then_some(at)
                })
            };
            let from = position.unwrap_or(cursor);
            // Two hunks in one function both name it, though it is behind the second.
            let behind = || seek(0, true).or_else(|| seek(0, false)).map(|at| at.max(from));
            let Some(found) = seek(from, true).or_else(|| seek(from, false)).or_else(behind) else {
                let anchor = clip(anchor, 200);
                return Err(Error::not_found(format!(
                    "the line after `@@` is not there: {anchor}"
                )));
            };
            position = Some(found);
        }
        Ok(position)
    }
}

/// Whether `line` holds `words`, and not just the start of a longer name.
fn has_words(line: &[u8], words: &str) -> bool {
    let in_name = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let open = words.as_bytes().last().is_some_and(in_name);
    line.find_iter(words).any(|at| !(open && line.get(at + words.len()).is_some_and(in_name)))
}
