//! The cells of a table in a text or on a slide.

use super::{limits::Budget, pager::Pager};
use crate::Result;

/// A table that is being read.
#[derive(Default)]
pub(super) struct Table {
    pub(super) rows: Vec<Vec<String>>,
    /// The page of its first text.
    pub(super) page: Option<usize>,
    /// Where the last row began. Each of its cells may record the same break.
    pub(super) row_start: Pager,
}

impl Table {
    pub(super) fn begin_row(&mut self, at: Pager) {
        self.rows.push(Vec::new());
        self.row_start = at;
    }

    /// Adds a cell whose text is paid for.
    pub(super) fn add_cell(&mut self, text: String, budget: &Budget) -> Result<()> {
        if let Some(row) = self.rows.last_mut() {
            row.push(text);
        }
        budget.spend_on_cells(1)
    }

    /// Adds empty cells, such as those that a merged one covers.
    pub(super) fn skip_cells(&mut self, count: usize, budget: &Budget) -> Result<()> {
        // An empty cell takes more memory than text.
        budget.spend(count.saturating_mul(size_of::<String>()))?;
        if let Some(row) = self.rows.last_mut() {
            row.resize(row.len() + count, String::new());
        }
        Ok(())
    }

    /// Adds copies of the last cell.
    pub(super) fn repeat_cell(&mut self, copies: u32, budget: &Budget) -> Result<()> {
        let Some(row) = self.rows.last_mut() else { return Ok(()) };
        let size = row.last().map_or(0, String::len) + size_of::<String>();
        repeat_last(row, size, copies as usize, budget)
    }

    /// Adds copies of the last row.
    pub(super) fn repeat_row(&mut self, copies: u32, budget: &Budget) -> Result<()> {
        let cells = self.rows.last().into_iter().flatten();
        let size: usize = cells.map(|cell| cell.len() + size_of::<String>()).sum();
        repeat_last(&mut self.rows, size + size_of::<Vec<String>>(), copies as usize, budget)
    }
}

fn repeat_last<T: Clone>(
    items: &mut Vec<T>,
    size: usize,
    copies: usize,
    budget: &Budget,
) -> Result<()> {
    if copies > 0
        && let Some(last) = items.last()
    {
        budget.spend(size.saturating_mul(copies))?;
        items.resize(items.len() + copies, last.clone());
    }
    Ok(())
}
