//! Reading code out of a highlighter's markup.

use crate::dom::{Dom, Id};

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
        if [std::mem::replace(&mut previous, node.name()), node.name()] == ["code"; 2]
            && dom[id].name() == "pre"
        {
            end_line(code);
        }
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
    let is_marked = dom[id].short("href").starts_with('#')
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
    const PREFIXES: [&str; 4] = ["language-", "lang-", "highlight-source-", "highlight-"];
    #[rustfmt::skip]
    const BARE: [&str; 18] = [
        "bash",
        "c",
        "cpp",
        "css",
        "go",
        "haskell",
        "html",
        "java",
        "javascript",
        "js",
        "json",
        "python",
        "ruby",
        "rust",
        "sh",
        "sql",
        "toml",
        "yaml",
    ];
    let inside = dom.children(block).find(|&id| dom[id].name() == "code");
    let name = inside.into_iter().chain(dom.lineage(block).take(3)).find_map(|id| {
        let node = &dom[id];
        (["data-language", "data-lang"].iter().find_map(|name| node.attribute(name)))
            .or_else(|| {
                node.classes().find_map(|c| PREFIXES.iter().find_map(|p| c.strip_prefix(p)))
            })
            .or_else(|| node.classes().skip_while(|&class| class != "brush:").nth(1))
            .or_else(|| node.classes().find(|class| BARE.contains(class)))
    })?;
    let is_word =
        name.len() < 32 && name.chars().all(|c| c.is_alphanumeric() || "+#-_".contains(c));
    (is_word && !matches!(name, "none" | "default")).then_some(name)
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
