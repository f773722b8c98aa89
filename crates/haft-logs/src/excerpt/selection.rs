//! The lines chosen so far, and exactly what they will take to print.

use std::collections::BTreeSet;

use super::line::Line;

/// A set of lines that stays within its limits, counting the markers of the gaps between them.
pub(super) struct Selection<'a> {
    lines: &'a [Line<'a>],
    /// Indexes into `lines`.
    kept: BTreeSet<usize>,
    /// What the kept lines and their markers take to print.
    size: Size,
    limit: Size,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) bytes: usize,
    pub(super) lines: usize,
}

impl<'a> Selection<'a> {
    pub(super) fn new(lines: &'a [Line<'a>], limit: Size) -> Selection<'a> {
        let mut selection =
            Selection { lines, kept: BTreeSet::new(), size: Size::default(), limit };
        selection.size = size_of(selection.marker(None, None));
        selection
    }

    pub(super) fn contains(&self, at: usize) -> bool {
        self.kept.contains(&at)
    }

    /// Keeps a line if it fits, and says whether it is kept.
    pub(super) fn keep(&mut self, at: usize) -> bool {
        self.keep_within(at, self.limit)
    }

    /// Keeps lines in turn until the next would take the whole over `percent` of the limits.
    pub(super) fn keep_run(&mut self, run: impl Iterator<Item = usize>, percent: usize) {
        let share = |limit: usize| (limit as u128 * percent as u128 / 100) as usize;
        let limit = Size { bytes: share(self.limit.bytes), lines: share(self.limit.lines) };
        for at in run {
            if !self.keep_within(at, limit) {
                break;
            }
        }
    }

    fn keep_within(&mut self, at: usize, limit: Size) -> bool {
        if self.contains(at) {
            return true;
        }
        let before = self.kept.range(..at).next_back().copied();
        let after = self.kept.range(at..).next().copied();
        // The line splits one gap in two, either of which may be empty.
        let old = size_of(self.marker(before, after));
        let above = size_of(self.marker(before, Some(at)));
        let below = size_of(self.marker(Some(at), after));
        let size = Size {
            bytes: self.size.bytes - old.bytes + above.bytes + self.lines[at].cost() + below.bytes,
            lines: self.size.lines - old.lines + above.lines + 1 + below.lines,
        };
        let fits = size.bytes <= limit.bytes && size.lines <= limit.lines;
        if fits {
            self.kept.insert(at);
            self.size = size;
        }
        fits
    }

    /// The marker between two kept lines, if they have a gap. `None` is an end of the log.
    fn marker(&self, before: Option<usize>, after: Option<usize>) -> Option<String> {
        let first = before.map_or(1, |at| self.lines[at].number + 1);
        let last = after.map_or(self.lines.last()?.number, |at| self.lines[at].number - 1);
        (first <= last).then(|| format!("[… lines {first}-{last} left out …]\n"))
    }

    pub(super) fn render(&self) -> String {
        let mut text = String::new();
        // Only limits too small for a single marker are exceeded.
        if self.size.bytes > self.limit.bytes || self.size.lines > self.limit.lines {
            return text;
        }
        let mut before = None;
        for &at in &self.kept {
            if let Some(marker) = self.marker(before, Some(at)) {
                text.push_str(&marker);
            }
            text.extend([&self.lines[at].text, "\n"]);
            before = Some(at);
        }
        if let Some(marker) = self.marker(before, None) {
            text.push_str(&marker);
        }
        text
    }
}

fn size_of(marker: Option<String>) -> Size {
    marker.map_or(Size::default(), |marker| Size { bytes: marker.len(), lines: 1 })
}
