//! The rows that one call returns.

use std::{io, path::Path};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkContextKind, SinkMatch};
use serde_json::{Value, json};

use super::{
    query::{Grep, OutputMode},
    scan::Compiled,
    source::Source,
};
use crate::{
    Files, Output, Result,
    convert::Converted,
    search::{
        documents::Content,
        format::HEAD,
        skipped::{Reason, Skipped},
    },
    wording::count,
};

/// How many bytes of a line a row shows, and how many of those come before the match.
const WIDTH: usize = 400;
const LEAD: usize = 100;

pub(super) struct Page<'a> {
    files: &'a Files,
    query: &'a Grep,
    compiled: &'a Compiled,
    mode: OutputMode,
    offset: usize,
    limit: usize,
    /// Whether `--` goes between groups of lines, as it does when there is context.
    separate: bool,
    text: String,
    /// The matching lines in `text`, as data.
    matches: Vec<Value>,
    /// The lines in `text`, context included.
    lines: usize,
    /// Rows that are on the page, and rows that have been met so far.
    shown: usize,
    total: usize,
    matching_files: usize,
    /// Whether it takes no more rows. They are still counted.
    full: bool,
    /// Whether a line on it was cut to [`WIDTH`].
    clipped: bool,
    /// Whether a line on it is not UTF-8.
    invalid: bool,
}

impl<'a> Page<'a> {
    pub(super) fn new(query: &'a Grep, compiled: &'a Compiled, files: &'a Files) -> Page<'a> {
        Page {
            files,
            query,
            compiled,
            mode: query.mode,
            offset: query.offset,
            limit: query.limit,
            separate: query.before_context > 0 || query.after_context > 0,
            text: String::new(),
            matches: Vec::new(),
            lines: 0,
            shown: 0,
            total: 0,
            matching_files: 0,
            full: false,
            clipped: false,
            invalid: false,
        }
    }

    /// Adds the next file in path order, in which the first pass counted `lines` matches.
    /// They count even if it is an error to read them again.
    pub(super) fn add(&mut self, path: &Path, lines: usize) -> Result<()> {
        let mut result = Ok(());
        let before = self.total;
        let rows = if self.mode == OutputMode::Content { lines } else { 1 };
        if !self.full && before + rows > self.offset {
            match self.mode {
                OutputMode::Content => result = self.read_again(path),
                OutputMode::Count => self.row(format!("{}:{lines}\n", self.files.show(path))),
                OutputMode::FilesWithMatches => self.row(self.files.show(path) + "\n"),
            }
        }
        self.total = before + rows;
        self.matching_files += 1;
        result
    }

    fn read_again(&mut self, path: &Path) -> Result<()> {
        let files = self.files;
        let content = Content::by_name(path, files.mounts().open(path)?, &files.cancel)?;
        let document = content.document.clone();
        let mut buffer = vec![0; HEAD];
        let source = &mut self.compiled.open(content, &mut buffer, &files.cancel)?;
        self.read_rows(path, source, document.as_deref(), true)
    }

    /// Adds a file that was named by itself, in one pass, and says how many lines match. Those
    /// before an error are on the page too.
    pub(super) fn add_only_file(
        &mut self,
        path: &Path,
        source: &mut Source<'_>,
        document: Option<&Converted>,
    ) -> Result<usize> {
        let has_lines = self.mode == OutputMode::Content;
        self.full = !has_lines;
        let result = self.read_rows(path, source, document, false);
        let lines = self.total;
        if has_lines {
            self.matching_files = lines.min(1);
        } else if lines > 0 {
            self.total = 0;
            self.full = false;
            self.add(path, lines)?;
        }
        result.map(|()| lines)
    }

    fn read_rows(
        &mut self,
        path: &Path,
        source: &mut Source<'_>,
        document: Option<&Converted>,
        counted: bool,
    ) -> Result<()> {
        let compiled = self.compiled;
        let mut searcher = compiled.searcher_for_rows(self.query);
        let name = self.files.show(path);
        let rows = Rows {
            page: self,
            name,
            document,
            counted,
            before: Vec::new(),
            last: None,
            open: false,
        };
        Ok(source.search(&mut searcher, &compiled.matcher, rows)?)
    }

    fn has_room(&self, bytes: usize, lines: usize) -> bool {
        let limits = &self.files.limits;
        self.text.len() + bytes <= limits.body_bytes() && self.lines + lines <= limits.output_lines
    }

    /// Adds one row, along with any lines that lead up to it.
    fn row(&mut self, text: String) {
        let lines = text.lines().count();
        self.full = self.shown > 0 && !self.has_room(text.len(), lines);
        if !self.full {
            self.text += &text;
            self.lines += lines;
            self.shown += 1;
            self.full = self.shown == self.limit;
        }
    }

    pub(super) fn finish(self, skipped: &Skipped) -> Output {
        let Page { offset, shown, total, .. } = self;
        let found = match self.mode {
            OutputMode::Content => format!(
                "{} in {}",
                count(total, "matching line"),
                count(self.matching_files, "file")
            ),
            _ => count(total, "file"),
        };
        let next = Some(offset.saturating_add(shown)).filter(|&next| next < total);
        let mut data = json!({"total": total, "files": self.matching_files, "next_offset": next});
        if self.mode == OutputMode::Content {
            data["matches"] = self.matches.into();
        }
        let text = match (total, shown) {
            (0, _) if skipped.has(&Reason::BinaryMatch) => "No matching lines of text.".to_owned(),
            (0, _) => "No matches.".to_owned(),
            (_, 0) => format!("`offset` is past the last row: the search found {found}."),
            _ => self.text,
        };
        let mut output = Output::text(text).with_data(data);
        if let Some(next) = next {
            let first = offset + 1;
            output = output.with_note(format!(
                "Rows {first} to {next} of {found}. Continue with offset={next}."
            ));
        }
        if self.clipped {
            output = output.with_note("Long lines are cut at `…`. Use read for the rest.");
        }
        if self.invalid {
            output = output
                .with_note("Some lines are not valid UTF-8. Pass `encoding`, such as \"latin1\".");
        }
        output.with_notes(skipped.notes(self.files, total > 0))
    }
}

/// Takes the matches of one file to the page.
struct Rows<'p, 'a> {
    page: &'p mut Page<'a>,
    name: String,
    document: Option<&'p Converted>,
    /// Whether the total is known, so that the search can stop once the page is full.
    counted: bool,
    /// Context that is shown only if the match after it is.
    before: Vec<(u64, String)>,
    /// The number of the last line that was shown.
    last: Option<u64>,
    /// Whether the latest match was shown, so that the context after it is too.
    open: bool,
}

impl Rows<'_, '_> {
    fn format(&self, number: u64, sign: char, shown: &str) -> String {
        format!("{}{sign}{number}{sign}{shown}\n", self.name)
    }

    /// What a row shows of a line.
    fn excerpt(&mut self, line: &[u8]) -> String {
        let line = line.trim_end_with(|c| c == '\n' || c == '\r');
        let mut part = 0..line.len();
        if line.len() > WIDTH {
            let at = self
                .page
                .compiled
                .matcher
                .find(line)
                .ok()
                .flatten()
                .map_or(0, |found| found.start());
            // The start of the next character, which in UTF-8 is at most three bytes on.
            let boundary = |at: usize| {
                (at..line.len()).take(4).find(|&at| line[at] & 0xC0 != 0x80).unwrap_or(at)
            };
            let start = boundary(at.saturating_sub(LEAD).min(line.len() - WIDTH));
            part = start..boundary(line.len().min(start + WIDTH));
            self.page.clipped = true;
        }
        let open = if part.start > 0 { "…" } else { "" };
        let close = if part.end < line.len() { "…" } else { "" };
        self.page.invalid |= !line[part.clone()].is_utf8();
        [open, &line[part].to_str_lossy(), close].concat()
    }

    fn wants_next(&self) -> bool {
        !self.page.full && self.page.total >= self.page.offset
    }
}

impl Sink for Rows<'_, '_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        for (line, number) in found.lines().zip(found.line_number().unwrap_or(0)..) {
            let before = std::mem::take(&mut self.before);
            let shown = self.page.shown;
            if self.wants_next() {
                let first = before.first().map_or(number, |(number, _)| *number);
                let mut text = String::new();
                if self.page.separate && shown > 0 && self.last != Some(first - 1) {
                    text += "--\n";
                }
                text.extend(before.into_iter().map(|(_, line)| line));
                let excerpt = self.excerpt(line);
                let mut data = json!({"path": self.name, "line": number, "text": excerpt});
                match self.document.and_then(|document| document.place_of_line(number)) {
                    Some(place) => {
                        text += &self.format(number, ':', &format!("[{place}] {excerpt}"));
                        data["place"] = place.into();
                    }
                    None => text += &self.format(number, ':', &excerpt),
                }
                self.page.row(text);
                if self.page.shown > shown {
                    self.page.matches.push(data);
                }
                self.last = Some(number);
            }
            self.open = self.page.shown > shown;
            self.page.total += 1;
        }
        Ok(self.open || !(self.counted && self.page.full))
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> io::Result<bool> {
        let number = context.line_number().unwrap_or(0);
        if *context.kind() == SinkContextKind::After && self.open {
            let excerpt = self.excerpt(context.bytes());
            let line = self.format(number, '-', &excerpt);
            self.open = self.page.has_room(line.len(), 1);
            if self.open {
                self.page.text += &line;
                self.page.lines += 1;
                self.last = Some(number);
            }
            self.page.full |= !self.open;
        } else if *context.kind() == SinkContextKind::Before && self.wants_next() {
            let excerpt = self.excerpt(context.bytes());
            self.before.push((number, self.format(number, '-', &excerpt)));
        }
        Ok(true)
    }
}
