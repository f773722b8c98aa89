//! Redirections, and the here-documents that they announce.

use std::mem;

use super::{
    cursor::{Cursor, ParseResult, PendingDocument, RawCommand},
    word::{Word, name_len},
};

/// Longest first, so that none is mistaken for its own beginning.
const REDIRECTIONS: &[&str] =
    &["<<<", "<<-", "&>>", "<<", "<&", "<>", ">>", ">&", ">|", "&>", "<", ">"];

impl Cursor<'_> {
    /// Takes a redirection, if one comes next, and notes what it means for the command.
    pub(crate) fn redirection(&mut self, raw: &mut RawCommand) -> ParseResult<bool> {
        self.skip_blanks();
        let start = self.at;
        let rest = self.rest();
        let len = match rest.strip_prefix('{').map(name_len) {
            Some(len @ 1..) if rest[len + 1..].starts_with('}') => len + 2,
            _ => rest.bytes().take_while(u8::is_ascii_digit).count(),
        };
        self.at += len;
        let is_word = self.at_word() || (len > 0 && self.next_is("&"));
        let Some(&operator) = REDIRECTIONS.iter().find(|operator| !is_word && self.eat(operator))
        else {
            self.at = start;
            return Ok(false);
        };
        self.skip_blanks();
        let target_start = self.at;
        let target = self.word()?;
        let document = self.found.documents.len();
        if operator.starts_with('<') && matches!(&rest[..len], "" | "0") {
            raw.input = operator.starts_with("<<").then_some(document);
        }
        let is_descriptor = |text: &str| text.bytes().all(|b| b.is_ascii_digit() || b == b'-');
        match operator {
            "<<<" => self.found.documents.push(target),
            "<<" | "<<-" => {
                let source = self.since(target_start).replace("\\\n", "");
                let expands = !source.contains(['\'', '"', '\\']);
                let strips_tabs = operator == "<<-";
                self.pending.push(PendingDocument {
                    delimiter: target.text,
                    expands,
                    strips_tabs,
                    document,
                });
                self.found.documents.push(Word::default());
            }
            "<" | "<&" => {}
            ">&" if is_descriptor(&target.text) => {}
            // `> >(tee log)` writes to a command that is listed by itself.
            _ if self.since(target_start).starts_with(">(") && target.text.ends_with(')') => {}
            _ => raw.outputs.push(target),
        }
        Ok(true)
    }

    /// Skips blank lines, comments, and the here-documents that follow a line.
    pub(crate) fn skip_lines(&mut self) -> ParseResult {
        self.skip_blanks();
        while self.eat("\n") {
            for pending in mem::take(&mut self.pending) {
                let mut body = Word::new(&self.document_text(&pending));
                if pending.expands {
                    body = self.nested(|this| this.inner(&body.text)?.expanded_text())?;
                }
                self.found.documents[pending.document] = body;
            }
            self.skip_blanks();
        }
        Ok(())
    }

    fn document_text(&mut self, pending: &PendingDocument) -> String {
        let mut text = String::new();
        // Where the current line begins in `text`, since a backslash can join several.
        let mut line_start = 0;
        for mut line in self.rest().split_inclusive('\n') {
            self.at += line.len();
            if pending.strips_tabs && text.len() == line_start {
                line = line.trim_start_matches('\t');
            }
            // Bash lets the delimiter share its line with the end of `$(…)`.
            if self.in_substitution
                && text.len() == line_start
                && let Some(after) = line.strip_prefix(&pending.delimiter)
                && after.contains(')')
            {
                self.at -= after.len();
                break;
            }
            let line = line.strip_suffix('\n').unwrap_or(line);
            text.push_str(line);
            if pending.expands && line.bytes().rev().take_while(|b| *b == b'\\').count() % 2 == 1 {
                text.pop();
            } else if text[line_start..] == pending.delimiter {
                text.truncate(line_start);
                break;
            } else {
                text.push('\n');
                line_start = text.len();
            }
        }
        text
    }
}
