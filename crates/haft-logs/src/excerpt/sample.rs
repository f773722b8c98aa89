//! Reads a log of any size in fixed memory, keeping the parts that an excerpt could want.
//!
//! A log of a few megabytes is kept whole. A larger one is judged by the block, since it may have
//! tens of millions of lines, and loses the dullest blocks of its middle.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, VecDeque},
    io::{self, BufRead, Read},
};

use memchr::memchr_iter;

use super::signals::{Repeats, Signal, alarming_lines, may_be_error};

/// The size of a block, before the rest of its last line is added.
const BLOCK_BYTES: u64 = 4096;
/// How much of a very long line is read at a time, before its middle is dropped.
const CHUNK_BYTES: u64 = 64 << 10;
/// The share of a block's interest that its neighbours get, since an error's context may lie there.
const NEIGHBOUR_SHARE: f32 = 0.9;
/// The memory for each of the start, the middle and the end.
const PART_BYTES: usize = 1536 * 1024;
/// About what it takes to rank a line later, beyond its text.
const LINE_OVERHEAD: usize = 64;
/// These bound the time that a block full of false alarms takes.
const MAX_CANDIDATES: usize = 192;
const MAX_CLASSIFIED: usize = 16;

/// Whole lines that were next to each other in the log.
pub(super) struct Block {
    /// The number of the first, from 1.
    pub(super) first: usize,
    pub(super) lines: usize,
    pub(super) text: String,
    /// From 0 to 1. When memory runs out, the blocks of the middle with the least are dropped.
    interest: f32,
}

impl Block {
    fn memory(&self) -> usize {
        self.text.len() + self.lines * LINE_OVERHEAD
    }
}

/// The blocks to keep, in order, always with the first and the last.
///
/// A very long line loses its middle, but never its first or last `max_bytes`.
pub(super) fn sample(mut log: impl BufRead, max_bytes: usize) -> io::Result<Vec<Block>> {
    let room = PART_BYTES.max(max_bytes.saturating_mul(4));
    let mut start = Vec::new();
    let mut middle = BTreeMap::new();
    let mut end = VecDeque::new();
    let mut in_start = 0;
    let mut in_middle = 0;
    let mut in_end = 0;
    let mut repeats = Repeats::new();
    let mut first = 1;
    let mut previous = 0.0;

    while let Some(text) = read_block(&mut log, max_bytes)? {
        let lines =
            memchr_iter(b'\n', text.as_bytes()).count() + usize::from(!text.ends_with('\n'));
        let own = interest(&text, &mut repeats);
        let block = Block { first, lines, text, interest: own.max(previous * NEIGHBOUR_SHARE) };
        if let Some(Block { interest, .. }) = end.back_mut() {
            *interest = interest.max(own * NEIGHBOUR_SHARE);
        }
        first += lines;
        previous = own;

        if in_start < room {
            in_start += block.memory();
            start.push(block);
            continue;
        }
        in_end += block.memory();
        while let Some(old) = end.pop_front_if(|_| in_end > room) {
            in_end -= old.memory();
            in_middle += old.memory();
            // The bits of floats that are not negative sort as the floats do.
            middle.insert((old.interest.to_bits(), Reverse(old.first)), old);
        }
        end.push_back(block);
        while in_middle > room
            && let Some((_, dullest)) = middle.pop_first()
        {
            in_middle -= dullest.memory();
        }
    }
    start.extend(middle.into_values().chain(end));
    start.sort_unstable_by_key(|block| block.first);
    Ok(start)
}

/// The novelty of the least repeated error in a block.
fn interest(text: &str, repeats: &mut Repeats) -> f32 {
    let mut best = 0.0_f32;
    let mut classified = 0;
    for line in alarming_lines(text).take(MAX_CANDIDATES) {
        // Each test costs several times the one before it.
        let novelty = repeats.novelty(line);
        if novelty > best && may_be_error(line) {
            best = best.max(novelty * Signal::of(line).weight());
            classified += 1;
            if classified == MAX_CLASSIFIED {
                break;
            }
        }
    }
    best
}

/// Reads a block's worth of bytes and then the rest of the line, keeping `keep` of each end of it.
fn read_block(log: &mut impl BufRead, keep: usize) -> io::Result<Option<String>> {
    let mut bytes = Vec::with_capacity(BLOCK_BYTES as usize + 256);
    log.take(BLOCK_BYTES).read_to_end(&mut bytes)?;
    let seam = bytes.len().saturating_add(keep);
    while bytes.last().is_some_and(|&last| last != b'\n')
        && log.take(CHUNK_BYTES).read_until(b'\n', &mut bytes)? > 0
    {
        let tail = bytes.len().saturating_sub(keep.saturating_add(1));
        if tail > seam {
            bytes.drain(seam..tail);
        }
    }
    let mut text = String::from_utf8(bytes)
        .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned());
    text.shrink_to_fit();
    Ok(if text.is_empty() { None } else { Some(text) })
}
