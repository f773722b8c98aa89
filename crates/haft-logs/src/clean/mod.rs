//! Turns what a program wrote for a terminal into plain lines.

mod pipe;
mod queries;
mod redraw;
mod terminal;
mod transcript;
mod utf8;

use self::{pipe::Pipe, terminal::Terminal};

/// The height of the terminal that [`Cleaner::for_terminal`] stands for.
pub const TERMINAL_ROWS: u16 = 40;
/// The width of the terminal that [`Cleaner::for_terminal`] stands for.
pub const TERMINAL_COLUMNS: u16 = 160;

/// The most of an unfinished line that is held back in case it is redrawn.
const MAX_PENDING: usize = 64 * 1024;

/// Strips a stream of escape sequences, control characters and whatever was redrawn.
///
/// The default is for a pipe. The stream may be split anywhere, even inside a sequence or a
/// character.
pub struct Cleaner {
    source: Source,
}

enum Source {
    Pipe(Pipe),
    Terminal(Box<Terminal>),
}

impl Default for Cleaner {
    fn default() -> Cleaner {
        Cleaner { source: Source::Pipe(Pipe::default()) }
    }
}

impl Cleaner {
    /// A cleaner for what is read from a pseudo-terminal, which it emulates as an xterm.
    pub fn for_terminal() -> Cleaner {
        Cleaner { source: Source::Terminal(Box::new(Terminal::new())) }
    }

    /// Appends to `out` the lines that `bytes` makes final, and any overlong unfinished one.
    pub fn push(&mut self, bytes: &[u8], out: &mut String) {
        match &mut self.source {
            Source::Pipe(pipe) => pipe.push(bytes, out),
            Source::Terminal(terminal) => terminal.push(bytes, out),
        }
    }

    /// What later output may still redraw: the unfinished last line, or on a terminal also a menu
    /// or a whole screen.
    pub fn pending(&self) -> String {
        match &self.source {
            Source::Pipe(pipe) => pipe.pending(),
            Source::Terminal(terminal) => terminal.pending(),
        }
    }

    /// Ends the stream, appending what was pending. An unfinished last line gets no newline.
    pub fn finish(&mut self, out: &mut String) {
        match &mut self.source {
            Source::Pipe(pipe) => pipe.finish(out),
            Source::Terminal(terminal) => terminal.finish(out),
        }
    }

    /// The terminal's answers to the program's queries since the last call, to be written to the
    /// program. A pipe has none.
    pub fn take_replies(&mut self) -> Vec<u8> {
        match &mut self.source {
            Source::Pipe(_) => Vec::new(),
            Source::Terminal(terminal) => terminal.take_replies(),
        }
    }
}

#[cfg(test)]
mod tests;
