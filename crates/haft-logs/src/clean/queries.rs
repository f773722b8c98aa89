//! The questions that a program asks of its terminal, which the emulator does not answer.

use avt::Cursor;
use memchr::memrchr;

use super::{TERMINAL_COLUMNS, TERMINAL_ROWS};

/// The most bytes of replies that wait to be taken. It is what a terminal's input queue holds.
const MAX_REPLIES: usize = 4096;

/// The length of the longest query.
const MAX_QUERY: usize = "\x1b[?6n".len();

/// The characters that a query can end with.
pub(super) const ENDINGS: [char; 3] = ['c', 'n', 't'];

#[derive(Default)]
pub(super) struct Queries {
    /// The stream from its last escape on, as far as a query could reach and one byte more.
    sequence: Vec<u8>,
    pub(super) replies: Vec<u8>,
}

impl Queries {
    /// Takes the next piece of the stream, and answers the query that it ends with, if any.
    pub(super) fn read(&mut self, piece: &str, cursor: Cursor) {
        let mut piece = piece.as_bytes();
        if let Some(escape) = memrchr(b'\x1b', piece) {
            self.sequence.clear();
            piece = &piece[escape..];
        }
        self.sequence.extend(piece.iter().take(MAX_QUERY + 1 - self.sequence.len()));

        let row = cursor.row + 1;
        // After a full row the cursor is past the edge, but a terminal reports the last column.
        let column = (cursor.col + 1).min(TERMINAL_COLUMNS.into());
        let reply = match self.sequence.as_slice() {
            b"\x1b[5n" => "\x1b[0n".to_owned(),
            b"\x1b[6n" => format!("\x1b[{row};{column}R"),
            b"\x1b[?6n" => format!("\x1b[?{row};{column}R"),
            // A VT100 of no particular version, so that programs try nothing fancy.
            b"\x1b[c" | b"\x1b[0c" => "\x1b[?1;2c".to_owned(),
            b"\x1b[>c" | b"\x1b[>0c" => "\x1b[>0;0;0c".to_owned(),
            b"\x1b[18t" => format!("\x1b[8;{TERMINAL_ROWS};{TERMINAL_COLUMNS}t"),
            _ => return,
        };
        self.sequence.clear();
        if self.replies.len() + reply.len() <= MAX_REPLIES {
            self.replies.extend_from_slice(reply.as_bytes());
        }
    }
}
