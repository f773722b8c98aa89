//! Formulas, on one line.

use super::dom::{Dom, Id};

/// A superscript with more nodes or bytes than this is small print, and not an exponent.
const MAX_SCRIPT: usize = 64;

/// The formula in a `<math>`: its source if the page gives that, or else its parts in plain notation.
pub(crate) fn formula(dom: &Dom, math: Id) -> String {
    if let Some(source) = dom[math].attribute("alttext") {
        return source.to_owned();
    }
    match dom.subtree(math).find(|&id| dom[id].name() == "annotation") {
        Some(tex) => dom.text(tex),
        None => linear(dom, math),
    }
}

/// Whether `id` only draws the formula that comes just before it.
pub(crate) fn is_drawing(dom: &Dom, dropped: &[bool], id: Id) -> bool {
    let mut before =
        dom.ancestors(id.saturating_sub(1)).take_while(|&before| before > dom[id].parent);
    dom[id].attribute_prefix("aria-hidden") == "true"
        && before.any(|id| dom[id].name() == "math" && !dropped[id])
}

/// A `<sup>` or `<sub>` in plain notation, if it would mean something else on the line.
pub(crate) fn script(dom: &Dom, dropped: &[bool], id: Id) -> Option<String> {
    let is_long = dom.subtree(id).len() > MAX_SCRIPT
        || dom.subtree(id).map(|id| dom[id].text.len()).sum::<usize>() > MAX_SCRIPT;
    if is_long || dom.subtree(id).any(|id| dom[id].is_link() || dropped[id]) {
        return None;
    }
    let inner = |child: Id| match dom[child].name() {
        "sup" | "sub" => script(dom, dropped, child).unwrap_or_else(|| dom.text(child)),
        _ => dom.text(child),
    };
    let sign = if dom[id].name() == "sup" { '^' } else { '_' };
    // H2O is clear enough, but 1012 is not 101 in base 2.
    if sign == '_' && !dom[id - 1].text.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let text: String = dom.children(id).map(inner).collect();
    let is_mark = matches!(text.trim(), "st" | "nd" | "rd" | "th" | "TM")
        || !text.contains(char::is_alphanumeric) && !text.contains(['+', '-', '−']);
    if is_mark || text.starts_with('[') {
        return None;
    }
    let space = if text.ends_with(char::is_whitespace) { " " } else { "" };
    Some(format!("{sign}{}{space}", grouped(text.trim())))
}

/// `text`, in parentheses unless it is one number or one name.
fn grouped(text: &str) -> String {
    let is_single = text.chars().all(|c| c.is_ascii_digit() || c == '.')
        || text.chars().all(char::is_alphabetic)
        || text.chars().count() == 1;
    if is_single { text.to_owned() } else { format!("({text})") }
}

/// MathML in plain notation, such as `(a/b)` for a fraction.
fn linear(dom: &Dom, id: Id) -> String {
    let node = &dom[id];
    let is_part = |&id: &Id| !dom[id].name().is_empty() || !dom[id].text.trim().is_empty();
    let parts = Vec::from_iter(dom.children(id).filter(is_part).map(|id| linear(dom, id)));
    match (node.name(), &parts[..]) {
        ("", _) => node.text.trim().to_owned(),
        ("annotation-xml" | "mphantom", _) => String::new(),
        ("mfrac", [a, b]) if node.attribute_prefix("linethickness") == "0" => format!("{a}; {b}"),
        ("mfrac", [a, b]) => format!("({}/{})", grouped(a), grouped(b)),
        ("msup" | "mover", [a, b]) => format!("{}^{} ", grouped(a), grouped(b)),
        ("msub" | "munder", [a, b]) => format!("{}_{} ", grouped(a), grouped(b)),
        ("msubsup" | "munderover", [a, b, c]) => {
            format!("{}_{}^{} ", grouped(a), grouped(b), grouped(c))
        }
        ("msqrt", _) => format!("sqrt({})", parts.concat().trim_end()),
        ("mroot", [a, b]) => format!("root({a}, {b})"),
        ("mfenced", _) => format!("({})", parts.join(", ")),
        ("mtable", _) => format!("[{}]", parts.join("; ")),
        ("mtr", _) => parts.join(", "),
        ("mtext", _) => format!(" {} ", parts.concat()),
        _ => parts.concat().trim().to_owned(),
    }
}
