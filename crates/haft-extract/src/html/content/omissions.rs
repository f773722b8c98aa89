//! Tells the model what a selection leaves out.

use super::{
    selection::Selection,
    stats::{MIN_ARTICLE, PageStats},
    supplement,
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id};

/// This much text beside an article is more than its date and its author.
const MAX_BYLINE: usize = 120;

/// The pieces of text in `scope` that `selection` lacks, though no label speaks against them.
pub(crate) fn left_out(
    dom: &Dom,
    stats: &PageStats,
    selection: &Selection,
    scope: Id,
) -> impl Iterator<Item = Id> {
    let mut is_excused = vec![false; dom.len()];
    dom.subtree(scope).skip(1).filter(move |&id| {
        is_excused[id] = is_excused[dom[id].parent]
            || stats[id].label != Label::None
            || Some(id) == selection.headline;
        dom[id].is_text() && !is_excused[id] && !selection.has(dom, id)
    })
}

/// Whether `selection` lacks text that the page marks as content, or that was in the article's own
/// box, and no label speaks against. Links that interrupted the article do not count.
fn cuts_frame(dom: &Dom, stats: &PageStats, selection: &Selection) -> bool {
    let root = selection.root;
    let frame = supplement::frame(dom, root).unwrap_or(root);
    let size = |id: Id| {
        let all = stats[id].all;
        if dom.contains(root, id) { all.text - all.links } else { all.text }
    };
    left_out(dom, stats, selection, frame).map(size).sum::<usize>() > MAX_BYLINE
}

/// Owns up to leaving out comments, much prose, or much of the `most` that could be content.
pub(crate) fn what_is_missing(
    dom: &Dom,
    stats: &PageStats,
    selection: &Selection,
    most: usize,
) -> Option<String> {
    let mut in_comments = vec![false; dom.len()];
    let mut comments = 0;
    let mut other = 0;
    for id in 1..dom.len() {
        in_comments[id] = in_comments[dom[id].parent] || stats[id].label == Label::Comments;
        if dom[id].is_text() && !selection.has(dom, id) {
            if in_comments[id] {
                comments += stats[id].all.prose;
            } else {
                other += stats[id].all.prose;
            }
        }
    }
    let kept = selection.size(dom, stats);
    let is_much = other > MIN_ARTICLE.max(kept / 2) || most > MIN_ARTICLE + 2 * kept + comments;
    let what = match (comments > MIN_ARTICLE, is_much) {
        (true, false) if cuts_frame(dom, stats, selection) => {
            "Comments and other text around the main content"
        }
        (false, false) if cuts_frame(dom, stats, selection) => "Some parts beside the main text",
        (true, true) => "Comments and other text around the main content",
        (true, false) => "Comments",
        (false, true) => "Large parts of the page that did not look like its main content",
        (false, false) => return None,
    };
    Some(format!("{what} were left out. Use full_page=true to get them."))
}
