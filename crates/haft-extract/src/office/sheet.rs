//! Lays out one sheet's cells as a table.
//!
//! A sheet that is one table from A1, under a full header, is shown as just that. Any other is
//! shown with its column letters and row numbers, so that nothing is taken for a header that is
//! not one, and empty rows and columns can be left out.

use std::{collections::BTreeSet, fmt, ops::RangeInclusive};

use haft_wording as wording;

use super::{
    failure,
    flow::{Flow, describe_comment},
    limits::MAX_CELLS,
};
use crate::{Part, Result, grid};

const UNCALCULATED: &str = "Some formulas were saved without their results, so their cells show \
                            the formula. A spreadsheet program works them out when it saves the file.";

const ALPHABET: u32 = 26;
/// A table with more places than this, nearly all empty, is shown as a list of cells.
const MAX_SPARSE_AREA: usize = 10_000;
const MAX_PLACES_PER_CELL: usize = 50;
/// How many merged or hidden ranges are named.
const MAX_RANGES: usize = 100;
/// A spreadsheet keeps this many digits. Any more are the noise of binary arithmetic.
pub(super) const SIGNIFICANT_DIGITS: usize = 15;

/// A cell's place, counted from 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address {
    pub(super) row: u32,
    pub(super) column: u32,
}

impl Address {
    /// Reads `C5`.
    pub(super) fn parse(text: &str) -> Option<Address> {
        let (letters, digits) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
        let column = letters.bytes().try_fold(0u32, |column, letter| {
            let value = u32::from(letter.to_ascii_uppercase() - b'A') + 1;
            column.checked_mul(ALPHABET)?.checked_add(value)
        })?;
        let row: u32 = digits.parse().ok()?;
        Some(Address { row: row.checked_sub(1)?, column: column.checked_sub(1)? })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", column_name(self.column), row_name(self.row))
    }
}

#[derive(Default)]
pub(super) struct Sheet {
    pub(super) name: String,
    pub(super) is_hidden: bool,
    /// None is blank.
    cells: Vec<(Address, String)>,
    /// Each as `A1:C1`.
    merged: Vec<String>,
    pub(super) hidden_rows: Vec<RangeInclusive<u32>>,
    pub(super) hidden_columns: Vec<RangeInclusive<u32>>,
    comments: Vec<String>,
    /// The Markdown of its text boxes, pictures and charts.
    drawings: Vec<String>,
    has_formulas: bool,
}

impl Sheet {
    /// Adds a cell whose text is paid for.
    pub(super) fn add(&mut self, address: Address, text: String) -> Result<()> {
        if self.cells.len() == MAX_CELLS {
            return Err(failure::too_large(format!("over {MAX_CELLS} cells in one sheet")));
        }
        if !text.trim().is_empty() {
            self.cells.push((address, text));
        }
        Ok(())
    }

    /// Adds a cell whose formula was saved with no result.
    pub(super) fn add_formula(&mut self, address: Address, formula: &str) -> Result<()> {
        self.has_formulas = true;
        self.add(address, format!("={}", formula.trim_start_matches('=')))
    }

    pub(super) fn add_comment(
        &mut self,
        flow: &Flow,
        on: &str,
        by: &str,
        text: &str,
    ) -> Result<()> {
        let line = describe_comment(Some(on), by, text).replace('\n', " ");
        flow.budget.spend(line.len())?;
        self.comments.push(line);
        Ok(())
    }

    pub(super) fn merge(&mut self, flow: &Flow, range: String) -> Result<()> {
        flow.budget.spend_on_items(1)?;
        self.merged.push(range);
        Ok(())
    }

    /// Adds Markdown that is paid for.
    pub(super) fn add_drawing(&mut self, flow: &Flow, text: String) -> Result<()> {
        self.drawings.push(text);
        flow.budget.spend_on_items(1)
    }

    pub(super) fn cells_mut(&mut self) -> &mut [(Address, String)] {
        &mut self.cells
    }

    pub(super) fn into_part(mut self, flow: &mut Flow) -> Result<Part> {
        flow.budget.spend_on_items(1)?;
        self.cells.sort_by_key(|(address, _)| *address);
        if self.has_formulas {
            flow.remarks.insert(UNCALCULATED);
        }
        if self.is_hidden {
            flow.add_block("[Hidden sheet]".to_owned());
        }
        let remarks = self.remarks();
        let table = self.table(flow, self.has_formulas || !remarks.is_empty())?;
        flow.add_block(table);
        flow.add_block(remarks.join("\n"));
        for drawing in self.drawings {
            flow.add_block(drawing);
        }
        Ok(Part { name: Some(wording::one_line(&self.name).into()), text: flow.take_text() })
    }

    /// The lines under the table, all of which name cells by their addresses.
    fn remarks(&mut self) -> Vec<String> {
        let rows = self.cells.iter().map(|(address, _)| address.row);
        let columns = self.cells.iter().map(|(address, _)| address.column);
        let lists = [
            ("Merged cells", std::mem::take(&mut self.merged)),
            ("Hidden rows", name_ranges(&self.hidden_rows, rows, row_name)),
            ("Hidden columns", name_ranges(&self.hidden_columns, columns, column_name)),
        ];
        let mut lines = Vec::new();
        for (what, ranges) in lists {
            if !ranges.is_empty() {
                lines.push(format!("{what}: {}", wording::list(ranges, MAX_RANGES)));
            }
        }
        lines.append(&mut self.comments);
        lines
    }

    fn table(&self, flow: &Flow, needs_addresses: bool) -> Result<String> {
        let rows: Vec<_> = self.cells.chunk_by(|(a, _), (b, _)| a.row == b.row).collect();
        let mut columns = BTreeSet::new();
        columns.extend(self.cells.iter().map(|(address, _)| address.column));
        let columns = Vec::from_iter(columns);
        let (Some(header), Some(last_row)) = (rows.first(), rows.last()) else {
            return Ok(String::new());
        };
        let area = rows.len().saturating_mul(columns.len());
        if area > MAX_SPARSE_AREA && area / self.cells.len() > MAX_PLACES_PER_CELL {
            let lines: Vec<_> =
                self.cells.iter().map(|(at, text)| format!("{at}: {text}")).collect();
            return Ok(lines.join("\n"));
        }
        flow.budget.spend_on_cells(area)?;

        let has_gaps = last_row[0].0.row as usize >= rows.len()
            || columns[columns.len() - 1] as usize >= columns.len();
        let is_plain = !needs_addresses && !has_gaps && header.len() == columns.len();
        let mut table = grid::Writer::new(columns.len() + usize::from(!is_plain));
        if !is_plain {
            let names: Vec<String> = columns.iter().copied().map(column_name).collect();
            table.push_row(["Row"].into_iter().chain(names.iter().map(String::as_str)));
        }
        for row in rows {
            let mut texts = vec![""; columns.len()];
            for (address, text) in row {
                texts[columns.partition_point(|&column| column < address.column)] = text;
            }
            let number = if is_plain { None } else { Some(row_name(row[0].0.row)) };
            table.push_row(number.as_deref().into_iter().chain(texts));
        }
        Ok(table.finish())
    }
}

/// Names the ranges that have any of the `used` rows or columns in them, joining those that touch.
fn name_ranges(
    ranges: &[RangeInclusive<u32>],
    used: impl Iterator<Item = u32>,
    name: fn(u32) -> String,
) -> Vec<String> {
    if ranges.is_empty() {
        return Vec::new();
    }
    let used: BTreeSet<u32> = used.collect();
    let mut names = Vec::new();
    for run in ranges.chunk_by(|a, b| a.end().checked_add(1) == Some(*b.start())) {
        let first = *run[0].start();
        let last = *run[run.len() - 1].end();
        if used.range(first..).next().is_none_or(|&next| next > last) {
            continue;
        }
        names.push(if first == last { name(first) } else { name(first) + ":" + &name(last) });
    }
    names
}

fn row_name(row: u32) -> String {
    (u64::from(row) + 1).to_string()
}

fn column_name(column: u32) -> String {
    let mut name = (column / ALPHABET).checked_sub(1).map(column_name).unwrap_or_default();
    name.push(char::from(b'A' + (column % ALPHABET) as u8));
    name
}

/// A number in a cell that has no format, as the formula bar shows it.
pub(super) fn general(number: f64) -> String {
    const PLAIN: std::ops::Range<f64> = 1e-9..1e21;
    if number == 0.0 {
        return "0".to_owned();
    }
    let rounded = without_noise(number);
    if PLAIN.contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:E}") }
}

/// Makes 0.3 of 0.30000000000000004. A whole number may be an identifier, and keeps every digit.
pub(super) fn without_noise(number: f64) -> f64 {
    if number.fract() == 0.0 {
        return number;
    }
    format!("{number:.*e}", SIGNIFICANT_DIGITS - 1).parse().unwrap_or(number)
}

pub(super) fn boolean(value: bool) -> &'static str {
    if value { "TRUE" } else { "FALSE" }
}
