//! Finds columns in how the spans of several lines stand above one another.

use std::{cmp::Reverse, ops::Range};

use super::{bands::Band, line, spans::Span};

/// More columns than this are the scattered labels of a figure.
const MAX_COLUMNS: usize = 200;

/// The fewest lines, and the fewest words on each, that show a column to be running text.
const MIN_PROSE_LINES: usize = 5;
const MIN_PROSE_WORDS: usize = 4;

/// Where each span of `band` lies, less any part that is hidden under the next.
pub(super) fn places(band: &[Span]) -> impl Iterator<Item = Range<f64>> {
    band.iter().enumerate().map(|(index, span)| {
        let next =
            band.get(index + 1).filter(|next| next.shares_line(span) && next.left > span.left);
        let limit = next.map_or(f64::INFINITY, |next| next.left - span.size / 10.0);
        span.left..span.right.min(limit).max(span.left + f64::from(f32::EPSILON))
    })
}

/// The indexes of the `columns` that `place` overlaps.
pub(super) fn covered(columns: &[Range<f64>], place: &Range<f64>) -> Range<usize> {
    let start = columns.partition_point(|column| column.end <= place.start);
    start..columns.partition_point(|column| column.start < place.end).max(start)
}

/// Where the columns of `bands` lie, from left to right.
pub(super) fn find(bands: &[Band]) -> Option<Vec<Range<f64>>> {
    // The fullest rows go first, so that a heading over two columns does not make them one.
    // The first goes last: a header may be aligned otherwise than what is under it.
    let mut fullest: Vec<&Band> = bands.iter().skip(1).collect();
    fullest.sort_by_cached_key(|band| {
        let steps = band.windows(2).filter(|pair| !pair[0].overlaps(&pair[1])).count();
        Reverse(steps)
    });
    let mut columns: Vec<Range<f64>> = Vec::new();
    for place in fullest.into_iter().chain(bands.first()).flat_map(|band| places(band)) {
        let covered = covered(&columns, &place);
        match &mut columns[covered.clone()] {
            [] => columns.insert(covered.start, place),
            [column] => *column = column.start.min(place.start)..column.end.max(place.end),
            _ => {}
        }
        if columns.len() > MAX_COLUMNS {
            return None;
        }
    }
    Some(columns)
}

/// The lines of `bands` column by column, if they are columns of running text that were drawn
/// straight across, like a table.
pub(super) fn of_prose(bands: &[Band]) -> Option<Vec<Span>> {
    if bands.len() < MIN_PROSE_LINES {
        return None;
    }
    let columns = find(bands).filter(|columns| columns.len() > 1)?;
    let mut texts = vec![Vec::new(); columns.len()];
    for band in bands {
        for (index, (span, place)) in band.iter().zip(places(band)).enumerate() {
            let covered = covered(&columns, &place);
            if covered.len() != 1 || index >= columns.len() {
                return None;
            }
            texts[covered.start].push(span);
        }
    }
    let is_prose = |(text, column): (&Vec<&Span>, &Range<f64>)| {
        let is_wrapped = |pair: &&[&Span]| {
            line::word_count(pair[0]) >= MIN_PROSE_WORDS
                && line::is_full(pair[0], pair[1], 0.85 * (column.end - column.start))
                && line::starts_in_lower_case(pair[1])
        };
        text.windows(2).filter(is_wrapped).count() * 2 > text.len()
    };
    let lines = || texts.iter().flatten().flat_map(|&span| line::lines(std::slice::from_ref(span)));
    texts.iter().zip(&columns).all(is_prose).then(|| lines().collect())
}
