//! The small pieces that messages are made of.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

use std::borrow::Cow;

/// The longest name, in characters, that could be a typo. Comparing two names is quadratic.
const MAX_TYPO: usize = 255;

/// How alike two names must be, by Jaro-Winkler, for one to be suggested for the other.
const MIN_SIMILARITY: f64 = 0.8;

/// Writes `1 line` or `2 lines`.
pub fn count(n: impl TryInto<u64>, noun: &str) -> String {
    match n.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        n if noun.ends_with("ch") => format!("{n} {noun}es"),
        n => format!("{n} {noun}s"),
    }
}

/// Writes a size as people read it: `512 B`, `1.5 KiB`.
pub fn size(bytes: impl TryInto<u64>) -> String {
    const KIB: u64 = 1 << 10;
    const MIB: u64 = 1 << 20;
    const GIB: u64 = 1 << 30;

    let bytes = bytes.try_into().unwrap_or(u64::MAX);
    let (unit, name) = match bytes {
        ..KIB => return format!("{bytes} B"),
        KIB..MIB => (KIB, "KiB"),
        MIB..GIB => (MIB, "MiB"),
        GIB.. => (GIB, "GiB"),
    };
    let number = format!("{:.1}", bytes as f64 / unit as f64);
    format!("{} {name}", number.trim_end_matches(".0"))
}

/// Shortens `text` to `chars` characters, ending with an ellipsis if any were dropped.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Picks the name that `wrong` most likely stands for.
pub fn nearest<'a>(wrong: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = clip(wrong, MAX_TYPO).to_lowercase();
    names
        .into_iter()
        .map(|name| (strsim::jaro_winkler(&wrong, &name.to_lowercase()), name))
        .filter(|&(score, _)| score > MIN_SIMILARITY)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

/// Says that `wrong` is not a known `what`, suggesting the nearest name and listing the rest.
pub fn unknown(what: &str, wrong: &str, names: &[&str]) -> String {
    let mut message = format!("Unknown {what} `{}`.", clip(wrong, 80));
    if let Some(name) = nearest(wrong, names.iter().copied()) {
        message += &format!(" Did you mean `{name}`?");
    }
    match names {
        [] => message + " There are none.",
        _ => format!("{message} Choose from: {}.", clip(&names.join(", "), 1000)),
    }
}

/// Spells out every character that could move a terminal's cursor, reorder text or be invisible.
///
/// Line feeds and tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| hides(c) && !matches!(c, '\n' | '\t'))
}

/// Like [`printable`], and colours the lines of a diff for a terminal.
pub fn highlight(diff: &str) -> String {
    // The parameters of the escape sequence that sets a style.
    const BOLD: u8 = 1;
    const RED: u8 = 31;
    const GREEN: u8 = 32;
    const CYAN: u8 = 36;

    let paint = |line: &str| {
        let style = match line.as_bytes() {
            [b'-', b'-', b'-', b' ', ..] | [b'+', b'+', b'+', b' ', ..] => BOLD,
            [b'@', b'@', ..] => CYAN,
            [b'-', ..] => RED,
            [b'+', ..] => GREEN,
            _ => return format!("{line}\n"),
        };
        format!("\x1b[{style}m{line}\x1b[0m\n")
    };
    printable(diff).lines().map(paint).collect()
}

/// Like [`printable`], for a name that must also stay on one line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, hides)
}

/// Whether `c` is a control character, is invisible, or changes the direction of text.
fn hides(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

fn escape(text: &str, needs_it: impl Fn(char) -> bool) -> Cow<'_, str> {
    // Nearly every name is plain ASCII, and this test is much the faster.
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) || !text.contains(&needs_it) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if needs_it(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Whether two names differ in nothing but letter case, `_`, `-` and spaces.
pub fn same_name(a: &str, b: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|c| !matches!(c, b'_' | b'-' | b' ')).map(|c| c.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// Picks the one of `choices` that `text` names, or says what there is to choose from.
pub fn choose<T: Copy>(
    what: &str,
    text: &str,
    choices: &[T],
    name: impl Fn(T) -> &'static str,
) -> Result<T, String> {
    choices.iter().copied().find(|&choice| same_name(name(choice), text)).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&choice| name(choice)).collect();
        unknown(what, text, &names)
    })
}

/// Lists the first `most` of `items`, and says how many more there are.
pub fn list(items: impl IntoIterator<Item: ToString>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    let left_out = items.count();
    if left_out > 0 {
        shown.push(format!("{left_out} more"));
    }
    match shown.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_changed_lines_of_a_diff_are_coloured() {
        assert_eq!(super::highlight("-old\n same\n"), "\x1b[31m-old\x1b[0m\n same\n");
    }
}
