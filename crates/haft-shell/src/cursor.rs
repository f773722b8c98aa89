//! The parser's place in a line, what it has found so far, and the limits on its work.

use super::word::Word;

/// Its error is a short reason why a line was not understood.
pub(crate) type ParseResult<T = ()> = Result<T, String>;

/// The longest line.
const MAX_BYTES: usize = 4 << 20;
/// How deeply brackets, wrappers and inner shells may nest, together. It bounds all recursion.
const MAX_DEPTH: usize = 40;
/// The most words in a line, counting those that a wrapper passes on again.
const MAX_WORDS: usize = 50_000;

/// The work left for one line, shared with every inner shell, so that nesting cannot multiply it.
pub(crate) struct Budget {
    /// The bytes that may still be read, or read again.
    bytes: usize,
    /// The words that may still be made.
    words: usize,
    /// The present depth, which unlike the others counts up.
    depth: usize,
}

impl Budget {
    pub(crate) fn new(line: &str) -> ParseResult<Budget> {
        if line.len() > MAX_BYTES {
            return Err("it is too long".into());
        }
        // Text is read again by each inner shell, but an honest line has few of those.
        Ok(Budget { bytes: 4 * line.len() + (64 << 10), words: MAX_WORDS, depth: 0 })
    }

    pub(crate) fn spend_bytes(&mut self, count: usize) -> ParseResult {
        self.bytes = self.bytes.checked_sub(count).ok_or("it is nested too deeply")?;
        Ok(())
    }

    pub(crate) fn spend_words(&mut self, count: usize) -> ParseResult {
        self.words = self.words.checked_sub(count).ok_or("it has too many words")?;
        Ok(())
    }

    pub(crate) fn descend(&mut self) -> ParseResult {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err("it is nested too deeply".into()) } else { Ok(()) }
    }

    pub(crate) fn ascend(&mut self) {
        self.depth -= 1;
    }
}

/// A simple command as it was written, before wrappers are looked through.
#[derive(Default)]
pub(crate) struct RawCommand {
    pub(crate) assignments: Vec<Word>,
    pub(crate) words: Vec<Word>,
    /// The targets of redirections that write.
    pub(crate) outputs: Vec<Word>,
    /// Where in [`Found::documents`] its standard input is, if the line holds it.
    pub(crate) input: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) commands: Vec<RawCommand>,
    /// Here-documents and here-strings.
    pub(crate) documents: Vec<Word>,
    pub(crate) has_pipeline: bool,
}

/// A here-document whose text starts after the current line.
pub(crate) struct PendingDocument {
    pub(crate) delimiter: String,
    /// Whether `$` and backquotes work in the text, as they do unless the delimiter is quoted.
    pub(crate) expands: bool,
    /// Whether it is `<<-`.
    pub(crate) strips_tabs: bool,
    /// The place in [`Found::documents`] that is kept for the text.
    pub(crate) document: usize,
}

pub(crate) struct Cursor<'a> {
    pub(crate) source: &'a str,
    /// Always on a character boundary.
    pub(crate) at: usize,
    pub(crate) pending: Vec<PendingDocument>,
    /// Whether the cursor is inside `$(…)`, whose `)` can also end a here-document.
    pub(crate) in_substitution: bool,
    pub(crate) found: &'a mut Found,
    pub(crate) budget: &'a mut Budget,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(
        source: &'a str,
        found: &'a mut Found,
        budget: &'a mut Budget,
    ) -> ParseResult<Cursor<'a>> {
        budget.spend_bytes(source.len())?;
        Ok(Cursor { source, at: 0, pending: Vec::new(), in_substitution: false, found, budget })
    }

    /// A cursor over other text that adds to the same findings.
    pub(crate) fn inner<'b>(&'b mut self, source: &'b str) -> ParseResult<Cursor<'b>> {
        Cursor::new(source, self.found, self.budget)
    }

    /// Runs `parse` one level deeper. Every cycle of calls passes through here.
    pub(crate) fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<T> {
        self.budget.spend_words(1)?;
        self.budget.descend()?;
        let result = parse(self);
        self.budget.ascend();
        result
    }

    /// Runs `parse`, and undoes it if it says that the text is something else.
    pub(crate) fn attempt(
        &mut self,
        parse: impl FnOnce(&mut Self) -> ParseResult<bool>,
    ) -> ParseResult<bool> {
        let at = self.at;
        let commands = self.found.commands.len();
        let matched = parse(self)?;
        if !matched {
            self.budget.spend_bytes(self.at - at)?;
            self.found.commands.truncate(commands);
            self.at = at;
        }
        Ok(matched)
    }

    pub(crate) fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    pub(crate) fn since(&self, start: usize) -> &'a str {
        &self.source[start..self.at]
    }

    /// Moves past each backslash and newline, which bash drops even in the middle of an operator.
    pub(crate) fn skip_continuations(&mut self) {
        while self.source.as_bytes()[self.at..].starts_with(b"\\\n") {
            self.at += 2;
        }
    }

    /// The next byte, once continued lines are joined.
    pub(crate) fn peek(&mut self) -> Option<u8> {
        self.skip_continuations();
        self.source.as_bytes().get(self.at).copied()
    }

    pub(crate) fn next_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.at += next.len_utf8();
        Some(next)
    }

    /// Takes text up to the next of the ASCII bytes in `stops`, and at least one character.
    pub(crate) fn take_run(&mut self, stops: &[u8]) -> &'a str {
        let start = self.at;
        self.next_char();
        self.at += self.rest().bytes().take_while(|byte| !stops.contains(byte)).count();
        self.since(start)
    }

    /// Moves past `token` if it is next, and says whether it was.
    pub(crate) fn eat(&mut self, token: &str) -> bool {
        self.skip_continuations();
        let start = self.at;
        for byte in token.bytes() {
            if self.peek() != Some(byte) {
                self.at = start;
                return false;
            }
            self.at += 1;
        }
        true
    }

    /// Whether `token` is next.
    pub(crate) fn next_is(&mut self, token: &str) -> bool {
        self.skip_continuations();
        let start = self.at;
        let seen = self.eat(token);
        self.at = start;
        seen
    }

    /// Takes a reserved word, which unlike an operator has to stand alone.
    pub(crate) fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_continuations();
        let start = self.at;
        let matched = self.eat(keyword) && !self.at_word();
        if !matched {
            self.at = start;
        }
        matched
    }

    pub(crate) fn next_is_keyword(&mut self, keywords: &[&str]) -> bool {
        self.skip_continuations();
        let start = self.at;
        let seen = keywords.iter().any(|keyword| self.eat_keyword(keyword));
        self.at = start;
        seen
    }

    pub(crate) fn at_word(&mut self) -> bool {
        match self.peek() {
            Some(b'<' | b'>') => self.next_is("<(") || self.next_is(">("),
            None | Some(b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b'(' | b')') => false,
            Some(_) => true,
        }
    }

    /// Skips blanks and a comment, but not the end of the line.
    pub(crate) fn skip_blanks(&mut self) {
        while let Some(b' ' | b'\t') = self.peek() {
            self.at += 1;
        }
        if self.peek() == Some(b'#') {
            self.take_run(b"\n");
        }
    }

    pub(crate) fn unexpected(&self) -> String {
        match self.rest().split_whitespace().next() {
            Some(token) => format!("`{token:.20}` is out of place"),
            None => "it ends too early".into(),
        }
    }
}
