//! Patterns as Python and JavaScript write them, where this engine would read them otherwise.

pub(super) struct Translated {
    pub(super) source: String,
    /// Whether it has a `$` that no flag of its own makes the end of a line.
    pub(super) has_end_anchor: bool,
}

/// Makes plain characters of `\<` and `\>`, and of what this engine takes for operators in a set.
pub(super) fn translate(pattern: &str) -> Translated {
    let flags = pattern.strip_prefix("(?").unwrap_or_default();
    let flags = flags.split(|c: char| !c.is_ascii_lowercase()).next().unwrap_or_default();
    let mut source = String::new();
    let mut rest = pattern;
    let mut has_dollar = false;
    while let Some(c) = take(&mut rest) {
        match c {
            '\\' => escape(&mut rest, &mut source),
            '[' => set(&mut rest, &mut source),
            '#' if flags.contains('x') => {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            }
            _ => source.push(c),
        }
        has_dollar |= c == '$';
    }
    Translated { source, has_end_anchor: has_dollar && !flags.contains('m') }
}

/// Takes the next character.
fn take(rest: &mut &str) -> Option<char> {
    let next = rest.chars().next()?;
    *rest = &rest[next.len_utf8()..];
    Some(next)
}

/// Moves `prefix` from `rest` to `source` if it is next, and says whether it was.
fn copy(prefix: &str, rest: &mut &str, source: &mut String) -> bool {
    let Some(after) = rest.strip_prefix(prefix) else { return false };
    source.push_str(prefix);
    *rest = after;
    true
}

/// Copies what follows a backslash.
fn escape(rest: &mut &str, source: &mut String) {
    match take(rest) {
        Some(angle @ ('<' | '>')) => source.push(angle),
        Some(escaped) => source.extend(['\\', escaped]),
        None => source.push('\\'),
    }
}

/// Copies what follows a `[`, up to the end of its set.
fn set(rest: &mut &str, source: &mut String) {
    source.push('[');
    copy("^", rest, source);
    // A dash makes a range only after a single character.
    let mut can_range = false;
    // At the start of a set, `]` is such a character.
    if let Some(after) = rest.strip_prefix(']') {
        source.push_str(r"\]");
        *rest = after;
        can_range = true;
    }
    let mut depth = 1;
    while depth > 0 {
        // Java's intersection, which nobody writes for its characters.
        if copy("&&[", rest, source) {
            depth += 1;
            can_range = false;
        }
        if let Some(class) = posix_class(rest) {
            copy(class, rest, source);
            can_range = false;
            continue;
        }
        let Some(c) = take(rest) else { return };
        let is_class = c == '\\' && rest.starts_with(['w', 'd', 's', 'W', 'D', 'S']);
        let is_range = c == '-' && can_range;
        match c {
            '\\' => escape(rest, source),
            '[' | '&' | '~' | '-' if !is_range => source.extend(['\\', c]),
            _ => source.push(c),
        }
        if c == ']' {
            depth -= 1;
        }
        can_range = !is_class && !is_range;
    }
}

/// The `[:alpha:]` or the like at the start of `text`.
fn posix_class(text: &str) -> Option<&str> {
    let name = text.strip_prefix("[:")?;
    let after = name.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '^');
    let after = after.strip_prefix(":]").filter(|_| after.len() < name.len())?;
    Some(&text[..text.len() - after.len()])
}
