//! Matching lines, and keeping what is taken from them within bounds.

use regex::Regex;

/// The most entries that any list keeps.
pub(crate) const MAX_ENTRIES: usize = 200;
/// The most bytes of a line that are looked at.
pub(crate) const MAX_LINE: usize = 2000;
/// The most bytes of a test's or a file's name in a summary.
pub(crate) const MAX_NAME: usize = 300;
/// The most bytes of a message.
pub(crate) const MAX_MESSAGE: usize = 600;
/// The most bytes of a trace.
pub(crate) const MAX_TRACE: usize = 3000;
/// The most bytes of what one test printed.
pub(crate) const MAX_OUTPUT: usize = 2000;
/// The most bytes of a summary's list of entries.
pub(crate) const MAX_SUMMARY: usize = 1900;

const ELLIPSIS: &str = "…";

/// A regular expression whose groups come as an array, to be taken apart by a `let`.
pub(crate) struct Pattern {
    regex: Regex,
}

impl Pattern {
    pub(crate) fn new(source: &str) -> Pattern {
        Pattern { regex: Regex::new(source).expect("patterns are literals") }
    }

    pub(crate) fn matches(&self, line: &str) -> bool {
        self.regex.is_match(line)
    }

    /// The first `N` groups. One that took no part in the match is empty.
    pub(crate) fn groups<'a, const N: usize>(&self, line: &'a str) -> Option<[&'a str; N]> {
        // Nearly every line fails to match, and `captures` allocates before it finds that out.
        if !self.matches(line) {
            return None;
        }
        let captures = self.regex.captures(line)?;
        Some(std::array::from_fn(|index| captures.get(index + 1).map_or("", |it| it.as_str())))
    }
}

/// As much of the start of `text` as fits in `limit` bytes.
pub(crate) fn head(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

/// Like `head`, but marks a cut with an ellipsis.
pub(crate) fn clip(text: &str, limit: usize) -> String {
    if text.len() <= limit { text.to_owned() } else { format!("{}{ELLIPSIS}", head(text, limit)) }
}

/// Adds a line to `text` while there is room. Blank lines at the start are dropped.
pub(crate) fn append(text: &mut String, line: &str, limit: usize) {
    if text.len() >= limit {
        return;
    }
    if !text.is_empty() {
        text.push('\n');
    }
    text.push_str(&clip(line.trim_end(), limit - text.len()));
}

/// Adds a line to what a test printed. The end is what stays, as it is nearest to the failure.
pub(crate) fn append_output(output: &mut String, line: &str) {
    if !output.is_empty() {
        output.push('\n');
    }
    output.push_str(line.trim_end());
    // Cutting at every line would copy it all each time.
    if output.len() > 2 * MAX_OUTPUT {
        *output = tail(output, MAX_OUTPUT);
    }
}

/// The end of `text` in at most `limit` bytes, from the start of a line if there is one. An
/// ellipsis marks a cut.
pub(crate) fn tail(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    let Some(room) = limit.checked_sub(ELLIPSIS.len()) else { return String::new() };
    let end = &text[text.ceil_char_boundary(text.len() - room)..];
    format!("{ELLIPSIS}{}", &end[end.find('\n').unwrap_or(0)..])
}

/// As much of `file:line:column` as is known.
pub(crate) fn place(file: Option<&str>, line: Option<u32>, column: Option<u32>) -> Option<String> {
    let file = clip(file?, MAX_NAME);
    Some(match (line, column) {
        (Some(line), Some(column)) => format!("{file}:{line}:{column}"),
        (Some(line), None) => format!("{file}:{line}"),
        (None, _) => file,
    })
}

/// An entry as a summary has it, with all lines but the first indented.
pub(crate) fn indent(entry: &str) -> String {
    entry.replace('\n', "\n  ")
}

/// Adds entries to a summary, each on a new line, until one does not fit. Returns how many did.
pub(crate) fn fill(
    summary: &mut String,
    entries: impl Iterator<Item = String>,
    limit: usize,
) -> usize {
    let mut shown = 0;
    for entry in entries {
        let entry = indent(&entry);
        if summary.len() + entry.len() >= limit && shown > 0 {
            break;
        }
        summary.push('\n');
        summary.push_str(&clip(&entry, limit.saturating_sub(summary.len())));
        shown += 1;
    }
    shown
}

/// Makes a name match itself in a JavaScript or Go pattern. `regex::escape` would also escape
/// `-`, `#` and `&`, which neither needs.
pub(crate) fn escape(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for character in name.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Gives the text of a file, an empty string for a binary, or `None`. For a folder it gives the
/// names in it, one to a line, or an empty string if it does not list folders.
pub(crate) type Read<'a> = &'a dyn Fn(&str) -> Option<String>;
