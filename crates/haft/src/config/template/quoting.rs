//! Putting any text into a command or a URL, as one piece of it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{Error, Result};

/// Everything but the characters that mean nothing in any part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// What opens a place where single quotes do not quote, or where a word is evaluated again.
const UNSAFE: [&str; 7] = ["`", "<<", "${", "$'", "((", "[", "#"];

pub(super) fn url_part(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// Always in quotes, so that it can be neither a keyword nor an assignment.
pub(super) fn shell_word(text: &str) -> Result<String> {
    if text.contains('\0') {
        return Err(Error::invalid("a command cannot hold a NUL character."));
    }
    Ok(format!("'{}'", text.replace('\'', r"'\''")))
}

/// Whether a quoted word that follows `line` is certain to be read as just that word. It is no
/// parser: once it has seen anything intricate, the answer is no.
pub(super) fn is_bare(line: &str) -> bool {
    let mut quote = None;
    let mut chars = line.char_indices();
    while let Some((at, c)) = chars.next() {
        let opens = |marks: &[&str]| marks.iter().any(|mark| line[at..].starts_with(mark));
        match (quote, c) {
            (Some(open), c) if c == open => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => match chars.next() {
                // A joined line could split one of the marks.
                Some((_, '\n')) if !line[..at].ends_with(' ') => return false,
                Some(_) => {}
                None => return false,
            },
            // Quotes nest within these, and would be miscounted.
            (Some(_), _) if opens(&["`", "$(", "${", "$["]) => return false,
            (Some(_), _) => {}
            (None, _) if opens(&UNSAFE) => return false,
            (None, '\'' | '"') => quote = Some(c),
            (None, _) => {}
        }
    }
    // Bash expands the word after `>&` twice.
    quote.is_none() && !line.ends_with('$') && !line.trim_end().ends_with(">&")
}
