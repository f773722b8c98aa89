//! Where signatures are kept: 64 of one length to a shelf, side by side.
//!
//! Each word of a shelf holds the same bit of all its signatures, so one read asks 64 files whether
//! they may have a run. Unlike a list of the files for each run, a shelf takes a file in or out
//! without touching any other, and its size is known before it is filled.

use std::array::from_fn;

use super::{
    Need,
    signature::{LONGEST, SHORTEST, Signature},
};

const LENGTHS: usize = (LONGEST / SHORTEST).ilog2() as usize + 1;

/// How many shelves are asked together, and a set of columns for each.
const BLOCK: usize = 16;
type Block = [u64; BLOCK];

/// A signature's place: its shelf, times 64, plus its column.
#[derive(Clone, Copy)]
pub(super) struct Slot(u32);

impl Slot {
    fn shelf(self) -> usize {
        self.0 as usize / 64
    }

    fn column(self) -> u64 {
        1 << (self.0 % 64)
    }
}

/// Some slots on one shelf.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    shelf: usize,
    mask: u64,
}

impl From<Slot> for Columns {
    fn from(slot: Slot) -> Columns {
        Columns { shelf: slot.shelf(), mask: slot.column() }
    }
}

impl Columns {
    /// The same slots, with each shelf named once.
    pub(super) fn merge(mut all: Vec<Columns>) -> Box<[Columns]> {
        all.sort_unstable_by_key(|columns| columns.shelf);
        let runs = all.chunk_by(|a, b| a.shelf == b.shelf);
        runs.map(|run| Columns { mask: run.iter().fold(0, |all, it| all | it.mask), ..run[0] })
            .collect()
    }
}

#[derive(Default)]
pub(super) struct Shelves {
    shelves: Vec<Shelf>,
    /// The empty slots for each length of signature.
    vacant: [Vec<Slot>; LENGTHS],
    bytes: usize,
}

struct Shelf {
    rows: Box<[u64]>,
    /// The columns that have ever held a signature, and those whose file is not UTF-8.
    used: u64,
    not_utf8: u64,
    /// The size of the largest file that it has held.
    largest: u64,
}

impl Shelves {
    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Gives `None` if it would take a new shelf of more than `room` bytes.
    pub(super) fn put(&mut self, signature: &Signature, room: usize) -> Option<Slot> {
        let bits = signature.len();
        let vacant = &mut self.vacant[rank(signature.len())];
        if vacant.is_empty() && bits * 8 <= room {
            let first = u32::try_from(self.shelves.len() * 64).ok()?;
            vacant.extend((0..64).rev().map(|column| Slot(first + column)));
            let rows = vec![0; bits].into();
            self.shelves.push(Shelf { rows, used: 0, not_utf8: 0, largest: 0 });
            self.bytes += bits * 8;
        }
        let slot = vacant.pop()?;
        let shelf = &mut self.shelves[slot.shelf()];
        let column = slot.column();
        if shelf.used & column != 0 {
            for row in shelf.rows.iter_mut() {
                *row &= !column;
            }
        }
        signature.for_each_bit(|bit| shelf.rows[bit] |= column);
        shelf.used |= column;
        shelf.not_utf8 = shelf.not_utf8 & !column | if signature.is_utf8 { 0 } else { column };
        shelf.largest = shelf.largest.max(signature.size);
        Some(slot)
    }

    pub(super) fn vacate(&mut self, slot: Slot) {
        self.vacant[rank(self.shelves[slot.shelf()].rows.len())].push(slot);
    }

    /// Gives a function that tells whether any file in some slots may meet `need`.
    ///
    /// It asks a block of shelves at a time, when it first has to. So a search of a small folder
    /// costs little in a large tree, and the waits for memory overlap.
    pub(super) fn sift(&self, need: &Need) -> impl FnMut(Columns) -> bool {
        let mut answers = vec![None; self.shelves.len().div_ceil(BLOCK)];
        move |Columns { shelf, mask }| {
            let block = shelf / BLOCK;
            let place = shelf % BLOCK;
            let ask = || {
                let shelves = self.shelves.chunks(BLOCK).nth(block).unwrap_or_default();
                sift(shelves, need, from_fn(|at| if at < shelves.len() { !0 } else { 0 }))
            };
            answers[block].get_or_insert_with(ask)[place] & mask != 0
        }
    }
}

fn rank(bits: usize) -> usize {
    (bits / SHORTEST).ilog2() as usize
}

/// Those of each shelf's `columns` that may meet `need`.
fn sift(shelves: &[Shelf], need: &Need, columns: Block) -> Block {
    match need {
        _ if columns == [0; BLOCK] => columns,
        Need::Runs(hashes) => {
            let mut left = columns;
            for &hash in hashes {
                left = narrow(shelves, left, |it| it.rows[hash as usize & (it.rows.len() - 1)]);
                if left == [0; BLOCK] {
                    break;
                }
            }
            left
        }
        Need::All(needs) => needs.iter().fold(columns, |left, need| sift(shelves, need, left)),
        Need::Any(needs) => needs.iter().fold([0; BLOCK], |met, need| {
            let more = sift(shelves, need, from_fn(|at| columns[at] & !met[at]));
            from_fn(|at| met[at] | more[at])
        }),
        Need::NotUtf8 => narrow(shelves, columns, |shelf| shelf.not_utf8),
        Need::Size(bytes) => {
            narrow(shelves, columns, |it| if it.largest < *bytes { 0 } else { !0 })
        }
    }
}

fn narrow(shelves: &[Shelf], mut columns: Block, keep: impl Fn(&Shelf) -> u64) -> Block {
    let live = columns.iter_mut().zip(shelves).filter(|(columns, _)| **columns != 0);
    for (columns, shelf) in live {
        *columns &= keep(shelf);
    }
    columns
}
