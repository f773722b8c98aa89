//! Bytes on their way to the program, or from it, a piece at a time.

use std::{mem::take, ops::Range};

use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    message::{Bytes, encode},
    peer::Peer,
};
use crate::{Cx, Error, Result, call::secrets::stream::MaskedStream};

/// The most bytes that one message carries.
pub(super) const PIECE: usize = 512 << 10;

/// The callback that asks for the next piece.
pub(super) const INPUT: &str = "haft/input";

/// The answer to that.
#[derive(Deserialize)]
pub(super) struct Piece {
    pub(super) data: Bytes,
}

/// One stream to the program. Bytes are masked as late as can be, by when more secrets may be known.
pub(super) struct Outflow<'a> {
    name: &'static str,
    peer: &'a Peer,
    cx: &'a Cx,
    unmasked: Vec<u8>,
    mask: MaskedStream,
    /// The part that the program wants, counted from the next masked byte. It is cut out after the
    /// masking, or a secret could be read a little at a time.
    wanted: Range<u64>,
    /// Whether a secret is an error, since a mask would corrupt what is around it.
    is_binary: bool,
}

/// The end of an [`Outflow`].
pub(super) struct Last {
    /// The last piece, which goes in the response.
    pub(super) data: Value,
    /// Whether there was a secret anywhere in it.
    pub(super) is_masked: bool,
}

impl<'a> Outflow<'a> {
    pub(super) fn new(name: &'static str, peer: &'a Peer, cx: &'a Cx) -> Outflow<'a> {
        let mask = MaskedStream::default();
        Outflow {
            name,
            peer,
            cx,
            unmasked: Vec::new(),
            mask,
            wanted: 0..u64::MAX,
            is_binary: false,
        }
    }

    pub(super) fn only(self, wanted: Range<u64>) -> Outflow<'a> {
        Outflow { wanted, ..self }
    }

    pub(super) fn unaltered(self) -> Outflow<'a> {
        Outflow { is_binary: true, ..self }
    }

    pub(super) fn wants_more(&self) -> bool {
        !self.wanted.is_empty()
    }

    /// Adds bytes, and sends what there is once that is a message's worth.
    pub(super) async fn push(&mut self, bytes: Vec<u8>) -> Result<()> {
        if self.unmasked.is_empty() {
            self.unmasked = bytes;
        } else {
            self.unmasked.extend(bytes);
        }
        if self.unmasked.len() >= PIECE { self.flush().await } else { Ok(()) }
    }

    pub(super) async fn flush(&mut self) -> Result<()> {
        let bytes = self.masked(false)?;
        self.send(&bytes).await
    }

    pub(super) async fn finish(mut self) -> Result<Last> {
        let bytes = self.masked(true)?;
        let (first, last) = bytes.split_at(bytes.len().saturating_sub(PIECE));
        self.send(first).await?;
        Ok(Last { data: encode(last), is_masked: self.mask.has_masked })
    }

    fn masked(&mut self, is_last: bool) -> Result<Vec<u8>> {
        let mut bytes =
            self.mask.push(&self.cx.current_files().mask, take(&mut self.unmasked), is_last);
        if self.is_binary && self.mask.has_masked {
            return Err(Error::denied(
                "it is binary and holds a secret, and masking that would corrupt it. It can still be copied or moved.",
            ));
        }
        let length = bytes.len() as u64;
        bytes.truncate(self.wanted.end.min(length) as usize);
        bytes.drain(..self.wanted.start.min(length) as usize);
        self.wanted =
            self.wanted.start.saturating_sub(length)..self.wanted.end.saturating_sub(length);
        Ok(bytes)
    }

    async fn send(&self, bytes: &[u8]) -> Result<()> {
        let limit = self.cx.limits().approval_timeout;
        for piece in bytes.chunks(PIECE) {
            let mut params = json!({"stream": self.name});
            params["data"] = encode(piece);
            self.peer.ask_within::<IgnoredAny>(limit, "haft/output", params).await?;
        }
        Ok(())
    }
}
