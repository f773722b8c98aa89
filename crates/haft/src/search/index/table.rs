//! Where signatures are kept: 64 of one length to a block, side by side.
//!
//! Each word of a block holds the same bit of all its signatures, so one read asks 64 files whether
//! they may have a run. Unlike a list of the files for each run, a block takes a file in or out
//! without touching any other, and its size is known before it is filled.

use std::array::from_fn;

use super::{
    prefilter::Prefilter,
    signature::{LONGEST, SHORTEST, Signature},
};

/// How many signatures a block holds: one in each bit of its words.
const COLUMNS: u32 = u64::BITS;

/// How many lengths a signature can have.
const LENGTHS: usize = (LONGEST / SHORTEST).ilog2() as usize + 1;

/// How many blocks are asked together.
const BATCH: usize = 16;

/// A set of columns for each block of a batch.
type Masks = [u64; BATCH];

/// A signature's place.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// Its block, times [`COLUMNS`], plus its column.
    index: u32,
}

impl Slot {
    fn block(self) -> usize {
        (self.index / COLUMNS) as usize
    }

    /// Its column, as a mask.
    fn column(self) -> u64 {
        1 << (self.index % COLUMNS)
    }
}

/// Some slots on one block.
#[derive(Clone, Copy)]
pub(super) struct SlotSet {
    block: usize,
    mask: u64,
}

impl From<Slot> for SlotSet {
    fn from(slot: Slot) -> SlotSet {
        SlotSet { block: slot.block(), mask: slot.column() }
    }
}

impl SlotSet {
    /// The same slots, with each block named once.
    pub(super) fn merge(mut all: Vec<SlotSet>) -> Box<[SlotSet]> {
        all.sort_unstable_by_key(|columns| columns.block);
        let runs = all.chunk_by(|a, b| a.block == b.block);
        runs.map(|run| SlotSet { mask: run.iter().fold(0, |all, it| all | it.mask), ..run[0] })
            .collect()
    }
}

#[derive(Default)]
pub(super) struct SignatureTable {
    blocks: Vec<Block>,
    /// The empty slots for each length of signature.
    free: [Vec<Slot>; LENGTHS],
    bytes: usize,
}

struct Block {
    /// One for each bit of a signature. Their number is a power of two.
    rows: Box<[u64]>,
    /// The columns that have ever held a signature. Each is cleared only when it is used again.
    used: u64,
    /// The columns whose file is text that is not UTF-8, and those whose file is binary.
    not_utf8: u64,
    binary: u64,
    /// The size of the largest file that it has held.
    largest: u64,
}

impl SignatureTable {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives `None` if it would take a new block of more than `room` bytes.
    pub(super) fn put(&mut self, signature: &Signature, room: usize) -> Option<Slot> {
        let bits = signature.len();
        let free = &mut self.free[rank(signature.len())];
        let block_bytes = bits * size_of::<u64>();
        if free.is_empty() && block_bytes <= room {
            let first = u32::try_from(self.blocks.len() * COLUMNS as usize).ok()?;
            free.extend((0..COLUMNS).rev().map(|column| Slot { index: first + column }));
            let rows = vec![0; bits].into();
            self.blocks.push(Block { rows, used: 0, not_utf8: 0, binary: 0, largest: 0 });
            self.bytes += block_bytes;
        }
        let slot = free.pop()?;
        let block = &mut self.blocks[slot.block()];
        let column = slot.column();
        if block.used & column != 0 {
            for row in block.rows.iter_mut() {
                *row &= !column;
            }
        }
        signature.for_each_bit(|bit| block.rows[bit] |= column);
        block.used |= column;
        let with = |columns: u64, is_set| if is_set { columns | column } else { columns & !column };
        block.not_utf8 = with(block.not_utf8, signature.is_not_utf8);
        block.binary = with(block.binary, signature.is_binary);
        block.largest = block.largest.max(signature.size);
        Some(slot)
    }

    pub(super) fn remove(&mut self, slot: Slot) {
        self.free[rank(self.blocks[slot.block()].rows.len())].push(slot);
    }

    /// Gives a function that tells whether any file in some slots may meet `prefilter`.
    ///
    /// It asks a batch of blocks at a time, when it first has to. So a search of a small folder
    /// costs little in a large tree, and the waits for memory overlap.
    pub(super) fn matcher(&self, prefilter: &Prefilter) -> impl FnMut(SlotSet) -> bool {
        let mut answers = vec![None; self.blocks.len().div_ceil(BATCH)];
        move |SlotSet { block, mask }| {
            let batch = block / BATCH;
            let place = block % BATCH;
            let ask = || {
                let blocks = self.blocks.chunks(BATCH).nth(batch).unwrap_or_default();
                candidates(blocks, prefilter, from_fn(|at| if at < blocks.len() { !0 } else { 0 }))
            };
            answers[batch].get_or_insert_with(ask)[place] & mask != 0
        }
    }
}

/// Which of the [`LENGTHS`] a signature of so many bits has.
fn rank(bits: usize) -> usize {
    (bits / SHORTEST).ilog2() as usize
}

/// Those of each block's `columns` that may meet `prefilter`.
fn candidates(blocks: &[Block], prefilter: &Prefilter, columns: Masks) -> Masks {
    match prefilter {
        _ if columns == [0; BATCH] => columns,
        Prefilter::Ngrams(hashes) => {
            let mut left = columns;
            for &hash in hashes {
                left = narrow(blocks, left, |it| it.rows[hash as usize & (it.rows.len() - 1)]);
                if left == [0; BATCH] {
                    break;
                }
            }
            left
        }
        Prefilter::All(parts) => {
            parts.iter().fold(columns, |left, prefilter| candidates(blocks, prefilter, left))
        }
        Prefilter::Any(parts) => parts.iter().fold([0; BATCH], |met, prefilter| {
            let more = candidates(blocks, prefilter, from_fn(|at| columns[at] & !met[at]));
            from_fn(|at| met[at] | more[at])
        }),
        Prefilter::NotUtf8 => narrow(blocks, columns, |block| block.not_utf8),
        Prefilter::Binary => narrow(blocks, columns, |block| block.binary),
        Prefilter::Size(bytes) => {
            narrow(blocks, columns, |it| if it.largest < *bytes { 0 } else { !0 })
        }
    }
}

fn narrow(blocks: &[Block], mut columns: Masks, keep: impl Fn(&Block) -> u64) -> Masks {
    let live = columns.iter_mut().zip(blocks).filter(|(columns, _)| **columns != 0);
    for (columns, block) in live {
        *columns &= keep(block);
    }
    columns
}
