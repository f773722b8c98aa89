//! Reading bytes that come in one message after another.

use std::io::{self, Cursor, Read};

use crate::Result;

/// Reads the chunks that `next` gives. An empty one is the end.
pub(crate) fn chunks(next: impl FnMut() -> Result<Vec<u8>>) -> impl Read {
    Chunks { next, chunk: Cursor::default() }
}

struct Chunks<F> {
    next: F,
    chunk: Cursor<Vec<u8>>,
}

impl<F: FnMut() -> Result<Vec<u8>>> Read for Chunks<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.chunk.position() == self.chunk.get_ref().len() as u64 {
            self.chunk = Cursor::new((self.next)().map_err(io::Error::other)?);
        }
        self.chunk.read(buffer)
    }
}
