//! Masking bytes that come in pieces, and are otherwise left as they are.

use std::io::Read;

use aho_corasick::AhoCorasick;

use super::Mask;
use crate::{Error, Result};

/// One stream on its way through a [`Mask`].
#[derive(Default)]
pub(crate) struct MaskedStream {
    /// The end of what has come, for as long as it could be the start of a secret.
    held: Vec<u8>,
    /// How many bytes at the start of that belong to a secret whose mask has been given.
    covered: usize,
    /// Whether any secret has been masked so far.
    pub(crate) has_masked: bool,
}

impl MaskedStream {
    /// Takes the next piece, and gives what can be passed on by now.
    pub(crate) fn push(&mut self, mask: &Mask, piece: Vec<u8>, is_last: bool) -> Vec<u8> {
        if self.held.is_empty() && mask.is_empty() {
            return piece;
        }
        let bytes = [std::mem::take(&mut self.held), piece].concat();
        let later = mask.later();
        let masks = || later.iter().map(|it| &**it).chain([mask]);

        let mut found = Vec::new();
        for Mask { searcher, spellings, .. } in masks() {
            let matches = searcher.iter().flat_map(|it| it.find_overlapping_iter(&bytes));
            found.extend(matches.map(|at| (at.range(), &spellings[at.pattern()].mask)));
        }
        found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let secrets = masks().flat_map(|mask| &mask.spellings).filter(|_| !is_last);
        let unsure = secrets.map(|secret| begun(&bytes, secret.text.as_bytes())).max();
        let end = bytes.len() - unsure.unwrap_or(0);

        let mut masked = Vec::with_capacity(end);
        let mut done = self.covered;
        for (range, mask) in found.into_iter().take_while(|(range, _)| range.start < end) {
            if range.start >= done {
                masked.extend_from_slice(&bytes[done..range.start]);
                masked.extend_from_slice(mask.as_bytes());
                self.has_masked = true;
            }
            done = done.max(range.end);
        }
        masked.extend_from_slice(&bytes[done.min(end)..end]);
        self.covered = done.saturating_sub(end);
        self.held = bytes[end..].to_vec();
        masked
    }
}

/// How many bytes at the end of `bytes` are the start of `secret`, short of the whole.
fn begun(bytes: &[u8], secret: &[u8]) -> usize {
    (1..secret.len()).rev().find(|&length| bytes.ends_with(&secret[..length])).unwrap_or(0)
}

impl Mask {
    /// The first mask that stands anywhere in `content`.
    pub(crate) fn found_in_stream(&self, content: impl Read) -> Result<Option<String>> {
        let later = self.later();
        let spellings = self.spellings.iter().chain(later.iter().flat_map(|it| &it.spellings));
        let masks = Vec::from_iter(spellings.map(|spelling| &spelling.mask));
        if masks.is_empty() {
            return Ok(None);
        }
        let searcher = AhoCorasick::new(&masks).map_err(|error| Error::limit(error.to_string()))?;
        let first = searcher.stream_find_iter(content).next().transpose()?;
        Ok(first.map(|at| masks[at.pattern()].clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_pieces_are_cut() {
        let secrets = [("A", "abcabc12"), ("B", "c12345")];
        let mask = Mask::new(&secrets.map(|(name, value)| (name.into(), value.into()))).unwrap();
        let bytes = b"\xff\0abcabcabc12 c12345 abcabc12345 abcab";
        for length in 1..=bytes.len() {
            let mut stream = MaskedStream::default();
            let mut masked = Vec::new();
            for piece in bytes.chunks(length) {
                masked.extend(stream.push(&mask, piece.to_vec(), false));
            }
            masked.extend(stream.push(&mask, Vec::new(), true));
            assert_eq!(masked, b"\xff\0abc[secret:A] [secret:B] [secret:A] abcab", "{length}");
        }
    }

    #[test]
    fn a_prompt_is_not_held_back() {
        let mask = Mask::new(&[("A".into(), "abcabc12".into())]).unwrap();
        assert_eq!(MaskedStream::default().push(&mask, b">>> ".to_vec(), false), b">>> ");
    }
}
