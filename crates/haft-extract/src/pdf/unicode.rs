//! Turns the characters that a PDF draws into those that someone would type to search for them.

use std::iter;

use encoding_rs::{Encoding, WINDOWS_1252};
use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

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
pub(super) fn of_glyph(text: &str) -> Vec<char> {
    let mut plain = Vec::new();
    for c in text.chars() {
        match c {
            // Ligatures, the joined forms of Arabic letters, and radicals that look like ideographs.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2f00}'..='\u{2fd5}' => {
                plain.extend(iter::once(c).nfkc());
            }
            '\u{ad}' | '\u{2010}' | '\u{2011}' => plain.push('-'),
            // The bullets of Symbol and Wingdings, which word processors give private codes.
            '\u{f0b7}' | '\u{f0a7}' | '\u{f0d8}' | '\u{f076}' | '\u{f06c}' => plain.push('•'),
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

/// Whether `c` is of Chinese or Japanese, which put no spaces between words.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3000}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff00}'..='\u{ff9f}')
}
