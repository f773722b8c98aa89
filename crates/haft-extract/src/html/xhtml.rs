//! XHTML, for a parser of HTML.

use std::borrow::Cow;

/// In HTML, `/>` closes none of these, so each would swallow the rest of the page.
const NEVER_SELF_CLOSING: [&str; 11] = [
    "audio", "canvas", "iframe", "noscript", "script", "select", "style", "template", "textarea",
    "title", "video",
];

/// How far into a page its claim to be XHTML is looked for.
const PRESCAN: usize = 1024;

/// `source`, with `<script/>` and the like written out if it is XHTML.
pub(crate) fn as_html<'a>(source: &'a str, content_type: Option<&str>) -> Cow<'a, str> {
    let start = &source[..source.floor_char_boundary(PRESCAN)];
    let is_xhtml = content_type.is_some_and(|name| name.contains("xhtml"))
        || start.starts_with("<?xml")
        || start.contains("/1999/xhtml");
    if !is_xhtml {
        return source.into();
    }
    let mut html = String::with_capacity(source.len());
    for piece in source.split_inclusive('>') {
        html += piece;
        let tag = piece.strip_suffix("/>").and_then(|open| open.rsplit_once('<'));
        let name = tag.and_then(|(_, tag)| tag.split_ascii_whitespace().next());
        if let Some(name) = name.filter(|name| NEVER_SELF_CLOSING.contains(name)) {
            html.extend(["</", name, ">"]);
        }
    }
    html.into()
}
