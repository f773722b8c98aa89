//! Joins lines into paragraphs, items of lists and listings of code.

use std::iter;

use super::{
    line,
    spans::{MAX_SPACES, Span},
    unicode,
};

/// The distance between the baselines of single-spaced text is below this, in ems.
const SINGLE_SPACING: f64 = 1.55;

/// The same for an abstract or the like, and for ideographs.
const AIRY_SPACING: f64 = 1.9;

/// The same for double-spaced text.
const DOUBLE_SPACING: f64 = 2.5;

/// The longest of a few lines narrower than this, in ems, need not have been wrapped.
const MIN_MEASURE: f64 = 16.0;

/// A paragraph is given a new line once it is this many bytes long, so that tools show it whole.
const LONG_LINE: usize = 1_000;

/// The deepest that items are nested.
const MAX_LEVEL: usize = 8;

pub(super) struct Paragraph {
    pub(super) text: String,
    pub(super) kind: Kind,
    pub(super) size: f64,
    pub(super) is_bold: bool,
    /// Whether it is right under a single line, as in an address.
    pub(super) is_tight: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Text,
    /// Starts with its marker. The outermost level is 0.
    Item {
        level: usize,
    },
    Code,
}

pub(super) fn paragraphs(lines: &[Span]) -> Vec<Paragraph> {
    let spacing = spacing(lines);
    let mut paragraphs = Vec::new();
    let mut indents = Vec::new();
    let mut rest = lines;
    while !rest.is_empty() {
        let code = code_length(rest);
        if code > 0 {
            paragraphs.push(listing(&rest[..code]));
            rest = &rest[code..];
            continue;
        }
        let is_end = |&index: &usize| {
            !is_stacked(&rest[index - 1], &rest[index], spacing) || starts_code(rest, index)
        };
        let length = (1..rest.len()).find(is_end).unwrap_or(rest.len());
        let before = lines[..lines.len() - rest.len()].last();
        push_stack(&mut paragraphs, &rest[..length], before, &mut indents);
        rest = &rest[length..];
    }
    paragraphs
}

/// The furthest that two lines of one paragraph are apart here, in ems.
fn spacing(lines: &[Span]) -> f64 {
    let wrapped = lines.windows(2).filter(|pair| {
        is_wide(&pair[0]) && !pair[0].is_monospace && line::starts_in_lower_case(&pair[1])
    });
    let pitches = wrapped.map(|pair| (pair[1].baseline - pair[0].baseline) / pair[0].size);
    let mut pitches: Vec<f64> = pitches.filter(|p| (0.8..DOUBLE_SPACING).contains(p)).collect();
    pitches.sort_by(f64::total_cmp);
    pitches.get(pitches.len() / 2).map_or(SINGLE_SPACING, |usual| (usual * 1.1).max(SINGLE_SPACING))
}

/// Whether `next` is right under `above`, in the same type.
fn is_stacked(above: &Span, next: &Span, spacing: f64) -> bool {
    let pitch = (next.baseline - above.baseline) / above.size;
    let reads_on = line::starts_in_lower_case(next);
    let is_alike = (next.size / above.size - 1.0).abs() < 0.08;
    // A sentence that is left open goes on, even where the lines have more room than elsewhere.
    let is_open = above.text.ends_with(|c: char| c.is_alphabetic() || matches!(c, ',' | '-'));
    let is_long = is_wide(above) && (reads_on || above.right > next.right - above.size);
    let is_airy = (is_open && is_long && (reads_on || is_wide(next)))
        || next.text.starts_with(unicode::is_unspaced);
    let spacing = if is_airy { spacing.max(AIRY_SPACING) } else { spacing };
    (0.0..spacing).contains(&pitch)
        && above.overlaps(next)
        && is_alike
        && (above.is_bold == next.is_bold || reads_on)
}

fn is_wide(line: &Span) -> bool {
    line.right - line.left > MIN_MEASURE * line.size
}

/// Whether code starts at `index`, and not a name or an address that a sentence wrapped onto.
fn starts_code(lines: &[Span], index: usize) -> bool {
    let above = &lines[index - 1];
    let next = &lines[index];
    let is_flush = (next.left - above.left).abs() < above.size / 2.0;
    let is_wrapped = is_flush && is_wide(above) && !above.text.ends_with([':', '.']);
    next.is_monospace && (code_length(&lines[index..]) > 1 || !is_wrapped)
}

/// How many of the first `lines` are one listing.
fn code_length(lines: &[Span]) -> usize {
    if !lines[0].is_monospace {
        return 0;
    }
    let goes_on = |pair: &&[Span]| {
        let pitch = (pair[1].baseline - pair[0].baseline) / pair[0].size;
        pair[1].is_monospace && (0.0..4.0).contains(&pitch)
    };
    1 + lines.windows(2).take_while(goes_on).count()
}

fn listing(lines: &[Span]) -> Paragraph {
    let left = lines.iter().map(|line| line.left).fold(f64::INFINITY, f64::min);
    let mut text = String::new();
    for (index, line) in lines.iter().enumerate() {
        if let Some(above) = lines[..index].last() {
            let is_after_blank = line.baseline - above.baseline > 1.9 * line.size;
            text.push_str(if is_after_blank { "\n\n" } else { "\n" });
        }
        let indent = ((line.left - left) / line::character_width(line)).round() as usize;
        text.extend(iter::repeat_n(' ', indent.min(MAX_SPACES)));
        text.push_str(&line.text);
    }
    Paragraph { text, kind: Kind::Code, size: lines[0].size, is_bold: false, is_tight: false }
}

/// Adds the paragraphs of evenly spaced lines. `indents` is where the markers of open lists are.
fn push_stack(
    paragraphs: &mut Vec<Paragraph>,
    stack: &[Span],
    before: Option<&Span>,
    indents: &mut Vec<f64>,
) {
    let left = stack.iter().map(|line| line.left).fold(f64::INFINITY, f64::min);
    let right = stack.iter().map(|line| line.right).fold(f64::NEG_INFINITY, f64::max);
    let mut line_start = 0;
    let mut has_wrapped = false;
    for (index, next) in stack.iter().enumerate() {
        let runs_on = match index {
            0 => before.is_some_and(|before| is_next_column(before, next)),
            _ => wraps(&stack[..index], next, left, right),
        };
        match paragraphs.last_mut() {
            Some(paragraph) if runs_on && paragraph.kind != Kind::Code => {
                let text = &mut paragraph.text;
                let joint = text.len();
                line::run_on(text, &next.text);
                paragraph.is_bold &= next.is_bold;
                if index == 0 {
                    line_start = text.rfind('\n').unwrap_or(0);
                }
                line_start = break_long_line(text, line_start, joint);
            }
            _ => {
                paragraphs.push(start(next, index > 0 && !has_wrapped, indents));
                line_start = 0;
            }
        }
        has_wrapped = runs_on;
    }
}

/// Breaks the line that starts at `start` after `joint`, if it is long. Returns the last line's start.
fn break_long_line(text: &mut String, start: usize, joint: usize) -> usize {
    let length = text.len() - start;
    if length < LONG_LINE {
        return start;
    }
    let joint = text.floor_char_boundary(joint);
    let added = &text[joint..];
    // Few phrases that are searched for go past the end of a sentence.
    let sentence =
        added.find(". ").map(|at| at + 1).or(added.find('。').map(|at| at + '。'.len_utf8()));
    let anywhere = || (length > LONG_LINE * 3 / 2).then(|| added.find(' ').unwrap_or(0));
    let Some(at) = sentence.or_else(anywhere).filter(|&at| at < added.len()) else { return start };
    let at = joint + at;
    let spaces = usize::from(text[at..].starts_with(' '));
    text.replace_range(at..at + spaces, "\n");
    at
}

/// Whether `next` goes on with the last of `above`, in a stack that lies from `left` to `right`.
fn wraps(above: &[Span], next: &Span, left: f64, right: f64) -> bool {
    let last = &above[above.len() - 1];
    let reads_on = line::starts_in_lower_case(next);
    let word = line::first_word(next);
    if line::is_marker(word) {
        // A sentence may wrap just before a dash or a number.
        let is_in_list =
            above.iter().rev().take(20).any(|line| line::is_marker(line::first_word(line)));
        let is_flush = (next.left - last.left).abs() < last.size / 4.0;
        if is_in_list || !is_flush || last.text.ends_with([':', '.']) || !word.is_ascii() {
            return false;
        }
    }
    if line::has_leader(last) || (last.has_gap && !reads_on) {
        return false;
    }
    let is_indented = next.left > last.left + 0.7 * last.size;
    if is_indented && last.text.ends_with(['.', '?', '!', '。']) && !reads_on {
        let is_hanging = line::is_marker(line::first_word(last));
        if !is_hanging {
            return false;
        }
    }
    let offset = last.left.midpoint(last.right) - next.left.midpoint(next.right);
    let is_centred =
        offset.abs() < last.size / 4.0 && (last.left - next.left).abs() > last.size / 4.0;
    let is_backwards = last.text.starts_with(unicode::is_right_to_left);
    let measure = if is_centred || is_backwards { right - left } else { right - last.left };
    if reads_on {
        return line::is_full(last, next, 0.85 * measure) && last.text.contains(' ');
    }
    let is_wide = right - left > MIN_MEASURE * last.size;
    let is_broken = last.text.ends_with('-') || last.text.ends_with(unicode::is_unspaced);
    line::is_full(last, next, measure) && (is_wide || is_broken || is_centred || last.is_bold)
}

/// Whether `next` goes on, at the top of a column, with the sentence that `last` left open.
fn is_next_column(last: &Span, next: &Span) -> bool {
    next.baseline < last.baseline - last.size
        && next.left > last.right
        && next.size == last.size
        && last.right - last.left > MIN_MEASURE / 2.0 * last.size
        && !last.text.ends_with(['.', '?', '!', ':'])
        && line::starts_in_lower_case(next)
}

fn start(first: &Span, is_tight: bool, indents: &mut Vec<f64>) -> Paragraph {
    let mut text = String::new();
    let mut kind = Kind::Text;
    let mut words = first.text.as_str();
    match words.split_once(' ') {
        Some((marker, rest)) if line::is_marker(marker) => {
            indents.retain(|&indent| indent < first.left - first.size * 0.7);
            // An item that far to the right is in another column.
            if indents.last().is_some_and(|&indent| first.left - indent > 6.0 * first.size) {
                indents.clear();
            }
            kind = Kind::Item { level: indents.len().min(MAX_LEVEL) };
            indents.push(first.left);
            if line::is_dash_or_bullet(marker) && marker != "*" {
                text.push_str("- ");
                words = rest;
            }
        }
        _ => indents.clear(),
    }
    line::push_words(&mut text, words);
    Paragraph { text, kind, size: first.size, is_bold: first.is_bold, is_tight }
}
