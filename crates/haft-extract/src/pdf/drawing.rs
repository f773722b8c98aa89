//! What is drawn on a page, in points, with y growing downwards.

use hayro_font::kurbo::{Affine, Line, Rect};

/// A page is noted when more than one glyph in this many has no known character. A few such
/// glyphs are usual: they are ornaments, and parts of large brackets.
const UNMAPPED_ONE_IN: usize = 20;

/// A scan may have this many glyphs added to it, as a stamp or a page number.
const MAX_STAMP: usize = 80;

/// A picture that covers this share of the paper is the page.
const WHOLE_PAGE: f64 = 0.8;

#[derive(Default)]
pub(super) struct Drawing {
    /// In the order in which they were drawn.
    pub(super) glyphs: Vec<Glyph>,
    /// The straight lines, among which are the borders of tables.
    pub(super) strokes: Vec<Line>,
    pub(super) fields: Vec<Field>,
    pub(super) paper: Rect,
    /// Of all its pictures together.
    pub(super) picture_area: f64,
    /// Whether something that the page refers to is missing or damaged.
    pub(super) is_incomplete: bool,
}

impl Drawing {
    pub(super) fn is_picture(&self) -> bool {
        self.glyphs.len() <= MAX_STAMP && self.picture_area > WHOLE_PAGE * self.paper.area().abs()
    }

    pub(super) fn has_unmapped_text(&self) -> bool {
        let unmapped = self.glyphs.iter().filter(|glyph| glyph.text == char::REPLACEMENT_CHARACTER);
        unmapped.count() * UNMAPPED_ONE_IN > self.glyphs.len()
    }
}

/// One character. Its position is on the page as [`upright`] turns it for its `angle`.
#[derive(Clone, Copy)]
pub(super) struct Glyph {
    pub(super) text: char,
    /// The direction of writing, in degrees.
    pub(super) angle: i16,
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) baseline: f64,
    /// The font size, which is the em that distances are measured in.
    pub(super) size: f64,
    pub(super) is_bold: bool,
    pub(super) is_monospace: bool,
    /// Which text object (`BT` to `ET`) drew it.
    pub(super) object: u32,
    /// Which operator drew it.
    pub(super) run: u32,
}

/// The value of a form field, or text that was typed onto the page.
pub(super) struct Field {
    pub(super) text: String,
    pub(super) area: Rect,
}

/// Turns the page so that text at `angle` runs from left to right.
pub(super) fn upright(angle: i16) -> Affine {
    Affine::rotate(-f64::from(angle).to_radians())
}

/// Adds `text` as glyphs that share the room of `whole` equally.
pub(super) fn push_text(glyphs: &mut Vec<Glyph>, text: &[char], whole: Glyph) {
    let width = (whole.right - whole.left) / text.len() as f64;
    let mut left = whole.left;
    for &text in text {
        glyphs.push(Glyph { text, left, right: left + width, ..whole });
        left += width;
    }
}
