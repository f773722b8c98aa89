//! Cleans what a program wrote to a pipe, where only the last line can be redrawn.

use memchr::{memchr, memrchr};

use super::{
    MAX_PENDING,
    redraw::Redraws,
    utf8::{decode, whole_len},
};

/// The most CRs in a row that count as line endings.
const MAX_RETURNS: usize = 1000;

const BELL: u8 = 0x07;
const BACKSPACE: u8 = 0x08;
const ESCAPE: u8 = 0x1b;

/// Strips a stream of escape sequences, control characters and redrawn progress lines.
#[derive(Default)]
pub(super) struct Pipe {
    /// The latest drawing of the unfinished line. Bytes, since it may stop in mid-character.
    line: Vec<u8>,
    /// How many times the cursor has gone back to the margin since the last text. The line
    /// stands until more text comes, which is all that tells a lone CR from a CRLF.
    returns: usize,
    redraws: Redraws,
    /// The escape sequence that the stream is in the middle of.
    sequence: Option<Sequence>,
}

/// How far an escape sequence has got, by the grammar of ECMA-48.
#[derive(Clone, Copy)]
enum Sequence {
    Begun,
    /// As in `ESC ( B`.
    Intermediate,
    /// After `ESC [`, with the number that its digits make so far.
    Control(u8),
    /// A window title, a link's address or the like.
    String,
}

impl Pipe {
    /// Appends to `out` the lines that `bytes` completes, and any overlong unfinished one.
    pub(super) fn push(&mut self, mut bytes: &[u8], out: &mut String) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if let Some(sequence) = self.sequence.take()
                && self.advance(sequence, byte)
            {
                bytes = rest;
                continue;
            }
            let (text, rest) = bytes.split_at(plain_len(bytes));
            self.write(text, out);
            let Some((&control, rest)) = rest.split_first() else { break };
            match control {
                ESCAPE => self.sequence = Some(Sequence::Begun),
                b'\r' => self.returns = (self.returns + 1).min(MAX_RETURNS),
                BACKSPACE if self.returns == 0 => {
                    let (_, len) = bstr::decode_last_utf8(&self.line);
                    self.line.truncate(self.line.len() - len);
                }
                _ => {}
            }
            bytes = rest;
        }
    }

    /// The unfinished last line as it stands. Later output may still redraw it.
    pub(super) fn pending(&self) -> String {
        let mut text = String::new();
        decode(&self.line[..whole_len(&self.line)], &mut text);
        text
    }

    /// Ends the stream, appending the unfinished last line with no newline.
    pub(super) fn finish(&mut self, out: &mut String) {
        decode(&std::mem::take(self).line, out);
    }

    /// Offers `byte` to a sequence, and says whether it belongs there.
    ///
    /// No sequence takes a line ending, so a broken one costs the rest of its line at most.
    fn advance(&mut self, sequence: Sequence, byte: u8) -> bool {
        use Sequence::{Begun, Control, Intermediate, String};
        self.sequence = match (sequence, byte) {
            // The `ESC \` that ends a string is then dropped as a sequence of its own.
            (_, b'\n' | b'\r' | ESCAPE) => return false,
            (String, BELL) => None,
            (String, _) | (Begun, b']' | b'P' | b'X' | b'^' | b'_') => Some(String),
            (Begun, b'[') => Some(Control(0)),
            (Begun | Intermediate, b' '..=b'/') => Some(Intermediate),
            (Control(n), b'0'..=b'9') => {
                Some(Control(n.saturating_mul(10).saturating_add(byte - b'0')))
            }
            (Control(_), b' '..=b'?') => Some(sequence),
            // "Go to the first column", which Node's tools send in place of a CR.
            (Control(0 | 1), b'G') => {
                self.returns = 1;
                self.redraws.confirm();
                None
            }
            // "Erase the line", or the screen below.
            (Control(_), b'K' | b'J') => {
                self.redraws.confirm();
                None
            }
            (_, b'0'..=b'~') => None,
            _ => return false,
        };
        true
    }

    /// Takes text with no control characters but tabs and newlines.
    fn write(&mut self, mut text: &[u8], out: &mut String) {
        let Some(&next) = text.first() else { return };
        let returns = std::mem::take(&mut self.returns);
        if returns > 0 && next != b'\n' {
            if !self.redraws.replaces(&self.line) {
                decode(&self.line, out);
                out.extend(std::iter::repeat_n('\n', returns));
            }
            self.line.clear();
        }
        if let Some(last) = memrchr(b'\n', text) {
            // Only the first line can continue what is held. The others go out in one piece.
            let first = memchr(b'\n', text).unwrap_or(last);
            self.line.extend_from_slice(&text[..first]);
            decode(&self.line, out);
            self.line.clear();
            self.redraws = Redraws::default();
            decode(&text[first..=last], out);
            text = &text[last + 1..];
        }
        self.line.extend_from_slice(text);
        if self.line.len() > MAX_PENDING {
            let whole = whole_len(&self.line);
            decode(&self.line[..whole], out);
            self.line.drain(..whole);
        }
    }
}

/// How many bytes come before the first ASCII control character that is not a tab or a newline.
///
/// There are too many of those for `memchr`, so this tests sixteen bytes at once with arithmetic,
/// which unlike a loop left to the optimiser is also quick in a debug build.
fn plain_len(bytes: &[u8]) -> usize {
    const ONES: u128 = u128::MAX / 0xff;
    const HIGH: u128 = ONES * 0x80;
    /// Added to seven-bit bytes, this sets the high bit of those that are at least `byte`.
    const fn from(byte: u8) -> u128 {
        HIGH - ONES * byte as u128
    }

    let (words, rest) = bytes.as_chunks::<16>();
    let mut len = 0;
    for &word in words {
        let word = u128::from_le_bytes(word);
        let low = word & !HIGH;
        let printable = (low + const { from(b' ') }) & !(low + const { from(0x7f) });
        let spacing = (low + const { from(b'\t') }) & !(low + const { from(b'\n' + 1) });
        let controls = !(word | printable | spacing) & HIGH;
        if controls != 0 {
            return len + controls.trailing_zeros() as usize / 8;
        }
        len += 16;
    }
    len + rest.iter().take_while(|b| !b.is_ascii_control() || matches!(b, b'\t' | b'\n')).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clean<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> String {
        let mut cleaner = Pipe::default();
        let mut out = String::new();
        for piece in pieces {
            cleaner.push(piece, &mut out);
        }
        cleaner.finish(&mut out);
        out
    }

    #[test]
    fn cleans_alike_wherever_the_stream_is_split() {
        let cases: &[(&[u8], &str)] = &[
            (b"one\n\n\ttwo\nthree", "one\n\n\ttwo\nthree"),
            (b"\x1b[1;38;5;196merror\x1b[0m: no\x1b(B\x1b[?25h\x1b7\n", "error: no\n"),
            (b"\x1b]0;title\x07a \x1b]8;;file:///b\x1b\\b\x1b]8;;\x1b\\\n", "a b\n"),
            (b"a\x1b]0;endless\nb\x1b[1;\nc\x1b\nd\x1bPq\re\n", "a\nb\nc\nd\ne\n"),
            (b"a\r\nb\r\r\n\r\nc\r", "a\nb\n\nc"),
            (b"10% of it\r50%\rdone\r\x1b[K\nnext\n", "done\nnext\n"),
            (b"1/2\x1b[2K\x1b[1G2/2\x1b[11G!\n", "2/2!\n"),
            (b"wait |\x08/\x08ok\n\x08a\xc3\xa9\x08\r\x08\n", "wait ok\na\n"),
            (b"a\0b\x07c\x7fd\xc2\x9be\xc2\xa0\n", "abcde\u{a0}\n"),
            ("é日本🦀\n\x1b[é".as_bytes(), "é日本🦀\né"),
            (b"a\xffb\xe6\x97\n\xf0\x9f", "a\u{fffd}b\u{fffd}\n\u{fffd}"),
        ];
        for &(input, expected) in cases {
            assert_eq!(clean(input.chunks(1)), expected);
            for at in 0..=input.len() {
                assert_eq!(clean([&input[..at], &input[at..]]), expected, "split at {at}");
            }
        }
    }

    #[test]
    fn a_lone_cr_ends_a_line_of_text() {
        for (input, expected) in [
            ("result\r", "result"),
            ("result\rnext\n", "result\nnext\n"),
            ("line 1\rline 2\r\rline 3\r", "line 1\nline 2\n\nline 3"),
            ("on 1/2/2020\r- a\r| b |\rup 5%\rend\n", "on 1/2/2020\n- a\n| b |\nup 5%\nend\n"),
            ("\r1\r2\none\rtwo\n", "2\none\ntwo\n"),
            ("Fetching\r1%\r2%\rdone\n", "Fetching\ndone\n"),
        ] {
            assert_eq!(clean([input.as_bytes()]), expected);
            assert_eq!(clean(input.as_bytes().chunks(1)), expected);
        }
    }

    #[test]
    fn progress_leaves_its_last_state() {
        for input in [
            "\ritem a\ritem b\rdone\n",
            "item a\r\x1b[Kitem b\r\x1b[Kdone\n",
            "Receiving objects:  50% (1/2)\rdone\n",
            "file 1/3\rfile 2 of 3\rdone\n",
            "[#  ]\r[## ]\rdone\n",
            "1.2 MB 3 MB/s\r      \rdone\n",
            "| wait\r/ wait\r- wait\r\\ wait\rdone\n",
            "⠋ wait\rdone\n",
            "Loading...\rdone\n",
        ] {
            assert_eq!(clean([input.as_bytes()]), "done\n", "{input:?}");
            assert_eq!(clean(input.as_bytes().chunks(1)), "done\n", "{input:?}");
        }
    }

    #[test]
    fn finds_every_control_character_at_every_offset() {
        for byte in 0..=u8::MAX {
            let plain = !byte.is_ascii_control() || b"\t\n".contains(&byte);
            for at in 0..40 {
                let mut bytes = [0xff; 40];
                bytes[at] = byte;
                assert_eq!(plain_len(&bytes), if plain { 40 } else { at }, "{byte:#x}");
            }
        }
    }

    #[test]
    fn shows_the_unfinished_line_without_consuming_it() {
        let mut cleaner = Pipe::default();
        let mut out = String::new();
        cleaner.push(b"done\n1%\r\x1b[1m2% \xc3", &mut out);
        assert_eq!((out.as_str(), cleaner.pending().as_str()), ("done\n", "2% "));
        cleaner.push(b"\xa9\n", &mut out);
        assert_eq!((out.as_str(), cleaner.pending().as_str()), ("done\n2% é\n", ""));
    }

    #[test]
    fn flushes_an_endless_line_between_characters() {
        let line = "日".repeat(100_000);
        let mut cleaner = Pipe::default();
        let mut out = String::new();
        for piece in line.as_bytes().chunks(1000) {
            cleaner.push(piece, &mut out);
            assert!(cleaner.line.len() <= MAX_PENDING);
        }
        cleaner.finish(&mut out);
        assert!(out == line);
    }
}
