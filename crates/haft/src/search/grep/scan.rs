//! Running ripgrep's searcher over one file.

use std::io::{self, Read};

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Encoding, Searcher, SearcherBuilder, Sink, SinkMatch};

use super::query::{Grep, OutputMode};
use crate::{
    Cancel, Error, Limits, Result,
    search::{
        index::Prefilter,
        skipped::Skipped,
        text::{encoding_named, terminator},
    },
    store::Reader,
    wording::clip,
};

/// ripgrep's own buffer. A file that fits is searched in one piece.
const BUFFER: usize = 64 << 10;

/// The longest pattern, in bytes.
const MAX_PATTERN: usize = 100_000;

/// What to search for, and how.
pub(super) struct Compiled {
    pub(super) matcher: RegexMatcher,
    pub(super) prefilter: Prefilter,
    searcher: SearcherBuilder,
    before_context: usize,
    after_context: usize,
    /// Whether the pattern could miss text only because a file has another encoding.
    needs_utf8: bool,
    /// Whether one match is all that is wanted of a file.
    first_only: bool,
}

impl Compiled {
    pub(super) fn new(query: &Grep, limits: &Limits) -> Result<Compiled> {
        if query.pattern.len() > MAX_PATTERN {
            return Err(Error::limit(format!(
                "A pattern can be {MAX_PATTERN} bytes long at most. Split the search."
            )));
        }
        let mut regex = RegexMatcherBuilder::new();
        regex
            .case_insensitive(query.ignore_case)
            .multi_line(true)
            .dot_matches_new_line(query.multiline);
        let mut pattern = query.pattern.clone();
        // Lines end the same in every file, unless the pattern is about that very difference.
        let any_ending = !(pattern.contains('\r') || (!query.literal && pattern.contains("\\r")));
        regex.crlf(any_ending).line_terminator((!query.multiline).then_some(b'\n'));
        if query.literal {
            pattern = regex::escape(&pattern);
        }
        if query.multiline && any_ending {
            pattern = either_ending(&pattern);
        }
        let matcher = regex.build(&pattern).map_err(|error| {
            let advice = match error.kind() {
                grep_regex::ErrorKind::NotAllowed(_) => "To match across lines, pass `multiline`.",
                _ => "To search for it as plain text, pass `literal`.",
            };
            Error::invalid(format!(
                "The pattern is not valid: {}\n{advice}",
                clip(&error.to_string(), 1000)
            ))
        })?;

        let mut searcher = SearcherBuilder::new();
        searcher.multi_line(query.multiline).heap_limit(Some(limits.file_bytes));
        searcher.binary_detection(BinaryDetection::quit(0));
        let encoding = encoding_named(query.encoding.as_deref())?;
        if encoding != encoding_rs::UTF_8 {
            let encoding = Encoding::new(encoding.name())
                .map_err(|error| Error::invalid(error.to_string()))?;
            searcher.encoding(Some(encoding));
        }

        let needs_utf8 = query.encoding.is_none() && !query.pattern.is_ascii();

        let mut parser = regex_syntax::ParserBuilder::new();
        let parsed = parser.utf8(false).case_insensitive(query.ignore_case).build().parse(&pattern);
        // The index knows files by their bytes, which another encoding turns into other text.
        let parsed = parsed.ok().filter(|_| encoding == encoding_rs::UTF_8);
        let matches = parsed.map_or(Prefilter::ALWAYS, |parsed| Prefilter::for_pattern(&parsed));
        // A note tells of the files that are too large or not UTF-8, so those must be met too.
        let mut choices = vec![Prefilter::Size(limits.file_bytes as u64)];
        if needs_utf8 {
            choices.push(Prefilter::NotUtf8);
        }
        choices.push(matches);
        Ok(Compiled {
            matcher,
            prefilter: Prefilter::Any(choices),
            searcher,
            before_context: query.before_context,
            after_context: query.after_context,
            needs_utf8,
            first_only: query.mode == OutputMode::FilesWithMatches,
        })
    }
}

/// Lets each line feed that a pattern spells out, other than in a class, stand for CRLF too.
fn either_ending(pattern: &str) -> String {
    let mut wider = String::new();
    let mut classes = 0usize;
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let escaped = if c == '\\' { chars.next() } else { None };
        match (c, escaped) {
            ('\n', _) | (_, Some('n')) if classes == 0 => {
                wider += r"(?:\r?\n)";
                continue;
            }
            ('[', _) => classes += 1,
            (']', _) => classes = classes.saturating_sub(1),
            _ => {}
        }
        wider.push(c);
        if let Some(escaped) = escaped {
            wider.push(escaped);
        }
    }
    wider
}

/// One thread's searcher.
pub(super) struct Scanner<'a> {
    compiled: &'a Compiled,
    /// A clone has scratch space of its own, which threads would otherwise contend for.
    matcher: RegexMatcher,
    searcher: Searcher,
    buffer: Vec<u8>,
}

impl<'a> Scanner<'a> {
    /// Line numbers and context cost time, so only a scanner `for_rows` has them.
    pub(super) fn new(compiled: &'a Compiled, for_rows: bool) -> Scanner<'a> {
        let mut builder = compiled.searcher.clone();
        builder.line_number(for_rows);
        if for_rows {
            builder.before_context(compiled.before_context).after_context(compiled.after_context);
        }
        let searcher = builder.build();
        Scanner { compiled, matcher: compiled.matcher.clone(), searcher, buffer: vec![0; BUFFER] }
    }

    pub(super) fn search(
        &mut self,
        mut file: Reader,
        cancel: &Cancel,
        sink: impl Sink<Error = io::Error>,
    ) -> Result<()> {
        let size = file.metadata().size();
        let mut filled = 0;
        // Knowing the size saves the read that would only find the end.
        while filled < BUFFER && (size == 0 || (filled as u64) < size) {
            match file.read(&mut self.buffer[filled..])? {
                0 => break,
                more => filled += more,
            }
        }
        let head = &mut self.buffer[..filled];
        let has_cr_endings = terminator(head) == b'\r' && !head.contains(&0);
        if has_cr_endings {
            to_line_feeds(head);
        }
        match filled {
            BUFFER => self.searcher.search_reader(
                &self.matcher,
                head.chain(Tail { file, has_cr_endings, cancel }),
                sink,
            )?,
            _ => self.searcher.search_slice(&self.matcher, head, sink)?,
        }
        Ok(())
    }

    /// The number of matching lines. A binary file has none.
    pub(super) fn count(
        &mut self,
        file: Reader,
        cancel: &Cancel,
        skipped: &mut Skipped,
    ) -> Result<usize> {
        let size = file.metadata().size().min(BUFFER as u64) as usize;
        let mut count = Count { lines: 0, first_only: self.compiled.first_only, binary: false };
        self.search(file, cancel, &mut count)?;
        let head = &self.buffer[..size];
        let invalid = || {
            str::from_utf8(head).is_err_and(|error| error.error_len().is_some())
                && !head.contains(&0)
        };
        skipped.not_utf8 += usize::from(self.compiled.needs_utf8 && count.lines == 0 && invalid());
        skipped.binary += usize::from(count.binary && count.lines > 0);
        Ok(if count.binary { 0 } else { count.lines })
    }
}

fn to_line_feeds(bytes: &mut [u8]) {
    for byte in bytes.iter_mut().filter(|byte| **byte == b'\r') {
        *byte = b'\n';
    }
}

/// What follows the first buffer of a file.
struct Tail<'a> {
    file: Reader,
    /// Whether its lines end in CR alone.
    has_cr_endings: bool,
    cancel: &'a Cancel,
}

impl Read for Tail<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check().map_err(io::Error::other)?;
        let length = self.file.read(buffer)?;
        if self.has_cr_endings {
            to_line_feeds(&mut buffer[..length]);
        }
        Ok(length)
    }
}

struct Count {
    binary: bool,
    lines: usize,
    first_only: bool,
}

impl Sink for Count {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        self.lines += if searcher.multi_line() { found.lines().count() } else { 1 };
        Ok(!self.first_only)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.binary = true;
        Ok(false)
    }
}
