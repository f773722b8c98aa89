//! Decides whether a hyphen at the end of a line belongs to its word, by how the rest of the
//! document spells that word.

use std::collections::HashSet;

/// Stands for such a hyphen until [`resolve`]. No glyph's text contains it.
pub(super) const UNDECIDED: char = '\u{ad}';

pub(super) fn resolve(pages: &mut [String]) {
    if !pages.iter().any(|page| page.contains(UNDECIDED)) {
        return;
    }
    let spelling = Spelling::of(pages);
    let mut balance = 0;
    for (before, after) in pages.iter().flat_map(|page| breaks(page)) {
        match spelling.has_hyphen(before, after) {
            Some(true) => balance -= 1,
            Some(false) => balance += 1,
            None => {}
        }
    }
    // Word processors seldom break words, and typesetters often do.
    let breaks_words = balance > 0;

    for page in pages {
        let mut pieces = page.split(UNDECIDED);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for ((before, after), piece) in breaks(page).zip(pieces) {
            // A word that has a hyphen already is most often broken at one.
            let is_joined = || {
                text.strip_suffix(before).is_some_and(|start| start.ends_with('-'))
                    || piece[after.len()..].starts_with('-')
            };
            let guess = || !breaks_words || is_joined() || spelling.is_compound(before, after);
            if spelling.has_hyphen(before, after).unwrap_or_else(guess) {
                text.push('-');
            }
            text.push_str(piece);
        }
        *page = text;
    }
}

/// The letters on either side of each undecided hyphen.
fn breaks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_boundary = |c: char| !c.is_alphabetic();
    page.match_indices(UNDECIDED).map(move |(at, hyphen)| {
        let before = page[..at].rsplit(is_boundary).next().unwrap_or_default();
        let after = page[at + hyphen.len()..].split(is_boundary).next().unwrap_or_default();
        (before, after)
    })
}

/// The words of a document, and its pairs of words with a hyphen between, in lower case.
struct Spelling {
    words: HashSet<String>,
}

impl Spelling {
    /// A shorter word may well be a syllable of another.
    const MIN_PART: usize = 4;

    fn of(pages: &[String]) -> Spelling {
        let is_boundary = |c: char| !c.is_alphabetic() && c != '-' && c != UNDECIDED;
        let tokens: HashSet<&str> = pages.iter().flat_map(|page| page.split(is_boundary)).collect();
        let mut words = HashSet::new();
        for token in tokens {
            let token = token.to_lowercase();
            let parts: Vec<&str> = token.split('-').collect();
            words.extend(parts.windows(2).map(|pair| pair.join("-")));
            words.extend(parts.into_iter().map(str::to_owned));
        }
        Spelling { words }
    }

    fn contains(&self, word: &str) -> bool {
        self.words.contains(&word.to_lowercase())
    }

    /// How the word is written elsewhere, if it is.
    fn has_hyphen(&self, before: &str, after: &str) -> Option<bool> {
        if self.contains(&format!("{before}{after}")) {
            return Some(false);
        }
        self.contains(&format!("{before}-{after}")).then_some(true)
    }

    fn is_compound(&self, before: &str, after: &str) -> bool {
        let is_word = |part: &str| part.len() >= Self::MIN_PART && self.contains(part);
        let changes_case =
            before.ends_with(char::is_lowercase) != after.starts_with(char::is_lowercase);
        changes_case || (is_word(before) && is_word(after))
    }
}
