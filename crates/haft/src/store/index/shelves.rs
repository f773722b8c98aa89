//! Where signatures are kept: 64 of one length to a shelf, side by side.
//!
//! Each word of a shelf holds the same bit of all its signatures, so one read asks 64 files whether
//! they may have a run. Unlike a list of the files for each run, a shelf takes a file in or out
//! without touching any other, and its size is known before it is filled.

use super::{
    Need,
    signature::{LONGEST, SHORTEST, Signature},
};

const LENGTHS: usize = (LONGEST / SHORTEST).ilog2() as usize + 1;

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
        let (bits, vacant) = (signature.len(), &mut self.vacant[rank(signature.len())]);
        if vacant.is_empty() && bits * 8 <= room {
            let first = u32::try_from(self.shelves.len() * 64).ok()?;
            vacant.extend((0..64).rev().map(|column| Slot(first + column)));
            let rows = vec![0; bits].into();
            self.shelves.push(Shelf { rows, used: 0, not_utf8: 0, largest: 0 });
            self.bytes += bits * 8;
        }
        let slot = vacant.pop()?;
        let (shelf, column) = (&mut self.shelves[slot.shelf()], slot.column());
        if shelf.used & column != 0 {
            shelf.rows.iter_mut().for_each(|row| *row &= !column);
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

    /// Gives a function that tells whether the file in a slot may meet `need`. It asks only the
    /// shelves that it has to, so a search of a small folder costs little in a large tree.
    pub(super) fn sift(&self, need: &Need) -> impl FnMut(Slot) -> bool {
        let mut answers = vec![None; self.shelves.len()];
        move |slot| {
            let ask = || self.shelves[slot.shelf()].sift(need, !0);
            *answers[slot.shelf()].get_or_insert_with(ask) & slot.column() != 0
        }
    }
}

fn rank(bits: usize) -> usize {
    (bits / SHORTEST).ilog2() as usize
}

impl Shelf {
    /// Those of `columns` that may meet `need`.
    fn sift(&self, need: &Need, mut columns: u64) -> u64 {
        match need {
            _ if columns == 0 => 0,
            Need::Runs(hashes) => {
                // Several at a time, so that the waits for memory overlap.
                for hashes in hashes.chunks(8) {
                    let row = |hash: &u32| self.rows[*hash as usize & (self.rows.len() - 1)];
                    columns = hashes.iter().map(row).fold(columns, |left, row| left & row);
                    if columns == 0 {
                        break;
                    }
                }
                columns
            }
            Need::All(needs) => needs.iter().fold(columns, |left, need| self.sift(need, left)),
            Need::Any(needs) => {
                needs.iter().fold(0, |met, need| met | self.sift(need, columns & !met))
            }
            Need::NotUtf8 => columns & self.not_utf8,
            Need::Size(bytes) if self.largest >= *bytes => columns,
            Need::Size(_) => 0,
        }
    }
}
