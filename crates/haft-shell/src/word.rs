//! A word after quote removal, and how much of it is known before the line runs.

use std::{borrow::Cow, ops::Range};

/// How many words one word can turn into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Splitting {
    /// Exactly one, as `"$x"` does.
    #[default]
    One,
    /// Several that share its beginning and end, as `src/*.rs` does.
    Alike,
    /// Any words at all, as `$x` does.
    Any,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    /// The value, with expansions left as they were written.
    pub(crate) text: String,
    /// The part of `text` from the first expansion to the last.
    unknown: Option<Range<usize>>,
    pub(crate) splitting: Splitting,
}

impl Word {
    pub(crate) fn new(text: &str) -> Word {
        Word { text: text.to_owned(), ..Word::default() }
    }

    /// Stands for any number of words that nothing is known about.
    pub(crate) fn anything() -> Word {
        let mut word = Word::default();
        word.push_unknown("...", Splitting::Any);
        word
    }

    pub(crate) fn push_unknown(&mut self, source: &str, splitting: Splitting) {
        let start = self.text.len();
        self.text.push_str(source);
        self.mark_unknown(start..self.text.len(), splitting);
    }

    /// Marks a part of the text as known only at run time.
    pub(crate) fn mark_unknown(&mut self, part: Range<usize>, splitting: Splitting) {
        let old = self.unknown.take().unwrap_or(part.clone());
        self.unknown = Some(old.start.min(part.start)..old.end.max(part.end));
        self.splitting = self.splitting.max(splitting);
    }

    pub(crate) fn literal(&self) -> Option<&str> {
        self.unknown.is_none().then_some(&self.text)
    }

    pub(crate) fn is(&self, text: &str) -> bool {
        self.literal() == Some(text)
    }

    /// The text before the first expansion.
    pub(crate) fn head(&self) -> &str {
        self.unknown.as_ref().map_or(&self.text, |part| &self.text[..part.start])
    }

    /// The text after the last expansion.
    fn tail(&self) -> &str {
        self.unknown.as_ref().map_or(&self.text, |part| &self.text[part.end..])
    }

    /// The last component, if no expansion can change it.
    pub(crate) fn base_name(&self) -> Option<&str> {
        self.tail().rsplit_once('/').map(|(_, name)| name).or(self.literal())
    }

    /// The name of the program, unless a path points at something that only shares that name.
    pub(crate) fn system_name(&self) -> Option<&str> {
        let path = self.literal()?;
        let name = path.strip_prefix("/usr/bin/").or(path.strip_prefix("/bin/")).unwrap_or(path);
        (!name.contains('/')).then_some(name)
    }

    pub(crate) fn could_be(&self, text: &str) -> bool {
        match self.literal() {
            Some(literal) => literal == text,
            None if self.splitting == Splitting::Any => true,
            None => text.starts_with(self.head()) && text.ends_with(self.tail()),
        }
    }

    pub(crate) fn could_start_with(&self, text: &str) -> bool {
        self.head().starts_with(text)
            || self.splitting == Splitting::Any
            || (self.unknown.is_some() && text.starts_with(self.head()))
    }

    pub(crate) fn is_flag(&self) -> bool {
        self.head().starts_with('-') && self.text.len() > 1
    }

    /// The variable that this word sets, if it has the form of an assignment.
    pub(crate) fn assigned_name(&self) -> Option<&str> {
        let (name, rest) = self.head().split_at(name_len(self.head()));
        let assigns = rest.starts_with(['=', '[']) || rest.starts_with("+=");
        (assigns && !name.is_empty()).then_some(name)
    }

    /// The word from byte `start` of its [`head`](Word::head) on.
    pub(crate) fn after(&self, start: usize) -> Word {
        let unknown = self.unknown.as_ref().map(|part| part.start - start..part.end - start);
        Word { text: self.text[start..].to_owned(), unknown, splitting: self.splitting }
    }

    pub(crate) fn quoted(&self) -> Cow<'_, str> {
        match (self.literal(), self.splitting) {
            (Some(text), _) => quote(text),
            (None, Splitting::One) => format!("\"{}\"", self.text).into(),
            (None, _) => self.text.as_str().into(),
        }
    }
}

/// The length of the variable name that `text` starts with.
pub(crate) fn name_len(text: &str) -> usize {
    if text.starts_with(|c: char| c.is_ascii_digit()) {
        return 0;
    }
    text.bytes().take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count()
}

/// Quotes only what needs it, since people read the result.
pub(crate) fn quote(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "_-+=./:,@%^~".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}
