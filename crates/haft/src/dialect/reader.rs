//! Reading one response, whole or as it arrives.

use std::collections::HashSet;

use super::{
    Dialect, Failure, failure,
    framing::{Body, Frames},
    turn::{Piece, Turn},
    wire::{self, Wire},
};

pub(crate) struct Reader {
    wire: &'static dyn Wire,
    frames: Frames,
    /// The ids that earlier calls in the conversation have.
    taken: HashSet<String>,
}

impl Reader {
    pub(super) fn new(dialect: Dialect, taken: HashSet<String>) -> Reader {
        Reader { wire: wire::of(dialect), frames: Frames::new(dialect == Dialect::Ollama), taken }
    }

    /// Takes the next bytes of the body, and gives `show` what they add to the reply.
    pub(crate) fn feed(
        &mut self,
        bytes: &[u8],
        mut show: impl FnMut(Piece<'_>),
    ) -> Result<(), Failure> {
        for event in self.frames.feed(bytes)? {
            failure::check(event)?;
            for piece in self.wire.pieces(event) {
                if !matches!(piece, Piece::Text("") | Piece::Reasoning("")) {
                    show(piece);
                }
            }
        }
        Ok(())
    }

    /// Whether the stream has said that nothing more will come.
    pub(crate) fn is_done(&self) -> bool {
        self.frames.is_done()
    }

    pub(crate) fn finish(self) -> Result<Turn, Failure> {
        let api = self.wire.name();
        let start = self.frames.start();
        let body = match self.frames.finish()? {
            Body::Whole(body) => body,
            Body::Stream(stream) => {
                // The last event, and those in a list, are seen here for the first time.
                stream.events.iter().try_for_each(failure::check)?;
                self.wire.assemble(stream).ok_or(Failure::BrokenOff { api })?
            }
        };
        failure::check(&body)?;
        let turn = self.wire.read(body, Turn::after(self.taken))?;
        turn.ok_or(Failure::WrongFormat { api, start })
    }
}
