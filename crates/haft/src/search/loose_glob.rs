//! Matching a glob by characters as people see them. `globset` goes by bytes, so by itself its `?`
//! misses an `é`, it folds only ASCII letters, and it tells look-alikes apart.

use std::ffi::OsStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::call::spelling::{fold, may_stand_for_another, shown};

/// Bytes that no shown name has. Each stands for one of the glob's characters that are not ASCII.
const STAND_INS: std::ops::Range<u8> = 0x0B..0x20;

/// Stands for any character that is neither ASCII nor in the glob.
const OTHER: char = '\x7F';

pub(super) struct LooseGlob {
    matcher: GlobMatcher,
    alphabet: Alphabet,
    /// Whether the glob is ASCII and has no escapes, so that `globset` is right about ASCII names.
    is_plain: bool,
}

struct Alphabet {
    /// The glob's characters that are not ASCII, in order.
    letters: Vec<char>,
    ignore_case: bool,
}

impl LooseGlob {
    /// Gives `None` for a glob to which bytes and characters are all the same.
    pub(super) fn new(glob: &str, ignore_case: bool) -> Option<LooseGlob> {
        if !may_stand_for_another(glob) && !glob.contains('?') {
            return None;
        }
        let is_plain = glob.is_ascii() && !glob.contains('\\');
        let mut alphabet = Alphabet { letters: Vec::new(), ignore_case };
        // In a name as it is shown, these backslashes are part of the text.
        let glob = glob.replace(r"\x", r"\\x");
        alphabet.letters = alphabet.fold(&glob).chars().filter(|c| !c.is_ascii()).collect();
        alphabet.letters.sort_unstable();
        alphabet.letters.dedup();
        let spelled = alphabet.spell(&glob);
        let built =
            GlobBuilder::new(&spelled).literal_separator(true).empty_alternates(true).build();
        Some(LooseGlob { matcher: built.ok()?.compile_matcher(), alphabet, is_plain })
    }

    /// Whether it could say anything of `name` that `globset` does not.
    pub(super) fn bears_on(&self, name: &OsStr) -> bool {
        !self.is_plain || !name.is_ascii()
    }

    pub(super) fn matches(&self, name: &OsStr) -> bool {
        self.bears_on(name) && self.matcher.is_match(self.alphabet.spell(&shown(name)))
    }
}

impl Alphabet {
    fn fold(&self, text: &str) -> String {
        if self.ignore_case { fold(text).to_lowercase() } else { fold(text).into_owned() }
    }

    /// Folds `text`, and gives each character one byte, for as long as there are bytes to give.
    fn spell(&self, text: &str) -> String {
        let stand_in = |c: char| match self.letters.binary_search(&c) {
            Ok(index) => STAND_INS.clone().nth(index).map_or(c, char::from),
            Err(_) if c.is_ascii() => c,
            Err(_) => OTHER,
        };
        self.fold(text).chars().map(stand_in).collect()
    }
}
