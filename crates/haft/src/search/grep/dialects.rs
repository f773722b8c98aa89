//! Patterns that were written for another tool, and what they are in this one's syntax.
//!
//! A valid pattern is always run as it is. These only give advice, after it has found nothing.

use regex_syntax::ast::ErrorKind;

use crate::wording::one_line;

/// What has a meaning with a backslash in grep's basic syntax, and here without one.
const BASIC_OPERATORS: [char; 7] = ['|', '(', ')', '{', '}', '+', '?'];

/// What a word processor or a web page has in place of a plain character, as a class.
const TYPOGRAPHIC: [(&str, &str); 4] = [
    (" \u{a0}\u{202f}", r"\p{Zs}"),
    ("'‘’", "['‘’]"),
    ("\"“”„", "[\"“”„]"),
    ("-‐‑–—−", "[-‐‑–—−]"),
];

/// Another way to read a pattern.
pub(super) struct Reading {
    pub(super) regex: String,
    /// How to ask for it, as the start of a sentence.
    pub(super) advice: String,
}

/// What else `pattern` may have been meant as, the likeliest first.
pub(super) fn other_readings(pattern: &str, is_literal: bool) -> Vec<Reading> {
    let mut readings = Vec::new();
    if is_literal {
        let has_operator = pattern.contains(['\\', '|']) || pattern.contains(".*");
        if has_operator || pattern.starts_with('^') || pattern.ends_with('$') {
            readings.push(Reading { regex: pattern.into(), advice: "Without `literal`".into() });
        }
        return readings;
    }
    // Where `.` is the only operator, the plain text has been looked for already.
    if pattern.contains(['\\', '$', '^', '*', '+', '?', '(', '[', '{', '|']) {
        readings.push(Reading { regex: regex::escape(pattern), advice: "With `literal`".into() });
    }
    for (cause, regex) in translations(pattern) {
        let advice = format!("{cause}. With the pattern `{}`", one_line(&regex));
        readings.push(Reading { regex, advice });
    }
    readings
}

/// The pattern with its spaces, quotes and dashes in any of their forms, if it has some.
pub(super) fn typographic(pattern: &str, is_literal: bool) -> Option<Reading> {
    let exact = if is_literal { regex::escape(pattern) } else { pattern.to_owned() };
    let regex = replace_outside_classes(&exact, |token| {
        let c = token.chars().last()?;
        TYPOGRAPHIC.iter().find(|(forms, _)| forms.contains(c)).map(|&(_, class)| class)
    });
    let literal = if is_literal { " and no `literal`" } else { "" };
    let advice = format!(
        "Spaces, quotes and dashes have several forms. With the pattern `{}`{literal}",
        one_line(&regex)
    );
    (regex != exact).then_some(Reading { regex, advice })
}

/// Offers `replace` each character that is in no class, along with its backslash if it has one.
pub(super) fn replace_outside_classes(
    pattern: &str,
    replace: impl Fn(&str) -> Option<&'static str>,
) -> String {
    let mut replaced = String::new();
    let mut classes = 0usize;
    let mut chars = pattern.chars();
    loop {
        let rest = chars.as_str();
        match chars.next() {
            None => return replaced,
            Some('\\') => _ = chars.next(),
            Some('[') => classes += 1,
            Some(']') => classes = classes.saturating_sub(1),
            Some(_) => {}
        }
        let token = &rest[..rest.len() - chars.as_str().len()];
        replaced += replace(token).filter(|_| classes == 0).unwrap_or(token);
    }
}

/// What to send in place of a pattern that does not parse.
pub(super) fn advice_for_invalid(pattern: &str, error: &regex_syntax::Error) -> String {
    const AS_TEXT: &str = "To search for it as plain text, pass `literal`.";

    if let regex_syntax::Error::Parse(error) = error {
        match error.kind() {
            ErrorKind::UnsupportedLookAround => {
                return "Match the text around it too, or leave that part out and sift the rows."
                    .into();
            }
            ErrorKind::UnsupportedBackreference => {
                return format!("Repeat the group in its place. {AS_TEXT}");
            }
            _ => {}
        }
    }
    let is_valid = |(_, regex): &(&str, String)| regex_syntax::parse(regex).is_ok();
    match translations(pattern).into_iter().find(is_valid) {
        Some((cause, regex)) => format!("{cause}: send `{}`. {AS_TEXT}", one_line(&regex)),
        None => AS_TEXT.into(),
    }
}

/// Each syntax that `pattern` has the looks of, and its translation from that.
fn translations(pattern: &str) -> Vec<(&'static str, String)> {
    let all = [
        ("This is not grep's basic syntax", from_basic(pattern)),
        ("Here `\\|` is a plain bar", pattern.contains(r"\|").then(|| pattern.replace(r"\|", "|"))),
        ("A pattern takes no slashes around it", from_slashes(pattern)),
        ("Quotes are part of a pattern", unquoted(pattern)),
        ("A pattern is not SQL", from_sql(pattern)),
        ("A pattern is not a glob, and `glob` chooses files", from_glob(pattern)),
        (
            "The backslashes are doubled",
            pattern.contains(r"\\").then(|| pattern.replace(r"\\", r"\")),
        ),
        ("A named class goes in two pairs of brackets", from_bare_class(pattern)),
    ];
    all.into_iter().filter_map(|(cause, regex)| Some((cause, regex?))).collect()
}

fn from_basic(pattern: &str) -> Option<String> {
    // `f\(\)`, `f\(.*\)` and `c\+\+` are far more often meant as they are.
    let has_group =
        pattern.contains(r"\)") && !pattern.contains(r"\(\)") && !pattern.contains(r"\(.*\)");
    let signs = [r"\|", r"\}", r"]\+", r".\+", r"\w\+", r"\s\+", r"\?"];
    if !has_group && !signs.iter().any(|sign| pattern.contains(sign)) {
        return None;
    }
    let mut regex = String::new();
    let mut is_in_class = false;
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => {
                let escaped = chars.next()?;
                if !BASIC_OPERATORS.contains(&escaped) {
                    regex.push('\\');
                }
                regex.push(escaped);
                continue;
            }
            '[' | ']' => is_in_class = c == '[',
            _ if BASIC_OPERATORS.contains(&c) && !is_in_class => regex.push('\\'),
            _ => {}
        }
        regex.push(c);
    }
    Some(regex)
}

fn from_slashes(pattern: &str) -> Option<String> {
    let (regex, flags) = pattern.strip_prefix('/')?.rsplit_once('/')?;
    let is_path = regex.replace(r"\/", "").contains('/');
    if is_path || !flags.chars().all(|flag| "gimsu".contains(flag)) {
        return None;
    }
    Some(if flags.contains('i') { format!("(?i){regex}") } else { regex.to_owned() })
}

fn unquoted(pattern: &str) -> Option<String> {
    let inside = |quote| pattern.strip_prefix(quote)?.strip_suffix(quote);
    ['"', '\'', '`'].into_iter().find_map(inside).map(str::to_owned)
}

fn from_sql(pattern: &str) -> Option<String> {
    let inside = pattern.strip_prefix('%')?.strip_suffix('%')?;
    Some(regex::escape(inside).replace('%', ".*"))
}

fn from_glob(pattern: &str) -> Option<String> {
    let is_regex = pattern.contains(['\\', '^', '$', '+', '(', '[', '{', '|']);
    let stars = pattern.matches('*').count();
    if is_regex || stars == pattern.matches(".*").count() {
        return None;
    }
    Some(regex::escape(pattern.trim_matches('*')).replace(r"\*", ".*").replace(r"\?", "."))
}

fn from_bare_class(pattern: &str) -> Option<String> {
    let is_bare = pattern.contains("[:") && pattern.contains(":]") && !pattern.contains("[[:");
    is_bare.then(|| pattern.replace("[:", "[[:").replace(":]", ":]]"))
}

/// Whether the pattern is written to cross lines, which without `multiline` is no error.
pub(super) fn is_meant_to_span_lines(pattern: &str) -> bool {
    let signs = [r"[\s\S]", r"[\S\s]", r"[\w\W]", r"[\d\D]", "(?s", r"\n]"];
    signs.iter().any(|sign| pattern.contains(sign)) && !pattern.contains("[^")
}
