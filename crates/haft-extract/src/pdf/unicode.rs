//! Turns the characters that a PDF draws into those that someone would type to search for them.

use std::iter;

use encoding_rs::{Encoding, WINDOWS_1252};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

pub(super) use crate::script::is_unspaced;
use crate::symbols::{self, SymbolFont};

/// What PDFDocEncoding has from 0x80 to 0xA0. Elsewhere it agrees with windows-1252.
const PDF_DOC_ENCODING: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// Decodes a string from outside a page's content, such as the title.
pub(super) fn decode(bytes: &[u8]) -> String {
    if Encoding::for_bom(bytes).is_some() {
        return WINDOWS_1252.decode(bytes).0.replace('\0', "");
    }
    let decode = |&byte: &u8| {
        let index = byte.checked_sub(0x80);
        let special = index.and_then(|index| PDF_DOC_ENCODING.chars().nth(index.into()));
        special.unwrap_or(char::from(byte))
    };
    bytes.iter().filter(|&&byte| byte != 0).map(decode).collect()
}

/// The characters that one glyph stands for, from left to right.
pub(super) fn of_glyph(text: &str, font: Option<SymbolFont>) -> Vec<char> {
    let mut plain = Vec::new();
    for c in text.chars() {
        match c {
            // Ligatures, the joined forms of Arabic letters, and radicals that look like ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fd5}' => {
                plain.extend(iter::once(c).nfkc());
            }
            '\u{ad}' | '\u{2010}' | '\u{2011}' | '−' => plain.push('-'),
            // In a font that stands in for both Symbol and Wingdings, these are most often bullets.
            '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' | '\u{f06c}' if font.is_none() => plain.push('•'),
            // Word processors give private codes to the signs in a font of symbols.
            _ if symbols::is_private(c) => {
                let fonts =
                    font.map_or([SymbolFont::Symbol, SymbolFont::Wingdings], |font| [font; 2]);
                let known = fonts.into_iter().find_map(|font| font.character(c));
                plain.push(known.unwrap_or(char::REPLACEMENT_CHARACTER));
            }
            '\u{200b}' | '\u{feff}' => {}
            _ if c.is_whitespace() => plain.push(' '),
            _ if c.is_control() => plain.push(char::REPLACEMENT_CHARACTER),
            _ => plain.push(c),
        }
    }
    if plain.iter().copied().any(is_right_to_left) {
        plain.reverse();
    }
    plain
}

/// The combining form of an accent, which TeX draws as a glyph of its own over the letter.
pub(super) fn combining(accent: char) -> Option<char> {
    Some(match accent {
        '`' => '\u{300}',
        '´' => '\u{301}',
        'ˆ' => '\u{302}',
        '˜' => '\u{303}',
        '¯' => '\u{304}',
        '˘' => '\u{306}',
        '˙' => '\u{307}',
        '¨' => '\u{308}',
        '˚' => '\u{30a}',
        '˝' => '\u{30b}',
        'ˇ' => '\u{30c}',
        '¸' => '\u{327}',
        '˛' => '\u{328}',
        _ => return None,
    })
}

/// Puts a line that is ordered from left to right in the order of reading, with accents composed.
pub(super) fn in_reading_order(line: String) -> String {
    if line.is_ascii() {
        return line;
    }
    let backwards = line.chars().filter(|&c| is_right_to_left(c)).count();
    if backwards == 0 {
        return line.nfc().collect();
    }
    let letters = line.chars().filter(|c| c.is_alphabetic()).count();
    let level = if backwards * 2 > letters { Level::rtl() } else { Level::ltr() };
    // The reordering that lays a line out also undoes itself.
    ParagraphBidiInfo::new(&line, Some(level)).reorder_line(0..line.len()).nfc().collect()
}

pub(super) fn is_right_to_left(c: char) -> bool {
    !c.is_ascii() && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}
