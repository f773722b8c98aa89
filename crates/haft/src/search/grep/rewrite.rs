//! Widening a parsed pattern, to other spellings of the same letters.

use regex_syntax::hir::{
    Capture, Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition,
};
use unicode_normalization::UnicodeNormalization;

/// A class with more members is a negation or a property such as `\w`, and not a choice of letters.
const MAX_MEMBERS: usize = 1024;

/// Each Hangul syllable is made of a first, a middle and perhaps a last letter.
const SYLLABLES: (char, char) = ('가', '힣');
const FIRST_JAMO: (char, char) = ('\u{1100}', '\u{1112}');
const MIDDLE_JAMO: (char, char) = ('\u{1161}', '\u{1175}');
const LAST_JAMO: (char, char) = ('\u{11A8}', '\u{11C2}');

/// Lets each composed letter, such as `ü`, `が` or `한`, match its parts too.
pub(super) fn with_decomposed(pattern: &Hir) -> Hir {
    let letter = |c| Hir::alternation([literal([c])].into_iter().chain(decomposed(c)).collect());
    map(pattern, &letter, &|class| {
        let mut choices = vec![Hir::class(Class::Unicode(class.clone()))];
        let has = |c| class.iter().any(|range| (range.start()..=range.end()).contains(&c));
        if class.iter().map(ClassUnicodeRange::len).sum::<usize>() <= MAX_MEMBERS {
            let members = class.iter().flat_map(|range| range.start()..=range.end());
            choices.extend(members.filter_map(decomposed));
        } else if has(SYLLABLES.0) && has(SYLLABLES.1) && !has(FIRST_JAMO.0) {
            let last = Hir::alternation(vec![range(LAST_JAMO), Hir::empty()]);
            choices.push(Hir::concat(vec![range(FIRST_JAMO), range(MIDDLE_JAMO), last]));
        }
        Hir::alternation(choices)
    })
}

/// Lets each letter that is spelled out match in any case. An ASCII letter gains only its ASCII
/// twin, which the index does not tell from it.
pub(super) fn with_any_case(pattern: &Hir) -> Hir {
    let letter = |c: char| {
        let ends = [c.to_ascii_lowercase(), c.to_ascii_uppercase()];
        let mut class = ClassUnicode::new(ends.map(|c| ClassUnicodeRange::new(c, c)));
        if !c.is_ascii() {
            class.case_fold_simple();
        }
        Hir::class(Class::Unicode(class))
    };
    map(pattern, &letter, &|class| Hir::class(Class::Unicode(class.clone())))
}

/// The same pattern, in a form that can be printed beside another.
pub(super) fn printable(pattern: &Hir) -> Hir {
    map(pattern, &|c| literal([c]), &|class| Hir::class(Class::Unicode(class.clone())))
}

/// Whether what a pattern matches depends on how bytes that are not ASCII are read.
pub(super) fn reaches_past_ascii(pattern: &Hir) -> bool {
    match pattern.kind() {
        HirKind::Literal(literal) => !literal.0.is_ascii(),
        HirKind::Class(Class::Unicode(class)) => !class.is_ascii(),
        kind => kind.subs().iter().any(reaches_past_ascii),
    }
}

fn decomposed(c: char) -> Option<Hir> {
    let parts: Vec<char> = [c].into_iter().nfd().collect();
    (parts.len() > 1).then(|| literal(parts))
}

fn literal(text: impl IntoIterator<Item = char>) -> Hir {
    Hir::literal(text.into_iter().collect::<String>().into_bytes())
}

fn range((first, last): (char, char)) -> Hir {
    Hir::class(Class::Unicode(ClassUnicode::new([ClassUnicodeRange::new(first, last)])))
}

/// Replaces each character and each class. Groups lose their names, which could clash.
fn map(pattern: &Hir, letter: &dyn Fn(char) -> Hir, class: &dyn Fn(&ClassUnicode) -> Hir) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(|part| map(part, letter, class)).collect();
    match pattern.kind() {
        HirKind::Literal(bytes) => match str::from_utf8(&bytes.0) {
            Ok(text) => Hir::concat(text.chars().map(letter).collect()),
            Err(_) => pattern.clone(),
        },
        HirKind::Class(Class::Unicode(members)) => class(members),
        HirKind::Capture(group) => map(&group.sub, letter, class),
        HirKind::Repetition(repeated) => {
            let mut sub = map(&repeated.sub, letter, class);
            // With no group between them, `+` and `?` would print as one lazy `+?`.
            if let HirKind::Repetition(_) = sub.kind() {
                sub = Hir::capture(Capture { index: 1, name: None, sub: sub.into() });
            }
            Hir::repetition(Repetition { sub: sub.into(), ..*repeated })
        }
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(choices) => Hir::alternation(each(choices)),
        HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => pattern.clone(),
    }
}
