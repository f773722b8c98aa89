//! Puts the spans of a page in reading order.
//!
//! Programs draw text much as it is read: a whole column before the next, and a whole cell before
//! the next. So a page can be cut across wherever all that is above was drawn before all that is
//! below. The band between two cuts is a line, a table's row with its wrapped cells, or a stretch of
//! columns. Columns are then parted where the drawing jumps back up, and cut in the same way.

use super::{line, spans::Span};

/// A line, or a row of cells. Its spans are in reading order, and there is at least one.
pub(super) type Band = Vec<Span>;

/// Baselines closer than this, in ems, are not cut apart: a cell that is centred beside one of two
/// lines is half a line from each.
const MIN_CUT: f64 = 0.72;

/// A band taller than this, in ems, is columns of text and not a row.
const MAX_ROW_HEIGHT: f64 = 12.0;

/// The same where only a few words fit on each line.
const MAX_NARROW_ROW_HEIGHT: f64 = 24.0;

/// Baselines closer than this, in ems, were meant to be level.
const LEVEL: f64 = 0.3;

/// A header or footer is at least this far from the text, in ems between baselines.
pub(super) const MARGIN_GAP: f64 = 2.0;

/// How often a band is parted. What is still tangled then is read from top to bottom.
const MAX_DEPTH: usize = 16;

/// The most words that a cell holds on average, where it takes that to tell a table from prose.
const MAX_CELL_WORDS: usize = 3;

/// The bands of a page, in reading order.
pub(super) fn of_page(mut spans: Vec<Span>) -> Vec<Band> {
    sort_downwards(&mut spans);
    // Headers and footers are often drawn together, before or after all else.
    let is_near = |a: &Span, b: &Span| b.baseline - a.baseline < MARGIN_GAP * a.size.min(b.size);
    let margin = |group: Option<&[Span]>| {
        let group = group.filter(|group| group[0].shares_line(&group[group.len() - 1]));
        group.map_or(0, <[Span]>::len)
    };
    let footer = spans.split_off(spans.len() - margin(spans.chunk_by(is_near).next_back()));
    let body = spans.split_off(margin(spans.chunk_by(is_near).next()));
    [spans, body, footer].into_iter().flat_map(|spans| arrange(spans, 0)).collect()
}

/// Cuts `spans` across wherever the order of drawing allows it.
pub(super) fn cut(mut spans: Vec<Span>) -> Vec<Band> {
    sort_downwards(&mut spans);
    let mut earliest_below = vec![usize::MAX; spans.len() + 1];
    for (index, span) in spans.iter().enumerate().rev() {
        earliest_below[index] = earliest_below[index + 1].min(span.order);
    }
    let mut bands: Vec<Band> = Vec::new();
    let mut latest = 0;
    for (span, earliest) in spans.into_iter().zip(earliest_below) {
        let is_cut = |band: &Band| {
            let above = &band[band.len() - 1];
            latest < earliest
                && span.baseline - above.baseline > MIN_CUT * span.size.min(above.size)
        };
        let order = span.order;
        match bands.last_mut() {
            Some(band) if !is_cut(band) => band.push(span),
            _ => bands.push(vec![span]),
        }
        latest = latest.max(order);
    }
    for band in &mut bands {
        band.sort_by_key(|span| span.order);
    }
    bands
}

/// The baseline of the first line.
pub(super) fn top(band: &[Span]) -> f64 {
    band.iter().map(|span| span.baseline).fold(f64::INFINITY, f64::min)
}

/// The baseline of the last line.
pub(super) fn bottom(band: &[Span]) -> f64 {
    band.iter().map(|span| span.baseline).fold(f64::NEG_INFINITY, f64::max)
}

fn arrange(spans: Vec<Span>, depth: usize) -> Vec<Band> {
    let mut bands: Vec<Band> = Vec::new();
    for mut band in cut(spans) {
        let Some(jump) = highest_jump(&band) else {
            bands.push(band);
            continue;
        };
        if is_row(&band) && !is_drawn_by_column(&band) {
            bands.push(band);
        } else if let Some(rows) = with_late_cells(&band[..jump], &band[jump..], bands.last()) {
            bands.extend(rows);
        } else if depth == MAX_DEPTH || is_drawn_by_column(&band) {
            bands.extend(by_position(band));
        } else {
            let later = band.split_off(jump);
            bands.extend(merge(arrange(band, depth + 1), arrange(later, depth + 1)));
        }
    }
    bands
}

/// The index of the span that the drawing jumps up furthest to reach.
fn highest_jump(band: &[Span]) -> Option<usize> {
    let rise = |index: usize| band[index - 1].baseline - band[index].baseline;
    let is_jump = |&index: &usize| rise(index) > 0.0 && !band[index - 1].shares_line(&band[index]);
    (1..band.len()).filter(is_jump).max_by(|&a, &b| rise(a).total_cmp(&rise(b)))
}

/// Whether `band` is a few stacks of lines, drawn from left to right.
fn is_row(band: &[Span]) -> bool {
    let mut cell_left = band[0].left;
    for pair in band.windows(2) {
        let is_lower = pair[1].baseline > pair[0].baseline && !pair[0].shares_line(&pair[1]);
        if is_lower && pair[1].right < cell_left {
            return false;
        }
        if !is_lower && pair[1].left < pair[0].right - pair[0].size {
            return false;
        }
        if !is_lower && (pair[0].is_far_from(&pair[1]) || !pair[0].shares_line(&pair[1])) {
            cell_left = pair[1].left;
        }
    }
    let limit = if is_terse(band) { MAX_NARROW_ROW_HEIGHT } else { MAX_ROW_HEIGHT };
    let is_short = bottom(band) - top(band) < limit * band[0].size;
    is_short && band.iter().all(|span| span.table.is_none())
}

/// Whether `band` is a table that was drawn column by column, or a form whose values were drawn
/// after its labels.
fn is_drawn_by_column(band: &[Span]) -> bool {
    if !is_terse(band) {
        return false;
    }
    let lines = by_position(band.to_vec());
    let is_record = |line: &&Band| {
        let is_level = bottom(line) - top(line) < LEVEL * line[0].size;
        let has_value = |pair: &[Span]| {
            let is_value = line::is_number(&pair[1].text) && !line::is_marker(&pair[1].text);
            pair[0].text.ends_with(':') || (is_value && pair[0].is_far_from(&pair[1]))
        };
        is_level && line.windows(2).any(has_value)
    };
    let records = lines.iter().filter(is_record).count();
    records >= 2 && records * 3 >= lines.len() * 2
}

/// Whether `spans` have as few words as cells do.
fn is_terse(spans: &[Span]) -> bool {
    let words: usize = spans.iter().map(line::word_count).sum();
    words <= MAX_CELL_WORDS * spans.len() && spans.iter().all(|span| span.table.is_none())
}

/// The rows of a table whose wrapped cells, `late`, were drawn after all the `early` ones, as
/// LibreOffice Calc does. `above` is the band before them, which may be the table's header.
fn with_late_cells(early: &[Span], late: &[Span], above: Option<&Band>) -> Option<Vec<Band>> {
    let is_plain = |span: &Span| span.table.is_none() && !line::is_marker(line::first_word(span));
    if !is_terse(early) || highest_jump(early).is_some() || !late.iter().all(is_plain) {
        return None;
    }
    let mut rows = by_position(early.to_vec());
    let is_headed = above.is_some_and(|above| {
        let is_near =
            top(&rows[0]).min(top(late)) - bottom(above) < 2.0 * MARGIN_GAP * late[0].size;
        is_near
            && above
                .iter()
                .skip(1)
                .any(|cell| cell.overlaps(&late[0]) && above[0].is_far_from(cell))
    });
    let has_columns = rows.iter().filter(|row| row.len() > 1).count() * 2 >= rows.len();
    let baselines: Vec<f64> = rows.iter().map(|row| row[0].baseline).collect();
    let slack = LEVEL * late[0].size;
    // Every cell must end level with its row, or else every cell must start so.
    let cells = [true, false].into_iter().find_map(|is_bottom_aligned| {
        let row_of = |span: &Span| {
            if is_bottom_aligned {
                Some(baselines.partition_point(|&row| row < span.baseline - slack))
            } else {
                baselines.partition_point(|&row| row < span.baseline + slack).checked_sub(1)
            }
        };
        let cells = late.chunk_by(|a, b| row_of(a) == row_of(b) && a.overlaps(b));
        let placed = cells.map(|cell| {
            let row = row_of(&cell[0])?;
            let edge = if is_bottom_aligned { bottom(cell) } else { top(cell) };
            ((baselines.get(row)? - edge).abs() < slack).then_some((row, cell))
        });
        placed.collect::<Option<Vec<_>>>()
    })?;
    let are_wrapped =
        cells.iter().filter(|(_, cell)| cell.len() > 1).count() * 2 > cells.len().max(2);
    if !(is_headed || has_columns || are_wrapped) {
        return None;
    }
    for (row, cell) in cells {
        let row = &mut rows[row];
        let index = row.iter().take_while(|span| span.left < cell[0].left).count();
        row.splice(index..index, cell.iter().cloned());
    }
    Some(rows)
}

/// The lines of `spans`, whatever order they were drawn in.
fn by_position(mut spans: Vec<Span>) -> Vec<Band> {
    sort_downwards(&mut spans);
    let mut lines: Vec<Band> = Vec::new();
    for span in spans {
        match lines.last_mut() {
            Some(line) if line[0].shares_line(&span) => line.push(span),
            _ => lines.push(vec![span]),
        }
    }
    for line in &mut lines {
        line.sort_by(|a, b| a.left.total_cmp(&b.left));
    }
    lines
}

/// Puts `later` after `earlier` if they stand side by side, and else fits it in by its height.
fn merge(mut earlier: Vec<Band>, later: Vec<Band>) -> Vec<Band> {
    let extent = |bands: &[Band]| {
        let left = bands.iter().flatten().map(|span| span.left).fold(f64::INFINITY, f64::min);
        let right = bands.iter().flatten().map(|span| span.right).fold(f64::NEG_INFINITY, f64::max);
        left..right
    };
    let end = bottom(&later[later.len() - 1]);
    let is_above = earlier.iter().all(|band| top(band) > end);
    let is_beside = extent(&later).start >= extent(&earlier).end && !is_above;
    let mut heights: Vec<f64> = earlier.iter().flatten().map(|span| span.baseline).collect();
    heights.sort_by(f64::total_cmp);
    let collides = later.iter().flatten().any(|span| {
        let next = heights.partition_point(|&height| height < span.baseline - MIN_CUT * span.size);
        heights.get(next).is_some_and(|&height| height < span.baseline + MIN_CUT * span.size)
    });
    if is_beside || collides {
        earlier.extend(later);
        return earlier;
    }
    let mut merged = Vec::new();
    let mut earlier = earlier.into_iter().peekable();
    for band in later {
        while let Some(above) = earlier.next_if(|above| top(above) < top(&band)) {
            merged.push(above);
        }
        merged.push(band);
    }
    merged.extend(earlier);
    merged
}

fn sort_downwards(spans: &mut [Span]) {
    spans.sort_by(|a, b| a.baseline.total_cmp(&b.baseline));
}
