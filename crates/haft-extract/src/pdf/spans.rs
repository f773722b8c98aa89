//! Joins glyphs into spans: pieces of a line that are sure to lie within one cell or column.
//!
//! Distances are in ems.

use std::{collections::HashMap, iter};

use hayro_font::kurbo::{Point, Rect};

use super::{
    drawing::Glyph,
    rules::{self, Rules},
    unicode,
};

/// A wider gap is a space. Kerning stays below it, and the tightest justified line above.
const WORD_GAP: f64 = 0.14;

/// The same where listings spread their letters, and where ideographs are justified.
const CODE_WORD_GAP: f64 = 0.22;
const UNSPACED_WORD_GAP: f64 = 0.3;

/// Letters that follow each other with no kerning are no further apart than this.
const TOUCHING: f64 = 0.03;

/// A wider gap may be that between two cells.
pub(super) const CELL_GAP: f64 = 0.9;

/// How far justification stretches a space that is drawn as a glyph.
const STRETCHED_SPACE: f64 = 3.0;

/// Baselines closer than this are one line with its superscripts and subscripts.
pub(super) const SAME_LINE: f64 = 0.6;

/// How far above the line TeX hangs a large bracket or operator.
const TALL_SIGN: f64 = 1.5;

/// Text that is drawn again within this distance is a shadow, or a way to make it bold.
const OVERPRINT: f64 = 0.15;

/// The most spaces that one gap in code becomes.
pub(super) const MAX_SPACES: usize = 200;

/// The font size that is assumed for a form field, in points.
const FIELD_SIZE: f64 = 10.0;

#[derive(Clone, Default)]
pub(super) struct Span {
    /// From left to right, with no space at either end.
    pub(super) text: String,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    pub(super) size: f64,
    /// Whether all of it is.
    pub(super) is_bold: bool,
    /// Whether all of it is.
    pub(super) is_monospace: bool,
    /// Whether it is a line whose parts stand far apart, as in a form.
    pub(super) has_gap: bool,
    /// Its rank in the order of drawing.
    pub(super) order: usize,
    /// Set if it only holds the place of the ruled table with this index.
    pub(super) table: Option<usize>,
}

impl Span {
    /// The span of a form field that fills `area`.
    pub(super) fn of_field(text: &str, area: Rect) -> Span {
        let width = text.chars().count() as f64 * FIELD_SIZE / 2.0;
        let left = area.x0 + rules::TOLERANCE;
        Span {
            text: unicode::in_reading_order(text.to_owned()),
            left,
            right: (left + width).min(area.x1).max(left),
            baseline: area.center().y.min(area.y0 + FIELD_SIZE) + FIELD_SIZE / 3.0,
            size: FIELD_SIZE,
            ..Span::default()
        }
    }

    pub(super) fn shares_line(&self, other: &Span) -> bool {
        (self.baseline - other.baseline).abs() < SAME_LINE * self.size.max(other.size)
    }

    /// Whether one would touch the other if they were on the same line.
    pub(super) fn overlaps(&self, other: &Span) -> bool {
        self.left < other.right && other.left < self.right
    }

    /// Whether `next` is on the same line and a cell's gap to the right.
    pub(super) fn is_far_from(&self, next: &Span) -> bool {
        self.shares_line(next) && next.left - self.right > CELL_GAP * self.size.min(next.size)
    }

    fn new(glyph: &Glyph) -> Span {
        Span {
            text: glyph.text.to_string(),
            left: glyph.left,
            right: glyph.right,
            baseline: glyph.baseline,
            size: glyph.size,
            is_bold: glyph.is_bold,
            is_monospace: glyph.is_monospace,
            ..Span::default()
        }
    }

    /// Whether `glyph` belongs to this span, which ends in `last` and then in `spaces` spaces.
    fn takes(&self, last: &Glyph, spaces: usize, glyph: &Glyph, rules: &Rules) -> bool {
        let em = self.size.max(glyph.size);
        let gap = (glyph.left - self.right) / em;
        let is_behind = glyph.left < last.left - 0.5 * em;
        let is_hung = is_tall(glyph.text) || self.text.chars().all(is_tall);
        let reach = if is_hung && (-WORD_GAP..0.5).contains(&gap) { TALL_SIGN } else { SAME_LINE };
        if is_behind || (glyph.baseline - self.baseline).abs() > reach * em {
            return false;
        }
        let is_new_object = glyph.object != last.object;
        // Text that is too long for its cell may reach the next cell's.
        let is_fresh = gap.abs() > TOUCHING || glyph.is_monospace != last.is_monospace;
        let before = (glyph.left - em).max(self.left + em);
        if glyph.run != last.run
            && is_fresh
            && rules::divides(&rules.vertical, before, glyph.left, glyph.baseline - em / 3.0)
        {
            return false;
        }
        if gap <= WORD_GAP {
            // A spreadsheet's text may run on under the next cell's, where it is clipped.
            let is_accent = [last, glyph].iter().any(|g| unicode::combining(g.text).is_some());
            let is_clipped = is_new_object && gap < -WORD_GAP && glyph.size == last.size;
            return is_accent || !is_clipped;
        }
        if rules::divides(&rules.vertical, self.right, glyph.left, glyph.baseline - em / 3.0) {
            return false;
        }
        if gap < CELL_GAP && rules.has_underscore(self.right, glyph.left, glyph.baseline) {
            return true;
        }
        if is_bullet(&self.text) {
            return gap < STRETCHED_SPACE;
        }
        match spaces {
            // Neighbouring cells of a spreadsheet are no further apart than words.
            0 if is_new_object && glyph.is_bold == last.is_bold => false,
            1 if !is_new_object => gap < STRETCHED_SPACE,
            _ => gap < CELL_GAP,
        }
    }

    fn push(&mut self, last: &Glyph, spaces: usize, glyph: &Glyph, rules: &Rules) {
        let em = self.size.max(glyph.size);
        let gap = glyph.left - self.right;
        let is_code = last.is_monospace && glyph.is_monospace;
        let word_gap = if [last, glyph].iter().any(|g| unicode::is_unspaced(g.text)) {
            UNSPACED_WORD_GAP
        } else if is_code {
            CODE_WORD_GAP
        } else {
            WORD_GAP
        };
        let is_stacked = glyph.left.midpoint(glyph.right) < last.right;
        let is_power = match glyph.text {
            '0'..='9' | '-' => true,
            // But not the end of an ordinal.
            letter => letter.is_lowercase() && !last.text.is_numeric(),
        };
        let follows_sign = self.text.chars().all(is_tall);

        if gap > WORD_GAP * em && rules.has_underscore(self.right, glyph.left, glyph.baseline) {
            self.text.push('_');
        } else if gap > word_gap * em || (spaces > 0 && gap > 0.0) {
            let count = if is_code { (gap / (glyph.right - glyph.left)).round() } else { 1.0 };
            self.text.extend(iter::repeat_n(' ', (count as usize).clamp(1, MAX_SPACES)));
        } else if is_raised(glyph, last) && is_power {
            // Ten to the sixth must not read as 106.
            self.text.push('^');
        } else if is_raised(last, glyph) && self.size == last.size && last.text.is_alphanumeric() {
            // The mark that starts a footnote.
            self.text.push(' ');
        }
        match (unicode::combining(last.text), unicode::combining(glyph.text)) {
            (Some(accent), None) if is_stacked && self.text.ends_with(last.text) => {
                self.text.pop();
                self.text.extend([if glyph.text == 'ı' { 'i' } else { glyph.text }, accent]);
            }
            (None, Some(accent)) if is_stacked => self.text.push(accent),
            _ => self.text.push(glyph.text),
        }

        // A bullet often comes from another font, at another size.
        let follows_bullet =
            last.left == self.left && is_bullet(self.text.split(' ').next().unwrap_or_default());
        if glyph.size > self.size || follows_bullet || follows_sign {
            self.size = glyph.size;
            self.baseline = glyph.baseline;
        }
        self.right = self.right.max(glyph.right);
        self.is_bold &= glyph.is_bold || glyph.is_monospace || !glyph.text.is_alphanumeric();
        self.is_monospace &= glyph.is_monospace;
    }
}

pub(super) fn is_bullet(text: &str) -> bool {
    matches!(text, "•" | "◦" | "▪" | "▫" | "■" | "●" | "○" | "‣" | "⁃" | "∙" | "➢" | "►")
}

/// Whether formulas have `c` in large sizes.
fn is_tall(c: char) -> bool {
    matches!(c, '(' | ')' | '[' | ']' | '{' | '}' | '⌊' | '⌋' | '⌈' | '⌉' | '∑' | '∏' | '∫' | '√')
}

fn is_raised(glyph: &Glyph, beside: &Glyph) -> bool {
    glyph.size < beside.size && beside.baseline - glyph.baseline > 0.18 * beside.size
}

/// The spans of `glyphs`, which all have one angle, in the order of drawing.
pub(super) fn join(mut glyphs: Vec<Glyph>, rules: &Rules) -> Vec<Span> {
    let draws_spaces = glyphs.iter().any(|glyph| glyph.text == ' ');
    let mut drawn = Drawn::default();
    let mut spans: Vec<Span> = Vec::new();
    let mut last: Option<Glyph> = None;
    let mut spaces = 0;
    let mut runs = glyphs.chunk_by_mut(|a, b| a.run == b.run).peekable();
    while let Some(run) = runs.next() {
        if !drawn.insert(run) {
            continue;
        }
        // Ghostscript makes the spaces around a word of one letter by spacing its neighbours too.
        let is_within_words = last.is_some_and(|last| touch(&last, &run[0]))
            || runs.peek().is_some_and(|next| touch(&run[run.len() - 1], &next[0]));
        if draws_spaces && !is_within_words {
            close_letter_spacing(run);
        }
        for glyph in run {
            if glyph.text == ' ' {
                spaces += 1;
                continue;
            }
            match (spans.last_mut(), &last) {
                (Some(span), Some(last)) if span.takes(last, spaces, glyph, rules) => {
                    span.push(last, spaces, glyph, rules);
                }
                _ => spans.push(Span::new(glyph)),
            }
            last = Some(*glyph);
            spaces = 0;
        }
    }
    spans
}

/// Whether `next` goes on with the word that `glyph` is in.
fn touch(glyph: &Glyph, next: &Glyph) -> bool {
    let distance = (next.left - glyph.right).hypot(next.baseline - glyph.baseline);
    glyph.text != ' ' && next.text != ' ' && distance < WORD_GAP / 2.0 * glyph.size
}

/// Widens the glyphs of a run that is set w i d e, so that it does not fall into letters.
fn close_letter_spacing(run: &mut [Glyph]) {
    let gap = |pair: &[Glyph]| (pair[1].left - pair[0].right) / pair[0].size;
    let spaced = run.windows(2).filter(|pair| (WORD_GAP / 2.0..CELL_GAP).contains(&gap(pair)));
    let letters = run.iter().filter(|glyph| glyph.text.is_alphabetic());
    if run.len() < 4 || spaced.count() * 4 < (run.len() - 1) * 3 || letters.count() * 2 < run.len()
    {
        return;
    }
    let mut gaps: Vec<f64> = run.windows(2).map(gap).collect();
    gaps.sort_by(f64::total_cmp);
    let usual = gaps[gaps.len() / 2];
    for glyph in run {
        glyph.right += usual * glyph.size;
    }
}

/// Where each string has been drawn.
#[derive(Default)]
struct Drawn {
    /// Each string with its position, by the square of the page that it starts in.
    starts: HashMap<(i64, i64), Vec<(String, Point)>>,
}

impl Drawn {
    /// The side of a square, in points.
    const SQUARE: f64 = 32.0;

    /// Records `run`, unless it is already there.
    fn insert(&mut self, run: &[Glyph]) -> bool {
        let Glyph { left, baseline, size, .. } = run[0];
        let text: String = run.iter().map(|glyph| glyph.text).collect();
        let here = Point::new(left, baseline);
        let reach = (OVERPRINT * size).min(Self::SQUARE);
        let square = |place: f64| (place / Self::SQUARE) as i64;
        for column in square(left - reach)..=square(left + reach) {
            for row in square(baseline - reach)..=square(baseline + reach) {
                let mut starts = self.starts.get(&(column, row)).into_iter().flatten();
                if starts.any(|(other, start)| start.distance(here) < reach && *other == text) {
                    return false;
                }
            }
        }
        let starts = self.starts.entry((square(left), square(baseline))).or_default();
        starts.push((text, here));
        true
    }
}
