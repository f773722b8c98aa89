//! How bytes are read as lines of text. The file tools go by the same rules, so that a line which
//! a search names is the line that they read and edit.

use encoding_rs::{Encoding, UTF_8};

use crate::{Error, Result, wording::clip};

#[allow(dead_code, reason = "for the file tools")]
pub(crate) const ENCODING_HINT: &str =
    "Pass `encoding`, such as \"latin1\", \"windows-1251\" or \"shift_jis\".";

/// The encoding that a caller means by `label`. With none, it is UTF-8.
pub(crate) fn encoding_named(label: Option<&str>) -> Result<&'static Encoding> {
    let Some(label) = label.filter(|label| !label.is_empty()) else { return Ok(UTF_8) };
    // Python's spellings are as common as the web's.
    let dashed = label.to_ascii_lowercase().replace('_', "-");
    let plain = dashed.trim_end_matches("-sig").trim_end_matches("-bom").replace('-', "");
    let web = plain.replace("utf16", "utf-16").replace("cp932", "ms932").replace("macroman", "mac");
    let mut spellings = [label, &dashed, &web].into_iter();
    spellings.find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(
        || {
            Error::invalid(format!(
                "The encoding `{}` is not known. {ENCODING_HINT}",
                clip(label, 40)
            ))
        },
    )
}

/// The byte that lines are counted by. It is CR only in a file that has no LF at all.
pub(crate) fn terminator(text: &[u8]) -> u8 {
    let has = |byte| memchr::memchr(byte, text).is_some();
    if !has(b'\n') && has(b'\r') { b'\r' } else { b'\n' }
}
