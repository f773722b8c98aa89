//! Finds where a page's content is, and whether it is one text or a thread of many.

use std::collections::HashMap;

use crate::{
    dom::{Dom, Id, ROOT},
    labels::{self, Label},
    stats::PageStats,
};

/// The element that holds the most prose and the least else.
pub(crate) fn core(dom: &Dom, stats: &PageStats) -> Id {
    // A label counts against everything under it, but enough prose outweighs any label.
    let mut trust = vec![1.0; dom.len()];
    let mut best = ROOT;
    let mut best_score = 0.0;
    for id in 1..dom.len() {
        let has_headline = stats.headline.is_some_and(|headline| dom.contains(id, headline));
        let factor = match stats[id].label {
            _ if has_headline => 1.0,
            Label::None => 1.0,
            Label::Peripheral => 0.5,
            Label::Boilerplate | Label::Landmark | Label::Hidden => 0.3,
            Label::Comments => 0.1,
        };
        trust[id] = trust[dom[id].parent] * factor;
        let unlabelled = stats[id].unlabelled;
        let score = (unlabelled.prose as f64 - unlabelled.links as f64) * trust[id];
        if score > best_score {
            best = id;
            best_score = score;
        }
    }
    let least = stats[best].unlabelled.prose * 3 / 4;
    while let Some(child) = only_child(dom, stats, best, least) {
        best = child;
    }
    let is_whole = |&id: &Id| !is_part_of_text(dom, id) && !is_one_section(dom, stats, id);
    dom.ancestors(best).take_while(|&id| id != ROOT).find(is_whole).unwrap_or(ROOT)
}

/// The child with more than `least` of prose, unless its siblings are more of the same text.
fn only_child(dom: &Dom, stats: &PageStats, id: Id, least: usize) -> Option<Id> {
    let children = || dom.children(id).filter(|&id| stats[id].label == Label::None);
    let child = children().find(|&id| stats[id].unlabelled.prose > least)?;
    let continues = |other: Id| {
        let unlabelled = stats[other].unlabelled;
        let is_alike = shape(dom, other) == shape(dom, child);
        let is_styled_alike = is_alike && dom[child].classes().next().is_some();
        (unlabelled.prose > 0 && (is_alike || is_part_of_text(dom, other)))
            || (unlabelled.text > unlabelled.links * 2 && is_styled_alike)
    };
    if children().any(|other| other != child && continues(other)) {
        return None;
    }
    Some(child)
}

/// Whether `id` and a sibling start with subheadings of the same level.
fn is_one_section(dom: &Dom, stats: &PageStats, id: Id) -> bool {
    let opening = |id| dom[dom.children(id).find(|&id| dom[id].is_block())?].heading_level();
    let Some(level @ 2..) = opening(id) else { return false };
    dom.children(dom[id].parent).any(|other| {
        other != id && stats[other].label == Label::None && opening(other) == Some(level)
    })
}

/// Whether `id` is something that texts are made of, as opposed to a box for them.
#[rustfmt::skip]
fn is_part_of_text(dom: &Dom, id: Id) -> bool {
    matches!(dom[id].name(),
        "" | "blockquote" | "code" | "dd" | "dl" | "li" | "ol" | "p" | "pre" | "table" | "tbody"
        | "tr" | "ul")
}

/// What elements that were made from one template have in common.
fn shape(dom: &Dom, id: Id) -> (&str, &str) {
    let class = dom[id].classes().next().unwrap_or_default();
    (dom[id].name(), class.trim_end_matches(|c: char| c.is_ascii_digit()))
}

/// What the items of one series have in common, besides their own shape.
#[derive(PartialEq, Eq, Hash)]
enum Container<'a> {
    /// Most items count only as siblings.
    Parent(Id),
    /// Posts may each have a wrapper, of one shape.
    Wrapper((&'a str, &'a str)),
}

/// The element around a series of like items, if `core` is in one of them or made of them:
/// the posts of a thread, or the cards of a listing.
pub(crate) fn series(dom: &Dom, stats: &PageStats, core: Id) -> Option<Id> {
    let mut groups: HashMap<_, Vec<Id>> = HashMap::new();
    for id in (1..dom.len()).filter(|&id| dom[id].is_block() && !is_paragraph(dom, id)) {
        let label = stats[id].label;
        let all = stats[id].all;
        let parent = dom[id].parent;

        if label == Label::Comments || labels::is_post(&dom[id]) {
            if all.text > all.links * 2 {
                groups
                    .entry((shape(dom, id), Container::Wrapper(shape(dom, parent))))
                    .or_default()
                    .push(id);
            }
        } else if (label != Label::None || dom[id].name() == "article") && all.prose > 0 {
            groups.entry((shape(dom, id), Container::Parent(parent))).or_default().push(id);
        }
    }
    let is_content = |items: &Vec<Id>| {
        let inside = items.iter().filter(|&&item| dom.contains(core, item));
        let unlabelled = inside.filter(|&&item| stats[item].label == Label::None);
        items.iter().any(|&item| dom.contains(item, core))
            || unlabelled.map(|&item| stats[item].unlabelled.prose).sum::<usize>() * 2
                > stats[core].unlabelled.prose
    };
    let series = groups.into_values().filter(|items| items.len() > 1).filter(is_content);
    series.map(|items| dom.common_ancestor(items[0], items[items.len() - 1])).min()
}

fn is_paragraph(dom: &Dom, id: Id) -> bool {
    dom[id].name() == "p" || dom[id].heading_level().is_some()
}
