//! Reading code out of a highlighter's markup.

use super::dom::{Dom, Id, Node};

/// What comes before a language in the name of a class.
const LANGUAGE_PREFIXES: [&str; 4] = ["language-", "lang-", "highlight-source-", "highlight-"];

/// Languages that some highlighters use as a class by themselves.
#[rustfmt::skip]
const LANGUAGES: [&str; 18] = [
    "bash", "c", "cpp", "css", "go", "haskell", "html", "java", "javascript", "js", "json",
    "python", "ruby", "rust", "sh", "sql", "toml", "yaml",
];

/// Adds the text in `id` to `code`, less what is `dropped`.
/// Highlighters often make each line an element.
pub(crate) fn verbatim(dom: &Dom, dropped: &[bool], id: Id, code: &mut String) {
    let end_line = |code: &mut String| {
        if !code.is_empty() && !code.ends_with('\n') {
            code.push('\n');
        }
    };
    let mut previous = "";
    for child in dom.children(id).filter(|&child| !dropped[child]) {
        let node = &dom[child];
        // These are lines, or versions of an example of which a script shows one.
        if dom[id].name() == "pre" && previous == "code" && node.name() == "code" {
            end_line(code);
        }
        previous = node.name();
        if (code.is_empty() || code.ends_with('\n')) && is_line_number(dom, child) {
            continue;
        }
        if node.name() == "br" {
            code.push('\n');
        } else if node.is_block() {
            end_line(code);
            verbatim(dom, dropped, child, code);
            end_line(code);
        } else {
            code.push_str(&node.text);
            verbatim(dom, dropped, child, code);
        }
    }
}

fn is_line_number(dom: &Dom, id: Id) -> bool {
    const NAMES: [&str; 6] = ["gutter", "line-number", "lineno", "linenos", "linenumber", "ln"];
    let is_marked = dom[id].attribute_prefix("href").starts_with('#')
        || dom[id].classes().any(|class| NAMES.contains(&class));
    is_marked && dom.text(id).trim().parse::<u32>().is_ok()
}

/// A run of at least `least` backticks that does not occur in `code`.
pub(crate) fn backticks(code: &str, least: usize) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

/// The language of a code block, which highlighters name on it, just inside it or just outside.
pub(crate) fn language(dom: &Dom, block: Id) -> Option<&str> {
    let inside = dom.children(block).find(|&id| dom[id].name() == "code");
    let mut nearby = inside.into_iter().chain(dom.ancestors(block).take(3));
    let name = nearby.find_map(|id| named_language(&dom[id]))?;
    let is_word =
        name.len() < 32 && name.chars().all(|c| c.is_alphanumeric() || "+#-_".contains(c));
    (is_word && !matches!(name, "none" | "default")).then_some(name)
}

/// The language that one element names, in any highlighter's way.
fn named_language(node: &Node) -> Option<&str> {
    if let Some(name) = node.attribute("data-language").or_else(|| node.attribute("data-lang")) {
        return Some(name);
    }
    for class in node.classes() {
        if let Some(name) = LANGUAGE_PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)) {
            return Some(name);
        }
    }
    // SyntaxHighlighter writes `class="brush: java"`.
    let after_brush = node.classes().skip_while(|&class| class != "brush:").nth(1);
    after_brush.or_else(|| node.classes().find(|class| LANGUAGES.contains(class)))
}

/// `code` as a span of Markdown.
pub(crate) fn span(code: &str) -> String {
    let ticks = backticks(code, 1);
    let pad = if code.contains('`') { " " } else { "" };
    format!("{ticks}{pad}{code}{pad}{ticks}")
}

/// A block of code for a table's cell, which still shows where its lines end.
pub(crate) fn on_one_line(code: &str, markdown: bool) -> String {
    let lines =
        code.lines().filter(|line| !line.trim().is_empty()).map(|line| line.replace('\t', "    "));
    if markdown {
        Vec::from_iter(lines.map(|line| span(&line))).join("<br>")
    } else {
        Vec::from_iter(lines).join("\\n")
    }
}
