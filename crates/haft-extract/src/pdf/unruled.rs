//! Finds the tables whose columns show only in how their text lines up.

use std::mem;

use super::{
    bands::{self, Band},
    columns, line,
    lookalikes::{self, FEW_ROWS},
    spans::Span,
    table::{self, Cell, Table},
};

/// The furthest that two rows are apart, in ems between baselines.
const MAX_ROW_PITCH: f64 = 4.2;

/// The furthest that two lines of one cell are apart, in ems between baselines.
const MAX_LINE_PITCH: f64 = 1.6;

/// How many of the first `bands` may be rows of one table. They reach to the end of the page, and
/// `is_top` if they are all of it.
pub(super) fn extent(bands: &[Band], is_top: bool) -> usize {
    // Code keeps its alignment as it is.
    let is_code = bands[0].iter().all(|span| span.is_monospace);
    if !has_cells(&bands[0]) || is_code || (is_top && is_page_header(bands)) {
        return 0;
    }
    let mut fullest = &bands[0];
    let mut widest_pitch: f64 = 0.0;
    let mut end = 1;
    for (index, pair) in bands.windows(2).enumerate() {
        let band = &pair[1];
        let size = band[0].size;
        let pitch = pitch(pair);
        // A row that holds wrapped text often has room to spare.
        let height: f64 = pair.iter().map(|band| bands::bottom(band) - bands::top(band)).sum();
        let excess = pitch - 2.0 * height;
        let is_footer = index + 2 == bands.len() && stands_apart(excess, widest_pitch, size);
        let is_set_apart =
            (index > 0 && is_footer) || (index > 1 && excess > widest_pitch + 1.5 * size);
        let is_resized = !(0.75..1.25).contains(&(size / pair[0][0].size));
        let is_ruled = band.iter().any(|span| span.table.is_some());
        if pitch <= 0.0 || excess > MAX_ROW_PITCH * size || is_set_apart || is_resized || is_ruled {
            break;
        }
        let covered = |span: &Span| fullest.iter().filter(|cell| cell.overlaps(span)).count();
        let first_cell = fullest.iter().min_by(|a, b| a.left.total_cmp(&b.left));
        let is_at_left = first_cell.is_some_and(|cell| band[0].left < cell.right);
        if has_cells(band) {
            end = index + 2;
            widest_pitch = widest_pitch.max(pitch);
        } else if is_at_left && (crosses_gutter(band, fullest) || size > 1.1 * pair[0][0].size) {
            break;
        } else if end == index + 1 {
            // A lone cell ends the table only if it keeps in step. Else more rows must follow it.
            let is_in_step = (pitch - widest_pitch).abs() < 0.05 * size && size == pair[0][0].size;
            let is_wrapped = !is_at_left && pitch < MAX_LINE_PITCH * size && covered(&band[0]) > 0;
            let is_packed = band.len() > 1 && covered(&band[0]) > 0 && pitch <= widest_pitch + 0.1;
            let starts_paragraph = bands
                .get(index + 2)
                .is_some_and(|next| bands::top(next) - bands::bottom(band) < pitch - 0.1 * size);
            if (is_in_step && !starts_paragraph) || is_wrapped || is_packed {
                end = index + 2;
            }
        }
        if band.len() > fullest.len() {
            fullest = band;
        }
    }
    end
}

/// The distance between the nearest baselines of two bands.
fn pitch(pair: &[Band]) -> f64 {
    bands::top(&pair[1]) - bands::bottom(&pair[0])
}

/// Whether a line at the edge of a page is further from its neighbour than the `usual` for rows.
fn stands_apart(pitch: f64, usual: f64, size: f64) -> bool {
    pitch > bands::MARGIN_GAP * size && pitch > 1.25 * usual
}

fn is_page_header(bands: &[Band]) -> bool {
    let mut pitches = bands.windows(2).map(pitch);
    let Some(first) = pitches.next() else { return false };
    let usual = pitches.next().unwrap_or(0.0) + bands::bottom(&bands[1]) - bands::top(&bands[1]);
    // A page's header has a left, a middle and a right.
    let is_brief = bands[0].len() <= FEW_ROWS;
    let is_over_code = bands[1].iter().all(|span| span.is_monospace);
    is_brief && stands_apart(first, if is_over_code { 0.0 } else { usual }, bands[0][0].size)
}

/// Whether `band` has text side by side, other than an item of a list and its marker.
fn has_cells(band: &[Span]) -> bool {
    let is_gap = |pair: &[Span]| {
        let is_beside = !pair[0].shares_line(&pair[1]) && pair[1].left > pair[0].right;
        pair[0].is_far_from(&pair[1]) || (is_beside && pair[1].baseline < pair[0].baseline)
    };
    band.iter().all(|span| span.table.is_none()) && band.windows(2).any(is_gap)
}

/// Whether `band` starts in the first cell of `row` and runs on into another.
fn crosses_gutter(band: &[Span], row: &[Span]) -> bool {
    let second = row.iter().filter(|cell| cell.left > row[0].right).map(|cell| cell.left);
    let second = second.fold(f64::INFINITY, f64::min);
    let is_prose = band.len() > row.len() && band[band.len() - 1].right > second;
    is_prose || band[0].right > second + band[0].size
}

/// The table that `bands` form, if they do. `before` is the one that it may be the rest of.
pub(super) fn table(bands: &[Band], before: Option<&Table>) -> Option<Table> {
    let columns = columns::find(bands).filter(|columns| !columns.is_empty())?;
    let mut rows = Vec::new();
    let mut misfits = 0;
    for band in bands {
        let mut row = vec![Cell::new(); columns.len()];
        for (span, place) in band.iter().zip(columns::places(band)) {
            let covered = columns::covered(&columns, &place);
            let cell = &mut row[covered.start.min(columns.len() - 1)];
            let is_shared = cell.last().is_some_and(|last| last.is_far_from(span));
            misfits += usize::from(covered.len() > 1 || is_shared);
            cell.push(span.clone());
        }
        rows.push(row);
    }
    let mut table = Table { columns, rows, has_header: true };
    join_wrapped_rows(&mut table);
    if lookalikes::is_lookalike(&table) || misfits * 4 > table.spans().count() {
        return None;
    }
    if before.is_some_and(|before| table.continue_from(before)) {
        return Some(table);
    }
    join_offset_headers(&mut table);
    is_convincing(&table).then_some(table)
}

/// Joins to its row each line of a cell that stands above or below all the other cells.
fn join_wrapped_rows(table: &mut Table) {
    let widths = table.widths();
    let steps = table.rows.windows(2).filter(|pair| table::filled(&pair[1]) > 1);
    let pitches =
        steps.map(|pair| bands::top(&pair[1].concat()) - bands::bottom(&pair[0].concat()));
    let row_pitch = pitches.reduce(f64::min);

    let has_phrases = |column: usize| {
        table.rows.iter().flat_map(|row| &row[column]).any(|span| line::word_count(span) > 1)
    };
    let holds_prose: Vec<bool> = (0..widths.len()).map(has_phrases).collect();

    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for row in mem::take(&mut table.rows) {
        let wraps = |above: &[Cell]| {
            let lone = if table::filled(&row) == 1 { &row[..] } else { above };
            let column = lone.iter().position(|cell| !cell.is_empty())?;
            let last = above[column].last()?;
            let next = row[column].first()?;
            let pitch = next.baseline - last.baseline;
            // A lone cell in the first column is as likely a short row of its own.
            let may_wrap = column > 0 || last.text.contains(' ');
            let is_tighter =
                may_wrap && row_pitch.is_some_and(|usual| pitch < usual - 0.1 * next.size);
            let is_phrase = last.text.contains(' ') || (column > 0 && holds_prose[column]);
            let is_prose = is_phrase && !line::is_number(&next.text);
            let reads_on = line::starts_in_lower_case(next) || (column > 0 && is_prose);
            let is_broken = is_prose && reads_on && line::is_full(last, next, widths[column]);
            let is_near = pitch < MAX_LINE_PITCH * next.size && last.is_bold == next.is_bold;
            Some(table::filled(lone) == 1 && is_near && (is_tighter || is_broken))
        };
        match rows.last_mut() {
            Some(above) if wraps(above) == Some(true) => {
                for (cell, more) in above.iter_mut().zip(row) {
                    cell.extend(more);
                }
            }
            _ => rows.push(row),
        }
    }
    table.rows = rows;
}

/// Makes one column of a header at the left of its cell and the numbers at the right of theirs.
fn join_offset_headers(table: &mut Table) {
    let is_titled = !table.rows[0].iter().flatten().all(|span| line::is_number(&span.text));
    // Headers at the left are the usual case, so they choose first.
    for header_side in [0, 1] {
        let mut left = 0;
        while left + 1 < table.columns.len() {
            let header = left + header_side;
            let other = left + 1 - header_side;
            let is_offset = !table.rows[0][header].is_empty() && table.rows[0][other].is_empty();
            let never_both = table.rows.iter().all(|row| table::filled(&row[left..left + 2]) < 2);
            let is_bare = table.rows[1..].iter().all(|row| row[header].is_empty());
            let is_text = !table.rows[0][header].iter().any(|span| line::is_number(&span.text));
            if is_offset && never_both && (is_bare || (is_titled && is_text && header_side == 0)) {
                table.columns[left].end = table.columns.remove(left + 1).end;
                for row in &mut table.rows {
                    let cell = row.remove(left + 1);
                    row[left].extend(cell);
                }
            }
            left += 1;
        }
    }
}

fn is_convincing(table: &Table) -> bool {
    let size = table.spans().map(|span| span.size).fold(0.0, f64::max);
    let gutters = table.columns.windows(2).map(|pair| pair[1].start - pair[0].end);
    let is_clear = gutters.fold(0.0, f64::max) > size;
    let filled: usize = table.rows.iter().map(|row| table::filled(row)).sum();
    let is_dense = filled * 3 > table.rows.len() * table.columns.len() * 2;
    let full_rows = table.full_rows();
    full_rows > FEW_ROWS || (full_rows > 1 && is_clear && is_dense)
}
