//! Tells a program's options from its operands, the way `getopt_long` does.

use super::word::Word;

/// No program has more letters than this, and a longer bundle would only cost time.
pub(crate) const MAX_BUNDLE: usize = 64;

pub(crate) struct Flag<'a> {
    /// One letter, or a long name with its dashes, which may be abbreviated.
    pub(crate) name: &'a str,
    pub(crate) value: Option<Word>,
    /// The word that it was written in.
    pub(crate) word: &'a Word,
}

impl Flag<'_> {
    /// Whether this is one of `names`, which are written like `"f --force"`.
    pub(crate) fn is(&self, names: &str) -> bool {
        is_among(self.name, names)
    }
}

/// Whether `name` is one of `names`, or an abbreviation of a long one.
fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|known| known == name || (name.len() > 2 && known.starts_with(name)))
}

#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) flags: Vec<Flag<'a>>,
    pub(crate) operands: Vec<&'a Word>,
    /// The words that were not looked at. From [`Options::anywhere`], they start with `--`.
    pub(crate) rest: &'a [Word],
}

impl<'a> Options<'a> {
    /// Reads options up to the first operand. Those named in `valued` take a value.
    pub(crate) fn leading(words: &'a [Word], valued: &str) -> Options<'a> {
        let mut options = Options { rest: words, ..Options::default() };
        while options.take_flags(valued) {}
        if options.rest.first().is_some_and(|word| word.is("--") || word.is("-")) {
            options.rest = &options.rest[1..];
        }
        options
    }

    /// Reads options that are mixed with operands, up to `--`.
    pub(crate) fn anywhere(words: &'a [Word], valued: &str) -> Options<'a> {
        let mut options = Options { rest: words, ..Options::default() };
        while let [word, rest @ ..] = options.rest
            && !word.is("--")
        {
            if !options.take_flags(valued) {
                options.operands.push(word);
                options.rest = rest;
            }
        }
        options
    }

    pub(crate) fn find(&self, names: &str) -> Option<&Flag<'a>> {
        self.flags.iter().rfind(|flag| flag.is(names))
    }

    pub(crate) fn has(&self, names: &str) -> bool {
        self.find(names).is_some()
    }

    /// Reads the options in the next word and any value that follows. False if it holds none.
    fn take_flags(&mut self, valued: &str) -> bool {
        let [word, rest @ ..] = self.rest else { return false };
        if !word.is_flag() || word.is("--") || word.head().len() < 2 {
            return false;
        }
        self.rest = rest;
        let head = word.head();
        if head.starts_with("--") {
            let (name, value) = match head.split_once('=') {
                Some((name, _)) => (name, Some(word.after(name.len() + 1))),
                None if is_among(head, valued) => (head, self.rest.split_off_first().cloned()),
                None => (head, None),
            };
            self.flags.push(Flag { name, value, word });
            return true;
        }
        for (start, letter) in head.char_indices().skip(1).take(MAX_BUNDLE) {
            let end = start + letter.len_utf8();
            let name = &head[start..end];
            if is_among(name, valued) {
                let is_attached = end < word.text.len();
                let value = if is_attached {
                    Some(word.after(end))
                } else {
                    self.rest.split_off_first().cloned()
                };
                self.flags.push(Flag { name, value, word });
                break;
            }
            self.flags.push(Flag { name, value: None, word });
        }
        true
    }
}
