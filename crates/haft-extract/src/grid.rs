//! Writes rows of cells as a Markdown table.

use std::iter;

/// The table, with no line feed after it. The first row is its header, and short rows are filled.
pub(crate) fn markdown<S: AsRef<str>>(rows: &[Vec<S>]) -> String {
    let mut table = Writer::new(rows.iter().map(Vec::len).max().unwrap_or(0));
    for row in rows {
        table.push_row(row.iter().map(S::as_ref));
    }
    table.finish()
}

/// Writes what [`markdown`] does, a row at a time.
pub(crate) struct Writer {
    width: usize,
    text: String,
}

impl Writer {
    pub(crate) fn new(width: usize) -> Writer {
        Writer { width, text: String::new() }
    }

    pub(crate) fn push_row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) {
        let is_header = self.text.is_empty();
        for cell in cells.chain(iter::repeat("")).take(self.width) {
            self.text.push_str("| ");
            for character in cell.trim().chars() {
                match character {
                    '\n' => self.text.push_str("<br>"),
                    '\r' => {}
                    '|' => self.text.push_str("\\|"),
                    _ => self.text.push(character),
                }
            }
            self.text.push(' ');
        }
        self.text.push_str("|\n");
        if is_header {
            self.text.push_str(&"| --- ".repeat(self.width));
            self.text.push_str("|\n");
        }
    }

    pub(crate) fn finish(mut self) -> String {
        self.text.pop();
        self.text
    }
}
