//! Which links are worth writing, and where they lead.

use url::Url;

use super::dom::{Dom, Id};

/// A longer address is left out, and its text kept.
pub(crate) const MAX_URL: usize = 4096;

/// Whether this is the sign beside a heading that links to the heading itself.
pub(crate) fn is_permalink(dom: &Dom, id: Id) -> bool {
    dom[id].attribute_prefix("href").contains('#')
        && matches!(dom.text(id).trim(), "#" | "¶" | "§" | "🔗" | "\u{200b}")
}

/// Whether this link is a button for a script, or a heading's link to itself.
pub(crate) fn leads_nowhere(dom: &Dom, id: Id) -> bool {
    let target = dom[id].attribute_prefix("href");
    let in_heading = dom[dom[id].parent].heading_level().is_some();
    target == "#" || (in_heading && target.starts_with('#'))
}

/// The absolute form of `reference`, if it leads anywhere.
pub(crate) fn address(base: &Url, reference: Option<&str>) -> Option<String> {
    let url = base.join(reference.filter(|text| text.len() <= MAX_URL)?).ok()?;
    if matches!(url.scheme(), "javascript" | "data" | "blob" | "about") {
        return None;
    }
    let url = url.as_str().replace(' ', "%20");
    let is_balanced = url.matches('(').count() == url.matches(')').count();
    Some(if is_balanced { url } else { url.replace('(', "%28").replace(')', "%29") })
}
