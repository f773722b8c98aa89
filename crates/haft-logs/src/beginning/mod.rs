//! The unbroken start of a log that is too long, for output that is read from the top.

mod diff;
mod summary;

use std::io::{self, BufRead, Read};

use self::diff::Diff;

/// How much of a line is read even if it cannot be shown: enough for a header with two paths.
const MIN_READ: usize = 8 << 10;

/// As much of the start of a log as fits.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Beginning {
    /// Whole lines, or else the start of the first. After a part of a diff comes its summary.
    pub text: String,
    /// The first line that is not wholly shown, from 1. It is past the last if all are shown.
    pub next_line: usize,
    /// How many lines the log has. The last one counts even without a line feed.
    pub total_lines: usize,
}

/// An amount of text.
#[derive(Clone, Copy)]
struct Size {
    bytes: usize,
    lines: usize,
}

impl Size {
    fn of(text: &str) -> Size {
        Size { bytes: text.len(), lines: text.lines().count() }
    }

    fn fits(self, room: Size) -> bool {
        self.bytes <= room.bytes && self.lines <= room.lines
    }

    fn minus(self, other: Size) -> Size {
        Size {
            bytes: self.bytes.saturating_sub(other.bytes),
            lines: self.lines.saturating_sub(other.lines),
        }
    }
}

/// Takes the start of a cleaned log, in at most `bytes` and `lines`.
///
/// A log that fits is given as it is. A unified diff that does not is cut between hunks, unless
/// even the first is too large, and a summary of all its files follows within the same bounds.
pub fn beginning(mut log: impl BufRead, bytes: usize, lines: usize) -> io::Result<Beginning> {
    let room = Size { bytes, lines };
    // Up to and including the first line that does not fit.
    let mut start = String::new();
    // The sizes at which `start` can be cut without breaking a hunk or parting it from its header.
    let mut breaks = Vec::new();
    let mut diff = Diff::default();
    let mut total_lines = 0;
    let mut buffer = Vec::new();
    while read_line(&mut log, bytes.saturating_add(1).max(MIN_READ), &mut buffer)? {
        let line = String::from_utf8_lossy(&buffer);
        let before = Size { bytes: start.len(), lines: total_lines };
        total_lines += 1;
        let may_break = diff.read(line.trim_end_matches('\n'), before.fits(room));
        if before.fits(room) {
            if may_break {
                breaks.push(before);
            }
            start.push_str(&line);
        }
    }
    if Size::of(&start).fits(room) {
        return Ok(Beginning { text: start, next_line: total_lines + 1, total_lines });
    }

    let reserved = if diff.is_diff() { summary::size(&diff, room) } else { Size::of("") };
    let for_log = room.minus(reserved);
    let between_hunks = breaks
        .into_iter()
        .rfind(|size| size.fits(for_log))
        .filter(|size| diff.is_diff() && size.lines >= diff.first_hunk_end);
    let whole = between_hunks.unwrap_or_else(|| whole_lines(&start, for_log));
    let next_line = whole.lines + 1;
    if whole.lines == 0 && lines > 0 {
        // A summary would read as a part of the cut line.
        let first = start.lines().next().unwrap_or_default();
        start.truncate(first.floor_char_boundary(bytes));
    } else {
        start.truncate(whole.bytes);
        if diff.is_diff() {
            start.push_str(&summary::render(&diff, next_line, reserved));
        }
    }
    Ok(Beginning { text: start, next_line, total_lines })
}

/// Reads a line, of which `buffer` gets at most `limit` bytes. Returns whether there was one.
fn read_line(log: &mut impl BufRead, limit: usize, buffer: &mut Vec<u8>) -> io::Result<bool> {
    buffer.clear();
    log.by_ref().take(limit as u64).read_until(b'\n', buffer)?;
    if !buffer.ends_with(b"\n") {
        log.skip_until(b'\n')?;
    }
    Ok(!buffer.is_empty())
}

/// The size of as many of the first lines as fit.
fn whole_lines(text: &str, room: Size) -> Size {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).zip(1..);
    let sizes = ends.map(|(end, lines)| Size { bytes: end + 1, lines });
    sizes.take_while(|size| size.fits(room)).last().unwrap_or(Size::of(""))
}

#[cfg(test)]
mod tests;
