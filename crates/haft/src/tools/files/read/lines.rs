//! Moving through the lines of a stream, in constant memory however long they are.

use std::io::{BufRead, Read, Seek, SeekFrom};

use crate::{Cancel, Result};

pub(super) const BUFFER: usize = 64 << 10;

pub(super) struct Lines<'a, R> {
    pub(super) reader: R,
    pub(super) terminator: u8,
    pub(super) cancel: &'a Cancel,
}

/// A part of one line.
#[derive(Default)]
pub(super) struct Piece {
    pub(super) text: Vec<u8>,
    pub(super) ending: &'static str,
    /// The characters of the line that came before the piece.
    pub(super) skipped: usize,
    /// Whether more of the line came after it.
    pub(super) cut: bool,
}

impl<R: BufRead> Lines<'_, R> {
    pub(super) fn at_end(&mut self) -> Result<bool> {
        Ok(self.reader.fill_buf()?.is_empty())
    }

    /// Passes over up to `lines` lines, and says how many there were.
    pub(super) fn skip(&mut self, lines: u64) -> Result<u64> {
        let mut skipped = 0;
        let mut in_line = false;
        while skipped < lines {
            self.cancel.check()?;
            let buffer = self.reader.fill_buf()?;
            let Some(&last) = buffer.last() else { return Ok(skipped + u64::from(in_line)) };
            let ends = || memchr::memchr_iter(self.terminator, buffer);
            let here = (ends().count() as u64).min(lines - skipped);
            skipped += here;
            in_line = last != self.terminator;
            let wanted = if skipped == lines { ends().nth(here as usize - 1) } else { None };
            let used = wanted.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
        }
        Ok(skipped)
    }

    /// Reads a line, and keeps up to `keep` characters of it after the first `skip`.
    pub(super) fn next(&mut self, skip: usize, keep: usize) -> Result<Piece> {
        let mut piece = Piece::default();
        let mut chars = 0usize;
        let mut tail = 0;
        let mut previous = 0;
        // One more than is kept, which may be only the CR of the ending.
        let reach = skip.saturating_add(keep).saturating_add(1);
        loop {
            self.cancel.check()?;
            let buffer = self.reader.fill_buf()?;
            let end = memchr::memchr(self.terminator, buffer);
            let part = &buffer[..end.unwrap_or(buffer.len())];
            if skip == 0 && chars == 0 && end.is_some() && part.len() <= keep {
                piece.text.extend_from_slice(part);
            } else {
                for &byte in part {
                    // No character has more than three bytes after its first.
                    tail = if byte & 0xC0 == 0x80 && tail < 3 && chars > 0 { tail + 1 } else { 0 };
                    chars += usize::from(tail == 0);
                    if chars > reach {
                        break;
                    }
                    if chars > skip && chars < reach {
                        piece.text.push(byte);
                    }
                }
            }
            previous = part.last().copied().unwrap_or(previous);
            let used = end.map_or(buffer.len(), |end| end + 1);
            let exhausted = buffer.is_empty();
            self.reader.consume(used);
            if end.is_some() || exhausted {
                piece.ending = match (end, self.terminator, previous) {
                    (None, ..) => "",
                    (_, b'\n', b'\r') => "\r\n",
                    _ => "\n",
                };
                break;
            }
        }
        let carriage = usize::from(piece.ending == "\r\n");
        if carriage == 1 && chars < reach {
            piece.text.pop();
        }
        piece.cut = chars >= reach.saturating_add(carriage);
        piece.skipped = chars.saturating_sub(carriage).min(skip);
        Ok(piece)
    }
}

/// Finds where the last `lines` lines of a file start, not before `floor`, and how many there are.
pub(super) fn tail(
    file: &mut (impl Read + Seek),
    floor: u64,
    lines: u64,
    terminator: u8,
    cancel: &Cancel,
) -> Result<(u64, u64)> {
    // The last byte belongs to the last line, whether or not it ends it.
    let mut end = file.seek(SeekFrom::End(0))?.saturating_sub(1);
    let mut buffer = vec![0; BUFFER];
    let mut found = 0;
    while end > floor {
        cancel.check()?;
        let start = end.saturating_sub(BUFFER as u64).max(floor);
        let buffer = &mut buffer[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(buffer)?;
        for at in memchr::memrchr_iter(terminator, buffer) {
            found += 1;
            if found == lines {
                return Ok((start + at as u64 + 1, found));
            }
        }
        end = start;
    }
    Ok((floor, found + 1))
}
