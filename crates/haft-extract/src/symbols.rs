//! Characters that are given by their place in a font of symbols.

/// Fonts of symbols have their glyphs in the private use area, from here.
const PRIVATE_USE: u32 = 0xF000;
/// What the Symbol font has in the places of `A` to `Z` and of `a` to `z`.
const GREEK_UPPER: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ";
const GREEK_LOWER: &str = "αβχδεφγηιϕκλμνοπθρστυϖωξψζ";

/// A font that draws other signs in the places of the letters. Its `m` may be a µ.
#[derive(Clone, Copy)]
pub(crate) enum SymbolFont {
    Symbol,
    Wingdings,
}

impl SymbolFont {
    /// OpenDocument puts a number after a name that it has used before.
    pub(crate) fn named(name: &str) -> Option<SymbolFont> {
        match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "Symbol" => Some(SymbolFont::Symbol),
            "Wingdings" => Some(SymbolFont::Wingdings),
            _ => None,
        }
    }

    /// `name` is a font's in a PDF, in lower case, such as `symbolmt`.
    pub(crate) fn in_name(name: &str) -> Option<SymbolFont> {
        let fonts = [("symbol", SymbolFont::Symbol), ("wingdings", SymbolFont::Wingdings)];
        fonts.into_iter().find(|(start, _)| name.starts_with(start)).map(|(_, font)| font)
    }

    /// What the font draws for `c`, if that is known.
    pub(crate) fn character(self, c: char) -> Option<char> {
        let place = u32::from(c) - if is_private(c) { PRIVATE_USE } else { 0 };
        match (self, u8::try_from(place)) {
            (_, Ok(place @ ..=b' ')) => Some(place.into()),
            (SymbolFont::Symbol, Ok(place)) => symbol(place),
            (SymbolFont::Wingdings, Ok(place)) => wingding(place),
            (_, Err(_)) => Some(c),
        }
    }
}

/// Whether `c` stands for a place in some font of symbols.
pub(crate) fn is_private(c: char) -> bool {
    (PRIVATE_USE..=PRIVATE_USE + 0xFF).contains(&c.into())
}

fn symbol(place: u8) -> Option<char> {
    Some(match place {
        b'A'..=b'Z' => GREEK_UPPER.chars().nth(usize::from(place - b'A'))?,
        b'a'..=b'z' => GREEK_LOWER.chars().nth(usize::from(place - b'a'))?,
        b'!' | b'#' | b'%' | b'&' | b'('..=b'?' | b'[' | b']' | b'_' | b'{'..=b'~' => place.into(),
        0xA2 => '′',
        0xA3 => '≤',
        0xA5 => '∞',
        0xAB => '↔',
        0xAC => '←',
        0xAD => '↑',
        0xAE => '→',
        0xAF => '↓',
        0xB0 => '°',
        0xB1 => '±',
        0xB3 => '≥',
        0xB4 => '×',
        0xB7 => '•',
        0xB8 => '÷',
        0xB9 => '≠',
        0xBA => '≡',
        0xBB => '≈',
        0xCE => '∈',
        0xD2 | 0xE2 => '®',
        0xD3 | 0xE3 => '©',
        0xD4 | 0xE4 => '™',
        0xD6 => '√',
        0xD7 => '⋅',
        0xDE => '⇒',
        0xE5 => '∑',
        _ => return None,
    })
}

fn wingding(place: u8) -> Option<char> {
    Some(match place {
        0x4A => '☺',
        0x6C | 0x76 | 0xA7 | 0xD8 => '•',
        0x6F | 0xA8 => '☐',
        0x78 | 0xFD => '☒',
        0xDF => '←',
        0xE0 | 0xE8 => '→',
        0xFB => '✗',
        0xFC => '✓',
        0xFE => '☑',
        _ => return None,
    })
}
