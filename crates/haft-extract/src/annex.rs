//! Content that stands beside a page's prose: a recipe's steps, a product's table, a list of files.

use crate::{
    dom::{Dom, Id, ROOT},
    labels::{self, Label},
    survey::Survey,
};

/// A list or a table with less text than this may only give a date and an author.
const DETAILS: usize = 40;
/// A list with fewer links than this may only be a row of tags or buttons.
const DIRECTORY: usize = 10;

/// The nearest element that holds `core` and that the page marks as content.
pub(crate) fn frame(dom: &Dom, core: Id) -> Option<Id> {
    dom.lineage(core).find(|&id| dom[id].name() == "article" || labels::is_main(&dom[id]))
}

/// The boxes beside `core` that belong with it, in the order of the page.
pub(crate) fn find(dom: &Dom, survey: &Survey, core: Id) -> Vec<Id> {
    let frame = frame(dom, core);
    let parent = dom[core].parent;
    // With no frame, only the headline shows that a box holds one subject.
    let is_titled =
        survey.headline.is_some_and(|id| dom.contains(parent, id) && !dom.contains(core, id));
    let limit = frame.unwrap_or(if is_titled { parent } else { core });
    let mut annexes = Vec::new();
    for inner in dom.lineage(core).take_while(|&id| id != limit && id != ROOT) {
        let takes_links = frame.is_some() && inner == core;
        let siblings = dom.children(dom[inner].parent).filter(|&id| id != inner);
        annexes.extend(siblings.filter(|&id| holds_data(dom, survey, id, takes_links)));
    }
    // A page that is sent in pieces has its start in its main part, and the rest after that.
    let main = survey.main;
    let is_apart = !dom.contains(main, core) && !dom.contains(core, main);
    if is_apart && survey[main].bare.prose > 0 {
        annexes.push(main);
    }
    annexes.sort_unstable();
    annexes
}

/// Whether `id` has a list, a table or code that no label speaks against.
fn holds_data(dom: &Dom, survey: &Survey, id: Id, takes_links: bool) -> bool {
    let bare = survey[id].bare;
    match dom[id].name() {
        _ if survey[id].label != Label::None || bare.text < DETAILS => false,
        "ul" | "ol" | "dl" | "table" | "pre" if bare.links * 2 < bare.text => true,
        "ul" | "ol" | "dl" | "table" => {
            takes_links && dom.subtree(id).filter(|&id| dom[id].is_link()).count() >= DIRECTORY
        }
        _ => dom.children(id).any(|child| holds_data(dom, survey, child, takes_links)),
    }
}

/// The box just outside `core` that has the headline and also a first section, as a manual page has.
pub(crate) fn preamble(dom: &Dom, survey: &Survey, core: Id) -> Option<Id> {
    let id = dom[survey.headline?].parent;
    let mut section = dom.children(id).skip_while(|&id| dom[id].name() != "h2").skip(1);
    let is_just_before = id < core && dom[id].parent == dom[core].parent;
    let has_section = section.any(|id| survey[id].bare.text > 0);
    (is_just_before && has_section).then_some(id)
}
