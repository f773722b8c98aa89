//! Cleans what a program wrote to a terminal, where it can redraw any row.
//!
//! No row is certain to be final until it scrolls off, but a reader cannot wait for that. So at
//! the end of each push, the rows above the cursor are taken as final, unless the program shows
//! signs of redrawing: it has hidden the cursor, or moved it up. If it changes a row that was
//! taken as final after all, the row is written again.

use std::ops::RangeInclusive;

use avt::{
    Parser, ScreenKind,
    ansi::{EdScope, Function},
};

use super::{
    TERMINAL_COLUMNS, TERMINAL_ROWS,
    queries::{self, Queries},
    transcript::{self, Transcript},
    utf8::{decode, whole_len},
};

/// The most bytes that are emulated at once. The rows that they scroll off are held until then.
const MAX_STEP: usize = 4096;

pub(super) struct Terminal {
    /// The start of a character whose other bytes have not come.
    undecoded: Vec<u8>,
    parser: Parser,
    queries: Queries,
    display: Display,
}

/// The screen, and what is known of how the program uses it.
struct Display {
    emulator: avt::Terminal,
    transcript: Transcript,
    /// The rows that the cursor has moved up over, until it goes below them. They are counted
    /// from the first row that there ever was, so scrolling does not change them.
    redrawn: Option<RangeInclusive<usize>>,
    /// Whether the last thing that the program did was to send the cursor to the top left corner.
    homed: bool,
}

impl Terminal {
    pub(super) fn new() -> Terminal {
        let emulator = avt::Terminal::new(TERMINAL_COLUMNS.into(), TERMINAL_ROWS.into())
            .expect("the size is not zero");
        Terminal {
            undecoded: Vec::new(),
            parser: Parser::new(),
            queries: Queries::default(),
            display: Display {
                emulator,
                transcript: Transcript::new(),
                redrawn: None,
                homed: false,
            },
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8], out: &mut String) {
        for step in bytes.chunks(MAX_STEP) {
            self.undecoded.extend_from_slice(step);
            self.emulate(whole_len(&self.undecoded));
        }
        self.display.write_final_rows();
        out.push_str(&std::mem::take(&mut self.display.transcript.text));
    }

    pub(super) fn pending(&self) -> String {
        let Display { emulator, transcript, .. } = &self.display;
        let cursor = emulator.cursor();
        if self.display.is_full_screen() {
            transcript::render(String::new(), emulator.screen(), 0, (0, 0))
        } else if cursor.visible {
            transcript.unwritten(emulator.screen(), (cursor.row, cursor.col))
        } else {
            // A hidden cursor marks no prompt, and may have been left anywhere.
            let rows = self.display.used_rows();
            transcript.unwritten(emulator.screen(), (cursor.row.min(rows), 0))
        }
    }

    pub(super) fn finish(&mut self, out: &mut String) {
        self.emulate(self.undecoded.len());
        out.push_str(&self.display.transcript.text);
        out.push_str(&self.pending());
        *self = Terminal::new();
    }

    pub(super) fn take_replies(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.queries.replies)
    }

    /// Consumes the first `len` bytes of `undecoded`.
    fn emulate(&mut self, len: usize) {
        let mut text = String::new();
        decode(&self.undecoded[..len], &mut text);
        self.undecoded.drain(..len);
        // A query is answered with the cursor where it is at that point of the stream.
        for piece in text.split_inclusive(queries::ENDINGS) {
            for function in self.parser.feed(piece) {
                self.display.execute(function);
            }
            self.queries.read(piece, self.display.emulator.cursor());
        }
    }
}

impl Display {
    fn execute(&mut self, mut function: Function<'_>) {
        // Curses repeats a character within a row. More would turn a few bytes into very many.
        if let Function::Rep(count) = &mut function {
            *count = (*count).min(TERMINAL_COLUMNS);
        }
        let clears = match function {
            Function::Ris | Function::Ed(EdScope::All | EdScope::ScrollAll) => true,
            Function::Ed(EdScope::Below) => self.homed,
            _ => false,
        };
        self.homed = matches!(function, Function::Cup(0 | 1, 0 | 1));
        let was_full_screen = self.is_full_screen();
        let from = self.cursor_row();
        if clears && !was_full_screen {
            self.transcript.write_rows(self.emulator.screen(), self.used_rows());
            // The emulator clears by scrolling the rows off, and they are written already.
            self.emulator.execute(function);
            self.transcript.forget();
            self.redrawn = None;
            return;
        }
        self.emulator.execute_with(function, &mut self.transcript);

        let to = self.cursor_row();
        if was_full_screen {
            return;
        }
        if self.is_full_screen() {
            // What led up to the program must not wait until it ends.
            let screen = self.emulator.primary_screen();
            self.transcript.write_rows(screen, used_rows(screen));
        } else if to < from {
            let (top, bottom) = self.redrawn.take().map_or((to, from), RangeInclusive::into_inner);
            self.redrawn = Some(top.min(to)..=bottom.max(from));
        } else {
            self.redrawn.take_if(|rows| to > *rows.end());
        }
    }

    fn write_final_rows(&mut self) {
        let cursor = self.emulator.cursor();
        if self.is_full_screen() || !cursor.visible {
            return;
        }
        let top = self.redrawn.as_ref().map_or(usize::MAX, |rows| *rows.start());
        let first_live = top.saturating_sub(self.transcript.scrolled).min(cursor.row);
        let screen = self.emulator.screen();
        self.transcript.write_rows(screen, transcript::line_start(screen, first_live));
    }

    /// Whether the program is on the alternate screen, of which a terminal keeps no history.
    fn is_full_screen(&self) -> bool {
        self.emulator.active_screen_kind() == ScreenKind::Alternate
    }

    /// Counted as `redrawn` is.
    fn cursor_row(&self) -> usize {
        self.transcript.scrolled.saturating_add(self.emulator.cursor().row)
    }

    fn used_rows(&self) -> usize {
        used_rows(self.emulator.screen())
    }
}

/// How many rows there are down to the last that is not blank.
fn used_rows(screen: avt::Screen<'_>) -> usize {
    let rows = screen.visible_rows().zip(1..);
    let used = rows.filter(|(row, _)| row.chars().any(|character| character != ' '));
    used.last().map_or(0, |(_, count)| count)
}
