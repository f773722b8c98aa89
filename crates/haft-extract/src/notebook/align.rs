//! Tells which cell of the file each cell of an edited text is.
//!
//! The number in a header is only a hint: a model that inserts a cell may repeat a number, leave
//! it out, or renumber the cells that follow.

use std::collections::{HashMap, VecDeque};

use super::file::{Cell, CellType};

/// A cell as an edited text has it.
pub(super) struct Wanted {
    /// The index that its header names, which may be out of range or named twice.
    pub named: Option<usize>,
    pub cell_type: CellType,
    /// With marks for payloads, like [`Cell::source`].
    pub source: String,
}

/// For each wanted cell its index in `cells`, or `None` if it is new. No index is given twice.
pub(super) fn origins(cells: &[Cell], wanted: &[Wanted]) -> Vec<Option<usize>> {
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
