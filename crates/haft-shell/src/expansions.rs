//! Reads one word: removes its quotes, and finds the commands in its expansions.

use std::mem;

use super::{
    cursor::{Cursor, ParseResult},
    word::{Splitting, Word, name_len},
};

const UNCLOSED: &str = "a quote or bracket is not closed";

impl Cursor<'_> {
    pub(crate) fn word(&mut self) -> ParseResult<Word> {
        if !self.at_word() {
            return Err(self.unexpected());
        }
        self.budget.spend_words(1)?;
        let mut word = Word::default();
        // `[` and `{` are plain text until something closes them, as in `[ -f x ]` and `@{u}`.
        let mut bracket = None;
        let mut brace = None;
        let mut is_list = false;
        while self.at_word() {
            let start = self.at;
            let len = word.text.len();
            match self.source.as_bytes()[start] {
                b'\\' => {
                    self.at += 1;
                    word.text.push(self.next_char().unwrap_or('\\'));
                }
                b'\'' => word.text.push_str(self.single_quoted()?),
                b'"' => self.double_quoted(&mut word)?,
                b'$' if self.eat("$'") => word.text.push_str(&self.ansi_c_quoted()?),
                b'$' if self.next_is("$\"") => self.at += 1,
                b'$' | b'`' => self.expansion(&mut word, Splitting::Any)?,
                b'<' | b'>' => {
                    self.process_substitution()?;
                    word.push_unknown(self.since(start), Splitting::Alike);
                }
                b'?' | b'*' | b'+' | b'@' | b'!' if self.rest()[1..].starts_with('(') => {
                    self.at += 2;
                    self.enclosed(b')')?;
                    word.push_unknown(self.since(start), Splitting::Alike);
                }
                byte @ (b'?' | b'*' | b'[' | b']' | b'{' | b'}') => {
                    self.at += 1;
                    word.text.push(byte.into());
                    match (byte, bracket, brace) {
                        (b'?' | b'*', ..) => word.mark_unknown(len..len + 1, Splitting::Alike),
                        (b'[', None, _) => bracket = Some(len),
                        (b'{', _, None) => brace = Some(len),
                        (b']', Some(open), _) => word.mark_unknown(open..len + 1, Splitting::Alike),
                        (b'}', _, Some(open)) if is_list => {
                            word.mark_unknown(open..len + 1, Splitting::Alike)
                        }
                        _ => {}
                    }
                }
                _ => {
                    let run = self.take_run(b" \t\n;&|()<>\\'\"$`?*+@![]{}");
                    is_list |= brace.is_some() && (run.contains(',') || run.contains(".."));
                    word.text.push_str(run);
                }
            }
        }
        Ok(word)
    }

    /// Reads all the text as the body of a here-document, where quotes mean nothing.
    pub(crate) fn expanded_text(&mut self) -> ParseResult<Word> {
        let mut word = Word::default();
        while self.peek().is_some() {
            self.quoted_piece(&mut word, &['$', '`', '\\'])?;
        }
        Ok(word)
    }

    /// Finds the command in `'a[$(command)]'`, which arithmetic runs in spite of the quotes.
    pub(crate) fn subscripts(&mut self, word: &Word) -> ParseResult {
        let text = word.literal().unwrap_or_default();
        match text.find("[$(").or_else(|| text.find("[`")) {
            Some(start) => {
                self.nested(|this| this.inner(&text[start..])?.expanded_text().map(drop))
            }
            None => Ok(()),
        }
    }

    /// Takes `((…))` if it is arithmetic, and nothing if it is a subshell in a subshell.
    pub(crate) fn arithmetic(&mut self) -> ParseResult<bool> {
        self.attempt(|this| {
            if !this.eat("((") {
                return Ok(false);
            }
            this.enclosed(b')')?;
            Ok(this.eat(")"))
        })
    }

    /// Reads past the bracket `close`, for the sake of the commands on the way.
    pub(crate) fn enclosed(&mut self, close: u8) -> ParseResult {
        self.nested(|this| {
            let mut ignored = Word::default();
            loop {
                match this.peek().ok_or(UNCLOSED)? {
                    byte if byte == close => {
                        this.at += 1;
                        return Ok(());
                    }
                    b'(' if close == b')' && this.eat("(") => this.enclosed(close)?,
                    b'[' if close == b']' && this.eat("[") => this.enclosed(close)?,
                    b'<' | b'>' if close == b'}' && this.at_word() => {
                        this.process_substitution()?
                    }
                    b'\\' => {
                        this.at += 1;
                        this.next_char();
                    }
                    // In arithmetic and in `"${x:-'…'}"`, single quotes group but do not protect.
                    b'\'' => {
                        let text = this.single_quoted()?;
                        this.inner(text)?.expanded_text()?;
                    }
                    b'"' => this.double_quoted(&mut ignored)?,
                    b'$' if this.eat("$'") => {
                        let text = this.ansi_c_quoted()?;
                        this.inner(&text)?.expanded_text()?;
                    }
                    b'$' | b'`' => this.expansion(&mut ignored, Splitting::Any)?,
                    _ => {
                        this.take_run(b"()[]}<>\\'\"$`");
                    }
                }
            }
        })
    }

    fn double_quoted(&mut self, word: &mut Word) -> ParseResult {
        self.at += 1;
        while self.peek().ok_or(UNCLOSED)? != b'"' {
            self.quoted_piece(word, &['$', '`', '\\', '"'])?;
        }
        self.at += 1;
        Ok(())
    }

    fn quoted_piece(&mut self, word: &mut Word, escapable: &[char]) -> ParseResult {
        match self.peek() {
            Some(b'$' | b'`') => self.expansion(word, Splitting::One)?,
            Some(b'\\') if self.rest()[1..].starts_with(escapable) => {
                self.at += 1;
                word.text.push(self.next_char().ok_or(UNCLOSED)?);
            }
            _ => word.text.push_str(self.take_run(b"$`\\\"")),
        }
        Ok(())
    }

    fn expansion(&mut self, word: &mut Word, mut splitting: Splitting) -> ParseResult {
        let start = self.at;
        if self.next_char() == Some('`') {
            self.backquoted(splitting == Splitting::One)?;
            word.push_unknown(self.since(start), splitting);
            return Ok(());
        }
        match self.peek() {
            Some(b'(') if self.arithmetic()? => splitting = Splitting::One,
            Some(b'(') => self.substitution()?,
            Some(b'[') if self.eat("[") => self.enclosed(b']')?,
            Some(b'{') if self.eat("{") => {
                if let Some(b' ' | b'\t' | b'\n' | b'|') = self.peek() {
                    return Err("only some versions of bash understand `${ …; }`".into());
                }
                self.enclosed(b'}')?;
                // `"${list[@]}"` is many words in spite of its quotes.
                if self.since(start).contains('@') {
                    splitting = Splitting::Any;
                }
            }
            Some(b'@') if self.eat("@") => splitting = Splitting::Any,
            Some(b'0'..=b'9' | b'*' | b'#' | b'?' | b'-' | b'$' | b'!') => self.at += 1,
            _ if name_len(self.rest()) > 0 => self.at += name_len(self.rest()),
            _ => {
                word.text.push('$');
                return Ok(());
            }
        }
        word.push_unknown(self.since(start), splitting);
        Ok(())
    }

    fn process_substitution(&mut self) -> ParseResult {
        self.at += 1;
        self.substitution()
    }

    /// Reads `(…)`. A newline in it does not start the here-documents of the line around it.
    fn substitution(&mut self) -> ParseResult {
        self.eat("(");
        let pending = mem::take(&mut self.pending);
        let was_inside = mem::replace(&mut self.in_substitution, true);
        self.list_until(")")?;
        self.in_substitution = was_inside;
        let unread = mem::replace(&mut self.pending, pending);
        if !unread.is_empty() {
            return Err("a here-document has no text".into());
        }
        Ok(())
    }

    fn backquoted(&mut self, in_quotes: bool) -> ParseResult {
        let mut program = String::new();
        loop {
            self.skip_continuations();
            match self.next_char().ok_or(UNCLOSED)? {
                '`' => return self.inner(&program)?.program(),
                '\\' if self.rest().starts_with(['$', '`', '\\'])
                    || (in_quotes && self.rest().starts_with('"')) =>
                {
                    program.push(self.next_char().ok_or(UNCLOSED)?);
                }
                other => program.push(other),
            }
        }
    }

    fn ansi_c_quoted(&mut self) -> ParseResult<String> {
        // The end is found before escapes are decoded, or `\c'` would swallow the quote.
        let start = self.at;
        loop {
            match self.next_char().ok_or(UNCLOSED)? {
                '\'' => return Ok(decode(&self.source[start..self.at - 1])),
                '\\' => {
                    self.next_char();
                }
                _ => {}
            }
        }
    }
}

impl<'a> Cursor<'a> {
    fn single_quoted(&mut self) -> ParseResult<&'a str> {
        let (text, _) = self.rest()[1..].split_once('\'').ok_or(UNCLOSED)?;
        self.at += text.len() + 2;
        Ok(text)
    }
}

/// The value of `$'…'`, which like a C string ends at its first NUL.
fn decode(mut rest: &str) -> String {
    let mut value = String::new();
    while let Some((before, escape)) = rest.split_once('\\') {
        value.push_str(before);
        let (decoded, len) = decode_escape(escape).unwrap_or(('\\', 0));
        if decoded == '\0' {
            return value;
        }
        value.push(decoded);
        rest = &escape[len..];
    }
    value + rest
}

/// The character for the text after a backslash, and how much of that text it took.
fn decode_escape(text: &str) -> Option<(char, usize)> {
    // Up to `most` digits after `skip` bytes. Bash keeps only the bits in `mask`.
    let number = |skip: usize, radix: u32, most: usize, mask: u32| {
        let len = text[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let code = u32::from_str_radix(&text[skip..skip + len], radix).ok()?;
        Some((char::from_u32(code & mask)?, skip + len))
    };
    match text.as_bytes() {
        [b'0'..=b'7', ..] => number(0, 8, 3, 0xff),
        [b'x', b'{', ..] => number(2, 16, 8, 0xff)
            .map(|(decoded, len)| (decoded, len + usize::from(text[len..].starts_with('}')))),
        [b'x', ..] => number(1, 16, 2, 0xff),
        [b'u', ..] => number(1, 16, 4, u32::MAX),
        [b'U', ..] => number(1, 16, 8, u32::MAX),
        [b'c', key, ..] if key.is_ascii() => Some(((key & 0x1f).into(), 2)),
        [b'a', ..] => Some(('\x07', 1)),
        [b'b', ..] => Some(('\x08', 1)),
        [b'e' | b'E', ..] => Some(('\x1b', 1)),
        [b'f', ..] => Some(('\x0c', 1)),
        [b'n', ..] => Some(('\n', 1)),
        [b'r', ..] => Some(('\r', 1)),
        [b't', ..] => Some(('\t', 1)),
        [b'v', ..] => Some(('\x0b', 1)),
        [itself @ (b'\\' | b'\'' | b'"' | b'?'), ..] => Some((char::from(*itself), 1)),
        _ => None,
    }
}
