//! A web page, from its source to its text.
//!
//! `parse` builds a `dom`, `content` chooses what to keep of it, and `render` writes that out.

mod anchors;
mod code;
mod content;
mod dom;
mod links;
mod math;
mod metadata;
mod parse;
mod render;
mod table;
mod writer;
pub(crate) mod xhtml;

use haft_wording as wording;
use url::Url;

use self::{content::Selection, dom::Dom, links::MAX_URL, parse::parse, render::render};
use crate::{
    cancel::Cancel,
    error::Result,
    page::{Format, Page, tidy_title},
};

/// A page with fewer bytes of text than this may be only a placeholder for a script to fill.
const MAX_PLACEHOLDER: usize = 100;
/// A page with fewer bytes than this may be only a notice that it does not work.
const MAX_NOTICE: usize = 600;

pub(crate) fn read(
    source: &str,
    url: &Url,
    format: Format,
    full_page: bool,
    cancel: Cancel<'_>,
) -> Result<Page> {
    let dom = Dom::new(parse(source, cancel)?);
    let base = dom.metadata.base.as_ref().and_then(|base| url.join(base).ok());
    let base = base.as_ref().filter(|base| is_web(base)).unwrap_or(url);
    let selection = if full_page { Selection::all(&dom) } else { content::main_content(&dom, url) };
    let (content, landmarks) = render(&dom, &selection, base, format, cancel)?;
    let notes = selection.note.into_iter().chain(why_empty(&dom, &content, base)).collect();
    let heading = || (0..dom.len()).find(|&id| dom[id].name() == "h1").map(|id| dom.text(id));
    let title =
        dom.metadata.title.clone().filter(|title| !title.trim().is_empty()).or_else(heading);
    Ok(Page { title: title.as_deref().and_then(tidy_title), content, notes, landmarks })
}

/// Whether `url` can be fetched. Every link repeats the base, so its length matters too.
fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL
}

fn why_empty(dom: &Dom, content: &str, base: &Url) -> Option<String> {
    if content.len() >= MAX_NOTICE {
        return None;
    }
    if let Some(target) =
        dom.metadata.refresh.as_ref().and_then(|to| base.join(to).ok()).filter(is_web)
    {
        let target = wording::clip(target.as_str(), 500);
        return Some(format!("The page sends browsers on to {target}. Fetch that instead."));
    }
    let is_placeholder =
        content.len() < MAX_PLACEHOLDER || content.to_lowercase().contains("javascript");
    let note = if dom.metadata.has_scripts && is_placeholder {
        "The page has little or no text without JavaScript, which is not run. If content is \
         missing, look for its data with format=raw, or use another source."
    } else if content.is_empty() {
        "The page has no text. Use format=raw for its source."
    } else {
        return None;
    };
    Some(note.into())
}
