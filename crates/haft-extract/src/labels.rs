//! What an element's tag, role and class names say that it is.
//!
//! These are the words that pages in general use, and none belongs to one site. They are only
//! evidence: a wrapper around a whole article may well be called `has-sidebar`.

use crate::dom::Node;

/// Ordered by how sure it is that the element is not content.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Label {
    #[default]
    None,
    /// Beside the point in an article, but not elsewhere: authors, dates, captions, tags.
    Peripheral,
    /// What readers wrote: an appendix to an article, and the whole point of a thread.
    Comments,
    /// The site around the page, to judge by a name: menus, advertisements, sharing.
    Boilerplate,
    /// The same, but on the word of a tag or a role.
    Landmark,
    /// Not shown until something is clicked, if ever.
    Hidden,
}

/// `in_section` is whether the node is in a part of the page that can have a footer of its own.
pub(crate) fn label(node: &Node, in_section: bool) -> Label {
    if matches!(node.name(), "" | "html" | "body" | "main") {
        return Label::None;
    }
    if is_hidden(node) {
        return Label::Hidden;
    }
    const NOTES: [&str; 7] =
        ["admonition", "callout", "footnote", "footnotes", "note", "tip", "warning"];
    let by_tag = match node.name() {
        "aside" if names(node).flat_map(words).any(|word| is_among(word, &NOTES)) => {
            return Label::None;
        }
        // This one holds the heading of a section that folds.
        "button" if node.attribute("aria-controls").is_some() => Label::Peripheral,
        "nav" | "button" | "dialog" | "noscript" | "textarea" => Label::Landmark,
        "footer" if !in_section => Label::Landmark,
        "aside" | "header" if !in_section => Label::Boilerplate,
        "aside" | "footer" | "header" | "figcaption" | "form" | "label" => Label::Peripheral,
        _ => Label::None,
    };
    let by_role = match node.attribute_prefix("role") {
        "navigation" | "banner" | "contentinfo" | "complementary" | "search" | "dialog"
        | "alertdialog" | "menu" | "menubar" | "toolbar" | "tooltip" => Label::Landmark,
        "note" | "doc-footnote" => return Label::None,
        _ => Label::None,
    };
    names(node).flat_map(words).map(by_word).fold(by_tag.max(by_role), Label::max)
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

#[rustfmt::skip]
pub(crate) fn means_discussion(word: &str) -> bool {
    is_among(word, &[
        "comments", "discuss", "discussion", "discussions", "forum", "forums", "issue", "issues",
        "question", "questions", "showthread", "thread", "threads", "topic", "viewtopic",
    ])
}

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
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
fn names(node: &Node) -> impl Iterator<Item = &str> {
    // A manual makes ids from its headings, so `id="comments"` may be a section about comments.
    let is_anchor = node.heading_level().is_some()
        || matches!(node.name(), "section" | "dt" | "a" | "span")
        || node.classes().any(|class| class.starts_with("sect"));
    let id = if is_anchor { "" } else { node.attribute_prefix("id") };
    // These give a state or a subject, and not what the element is.
    const STATES: [&str; 4] = ["has-", "with-", "no-", "is-"];
    // WordPress gives these to a post, which it also marks with its type.
    const SUBJECTS: [&str; 4] = ["tag-", "category-", "author-", "format-"];
    let is_typed = node.classes().any(|class| class == "hentry" || class.starts_with("type-"));
    node.classes().chain([id, node.attribute_prefix("itemprop")]).filter(move |name| {
        let starts_with =
            |prefixes: [&str; 4]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let is_utility = name.contains([':', '[']);
        !(starts_with(STATES) || (is_typed && starts_with(SUBJECTS)) || is_utility)
    })
}

/// Splits `postMeta_top-2` into `post`, `Meta` and `top`.
fn words(mut name: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let capitals = name.bytes().take_while(u8::is_ascii_uppercase).count();
        let end = capitals + name.bytes().skip(capitals).take_while(u8::is_ascii_lowercase).count();
        if end == 0 {
            return None;
        }
        let (word, rest) = name.split_at(end);
        name = rest;
        Some(word)
    })
}

#[rustfmt::skip]
fn by_word(word: &str) -> Label {
    // No word below is longer than this, and every class of every element comes through here.
    let mut buffer = [0; 16];
    let Some(lower) = buffer.get_mut(..word.len()) else { return Label::None };
    lower.copy_from_slice(word.as_bytes());
    lower.make_ascii_lowercase();
    match &*lower {
        b"ad" | b"ads" | b"adsense" | b"advert" | b"advertisement" | b"advertising"
        | b"breadcrumb" | b"breadcrumbs" | b"consent" | b"cookie" | b"dropdown" | b"footer"
        | b"gdpr" | b"masthead" | b"menu" | b"modal" | b"nav" | b"navbar" | b"navigation"
        | b"newsletter" | b"popup" | b"promo" | b"share" | b"sharing" | b"sidebar" | b"signup"
        | b"skip" | b"sponsor" | b"sponsored" | b"subscribe" | b"subscription" | b"toolbar"
        => Label::Boilerplate,

        b"comment" | b"comments" | b"commentlist" | b"replies" | b"respond" => Label::Comments,

        b"aside" | b"attribution" | b"author" | b"banner" | b"bio" | b"btn" | b"button"
        | b"byline" | b"caption" | b"carousel" | b"categories" | b"copyright" | b"credit"
        | b"credits" | b"cta" | b"date" | b"dateline" | b"disclaimer" | b"excerpt" | b"follow"
        | b"gallery" | b"header" | b"latest" | b"likes" | b"login" | b"meta" | b"metadata"
        | b"more" | b"next" | b"nocontent" | b"pager" | b"pagination" | b"popular" | b"prev"
        | b"previous" | b"print" | b"published" | b"rail" | b"rating" | b"recent"
        | b"recommended" | b"recommendations" | b"related" | b"slider" | b"slideshow"
        | b"social" | b"tags" | b"teaser" | b"time" | b"timestamp" | b"tools" | b"trending"
        | b"updated" | b"widget" => Label::Peripheral,

        _ => Label::None,
    }
}
