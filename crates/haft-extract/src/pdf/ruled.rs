//! Finds the tables whose columns are marked by lines.

use std::{collections::BTreeMap, mem};

use super::{
    bands,
    rules::{self, Rule, Rules, TOLERANCE},
    spans::Span,
    table::{self, Cell, Table},
};

/// A grid with fewer than one cell in this many filled is a chart or a diagram.
const FILLED_ONE_IN: usize = 8;

/// A box with more spans than this, in a grid of a few boxes, is a frame around running text.
const MAX_CELL_SPANS: usize = 40;

/// Takes the tables out of `spans`, and leaves a span in the place of each.
pub(super) fn extract(spans: &mut Vec<Span>, rules: &Rules) -> Vec<Table> {
    let mut grids: Vec<Grid> = rules.grids().into_iter().filter_map(Grid::new).collect();
    // A table may lie within a frame, or within a cell of another.
    grids.sort_by(|a, b| a.area().total_cmp(&b.area()));
    let mut tables = Vec::new();
    for grid in grids {
        let inside: Vec<&Span> = spans.iter().filter(|span| grid.cell_of(span).is_some()).collect();
        if inside.iter().any(|span| span.table.is_some()) {
            continue;
        }
        let Some(table) = grid.table(&inside) else { continue };
        let first = inside[0];
        let placeholder = Span {
            left: grid.xs[0],
            right: grid.xs[grid.xs.len() - 1],
            baseline: first.baseline,
            size: first.size,
            order: first.order,
            table: Some(tables.len()),
            ..Span::default()
        };
        spans.retain(|span| grid.cell_of(span).is_none());
        spans.insert(spans.partition_point(|span| span.order < placeholder.order), placeholder);
        tables.push(table);
    }
    tables
}

struct Grid {
    rules: Rules,
    /// The edges of at least two columns.
    xs: Vec<f64>,
    /// The edges of at least one row.
    ys: Vec<f64>,
}

impl Grid {
    fn new(rules: Rules) -> Option<Grid> {
        let xs = edges(&rules.vertical, &rules.horizontal);
        let ys = edges(&rules.horizontal, &rules.vertical);
        (xs.len() > 2 && ys.len() > 1).then_some(Grid { rules, xs, ys })
    }

    fn area(&self) -> f64 {
        (self.xs[self.xs.len() - 1] - self.xs[0]) * (self.ys[self.ys.len() - 1] - self.ys[0])
    }

    /// The row and column that `span` starts in.
    fn cell_of(&self, span: &Span) -> Option<(usize, usize)> {
        let index = |edges: &[f64], place: f64| {
            let after = edges.partition_point(|&edge| edge <= place);
            (1..edges.len()).contains(&after).then(|| after - 1)
        };
        let x = (span.left + span.size / 2.0).min(span.left.midpoint(span.right));
        Some((index(&self.ys, span.baseline - span.size / 3.0)?, index(&self.xs, x)?))
    }

    fn table(&self, spans: &[&Span]) -> Option<Table> {
        let width = self.xs.len() - 1;
        let mut rows: BTreeMap<usize, Vec<Cell>> = BTreeMap::new();
        let mut last: Option<(&Span, (usize, usize))> = None;
        let mut inner_gaps = 0;
        for &span in spans {
            let mut place = self.cell_of(span)?;
            if let Some((before, its_place)) = last {
                if place.0 != its_place.0 && self.is_same_merged_cell(before, span) {
                    place = its_place;
                }
                inner_gaps += usize::from(place == its_place && before.is_far_from(span));
            }
            let row = rows.entry(place.0).or_insert_with(|| vec![Cell::new(); width]);
            row[place.1].push(span.clone());
            last = Some((span, place));
        }
        let rows: Vec<Vec<Cell>> = rows.into_values().flat_map(split_row).collect();
        let columns = self.xs.windows(2).map(|pair| pair[0]..pair[1]).collect();
        let table = Table { columns, rows, has_header: true };

        let filled: usize = table.rows.iter().map(|row| table::filled(row)).sum();
        let is_sparse = filled * FILLED_ONE_IN < table.rows.len() * width;
        let is_frame = filled <= 4 && table.rows.iter().flatten().any(|c| c.len() > MAX_CELL_SPANS);
        // Then the lines mark only some of the columns, and the alignment tells more.
        let has_more_columns = inner_gaps * 5 > spans.len();
        let is_table = table.full_rows() > 0 && !is_sparse && !is_frame && !has_more_columns;
        is_table.then_some(table)
    }

    /// Whether `next` is the line under `span`, with no border between them.
    fn is_same_merged_cell(&self, span: &Span, next: &Span) -> bool {
        let x = next.left.midpoint(next.right);
        span.overlaps(next)
            && (0.0..2.0 * span.size).contains(&(next.baseline - span.baseline))
            && !rules::divides(
                &self.rules.horizontal,
                span.baseline - span.size / 3.0,
                next.baseline,
                x,
            )
    }
}

/// The places of `rules`, and the ends of those `across` them, since the sides may be open.
fn edges(rules: &[Rule], across: &[Rule]) -> Vec<f64> {
    let mut edges: Vec<f64> = rules.iter().map(|rule| rule.at).collect();
    edges.extend(across.iter().map(|rule| rule.from).reduce(f64::min));
    edges.extend(across.iter().map(|rule| rule.to).reduce(f64::max));
    edges.sort_by(f64::total_cmp);
    edges.dedup_by(|next, edge| *next - *edge < 2.0 * TOLERANCE);
    edges
}

/// Splits what lies between two horizontal lines, if it is several rows.
fn split_row(row: Vec<Cell>) -> Vec<Vec<Cell>> {
    if row.iter().all(|cell| cell.len() < 2) {
        return vec![row];
    }
    let mut columns = BTreeMap::new();
    for (column, cell) in row.iter().enumerate() {
        columns.extend(cell.iter().map(|span| (span.order, column)));
    }
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    let mut next = vec![Cell::new(); row.len()];
    for band in bands::cut(row.concat()) {
        for span in band {
            next[columns[&span.order]].push(span);
        }
        let cells = mem::replace(&mut next, vec![Cell::new(); row.len()]);
        match rows.last_mut() {
            // The last cell of a row wraps below the others.
            Some(above) if table::filled(&cells) == 1 && cells[0].is_empty() => {
                for (cell, more) in above.iter_mut().zip(cells) {
                    cell.extend(more);
                }
            }
            _ => rows.push(cells),
        }
    }
    let full_rows = rows.iter().filter(|row| table::filled(row) > 1).count();
    if full_rows > 1 { rows } else { vec![row] }
}
