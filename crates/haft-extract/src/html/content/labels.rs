//! What an element's tag, role and class names say that it is.
//!
//! A name is only evidence: a wrapper around a whole article may well be called `sidebar-layout`.

use std::collections::HashSet;

use super::vocabulary::{Label, is_among, meaning, means_discussion, means_lead, words};
use crate::html::dom::Node;

/// An id with more words than this was made from a heading.
const MAX_ID_WORDS: usize = 4;

/// `in_section` is whether the node is in a part of the page that can have a footer of its own.
/// Names that are `ignored` say nothing.
pub(crate) fn label(node: &Node, in_section: bool, ignored: &HashSet<&str>) -> Label {
    if matches!(node.name(), "" | "html" | "body" | "main") {
        return Label::None;
    }
    if is_hidden(node) {
        return Label::Hidden;
    }
    let by_tag = match node.name() {
        "aside" if is_note(node) => {
            return Label::None;
        }
        // This one holds the heading of a section that folds.
        "button" if node.attribute("aria-controls").is_some() => Label::Peripheral,
        "nav" | "button" | "dialog" | "noscript" | "textarea" => Label::Landmark,
        "footer" if !in_section => Label::Landmark,
        "aside" | "header" if !in_section => Label::Boilerplate,
        "header" => Label::Introduction,
        "aside" | "footer" | "figcaption" | "form" | "label" => Label::Peripheral,
        _ => Label::None,
    };
    let by_role = match node.attribute_prefix("role") {
        "navigation" | "banner" | "contentinfo" | "complementary" | "search" | "dialog"
        | "alertdialog" | "menu" | "menubar" | "toolbar" | "tooltip" => Label::Landmark,
        "note" | "doc-footnote" => return Label::None,
        _ => Label::None,
    };
    let names = names(node).filter(|name| !ignored.contains(name));
    names.map(by_name).fold(by_tag.max(by_role), Label::max)
}

fn by_name(name: &str) -> Label {
    // What follows one of these is a state, as in `page--has-sidebar`, and not what the element is.
    const STATES: [&str; 5] = ["has", "is", "no", "with", "without"];
    if name == "no-print" {
        return Label::Peripheral;
    }
    let nouns = words(name).take_while(|word| !is_among(word, &STATES));
    nouns.map(meaning).max().unwrap_or_default()
}

/// Whether the element's names suit one post of a thread, as `post` and `forum-post` do. A
/// `post-title` is only a part of one.
pub(crate) fn is_post(node: &Node) -> bool {
    const POSTS: [&str; 5] = ["answer", "message", "msg", "post", "reply"];
    const BOXES: [&str; 4] = ["box", "container", "item", "wrapper"];
    let mut nouns =
        names(node).filter_map(|name| words(name).filter(|word| !is_among(word, &BOXES)).last());
    nouns.any(|noun| is_among(noun, &POSTS))
}

pub(crate) fn is_answer(node: &Node) -> bool {
    node.classes().any(|class| class == "answer") || node.attribute_prefix("id") == "answers"
}

pub(crate) fn is_discussion(node: &Node) -> bool {
    names(node).flat_map(words).any(means_discussion)
}

/// Whether the element is named as a remark that belongs to the text.
#[rustfmt::skip]
pub(crate) fn is_note(node: &Node) -> bool {
    const NOTES: [&str; 13] = [
        "admonition", "advice", "callout", "caution", "correction", "footnote", "footnotes",
        "hinweis", "important", "note", "tip", "tipp", "warning",
    ];
    names(node).flat_map(words).any(|word| is_among(word, &NOTES))
}

/// Whether the element says who wrote something, or when.
pub(crate) fn is_signature(node: &Node) -> bool {
    const WORDS: [&str; 5] = ["author", "avatar", "date", "user", "username"];
    node.name() == "time" || names(node).flat_map(words).any(|word| is_among(word, &WORDS))
}

pub(crate) fn is_lead(node: &Node) -> bool {
    names(node).flat_map(words).any(means_lead)
}

/// Whether the element's names say that it holds the text of an article, as `entry-content` does.
pub(crate) fn is_article_body(node: &Node) -> bool {
    const OWNERS: [&str; 6] = ["article", "blog", "entry", "news", "post", "story"];
    const PARTS: [&str; 4] = ["body", "bodytext", "content", "text"];
    names(node).any(|name| {
        words(name).last().is_some_and(|word| is_among(word, &PARTS))
            && words(name).any(|word| is_among(word, &OWNERS))
    })
}

pub(crate) fn is_main(node: &Node) -> bool {
    node.name() == "main" || node.attribute_prefix("role") == "main"
}

fn is_hidden(node: &Node) -> bool {
    // The other tabs of an example are as much a part of a manual as the first.
    if node.attribute_prefix("role") == "tabpanel" {
        return false;
    }
    let is_invisible = |declaration: &str| {
        let parts = declaration.split_once(':').map(|(name, value)| (name.trim(), value.trim()));
        matches!(parts, Some(("display", "none" | "none !important") | ("visibility", "hidden")))
    };
    node.attribute("hidden").is_some_and(|value| value != "until-found")
        || node.attribute_prefix("style").split(';').any(is_invisible)
        || node.classes().any(|class| {
            matches!(class, "sr-only" | "visually-hidden" | "visuallyhidden" | "screen-reader-text")
        })
}

/// The classes, id and `itemprop` of an element, less those that do not say what it is.
pub(crate) fn names(node: &Node) -> impl Iterator<Item = &str> {
    // A manual makes ids from its headings, so `id="comments"` may be a section about comments.
    let is_anchor = node.heading_level().is_some()
        || matches!(node.name(), "section" | "dt" | "a" | "span")
        || node.classes().any(|class| class.starts_with("sect"));
    let id = node.attribute_prefix("id");
    let id = if is_anchor || words(id).nth(MAX_ID_WORDS).is_some() { "" } else { id };
    // WordPress gives these to a post, which it also marks with its type.
    const SUBJECTS: [&str; 4] = ["tag-", "category-", "author-", "format-"];
    let is_typed = node.classes().any(|class| class == "hentry" || class.starts_with("type-"));
    node.classes().chain([id, node.attribute_prefix("itemprop")]).filter(move |name| {
        let is_subject = is_typed && SUBJECTS.iter().any(|prefix| name.starts_with(prefix));
        let is_utility = name.contains([':', '[']);
        !(name.is_empty() || is_subject || is_utility)
    })
}
