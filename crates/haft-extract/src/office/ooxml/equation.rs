//! Writes an equation on one line, so that a half does not read as 12.

use crate::office::xml::Element;

pub(super) fn text(element: &Element<'_>) -> String {
    let part = |name| element.child(name).map(text).unwrap_or_default();
    let scripts = || script('_', part("sub")) + &script('^', part("sup"));
    let property = |name| element.children().next().and_then(|it| it.property(name));
    let joined = |name, separator: &str| {
        element.children_named(name).map(text).collect::<Vec<_>>().join(separator)
    };
    // A sign is one character. A longer one would be repeated between every two operands.
    let sign = |name, default: &str| match property(name) {
        Some(sign) => sign.chars().take(1).collect(),
        None => default.to_owned(),
    };
    match element.name {
        "t" => element.text(),
        "del" | "moveFrom" => String::new(),
        "f" => format!("{}/{}", group(part("num")), group(part("den"))),
        "sSub" | "sSup" | "sSubSup" => part("e") + &scripts(),
        "sPre" => scripts() + " " + &part("e"),
        "limLow" => part("e") + &script('_', part("lim")),
        "limUpp" => part("e") + &script('^', part("lim")),
        "nary" => format!("{}{} {}", sign("chr", "∫"), scripts(), part("e")),
        "func" => format!("{} {}", part("fName"), part("e")),
        "acc" => part("e") + &sign("chr", "\u{302}"),
        "bar" => group(part("e")) + "\u{305}",
        "rad" => match part("deg") {
            degree if degree.is_empty() => format!("√{}", group(part("e"))),
            degree => format!("root({degree}, {})", part("e")),
        },
        "d" => sign("begChr", "(") + &joined("e", &sign("sepChr", "|")) + &sign("endChr", ")"),
        "m" if element.child("mr").is_some() => joined("mr", "; "),
        "mr" => joined("e", ", "),
        "eqArr" => joined("e", "; "),
        "oMathPara" => joined("oMath", "\n"),
        _ => element.children().map(text).collect(),
    }
}

fn script(sign: char, text: String) -> String {
    if text.is_empty() { text } else { format!("{sign}{}", group(text)) }
}

fn group(text: String) -> String {
    let is_atom = text.chars().count() == 1 || text.chars().all(|c| c.is_ascii_digit());
    if is_atom { text } else { format!("({text})") }
}
