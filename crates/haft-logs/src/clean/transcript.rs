//! Writes the rows of a screen as lines of text, each once.

use std::collections::VecDeque;

use avt::{Observation, Observer, Row, Screen};

use super::{MAX_PENDING, TERMINAL_ROWS};

pub(super) struct Transcript {
    /// Final text that has not been handed on.
    pub(super) text: String,
    /// How many rows have scrolled off the top.
    pub(super) scrolled: usize,
    /// For each row of the screen, what it held when it was last written, if it has been.
    written: VecDeque<Option<String>>,
    /// The rows so far of a line that is wider than the screen.
    unfinished: String,
}

impl Transcript {
    pub(super) fn new() -> Transcript {
        Transcript {
            text: String::new(),
            scrolled: 0,
            written: vec![None; TERMINAL_ROWS.into()].into(),
            unfinished: String::new(),
        }
    }

    /// Writes those of the first `count` rows that are new or have changed.
    pub(super) fn write_rows(&mut self, screen: Screen<'_>, count: usize) {
        for (index, row) in screen.visible_rows().take(count).enumerate() {
            let before = self.written[index].take();
            self.written[index] = Some(self.write(row, before.as_deref()));
        }
    }

    /// Takes every row as new from now on.
    pub(super) fn forget(&mut self) {
        self.written.make_contiguous().fill(None);
    }

    /// The lines from the first that is still to be written. `end` is as for [`render`].
    pub(super) fn unwritten(&self, screen: Screen<'_>, end: (usize, usize)) -> String {
        let mut rows = screen.visible_rows().zip(&self.written);
        let first = rows.position(|(row, before)| is_new(&row_text(row), before.as_deref()));
        let first = first.map_or(self.written.len(), |row| line_start(screen, row));
        render(self.unfinished.clone(), screen, first, end)
    }

    /// Writes a row unless it is as it was `before`, and returns its text.
    fn write(&mut self, row: &Row, before: Option<&str>) -> String {
        let text = row_text(row);
        if is_new(&text, before) || !self.unfinished.is_empty() {
            join(&mut self.unfinished, row, &text);
            if !row.wraps_to_next() {
                self.text.push_str(self.unfinished.trim_end_matches(' '));
                self.text.push('\n');
                self.unfinished.clear();
            } else if self.unfinished.len() > MAX_PENDING {
                self.text.push_str(&self.unfinished);
                self.unfinished.clear();
            }
        }
        text
    }
}

impl Observer for Transcript {
    type Output = ();

    fn evicted(&mut self, _: &mut Observation<'_>, row: &Row) {
        let before = self.written.pop_front().flatten();
        self.written.push_back(None);
        self.scrolled = self.scrolled.saturating_add(1);
        self.write(row, before.as_deref());
    }

    fn end(&mut self, _: &mut Observation<'_>) {}
}

/// Adds the screen from row `first` on to `text`.
///
/// Blanks at the end are left out, but for those before `end`, a row and a column. That is where
/// the cursor is, so a prompt keeps its space and a finished line its line feed.
pub(super) fn render(
    mut text: String,
    screen: Screen<'_>,
    first: usize,
    end: (usize, usize),
) -> String {
    let (end_row, end_column) = end;
    let mut length = text.len();
    for (index, row) in screen.visible_rows().enumerate().skip(first) {
        let mut line = row_text(row);
        if index == end_row {
            let typed = row.cells().iter().take(end_column).filter(|cell| cell.width() > 0).count();
            line.extend(std::iter::repeat_n(' ', typed.saturating_sub(line.chars().count())));
        }
        join(&mut text, row, &line);
        if index == end_row || !line.is_empty() {
            length = text.len();
        }
        if !row.wraps_to_next() {
            text.push('\n');
        }
    }
    text.truncate(length);
    text
}

/// The first row on the screen of the line that `row` is a part of.
pub(super) fn line_start(screen: Screen<'_>, row: usize) -> usize {
    let wraps = |&above: &usize| screen.row(above).is_some_and(Row::wraps_to_next);
    (0..row).rev().take_while(wraps).last().unwrap_or(row)
}

/// A row that was written and then erased has nothing new to say.
fn is_new(text: &str, before: Option<&str>) -> bool {
    before.is_none_or(|before| before != text && !text.is_empty())
}

/// Without the blanks that fill it, unless the line goes on.
fn row_text(row: &Row) -> String {
    let mut cells = row.cells();
    if !row.wraps_to_next() {
        cells = &cells[..cells.iter().rposition(|cell| cell.char() != ' ').map_or(0, |at| at + 1)];
    }
    cells.iter().filter(|cell| cell.width() > 0).map(|cell| cell.char()).collect()
}

/// Adds a row's `text` to the rows before it.
fn join(line: &mut String, row: &Row, text: &str) {
    // A wide character that does not fit in the last column leaves a blank there.
    if line.ends_with(' ') && row.cells().first().is_some_and(|cell| cell.width() > 1) {
        line.pop();
    }
    line.push_str(text);
}
