//! Content that stands beside a page's prose: a recipe's steps, a product's table, a list of files.

use super::{labels, stats::PageStats, vocabulary::Label};
use crate::html::dom::{Dom, Id, ROOT};

/// A list or a table with less text than this may only give a date and an author.
const MIN_TEXT: usize = 40;
/// A list with fewer links than this may only be a row of tags or buttons.
const MIN_LINKS: usize = 10;

/// The nearest element that holds `core` and that the page marks as content.
pub(crate) fn frame(dom: &Dom, core: Id) -> Option<Id> {
    dom.ancestors(core).find(|&id| dom[id].name() == "article" || labels::is_main(&dom[id]))
}

/// The boxes beside `core` that belong with it, in the order of the page.
pub(crate) fn find(dom: &Dom, stats: &PageStats, core: Id) -> Vec<Id> {
    let frame = frame(dom, core);
    let parent = dom[core].parent;
    // With no frame, only the headline shows that a box holds one subject.
    let is_titled =
        stats.headline.is_some_and(|id| dom.contains(parent, id) && !dom.contains(core, id));
    let limit = frame.unwrap_or(if is_titled { parent } else { core });
    let mut supplements = Vec::new();
    for inner in dom.ancestors(core).take_while(|&id| id != limit && id != ROOT) {
        let takes_links = frame.is_some() && inner == core;
        let siblings = dom.children(dom[inner].parent).filter(|&id| id != inner);
        supplements.extend(siblings.filter(|&id| holds_data(dom, stats, id, takes_links)));
    }
    // A page that is sent in pieces has its start in its main part, and the rest after that.
    let main = stats.main;
    let is_apart = !dom.contains(main, core) && !dom.contains(core, main);
    if is_apart && stats[main].unlabelled.prose > 0 {
        supplements.push(main);
    }
    supplements.sort_unstable();
    supplements
}

/// Whether `id` has a list, a table or code that no label speaks against.
pub(crate) fn holds_data(dom: &Dom, stats: &PageStats, id: Id, takes_links: bool) -> bool {
    let unlabelled = stats[id].unlabelled;
    match dom[id].name() {
        _ if stats[id].label != Label::None || unlabelled.text < MIN_TEXT => false,
        "ul" | "ol" | "dl" | "table" | "pre" if unlabelled.links * 2 < unlabelled.text => true,
        "ul" | "ol" | "dl" | "table" => {
            takes_links && dom.subtree(id).filter(|&id| dom[id].is_link()).count() >= MIN_LINKS
        }
        _ => dom.children(id).any(|child| holds_data(dom, stats, child, takes_links)),
    }
}

/// The box just outside `core` that has the headline and also a first section, as a manual page has.
pub(crate) fn preamble(dom: &Dom, stats: &PageStats, core: Id) -> Option<Id> {
    let id = dom[stats.headline?].parent;
    let mut section = dom.children(id).skip_while(|&id| dom[id].name() != "h2").skip(1);
    let is_just_before = id < core && dom[id].parent == dom[core].parent;
    let has_section = section.any(|id| stats[id].unlabelled.text > 0);
    (is_just_before && has_section).then_some(id)
}
