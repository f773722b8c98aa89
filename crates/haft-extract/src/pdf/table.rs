//! A table that has been found, however it was.

use std::{mem, ops::Range};

use super::{line, spans::Span};

/// The spans of one cell, in reading order.
pub(super) type Cell = Vec<Span>;

#[derive(Clone)]
pub(super) struct Table {
    /// Where each column lies, from left to right.
    pub(super) columns: Vec<Range<f64>>,
    /// Each has a cell for every column.
    pub(super) rows: Vec<Vec<Cell>>,
    /// False if it goes on from the page before, and starts with data.
    pub(super) has_header: bool,
}

impl Table {
    /// The text of each cell, after a row of empty ones if there is no header.
    pub(super) fn texts(&self) -> Vec<Vec<String>> {
        let widths = self.widths();
        let mut rows = Vec::new();
        if !self.has_header {
            rows.push(Vec::new());
        }
        for row in &self.rows {
            rows.push(row.iter().zip(&widths).map(|(cell, &width)| text(cell, width)).collect());
        }
        rows
    }

    /// The width of the longest line in each column.
    pub(super) fn widths(&self) -> Vec<f64> {
        let width = |column: usize| {
            let spans = self.rows.iter().flat_map(|row| &row[column]);
            spans.map(|span| span.right - span.left).fold(0.0, f64::max)
        };
        (0..self.columns.len()).map(width).collect()
    }

    pub(super) fn spans(&self) -> impl Iterator<Item = &Span> {
        self.rows.iter().flatten().flatten()
    }

    /// How many rows have text in more than one cell.
    pub(super) fn full_rows(&self) -> usize {
        self.rows.iter().filter(|row| filled(row) > 1).count()
    }

    /// Takes on the columns of `before`, which ended the last page, if this is the rest of it. A
    /// column that is empty on this page then keeps its place.
    pub(super) fn continue_from(&mut self, before: &Table) -> bool {
        let mut places = Vec::new();
        for column in &self.columns {
            let shared =
                |other: &Range<f64>| column.end.min(other.end) - column.start.max(other.start);
            let overlaps = before.columns.iter().map(shared).enumerate();
            match overlaps.max_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((place, shared)) if shared > 0.0 => places.push(place),
                _ => return false,
            }
        }
        let mut rows = Vec::new();
        for row in &self.rows {
            let mut cells = vec![Cell::new(); before.columns.len()];
            for (cell, &place) in row.iter().zip(&places).filter(|(cell, _)| !cell.is_empty()) {
                if !mem::replace(&mut cells[place], cell.clone()).is_empty() {
                    return false;
                }
            }
            rows.push(cells);
        }
        self.columns = before.columns.clone();
        self.rows = rows;
        self.has_header = self.starts_with_header(before);
        true
    }

    fn starts_with_header(&self, before: &Table) -> bool {
        let first = || self.rows[0].iter().flatten();
        let is_repeated = first()
            .map(|span| &span.text)
            .eq(before.rows[0].iter().flatten().map(|span| &span.text));
        (before.has_header && is_repeated) || first().all(|span| span.is_bold)
    }
}

pub(super) fn filled(row: &[Cell]) -> usize {
    row.iter().filter(|cell| !cell.is_empty()).count()
}

fn text(cell: &[Span], width: f64) -> String {
    let lines = line::lines(cell);
    let mut text = String::new();
    for (index, next) in lines.iter().enumerate() {
        let Some(above) = lines[..index].last() else {
            line::push_words(&mut text, &next.text);
            continue;
        };
        // Two amounts, one above the other, must not read as one.
        let are_numbers = line::is_number(&above.text) && line::is_number(&next.text);
        let is_apart =
            line::is_marker(line::first_word(next)) || (are_numbers && !text.ends_with('-'));
        if !is_apart && (line::is_full(above, next, width) || line::starts_in_lower_case(next)) {
            line::run_on(&mut text, &next.text);
        } else {
            text.push('\n');
            line::push_words(&mut text, &next.text);
        }
    }
    text
}
