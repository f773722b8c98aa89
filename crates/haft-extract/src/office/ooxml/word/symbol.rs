//! Characters that are given by their place in a font of symbols.

use crate::office::xml::Element;

/// Fonts of symbols have their glyphs in the private use area, from here.
const PRIVATE_USE: u32 = 0xF000;
/// What the Symbol font has in the places of `A` to `Z` and of `a` to `z`.
const GREEK_UPPER: &str = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ";
const GREEK_LOWER: &str = "αβχδεφγηιϕκλμνοπθρστυϖωξψζ";

pub(super) fn character(element: &Element<'_>) -> char {
    let font = element.attribute("font").unwrap_or_default();
    let code = element.attribute("char").and_then(|code| u32::from_str_radix(&code, 16).ok());
    let known = code.and_then(|code| match (&*font, u8::try_from(code & !PRIVATE_USE)) {
        ("Symbol", Ok(place)) => symbol(place),
        ("Wingdings", Ok(place)) => wingding(place),
        _ => char::from_u32(code),
    });
    known.unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn symbol(place: u8) -> Option<char> {
    Some(match place {
        b'A'..=b'Z' => GREEK_UPPER.chars().nth(usize::from(place - b'A'))?,
        b'a'..=b'z' => GREEK_LOWER.chars().nth(usize::from(place - b'a'))?,
        b' ' | b'%' | b'(' | b')' | b'*'..=b'?' => char::from(place),
        0xA3 => '≤',
        0xA5 => '∞',
        0xAC => '←',
        0xAE => '→',
        0xB0 => '°',
        0xB1 => '±',
        0xB3 => '≥',
        0xB4 => '×',
        0xB7 => '•',
        0xB8 => '÷',
        0xB9 => '≠',
        0xBB => '≈',
        _ => return None,
    })
}

fn wingding(place: u8) -> Option<char> {
    Some(match place {
        0x4A => '☺',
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
