//! Lines of text, and how one runs on into the next.

use std::iter;

use super::{
    hyphens,
    spans::{self, MAX_SPACES, Span},
    unicode,
};

/// More dots in a row than this only lead the eye, as in a table of contents.
const MAX_DOTS: usize = 4;

/// No justification makes a space this wide, in ems.
pub(super) const WIDE_GAP: f64 = 3.0;

/// Joins each run of `spans` that share a line into one span, whose text is in reading order.
pub(super) fn lines(spans: &[Span]) -> Vec<Span> {
    spans.chunk_by(Span::shares_line).map(line).collect()
}

fn line(spans: &[Span]) -> Span {
    let mut spans: Vec<&Span> = spans.iter().collect();
    spans.sort_by(|a, b| a.left.total_cmp(&b.left));
    let mut line = spans[0].clone();
    let longest = spans.iter().max_by_key(|span| span.text.len()).unwrap_or(&spans[0]);
    line.size = longest.size;
    line.baseline = longest.baseline;
    line.is_bold = spans.iter().all(|span| span.is_bold);
    line.is_monospace = spans.iter().all(|span| span.is_monospace);
    for pair in spans.windows(2) {
        let span = pair[1];
        let gap = span.left - line.right;
        // Text that runs to the left may be drawn piece by piece in that direction.
        let touches = span.order < pair[0].order && gap.abs() < 0.1 * span.size;
        if line.is_monospace {
            let count = (gap / character_width(longest)).round() as usize;
            line.text.extend(iter::repeat_n(' ', count.clamp(1, MAX_SPACES)));
        } else if !touches {
            line.text.push(' ');
        }
        line.has_gap |= gap > WIDE_GAP * span.size;
        line.text.push_str(&span.text);
        line.right = line.right.max(span.right);
    }
    line.text = unicode::in_reading_order(line.text);
    line
}

pub(super) fn character_width(line: &Span) -> f64 {
    (line.right - line.left) / line.text.chars().count() as f64
}

/// Whether the first word of `next` would not have fitted on `line`, in a measure of `width`.
pub(super) fn is_full(line: &Span, next: &Span, width: f64) -> bool {
    let word = next.text.chars().take_while(|&c| c != ' ' && !unicode::is_unspaced(c)).count();
    // The word's own letters may be wider than the average.
    let needed = (word + 1) as f64 * character_width(next) * 1.2 + next.size;
    line.right - line.left + needed > width
}

pub(super) fn starts_in_lower_case(line: &Span) -> bool {
    line.text.starts_with(char::is_lowercase)
}

/// Adds `next` to `text` as a line that it wrapped onto.
pub(super) fn run_on(text: &mut String, next: &str) {
    let mut end = text.chars().rev();
    let last = end.next().unwrap_or(' ');
    let before = end.next().unwrap_or(' ');
    let is_in_address = || text.rsplit(' ').next().is_some_and(|word| word.contains("://"));
    if last == '-' && before.is_alphabetic() && next.starts_with(char::is_alphabetic) {
        text.pop();
        text.push(hyphens::UNDECIDED);
    } else {
        let is_broken = matches!(last, '-' | '–' | '—') && before != ' ';
        let is_unspaced = unicode::is_unspaced(last) && next.starts_with(unicode::is_unspaced);
        let is_address = matches!(last, '/' | '_' | '=') && is_in_address() && is_path(next);
        if !(is_broken || is_unspaced || is_address) {
            text.push(' ');
        }
    }
    push_words(text, next);
}

/// Whether `text` starts with what looks more like the rest of a URL than a word.
fn is_path(text: &str) -> bool {
    let word = text.split(' ').next().unwrap_or_default();
    word.trim_end_matches(['.', ',', ')']).contains(['/', '.', '=', '_'])
}

/// Adds `line` to `text` with single spaces, and with leaders cut short.
pub(super) fn push_words(text: &mut String, line: &str) {
    let mut rest = line;
    while let Some(start) = rest.find(['.', ' ']) {
        let after = rest[start..].trim_start_matches(['.', ' ']);
        let filler = &rest[start..rest.len() - after.len()];
        text.push_str(&rest[..start]);
        if filler.len() > MAX_DOTS && filler.matches('.').count() > MAX_DOTS {
            text.push_str(" ... ");
        } else {
            for c in filler.chars() {
                if c != ' ' || !text.ends_with(' ') {
                    text.push(c);
                }
            }
        }
        rest = after;
    }
    text.push_str(rest);
    text.truncate(text.trim_end().len());
}

pub(super) fn has_leader(line: &Span) -> bool {
    line.text.contains(". . . . .") || line.text.contains(".....")
}

pub(super) fn word_count(line: &Span) -> usize {
    line.text.split(' ').count()
}

/// Whether `word` is the bullet, number or letter of an item in a list.
pub(super) fn is_marker(word: &str) -> bool {
    if is_dash_or_bullet(word) {
        return true;
    }
    let Some(label) = word.strip_suffix(['.', ')', ']']) else { return false };
    let label = label.trim_start_matches(['(', '[']);
    let is_number = label.bytes().all(|byte| byte.is_ascii_digit());
    let is_roman = label.bytes().all(|byte| b"ivx".contains(&byte));
    let is_letter = label.len() == 1 && label.bytes().all(|byte| byte.is_ascii_lowercase());
    (1..=3).contains(&label.len()) && (is_number || is_roman || is_letter)
}

pub(super) fn is_dash_or_bullet(word: &str) -> bool {
    spans::is_bullet(word) || matches!(word, "-" | "–" | "*" | "·")
}

pub(super) fn first_word(line: &Span) -> &str {
    line.text.split(' ').next().unwrap_or_default()
}

/// Whether `text` is an amount, a date or the like.
pub(super) fn is_number(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    digits > text.chars().filter(|c| c.is_alphabetic()).count()
}
