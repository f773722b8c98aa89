//! Names that look the same and are not: `é` as one character or two, or a narrow space for a plain
//! one. A model can neither see the difference nor be relied on to type it.

use std::{
    borrow::Cow,
    ffi::{OsStr, OsString},
    fmt::Write,
    os::unix::ffi::OsStringExt,
};

use bstr::ByteVec;
use unicode_normalization::UnicodeNormalization;

use crate::wording::one_line;

/// A name or a path on one line, with `\xE9` for each byte that is not UTF-8.
pub(crate) fn shown(name: &OsStr) -> Cow<'_, str> {
    if let Some(text) = name.to_str() {
        return one_line(text);
    }
    let mut text = String::new();
    for chunk in name.as_encoded_bytes().utf8_chunks() {
        text += &one_line(chunk.valid());
        for byte in chunk.invalid() {
            _ = write!(text, "\\x{byte:02X}");
        }
    }
    text.into()
}

/// The name that is not UTF-8, and that is [`shown`] as `text`, if there is one.
pub(crate) fn from_shown(text: &str) -> Option<OsString> {
    let name = OsString::from_vec(Vec::unescape_bytes(text));
    (name.to_str().is_none() && shown(&name) == text).then_some(name)
}

/// Spells shown text in ASCII, so that look-alikes can be told apart.
pub(crate) fn escaped(shown: &str) -> String {
    let mut ascii = String::new();
    for c in shown.chars() {
        if c.is_ascii() {
            ascii.push(c);
        } else {
            ascii.extend(c.escape_unicode());
        }
    }
    ascii
}

/// Gives the same for any two texts that look alike.
pub(crate) fn fold(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let plain = |c| match c {
        '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' => ' ',
        '\u{2018}' | '\u{2019}' => '\'',
        _ => c,
    };
    text.nfc().map(plain).collect()
}

/// Whether `text` could stand for a name that is spelled otherwise. Few do, and only those cost a
/// look through their folder.
pub(crate) fn may_stand_for_another(text: &str) -> bool {
    !text.is_ascii() || text.contains([' ', '\'', '\\'])
}
