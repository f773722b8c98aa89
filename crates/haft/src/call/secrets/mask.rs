//! Keeping the host's secret values out of what the model and the logs see.

use std::{borrow::Cow, ops::Range};

use aho_corasick::AhoCorasick;
use serde_json::Value;

use crate::{Error, Result};

/// Masking a shorter value would garble ordinary text.
const MIN_SECRET: usize = 4;

/// The shortest piece of a secret that is recognised by itself.
const MIN_PIECE: usize = 8;

/// Replaces known values with `[secret:NAME]`.
#[derive(Default)]
pub(crate) struct Mask {
    /// Each spelling of a secret, and what stands for it.
    spellings: Vec<(String, String)>,
    searcher: Option<AhoCorasick>,
}

/// Where a secret was, in content that is stored without it.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Hole {
    at: usize,
    pub(crate) mask: String,
    /// Which of the secret's spellings it was.
    spelling: usize,
}

impl Mask {
    pub(crate) fn new(secrets: &[(String, String)]) -> Result<Mask> {
        let mut spellings = Vec::new();
        for (name, value) in secrets {
            let value = value.trim();
            if value.len() < MIN_SECRET {
                return Err(Error::invalid(format!(
                    "The secret {name} has fewer than {MIN_SECRET} characters, too few to mask."
                )));
            }
            let json = Value::from(value).to_string();
            let mut forms = vec![value, &json[1..json.len() - 1]];
            // A search shows a key of many lines one line at a time.
            forms.extend(value.lines().map(str::trim).filter(|line| line.len() >= MIN_PIECE));
            forms.dedup();
            let mask = format!("[secret:{name}]");
            spellings.extend(forms.into_iter().map(|form| (form.to_owned(), mask.clone())));
        }
        let searcher = (!spellings.is_empty())
            .then(|| AhoCorasick::new(spellings.iter().map(|(form, _)| form)))
            .transpose()
            .map_err(|error| Error::limit(format!("Too many secrets to mask: {error}.")))?;
        Ok(Mask { spellings, searcher })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.searcher.is_none()
    }

    pub(crate) fn text(&self, text: &mut String) {
        let Some(searcher) = &self.searcher else { return };
        let whole = searcher.find_overlapping_iter(text.as_str());
        let mut found: Vec<_> = whole.map(|at| (at.range(), at.pattern().as_usize())).collect();
        found.extend(self.pieces(text));
        if found.is_empty() {
            return;
        }
        found.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
        let mut masked = String::with_capacity(text.len());
        let mut done = 0;
        for (range, index) in found {
            if range.start >= done {
                masked.extend([&text[done..range.start], &self.spellings[index].1]);
            }
            done = done.max(range.end);
        }
        *text = masked + &text[done..];
    }

    /// Finds what is left of secrets where a tool cut its text: at an ellipsis, or at either end.
    fn pieces(&self, text: &str) -> Vec<(Range<usize>, usize)> {
        let mut pieces = Vec::new();
        let mut start = 0;
        for part in text.split('…') {
            let end = start + part.len();
            for (index, (secret, _)) in self.spellings.iter().enumerate() {
                let lengths = || (MIN_PIECE..secret.len().min(part.len() + 1)).rev();
                let head = |&n: &usize| secret.get(..n).is_some_and(|head| part.ends_with(head));
                let tail = |&n: &usize| {
                    secret.get(secret.len() - n..).is_some_and(|tail| part.starts_with(tail))
                };
                pieces.extend(lengths().find(head).map(|n| (end - n..end, index)));
                pieces.extend(lengths().find(tail).map(|n| (start..start + n, index)));
            }
            start = end + '…'.len_utf8();
        }
        pieces
    }

    pub(crate) fn value(&self, value: &mut Value) {
        match value {
            _ if self.is_empty() => {}
            Value::String(text) => self.text(text),
            Value::Array(items) => {
                for item in items.iter_mut() {
                    self.value(item);
                }
            }
            Value::Object(map) => {
                for (mut key, mut item) in std::mem::take(map) {
                    self.text(&mut key);
                    self.value(&mut item);
                    map.insert(key, item);
                }
            }
            _ => {}
        }
    }

    /// Takes the secrets out of a file's content, and says where they were.
    pub(crate) fn cut<'a>(&self, content: &'a [u8]) -> (Cow<'a, [u8]>, Vec<Hole>) {
        let mut rest = Vec::new();
        let mut holes = Vec::new();
        let mut done = 0;
        for found in self.searcher.iter().flat_map(|searcher| searcher.find_iter(content)) {
            rest.extend_from_slice(&content[done..found.start()]);
            let (earlier, own) = self.spellings.split_at(found.pattern().as_usize());
            let mask = own[0].1.clone();
            let spelling = earlier.iter().filter(|(_, other)| *other == mask).count();
            holes.push(Hole { at: rest.len(), mask, spelling });
            done = found.end();
        }
        if holes.is_empty() {
            return (content.into(), holes);
        }
        rest.extend_from_slice(&content[done..]);
        (rest.into(), holes)
    }

    /// The reverse of [`cut`](Mask::cut), if this process knows the same secrets.
    pub(crate) fn fill(&self, rest: &[u8], holes: &[Hole]) -> Option<Vec<u8>> {
        let mut content = Vec::with_capacity(rest.len());
        let mut done = 0;
        for hole in holes {
            let (secret, _) =
                self.spellings.iter().filter(|(_, mask)| *mask == hole.mask).nth(hole.spelling)?;
            content.extend_from_slice(rest.get(done..hole.at)?);
            content.extend_from_slice(secret.as_bytes());
            done = hole.at;
        }
        content.extend_from_slice(&rest[done..]);
        Some(content)
    }

    /// The first mask that stands anywhere in `value`.
    pub(crate) fn found_in(&self, value: &Value) -> Option<&str> {
        match value {
            _ if self.is_empty() => None,
            Value::String(text) if text.contains("[secret:") => {
                self.spellings.iter().map(|(_, mask)| &**mask).find(|mask| text.contains(mask))
            }
            Value::Array(items) => items.iter().find_map(|item| self.found_in(item)),
            Value::Object(map) => map.values().find_map(|item| self.found_in(item)),
            _ => None,
        }
    }
}
