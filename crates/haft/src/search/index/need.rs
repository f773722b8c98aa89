//! Working out from a pattern what a file must hold to match it.

use regex_syntax::hir::{Class, Hir, HirKind};

use super::signature::{fold, hashes};

/// The most spellings of one part of a pattern that are followed.
const SPELLINGS: usize = 16;

/// What is true of every file that could bear on a search's result.
pub(crate) enum Need {
    /// It has the run behind each of these hashes.
    Runs(Vec<u32>),
    All(Vec<Need>),
    Any(Vec<Need>),
    NotUtf8,
    /// It has this many bytes or more.
    Size(u64),
}

impl Need {
    pub(crate) const NOTHING: Need = Need::All(Vec::new());

    pub(crate) fn to_match(pattern: &Hir) -> Need {
        Known::of(pattern).into()
    }
}

/// What is known of the text that a part of a pattern matches.
enum Known {
    /// Once folded, it is one of these.
    Spelled(Vec<Vec<u8>>),
    Loose(Need),
}

impl From<Known> for Need {
    fn from(known: Known) -> Need {
        match known {
            Known::Spelled(texts) => {
                Need::Any(texts.iter().map(|text| Need::Runs(hashes(text))).collect())
            }
            Known::Loose(need) => need,
        }
    }
}

impl Known {
    fn of(pattern: &Hir) -> Known {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => Known::empty(),
            HirKind::Literal(literal) => Known::one_of([literal.0.to_vec()]),
            HirKind::Class(Class::Unicode(class)) => {
                let members = class.iter().flat_map(|range| range.start()..=range.end());
                Known::one_of(members.map(|member| member.to_string().into_bytes()))
            }
            HirKind::Class(Class::Bytes(class)) => {
                let members = class.iter().flat_map(|range| range.start()..=range.end());
                Known::one_of(members.map(|member| vec![member]))
            }
            HirKind::Capture(group) => Known::of(&group.sub),
            HirKind::Repetition(repeated) => match (repeated.min, repeated.max) {
                (0, Some(1)) => Known::either(vec![Known::of(&repeated.sub), Known::empty()]),
                (0, _) => Known::Loose(Need::NOTHING),
                _ => Known::Loose(Known::of(&repeated.sub).into()),
            },
            HirKind::Alternation(choices) => Known::either(choices.iter().map(Known::of).collect()),
            HirKind::Concat(parts) => Known::sequence(parts.iter().map(Known::of)),
        }
    }

    fn empty() -> Known {
        Known::Spelled(vec![Vec::new()])
    }

    fn one_of(texts: impl IntoIterator<Item = Vec<u8>>) -> Known {
        let mut folded = Vec::new();
        for mut text in texts {
            for byte in text.iter_mut() {
                *byte = fold(*byte);
            }
            if !folded.contains(&text) {
                folded.push(text);
            }
            if folded.len() > SPELLINGS {
                return Known::Loose(Need::NOTHING);
            }
        }
        Known::Spelled(folded)
    }

    fn either(choices: Vec<Known>) -> Known {
        let spellings = choices.iter().map(|choice| match choice {
            Known::Spelled(texts) => Some(&texts[..]),
            Known::Loose(_) => None,
        });
        match spellings.collect::<Option<Vec<_>>>().map(|spellings| spellings.concat()) {
            Some(texts) if texts.len() <= SPELLINGS => Known::Spelled(texts),
            _ => Known::Loose(Need::Any(choices.into_iter().map(Need::from).collect())),
        }
    }

    /// Joins neighbours for as long as it can, since the runs across a joint narrow the search too.
    fn sequence(parts: impl Iterator<Item = Known>) -> Known {
        let mut earlier = Vec::new();
        let mut last = Known::empty();
        for part in parts {
            match (&mut last, &part) {
                (Known::Spelled(heads), Known::Spelled(tails)) if tails.len() == 1 => {
                    for head in heads.iter_mut() {
                        head.extend(&tails[0]);
                    }
                }
                (Known::Spelled(heads), Known::Spelled(tails))
                    if heads.len() * tails.len() <= SPELLINGS =>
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
        Known::Loose(Need::All(earlier.into_iter().chain([last]).map(Need::from).collect()))
    }
}
