//! Working out from a pattern what a file must hold to match it.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::signature::{Hashes, fold};

/// The most spellings of one part of a pattern that are followed.
const MAX_LITERALS: usize = 16;

/// What is true of every file that could bear on a search's result.
pub(crate) enum Prefilter {
    /// It has the run behind each of these hashes.
    Ngrams(Vec<u32>),
    All(Vec<Prefilter>),
    Any(Vec<Prefilter>),
    /// It is text, and not in UTF-8.
    NotUtf8,
    Binary,
    /// It has this many bytes or more.
    Size(u64),
}

impl Prefilter {
    /// Every file meets it.
    pub(crate) const ALWAYS: Prefilter = Prefilter::All(Vec::new());

    pub(crate) fn for_pattern(pattern: &Hir) -> Prefilter {
        Literals::of(pattern).into()
    }

    fn for_text(text: &[u8]) -> Prefilter {
        let Hashes { printable, others } = Hashes::of(text);
        if others.is_empty() {
            return Prefilter::Ngrams(printable);
        }
        // A binary file has no bits for the others, and another encoding has other bytes for them.
        let others = vec![Prefilter::Ngrams(others), Prefilter::Binary, Prefilter::NotUtf8];
        Prefilter::All(vec![Prefilter::Ngrams(printable), Prefilter::Any(others)])
    }
}

/// What is known of the text that a part of a pattern matches.
enum Literals {
    /// Once folded, it is one of these.
    Exact(Vec<Vec<u8>>),
    /// It could be too many texts to list, but a file that holds it meets this.
    Inexact(Prefilter),
}

impl From<Literals> for Prefilter {
    fn from(known: Literals) -> Prefilter {
        match known {
            Literals::Exact(texts) => {
                Prefilter::Any(texts.iter().map(|text| Prefilter::for_text(text)).collect())
            }
            Literals::Inexact(prefilter) => prefilter,
        }
    }
}

impl Literals {
    fn of(pattern: &Hir) -> Literals {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => Literals::empty(),
            HirKind::Literal(literal) => Literals::one_of([literal.0.to_vec()]),
            HirKind::Class(Class::Unicode(class)) => {
                let members = class.iter().flat_map(|range| range.start()..=range.end());
                Literals::one_of(members.map(|member| member.to_string().into_bytes()))
            }
            HirKind::Class(Class::Bytes(class)) => {
                let members = class.iter().flat_map(|range| range.start()..=range.end());
                Literals::one_of(members.map(|member| vec![member]))
            }
            HirKind::Capture(group) => Literals::of(&group.sub),
            HirKind::Repetition(repeated) => match (repeated.min, repeated.max) {
                (0, Some(1)) => {
                    Literals::either(vec![Literals::of(&repeated.sub), Literals::empty()])
                }
                (0, _) => Literals::Inexact(Prefilter::ALWAYS),
                _ => Literals::Inexact(Literals::of(&repeated.sub).into()),
            },
            HirKind::Alternation(choices) => {
                Literals::either(choices.iter().map(Literals::of).collect())
            }
            HirKind::Concat(parts) => Literals::sequence(parts.iter().map(Literals::of)),
        }
    }

    fn empty() -> Literals {
        Literals::Exact(vec![Vec::new()])
    }

    fn one_of(texts: impl IntoIterator<Item = Vec<u8>>) -> Literals {
        let mut folded = Vec::new();
        for mut text in texts {
            for byte in text.iter_mut() {
                *byte = fold(*byte);
            }
            if !folded.contains(&text) {
                folded.push(text);
            }
            if folded.len() > MAX_LITERALS {
                return Literals::Inexact(Prefilter::ALWAYS);
            }
        }
        Literals::Exact(folded)
    }

    fn either(choices: Vec<Literals>) -> Literals {
        let spellings = choices.iter().map(|choice| match choice {
            Literals::Exact(texts) => Some(&texts[..]),
            Literals::Inexact(_) => None,
        });
        match spellings.collect::<Option<Vec<_>>>().map(|spellings| spellings.concat()) {
            Some(texts) if texts.len() <= MAX_LITERALS => Literals::Exact(texts),
            _ => Literals::Inexact(Prefilter::Any(
                choices.into_iter().map(Prefilter::from).collect(),
            )),
        }
    }

    /// Joins neighbours for as long as it can, since the runs across a joint narrow the search too.
    fn sequence(parts: impl Iterator<Item = Literals>) -> Literals {
        let mut earlier = Vec::new();
        let mut last = Literals::empty();
        for part in parts {
            match (&mut last, &part) {
                (Literals::Exact(heads), Literals::Exact(tails)) if tails.len() == 1 => {
                    for head in heads.iter_mut() {
                        head.extend(&tails[0]);
                    }
                }
                (Literals::Exact(heads), Literals::Exact(tails))
                    if heads.len() * tails.len() <= MAX_LITERALS =>
                {
                    let joined = heads
                        .iter()
                        .flat_map(|head| tails.iter().map(move |tail| [&head[..], tail].concat()));
                    *heads = joined.collect();
                }
                _ => earlier.push(std::mem::replace(&mut last, part)),
            }
        }
        if earlier.is_empty() {
            return last;
        }
        Literals::Inexact(Prefilter::All(
            earlier.into_iter().chain([last]).map(Prefilter::from).collect(),
        ))
    }
}
