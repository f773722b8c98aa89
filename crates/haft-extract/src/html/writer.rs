//! Lays out words, lines and nested blocks.
//!
//! Spaces, line breaks, bullets and opening marks are all held back until a word follows them.
//! That way an empty element leaves no trace, and a mark always touches its text.

use std::mem;

/// The two sizes of a [gap](Writer::gap), in line feeds.
pub(crate) const NEW_LINE: usize = 1;
pub(crate) const EMPTY_LINE: usize = 2;

#[derive(Default)]
pub(crate) struct Writer {
    out: String,
    /// What starts each line: the indentation of lists and the `>` of quotations.
    margin: String,
    /// Replaces the end of the margin on the next line only.
    bullets: String,
    /// How much of the margin has been in force since the last word.
    settled: usize,
    /// Follows the margin on the next line.
    lead: String,
    /// The marks in force, outermost first. No two are of one kind.
    marks: Vec<Mark>,
    /// How many of `marks` are open on this line.
    opened: usize,
    /// The line feeds that are owed before the next word.
    newlines: usize,
    /// Whether a space is owed before the next word, unless that starts a line.
    space: bool,
    /// Whether a line break is written as a space, as in a heading or a table's cell.
    single_line: bool,
}

/// What goes around some words: emphasis, or a link.
struct Mark {
    open: &'static str,
    close: String,
}

impl Writer {
    pub(crate) fn len(&self) -> usize {
        self.out.len()
    }

    pub(crate) fn finish(mut self) -> String {
        self.close_marks(0);
        self.out
    }

    /// Whether the next word will be the first on its line.
    pub(crate) fn at_line_start(&self) -> bool {
        self.newlines > 0 || self.out.is_empty()
    }

    /// Writes `word` as it is.
    pub(crate) fn word(&mut self, word: &str) {
        if self.at_line_start() {
            self.start_line();
        } else if self.space {
            self.out.push(' ');
        }
        self.space = false;
        self.out.extend(self.marks[self.opened..].iter().map(|mark| mark.open));
        self.opened = self.marks.len();
        self.out.push_str(word);
    }

    pub(crate) fn space(&mut self) {
        self.space = true;
    }

    /// Asks for a [`NEW_LINE`] or an [`EMPTY_LINE`] before the next word.
    pub(crate) fn gap(&mut self, newlines: usize) {
        if self.single_line {
            self.space();
        } else if self.bullets.is_empty() {
            self.newlines = self.newlines.max(newlines);
        }
    }

    /// Like a [`NEW_LINE`], but two in a row leave an empty line.
    pub(crate) fn line_break(&mut self) {
        self.gap((self.newlines + 1).min(EMPTY_LINE));
    }

    /// Writes a whole line with its own spacing, and with no marks.
    pub(crate) fn line(&mut self, line: &str) {
        if self.single_line {
            self.space();
            return self.word(line);
        }
        self.gap(NEW_LINE);
        self.start_line();
        self.out.push_str(line);
        self.newlines = NEW_LINE;
    }

    /// Keeps what follows on one line, or stops doing so.
    pub(crate) fn set_single_line(&mut self, single_line: bool) {
        self.single_line = single_line;
    }

    pub(crate) fn is_single_line(&self) -> bool {
        self.single_line
    }

    pub(crate) fn set_lead(&mut self, lead: String) {
        self.lead = lead;
    }

    /// Starts a block whose first line begins with `first` and whose others begin with `rest`,
    /// which is as long. Returns what [`Writer::outdent`] needs to end it.
    pub(crate) fn indent(&mut self, first: &str, rest: &str) -> usize {
        let outer = self.margin.len();
        self.margin.push_str(rest);
        self.bullets.push_str(first);
        outer
    }

    pub(crate) fn outdent(&mut self, outer: usize) {
        self.bullets.truncate(self.bullets.len().saturating_sub(self.margin.len() - outer));
        self.margin.truncate(outer);
        self.settled = self.settled.min(outer);
    }

    /// Starts a mark, unless one of its kind is in force. Says whether it did.
    pub(crate) fn push_mark(&mut self, open: &'static str, close: String) -> bool {
        let is_new = self.marks.iter().all(|mark| mark.open != open);
        if is_new {
            self.marks.push(Mark { open, close });
        }
        is_new
    }

    pub(crate) fn pop_mark(&mut self) {
        self.close_marks(self.marks.len() - 1);
        self.marks.pop();
    }

    fn close_marks(&mut self, keep: usize) {
        while self.opened > keep {
            self.opened -= 1;
            self.out.push_str(&self.marks[self.opened].close);
        }
    }

    fn start_line(&mut self) {
        // Markdown's marks cannot span blocks, so each line opens its own.
        self.close_marks(0);
        if !self.out.is_empty() {
            // An empty line inside a quotation still has its `>`.
            for _ in 1..self.newlines {
                self.out.push('\n');
                self.out.push_str(self.margin[..self.settled].trim_end());
            }
            self.out.push('\n');
        }
        self.out.push_str(&self.margin[..self.margin.len() - self.bullets.len()]);
        self.out.push_str(&mem::take(&mut self.bullets));
        self.out.push_str(&mem::take(&mut self.lead));
        self.settled = self.margin.len();
        self.newlines = 0;
    }
}
