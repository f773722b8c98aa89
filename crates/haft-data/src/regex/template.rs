//! Replacements, with groups written as any of the common languages write them.

use haft_wording::{clip, count};

use super::pattern::Groups;
use crate::error::{Error, Result};

/// What can stand around the name or number of a group.
const BRACKETS: [(&str, char); 3] = [("${", '}'), ("$<", '>'), (r"\g<", '>')];

/// A replacement, parsed once for all the matches.
pub(super) struct Template<'a> {
    /// Every group among them is one that the pattern has.
    pieces: Vec<Piece<'a>>,
}

enum Piece<'a> {
    Text(&'a str),
    Group(usize),
}

impl<'a> Template<'a> {
    /// `names` has an item for each group of the pattern, from group 0.
    pub(super) fn parse(mut rest: &'a str, names: &[Option<&str>]) -> Result<Template<'a>> {
        let mut pieces = Vec::new();
        while let Some(at) = rest.find(['$', '\\']) {
            let (piece, length) = special(&rest[at..], names)?;
            pieces.extend([Piece::Text(&rest[..at]), piece]);
            rest = &rest[at + length..];
        }
        pieces.push(Piece::Text(rest));
        Ok(Template { pieces })
    }

    /// The replacement for one match in `text`. A group that took no part in it is empty.
    pub(super) fn pieces(&self, text: &'a str, groups: &Groups) -> impl Iterator<Item = &'a str> {
        self.pieces.iter().filter_map(move |piece| match *piece {
            Piece::Text(literal) => Some(literal),
            Piece::Group(number) => text.get(groups.get(number)?.clone()?),
        })
    }
}

/// What the `$` or `\` at the start of `text` begins, and the length of that.
fn special<'a>(text: &'a str, names: &[Option<&str>]) -> Result<(Piece<'a>, usize)> {
    let run = |from: usize, wanted: fn(char) -> bool| {
        text[from..].split(|c| !wanted(c)).next().unwrap_or_default()
    };
    let word = |from| run(from, |c| c.is_alphanumeric() || c == '_');
    let bracketed = BRACKETS.iter().find_map(|&(open, close)| {
        if !text.starts_with(open) {
            return None;
        }
        let name = word(open.len());
        let end = open.len() + name.len();
        text[end..].starts_with(close).then_some((name, end + 1))
    });
    let (name, length) = match (bracketed, text.as_bytes()) {
        (Some(reference), _) => reference,
        (_, [b'$', b'$', ..] | [b'\\', b'$' | b'\\', ..]) => {
            return Ok((Piece::Text(&text[1..2]), 2));
        }
        (_, [b'\\', b'n', ..]) => return Ok((Piece::Text("\n"), 2)),
        (_, [b'\\', b'r', ..]) => return Ok((Piece::Text("\r"), 2)),
        (_, [b'\\', b't', ..]) => return Ok((Piece::Text("\t"), 2)),
        (_, [b'$', b'&', ..]) => ("0", 2),
        // The number ends with its digits, so `$1st` is group 1 and then `st`.
        (_, [_, b'0'..=b'9', ..]) => {
            let digits = run(1, |c| c.is_ascii_digit());
            (digits, 1 + digits.len())
        }
        (_, [b'$', ..]) if names.contains(&Some(word(1))) => (word(1), 1 + word(1).len()),
        _ => return Ok((Piece::Text(&text[..1]), 1)),
    };
    let named = || names.iter().position(|known| *known == Some(name));
    match name.parse().ok().filter(|&number| number < names.len()).or_else(named) {
        Some(number) => Ok((Piece::Group(number), length)),
        None => Err(Error::invalid(format!(
            "`{}` in `replacement` is no group: the pattern has {}. Write `{sigil}{sigil}` for \
             a plain `{sigil}`, and `${{1}}0` for group 1 and then a digit.",
            clip(&text[..length], 40),
            count(names.len() - 1, "group"),
            sigil = &text[..1],
        ))),
    }
}
