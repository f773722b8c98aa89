//! Running ripgrep's searcher over one file.

use std::{io, sync::OnceLock};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, SearcherBuilder, Sink, SinkMatch};
use regex_syntax::hir::Hir;

use super::{
    guesses::Guesses,
    pattern::Syntax,
    query::{Grep, OutputMode},
    rewrite::reaches_past_ascii,
    source::{Decoding, Source},
};
use crate::{
    Cancel, Error, Limits, Result,
    search::{
        documents::Content, format::unmarked_utf16, index::Prefilter, skipped::Reason,
        text::encoding_named,
    },
};

/// How the searcher's error starts when a line is over its limit. It has no kind of its own.
const OVER_THE_LIMIT: &str = "configured allocation limit";

/// What to search for, and how.
pub(super) struct Compiled {
    pub(super) matcher: RegexMatcher,
    parsed: Hir,
    /// Most searches find something, and never pay for these.
    guesses: OnceLock<Option<Guesses>>,
    pub(super) prefilter: Prefilter,
    searcher: SearcherBuilder,
    decoding: Decoding,
    /// Whether the pattern spells out text that each encoding has other bytes for.
    needs_utf8: bool,
    /// Whether one match is all that is wanted of a file.
    first_only: bool,
}

impl Compiled {
    pub(super) fn new(query: &Grep, limits: &Limits) -> Result<Compiled> {
        let syntax = Syntax::of(query);
        let (parsed, matcher) = syntax.compile(query)?;
        let encoding = encoding_named(query.encoding.as_deref())?;
        let checks_utf8 = reaches_past_ascii(&parsed);
        let needs_utf8 = encoding == UTF_8 && !query.pattern.is_ascii();

        // A note tells of the files that are too large or not UTF-8, so those must be met too.
        let mut choices = vec![Prefilter::Size(limits.file_bytes as u64)];
        if needs_utf8 {
            choices.push(Prefilter::NotUtf8);
        }
        choices.push(Prefilter::for_pattern(&parsed));
        // The index knows files by their bytes, which another encoding turns into other text.
        let prefilter = if encoding == UTF_8 { Prefilter::Any(choices) } else { Prefilter::ALWAYS };

        let mut searcher = SearcherBuilder::new();
        searcher.multi_line(query.multiline).heap_limit(Some(limits.file_bytes));
        searcher.bom_sniffing(false).line_number(false);
        Ok(Compiled {
            matcher,
            parsed,
            guesses: OnceLock::new(),
            prefilter,
            searcher,
            decoding: Decoding { encoding, cr_ends_lines: syntax.any_ending, checks_utf8 },
            needs_utf8,
            first_only: query.mode == OutputMode::FilesWithMatches,
        })
    }

    pub(super) fn guesses(&self, query: &Grep) -> Option<&Guesses> {
        self.guesses.get_or_init(|| Guesses::new(query, &self.parsed)).as_ref()
    }

    /// Whether the index knows the files as this search reads them.
    pub(super) fn reads_utf8(&self) -> bool {
        self.decoding.encoding == UTF_8
    }

    /// Line numbers and context cost time, so only this searcher has them.
    pub(super) fn searcher_for_rows(&self, query: &Grep) -> Searcher {
        let mut builder = self.searcher.clone();
        builder.before_context(query.before_context).after_context(query.after_context);
        builder.line_number(true).build()
    }

    /// Whether there is a match in a part of the file that gives no rows.
    pub(super) fn matches_left_out(&self, content: &Content) -> bool {
        let text = content.left_out();
        !text.is_empty() && self.matcher.is_match(text.as_bytes()) == Ok(true)
    }

    pub(super) fn open<'a>(
        &self,
        content: Content,
        buffer: &'a mut [u8],
        cancel: &'a Cancel,
    ) -> Result<Source<'a>> {
        let mut decoding = self.decoding;
        if content.document.is_some() {
            decoding.encoding = UTF_8;
        }
        Source::open(content.reader, buffer, decoding, cancel)
    }
}

/// Why a search of a file ended early.
pub(super) fn reason_for(error: &Error) -> Reason {
    if error.message().contains(OVER_THE_LIMIT) {
        Reason::TooLong
    } else {
        Reason::unreadable(error)
    }
}

/// One thread's searcher.
pub(super) struct Scanner<'a> {
    compiled: &'a Compiled,
    /// A clone has scratch space of its own, which threads would otherwise contend for.
    matcher: RegexMatcher,
    searcher: Searcher,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(compiled: &'a Compiled) -> Scanner<'a> {
        Scanner { compiled, matcher: compiled.matcher.clone(), searcher: compiled.searcher.build() }
    }

    /// Adds the number of matching lines to `lines`. Those before an error count too.
    pub(super) fn count(&mut self, source: &mut Source<'_>, lines: &mut usize) -> io::Result<()> {
        let count = Count { lines, first_only: self.compiled.first_only };
        source.search(&mut self.searcher, &self.matcher, count)
    }

    pub(super) fn finds(
        &mut self,
        source: &mut Source<'_>,
        matcher: &RegexMatcher,
    ) -> io::Result<bool> {
        let mut lines = 0;
        source.search(
            &mut self.searcher,
            matcher,
            Count { lines: &mut lines, first_only: true },
        )?;
        Ok(lines > 0)
    }

    /// The advice of the first guess that matches.
    pub(super) fn guess(&mut self, source: &mut Source<'_>, guesses: &Guesses) -> Option<String> {
        let mut each = guesses.each.iter();
        let found = each.find(|(guess, _)| matches!(self.finds(source, guess), Ok(true)));
        found.map(|(_, advice)| advice.clone())
    }

    /// Searches a binary file, which gives no rows. Says what there is to tell of it.
    pub(super) fn binary(&mut self, source: &mut Source<'_>) -> io::Result<Option<Reason>> {
        if source.encoding().is_ascii_compatible()
            && let Some(encoding) = unmarked_utf16(source.head)
            && self.count_as(source, encoding) > 0
        {
            return Ok(Some(Reason::MatchesAs(encoding.name())));
        }
        let matcher = &self.compiled.matcher;
        Ok(self.finds(source, matcher)?.then_some(Reason::BinaryMatch))
    }

    /// Why text that has just been searched may have more matches than `lines`, if it may.
    pub(super) fn doubt(&mut self, source: &mut Source<'_>, lines: usize) -> Option<Reason> {
        if self.compiled.first_only && lines > 0 {
            return None;
        }
        if source.is_marked() {
            let is_mixed = source.encoding() == UTF_8 && !source.is_utf8();
            return (is_mixed && self.compiled.needs_utf8).then_some(Reason::Mixed);
        }
        let other = match source.encoding() {
            // The commonest by far, and it stands in for the others where `.` has to match a byte.
            own if own == UTF_8 => (!source.is_utf8()).then_some(WINDOWS_1252)?,
            own if !own.is_ascii_compatible() => UTF_8,
            _ => (self.compiled.decoding.checks_utf8 && source.is_utf8()).then_some(UTF_8)?,
        };
        if self.count_as(source, other) > lines {
            return Some(Reason::MatchesAs(other.name()));
        }
        self.compiled.needs_utf8.then_some(Reason::NotUtf8)
    }

    /// The number of matching lines in another encoding, as far as the file can be read in that.
    fn count_as(&mut self, source: &mut Source<'_>, encoding: &'static Encoding) -> usize {
        let mut lines = 0;
        let own = source.encoding();
        if source.read_as(encoding).is_ok() && !source.is_binary {
            _ = self.count(source, &mut lines);
        }
        _ = source.read_as(own);
        lines
    }
}

struct Count<'a> {
    lines: &'a mut usize,
    first_only: bool,
}

impl Sink for Count<'_> {
    type Error = io::Error;

    fn matched(&mut self, searcher: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        *self.lines += if searcher.multi_line() { found.lines().count() } else { 1 };
        Ok(!self.first_only)
    }
}
