//! The two parts of a `SKILL.md`.

use crate::{Error, Result, wording::size};

/// How far into the file the front matter must end. No more is read until the skill is activated.
pub(super) const MAX_FRONT: usize = 16 << 10;

/// A `SKILL.md`, or its start, without the marks and line ends that editors differ in.
pub(super) struct Decoded {
    pub(super) text: String,
    /// Whether some bytes were not text, and stand as U+FFFD.
    pub(super) is_lossy: bool,
}

/// Reads UTF-8, or UTF-16 with a byte-order mark.
pub(super) fn decode(bytes: &[u8]) -> Decoded {
    let (text, _, is_lossy) = encoding_rs::UTF_8.decode(bytes);
    Decoded { text: text.replace("\r\n", "\n").replace('\r', "\n"), is_lossy }
}

/// The front matter and the body.
pub(super) fn split(text: &str) -> Result<(&str, &str)> {
    if text.contains('\0') && !text.trim_start().starts_with("---") {
        return Err(not_utf8());
    }
    let opened = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---");
    let Some((_, rest)) = opened else {
        return Err(Error::invalid(
            "SKILL.md must begin with `---`, a `name`, a `description` and `---`, each on a line.",
        ));
    };
    let mut end = 0;
    for line in rest.split_inclusive('\n') {
        if line.trim_end() == "---" {
            return Ok((&rest[..end], rest[end + line.len()..].trim_matches('\n')));
        }
        end += line.len();
    }
    let most = size(MAX_FRONT);
    Err(Error::invalid(format!("its front matter needs a closing `---` within {most}.")))
}

pub(super) fn not_utf8() -> Error {
    Error::invalid("SKILL.md must be saved as UTF-8, and this is not.")
}
