//! How large a document may be. A few kilobytes of archive can stand for terabytes of text.

use std::cell::Cell;

use haft_wording as wording;

use super::failure;
use crate::Result;

/// Of all the parts that are read, together. Pictures are not read.
pub(super) const MAX_UNPACKED_BYTES: usize = 256 << 20;
/// Of elements within elements. The readers recurse, so this bounds their stack.
pub(super) const MAX_DEPTH: usize = 200;
/// Elements and pieces of text in one tree. A sheet's rows are read one at a time and do not count.
pub(super) const MAX_NODES: usize = 4_000_000;
/// Cells that hold something, in one sheet.
pub(super) const MAX_CELLS: usize = 5_000_000;
/// Of one part. Each link has one.
pub(super) const MAX_RELATIONSHIPS: usize = 250_000;
const MAX_TEXT_BYTES: usize = 64 << 20;
/// About what a page, a list or the like takes in memory, even when it has no text.
const ITEM_BYTES: usize = 64;

/// How much text a document has given so far.
#[derive(Default)]
pub(super) struct Budget {
    spent: Cell<usize>,
}

impl Budget {
    /// Call it before making text that the file only names or counts.
    pub(super) fn spend(&self, bytes: usize) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.spent.get() > MAX_TEXT_BYTES {
            let most = wording::size(MAX_TEXT_BYTES);
            return Err(failure::too_large(format!("over {most} of text")));
        }
        Ok(())
    }

    /// Pays for things that are kept whether or not they have text.
    pub(super) fn spend_on_items(&self, items: usize) -> Result<()> {
        self.spend(items.saturating_mul(ITEM_BYTES))
    }

    /// Pays for the bars and spaces of so many cells of a table.
    pub(super) fn spend_on_cells(&self, cells: usize) -> Result<()> {
        self.spend(cells.saturating_mul(" | ".len()))
    }
}
