//! Text that lines up in columns and is still no table.

use super::{
    line,
    spans::Span,
    table::{Cell, Table},
};

/// With no more rows than this, gaps may line up by chance.
pub(super) const FEW_ROWS: usize = 3;

/// The fewest words on a line of running text.
const MIN_LINE_WORDS: usize = 5;

pub(super) fn is_lookalike(table: &Table) -> bool {
    let most_rows = |test: fn(&[Cell]) -> bool| {
        table.rows.iter().filter(|row| test(row)).count() * 2 >= table.rows.len()
    };
    is_list(table) || is_justified(table) || most_rows(is_contents_entry) || most_rows(is_formula)
}

/// Whether it is only items, or numbered headings, with their markers.
fn is_list(table: &Table) -> bool {
    let is_label = |span: &Span| {
        let is_section = span.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        line::is_marker(&span.text) || (is_section && table.full_rows() <= FEW_ROWS)
    };
    table.rows.iter().all(|row| {
        let mut cells = row.iter().filter(|cell| !cell.is_empty());
        match (cells.next(), cells.next(), cells.next()) {
            (Some(first), Some(second), None) => {
                is_label(&first[0]) && !line::is_number(&second[0].text)
            }
            (_, _, third) => third.is_none(),
        }
    })
}

/// Whether it is a paragraph with some wide spaces.
fn is_justified(table: &Table) -> bool {
    let margin = table.columns[table.columns.len() - 1].end;
    let is_line = |row: &&Vec<Cell>| {
        let spans: Vec<&Span> = row.iter().flatten().collect();
        let words = spans.iter().flat_map(|span| span.text.split(' '));
        let is_space = |pair: &[&Span]| {
            pair[0].shares_line(pair[1])
                && pair[1].left - pair[0].right < line::WIDE_GAP * pair[0].size
        };
        words.count() >= MIN_LINE_WORDS
            && !spans.iter().any(|span| line::is_number(&span.text))
            && spans.last().is_some_and(|last| margin - last.right < last.size)
            && spans.windows(2).all(is_space)
    };
    let mut starts = table.rows[1..].iter().filter_map(|row| row.iter().flatten().next());
    table.rows.len() <= FEW_ROWS + 1
        && table.rows.iter().filter(is_line).count() + 1 >= table.rows.len().max(3)
        && starts.any(line::starts_in_lower_case)
}

/// Whether dots lead to a single number. Accounts have dots too, but several amounts after them.
fn is_contents_entry(row: &[Cell]) -> bool {
    row.iter().flatten().rev().take(2).any(line::has_leader)
}

fn is_formula(row: &[Cell]) -> bool {
    let is_relation =
        |span: &Span| matches!(line::first_word(span), "=" | "∼") || span.text.ends_with(" =");
    row.iter().flatten().any(is_relation)
}
