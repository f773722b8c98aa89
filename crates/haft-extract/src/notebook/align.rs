//! Tells which cell of the file each cell of an edited text is.
//!
//! The number in a header is only a hint: a model that inserts a cell may repeat a number, leave
//! it out, or renumber the cells that follow.

use std::collections::{HashMap, HashSet, VecDeque};

use super::file::{Cell, CellType};

/// Two sources are versions of one cell if this share of the shorter one's words is in the other.
const MIN_LIKENESS: f64 = 0.5;

/// The most pairs of changed cells that are compared. Beyond it, only numbers pair them.
const MAX_COMPARISONS: usize = 10_000;

/// A cell as an edited text has it.
pub(super) struct Wanted {
    /// The index that its header names, which may be out of range or named twice.
    pub named: Option<usize>,
    pub cell_type: CellType,
    /// With marks for payloads, like [`Cell::source`].
    pub source: String,
}

/// For each wanted cell its index in `cells`, or `None` if it is new. No index is given twice.
/// `trusts_numbers` is whether the headers were kept from the notebook's own text.
pub(super) fn origins(
    cells: &[Cell],
    wanted: &[Wanted],
    trusts_numbers: bool,
) -> Vec<Option<usize>> {
    let mut pairs = Pairs { origins: vec![None; wanted.len()], taken: vec![false; cells.len()] };

    // The same number and the same source.
    for (place, cell) in wanted.iter().enumerate() {
        let is_same =
            |&index: &usize| cells.get(index).is_some_and(|old| old.source == cell.source);
        pairs.offer(place, cell.named.filter(is_same));
    }

    // The same source, under another number or none.
    let mut by_source: HashMap<&str, VecDeque<usize>> = HashMap::new();
    for (index, cell) in cells.iter().enumerate().filter(|(index, _)| !pairs.taken[*index]) {
        by_source.entry(&cell.source).or_default().push_back(index);
    }
    for (place, cell) in wanted.iter().enumerate() {
        if pairs.origins[place].is_none() {
            pairs.offer(place, by_source.get_mut(&*cell.source).and_then(VecDeque::pop_front));
        }
    }

    // A cell that was written afresh must not get the outputs and tags of an unrelated one.
    if !trusts_numbers && pairs.offer_alike(cells, wanted) {
        return pairs.origins;
    }

    // Another source. Where a neighbour has been renumbered, this cell has been too.
    let mut shift = 0;
    for (place, cell) in wanted.iter().enumerate() {
        let Some(named) = cell.named else { continue };
        match pairs.origins[place] {
            Some(index) => shift = index.wrapping_sub(named),
            None => {
                pairs.offer(place, Some(named.wrapping_add(shift)));
                pairs.offer(place, Some(named));
            }
        }
    }
    pairs.origins
}

struct Pairs {
    origins: Vec<Option<usize>>,
    /// Whether each cell of the file is among the origins.
    taken: Vec<bool>,
}

impl Pairs {
    /// Pairs the free cells whose sources are alike, the likest first, unless there are too many.
    fn offer_alike(&mut self, cells: &[Cell], wanted: &[Wanted]) -> bool {
        let old = (0..cells.len()).filter(|&index| !self.taken[index]);
        let old: Vec<_> = old.map(|index| (index, words(&cells[index].source))).collect();
        let places = (0..wanted.len()).filter(|&place| self.origins[place].is_none());
        if places.clone().count() * old.len() > MAX_COMPARISONS {
            return false;
        }
        let mut candidates = Vec::new();
        for place in places {
            let new = words(&wanted[place].source);
            for (index, old) in &old {
                let shared = new.intersection(old).count() as f64;
                let likeness = shared / new.len().min(old.len()) as f64;
                if likeness >= MIN_LIKENESS {
                    let is_named = wanted[place].named == Some(*index);
                    candidates.push(((likeness, is_named), place, *index));
                }
            }
        }
        candidates.sort_by(|(a, ..), (b, ..)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        for (_, place, index) in candidates {
            self.offer(place, Some(index));
        }
        true
    }

    /// Pairs the two, if both are still free.
    fn offer(&mut self, place: usize, index: Option<usize>) {
        if let Some(index) = index
            && self.origins[place].is_none()
            && self.taken.get(index) == Some(&false)
        {
            self.origins[place] = Some(index);
            self.taken[index] = true;
        }
    }
}

fn words(source: &str) -> HashSet<&str> {
    let words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).collect()
}
