//! The passages of a text that answer a few words, ranked much as BM25 does.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use super::{Landmarks, MARKER, title, without_addresses};
use crate::script::is_unspaced;

/// A longer section is ranked in pieces, so that a match deep inside it is what gets shown.
const PASSAGE_BYTES: usize = 1200;

/// Words of a query after this many are ignored.
const MAX_WORDS: usize = 24;

/// A passage that scores less than this share of the best is not a match.
const CUTOFF: f64 = 0.5;

/// BM25's constants: how soon repeats of a word stop counting, and how much length counts against.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.5;

/// What a word counts for with another ending, and inside a longer word.
const INFLECTED: f64 = 0.7;
const PARTIAL: f64 = 0.3;

/// The endings of English words, the longest first, and the fewest bytes that come before one.
const ENDINGS: [&str; 11] = ["ions", "ely", "ies", "ing", "ion", "ed", "es", "ly", "e", "s", "y"];
const MIN_STEM: usize = 4;

/// What a word in a passage's heading counts for, and the whole query in a row, beside BM25's 1.
const IN_HEADING: f64 = 2.0;
const AS_PHRASE: f64 = 1.5;

/// A part of a text.
#[derive(Clone, Debug)]
pub struct Passage {
    /// Its bytes.
    pub range: Range<usize>,
    /// Where its section ends, which may be further on.
    pub section_end: usize,
    /// The line at which it starts.
    pub line: u64,
    /// The last heading before it, unless it starts with one of that level or a higher one.
    pub under: Option<String>,
    /// The words of the heading that it starts with.
    heading: String,
}

/// The answer to a query.
#[derive(Debug, Default)]
pub struct Found {
    /// The best first.
    pub passages: Vec<Passage>,
    /// The words of the query that are nowhere in what was searched.
    pub missing: Vec<String>,
}

/// Searches the passages of `text` that start at a line for which `is_wanted` holds.
pub fn search(
    text: &str,
    landmarks: &Landmarks,
    query: &str,
    is_wanted: impl Fn(u64) -> bool,
) -> Found {
    let phrase = match fold(query) {
        // A query such as `?.` has no words, and is looked for as it is.
        folded if folded.trim().is_empty() => return literally(text, landmarks, query, is_wanted),
        folded => folded,
    };
    let mut words: Vec<&str> = phrase.split_whitespace().flat_map(terms).take(MAX_WORDS).collect();
    words.sort_unstable();
    words.dedup();

    // Folding would make a plain word of `__contains__`.
    let code =
        Some(query.trim()).filter(|it| !it.contains(' ') && !it.chars().all(char::is_alphanumeric));

    let mut passages = passages(text, landmarks);
    passages.retain(|passage| is_wanted(passage.line));
    let measures: Vec<Measure> =
        passages.iter().map(|passage| Measure::of(text, passage, &words, &phrase, code)).collect();
    let total = measures.len() as f64;
    let usual_length = measures.iter().map(|measure| measure.length).sum::<f64>() / total;
    let mut missing = Vec::new();
    let mut rarities = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let having = measures.iter().filter(|measure| measure.counts[index] > 0.0).count();
        if having == 0 && !word.starts_with(is_unspaced) {
            missing.push((*word).to_owned());
        }
        rarities.push((1.0 + (total - having as f64 + 0.5) / (having as f64 + 0.5)).ln());
    }

    let scores = measures.iter().map(|measure| measure.score(&rarities, usual_length));
    let mut ranked: Vec<(f64, Passage)> = scores.zip(passages).collect();
    ranked.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let best = ranked.first().map_or(0.0, |(score, _)| *score);
    let matches = ranked.into_iter().take_while(|(score, _)| *score > best * CUTOFF);
    Found { passages: matches.map(|(_, passage)| passage).collect(), missing }
}

fn literally(
    text: &str,
    landmarks: &Landmarks,
    query: &str,
    is_wanted: impl Fn(u64) -> bool,
) -> Found {
    let mut passages = passages(text, landmarks);
    passages.retain(|it| is_wanted(it.line) && text[it.range.clone()].contains(query.trim()));
    Found { passages, missing: Vec::new() }
}

/// How a passage bears on a query.
struct Measure {
    length: f64,
    /// For each word, how often it occurs, and how much the heading has of it.
    counts: Vec<f64>,
    in_heading: Vec<f64>,
    has_phrase: bool,
    /// False if the query is a name in code, and only its letters are here.
    is_spelled: bool,
    /// The share of the heading that is the query, if the query is in it.
    heading_share: f64,
}

impl Measure {
    fn of(
        text: &str,
        passage: &Passage,
        words: &[&str],
        phrase: &str,
        code: Option<&str>,
    ) -> Measure {
        let body = fold(&without_addresses(&text[passage.range.clone()]));
        let heading = fold(&passage.heading);
        let is_spelled = code.is_none_or(|code| text[passage.range.clone()].contains(code));
        let is_title = heading.contains(phrase);
        Measure {
            length: body.len() as f64,
            counts: words.iter().map(|word| occurrences(&body, word)).collect(),
            in_heading: words.iter().map(|word| occurrences(&heading, word).min(1.0)).collect(),
            has_phrase: body.contains(phrase),
            is_spelled,
            heading_share: if is_title { phrase.len() as f64 / heading.len() as f64 } else { 0.0 },
        }
    }

    fn score(&self, rarities: &[f64], usual_length: f64) -> f64 {
        let damping =
            SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.length / usual_length);
        let phrase =
            if self.has_phrase { AS_PHRASE + IN_HEADING * self.heading_share } else { 0.0 };
        // One word in a heading must not outrank all the words in a text.
        let present = self.counts.iter().filter(|&&count| count > 0.0).count();
        let coverage = present as f64 / self.counts.len() as f64;
        let weight = if self.is_spelled { coverage } else { coverage * PARTIAL };
        let words = rarities.iter().zip(&self.counts).zip(&self.in_heading);
        words
            .map(|((rarity, count), in_heading)| {
                let frequency = count * (SATURATION + 1.0) / (count + damping);
                weight * rarity * (frequency + IN_HEADING * in_heading + phrase)
            })
            .sum()
    }
}

/// How often `word` is in a folded text.
fn occurrences(folded: &str, word: &str) -> f64 {
    let mut stems = ENDINGS.iter().filter_map(|ending| word.strip_suffix(ending));
    let stem = stems.find(|stem| stem.len() >= MIN_STEM).unwrap_or(word);
    let weight = |(at, _)| {
        let found = word_at(&folded[at..]);
        let ending = &found[stem.len().min(found.len())..];
        let starts_word = folded[..at].ends_with(' ');
        if word.starts_with(is_unspaced) || (starts_word && found == word) {
            1.0
        } else if starts_word && (ending.is_empty() || ENDINGS.contains(&ending)) {
            INFLECTED
        } else {
            PARTIAL
        }
    };
    folded.match_indices(stem).map(weight).sum()
}

/// The word that `text` starts with, or enough of it to tell that it is longer than any other.
fn word_at(text: &str) -> &str {
    text[..text.floor_char_boundary(64)].split(' ').next().unwrap_or_default()
}

/// What to look for of a word: itself, or each pair of letters in a script that has no spaces.
fn terms(word: &str) -> Vec<&str> {
    let starts: Vec<usize> = word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
    if starts.len() < 3 || !word.contains(is_unspaced) {
        return vec![word];
    }
    starts.windows(3).map(|places| &word[places[0]..places[2]]).collect()
}

/// The words of `text` in one case and one form, with one space before and after each.
fn fold(text: &str) -> String {
    let mut folded = String::from(" ");
    for c in text.nfkc() {
        if c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c) {
            folded.extend(c.to_lowercase());
        } else if !folded.ends_with(' ') {
            folded.push(' ');
        }
    }
    if !folded.ends_with(' ') {
        folded.push(' ');
    }
    folded
}

/// Divides `text` at each heading, and then wherever a section is long.
fn passages(text: &str, landmarks: &Landmarks) -> Vec<Passage> {
    let mut starts = Vec::new();
    let mut headings = landmarks.headings.iter().peekable();
    let mut at = 0;
    for (line, content) in (1..).zip(text.split_inclusive('\n')) {
        let heading = headings.next_if(|heading| heading.line <= line);
        if heading.is_some() || line == 1 {
            starts.push((at, line, heading.map(|heading| (heading.level, content))));
        }
        at += content.len();
    }

    let mut passages = Vec::new();
    // The headings that are in force, outermost first.
    let mut open: Vec<(u8, String)> = Vec::new();
    for (index, &(mut start, mut line, heading)) in starts.iter().enumerate() {
        let section_end = starts.get(index + 1).map_or(text.len(), |next| next.0);
        let heading = heading.filter(|(level, _)| *level != MARKER);
        let mut heading = heading.map(|(level, content)| (level, title(content)));
        if let Some((level, _)) = &heading {
            open.retain(|(outer, _)| outer < level);
        }
        while start < section_end {
            let end = start + break_point(&text[start..section_end], PASSAGE_BYTES);
            let under = open.last().map(|(_, title)| title.clone());
            let words = heading.as_ref().map(|(_, words)| words.clone()).unwrap_or_default();
            passages.push(Passage { range: start..end, section_end, line, under, heading: words });
            open.extend(heading.take());
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[start..end]).count() as u64;
            start = end;
        }
    }
    passages
}

/// Where to end `text` within `most` bytes: after a paragraph, else a line, else a word, unless
/// that would give up half of the room.
pub fn break_point(text: &str, most: usize) -> usize {
    if text.len() <= most {
        return text.len();
    }
    let head = &text[..text.floor_char_boundary(most)];
    let after = |mark: &str| head.rfind(mark).map(|at| at + mark.len()).filter(|&at| at > most / 2);
    after("\n\n").or_else(|| after("\n")).or_else(|| after(" ")).unwrap_or(head.len())
}
