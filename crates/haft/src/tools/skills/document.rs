//! The two parts of a `SKILL.md`.

use crate::{Error, Result, wording::size};

/// How far into the file the front matter must end. No more is read until the skill is activated.
pub(super) const MAX_FRONT: usize = 16 << 10;

/// The text, without what an editor on Windows adds.
pub(super) fn decode(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// The front matter and the body.
pub(super) fn split(text: &str) -> Result<(&str, &str)> {
    let opened = text.trim_start().split_once('\n').filter(|(first, _)| first.trim_end() == "---");
    let Some((_, rest)) = opened else {
        return Err(Error::invalid(
            "SKILL.md must be UTF-8, and begin with `---`, a `name`, a `description` and `---`, \
             each on a line.",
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
