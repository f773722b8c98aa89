//! A table of contents that fits in a note.

use haft_wording as wording;

use super::{Landmarks, TERM};

/// The most bytes of titles and their places.
const MAX_BYTES: usize = 1500;

/// The most characters of one title.
const MAX_TITLE: usize = 60;

/// About how many bytes the place of a title takes, with its punctuation.
const PLACE_BYTES: usize = 12;

/// The headings after line `after`, each with its line, down to the deepest level that fits. If
/// even the first level that divides the text does not, it is thinned out evenly.
pub fn outline(text: &str, landmarks: &Landmarks, after: u64) -> Vec<(u64, String)> {
    let all: Vec<_> = landmarks
        .titles(text)
        .filter(|(heading, title)| heading.line > after && !title.is_empty())
        .map(|(heading, title)| (heading, wording::clip(&title, MAX_TITLE).into_owned()))
        .collect();
    let down_to = |level: u8| all.iter().filter(move |(heading, _)| heading.level <= level);
    let bytes = |level| down_to(level).map(|(_, title)| title.len() + PLACE_BYTES).sum::<usize>();
    let dividing = (1..TERM).find(|&level| down_to(level).count() > 1).unwrap_or(TERM);
    let level = (dividing..=TERM).rfind(|&level| bytes(level) <= MAX_BYTES).unwrap_or(dividing);
    let step = bytes(level).div_ceil(MAX_BYTES).max(1);
    down_to(level).step_by(step).map(|(heading, title)| (heading.line, title.clone())).collect()
}
