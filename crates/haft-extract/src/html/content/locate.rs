//! Finds where a page's content is, and whether it is one text or a thread of many.

use std::collections::HashMap;

use super::{
    labels,
    stats::{MIN_ARTICLE, PageStats},
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id, ROOT, Shape};

/// More prose than this under a headline is not only a lead and a caption.
const MAX_LEAD: usize = 1000;

/// How much prose counts for if it ends above the headline, since a text follows its headline.
const ABOVE_HEADLINE: f64 = 0.3;

/// The element that holds the most prose and the least else.
pub(crate) fn core(dom: &Dom, stats: &PageStats) -> Id {
    // A label counts against everything under it, but enough prose outweighs any label.
    let mut trust = vec![1.0; dom.len()];
    // The first box after the headline that is named as an article's body is one, whatever the
    // boxes around it are called.
    let is_body = |&id: &Id| stats[id].unlabelled.prose > 0 && labels::is_article_body(&dom[id]);
    let body = stats.sure_headline.and_then(|headline| (headline..dom.len()).find(is_body));
    let mut best = ROOT;
    let mut best_score = 0.0;
    for id in 1..dom.len() {
        let has_headline = stats.headline.is_some_and(|headline| dom.contains(id, headline));
        let factor = match stats[id].label {
            _ if has_headline => 1.0,
            Label::None => 1.0,
            Label::Introduction | Label::Peripheral => 0.5,
            Label::Boilerplate | Label::Landmark | Label::Hidden => 0.3,
            Label::Comments => 0.1,
        };
        trust[id] = trust[dom[id].parent] * factor;
        if Some(id) == body {
            trust[id] = 1.0;
        }
        if dom[id].heading_level().is_some() {
            continue;
        }
        let unlabelled = stats[id].unlabelled;
        let mut score = (unlabelled.prose as f64 - unlabelled.links as f64) * trust[id];
        if stats.sure_headline.is_some_and(|headline| dom.subtree(id).end <= headline) {
            score *= ABOVE_HEADLINE;
        }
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

/// The innermost element in `core` that the page calls an article or the body of one, if it is the
/// only one of its shape and has most of the prose. Otherwise `core`.
pub(crate) fn named_body(dom: &Dom, stats: &PageStats, core: Id) -> Id {
    let least = MIN_ARTICLE.max(stats[core].unlabelled.prose / 2);
    let is_named = |&id: &Id| {
        let node = &dom[id];
        stats[id].unlabelled.prose > 0
            && (node.name() == "article" || labels::is_main(node) || labels::is_article_body(node))
    };
    let named: Vec<Id> = dom.subtree(core).filter(is_named).collect();
    let is_body = |&id: &Id| {
        let mut boxes = dom.ancestors(id).take_while(|&id| id != core);
        stats[id].unlabelled.prose > least
            && !is_part_of_text(dom, id)
            && boxes.all(|id| stats[id].label == Label::None)
            && named.iter().all(|&other| other == id || dom.shape(other) != dom.shape(id))
    };
    named.iter().copied().rfind(is_body).unwrap_or(core)
}

/// The child with more than `least` of prose, unless its siblings are more of the same text.
fn only_child(dom: &Dom, stats: &PageStats, id: Id, least: usize) -> Option<Id> {
    let children = || dom.children(id).filter(|&id| stats[id].label == Label::None);
    let child = children().find(|&id| stats[id].unlabelled.prose > least)?;
    let continues = |other: Id| {
        let unlabelled = stats[other].unlabelled;
        let is_alike = dom.shape(other) == dom.shape(child);
        let is_styled_alike = is_alike && dom[child].classes().next().is_some();
        (unlabelled.prose > 0 && (is_alike || is_part_of_text(dom, other)))
            || (unlabelled.text > unlabelled.links * 2 && is_styled_alike)
    };
    // The text under the headline is the article, though its comments may be far longer.
    let follows_headline =
        |&other: &Id| stats.sure_headline.is_some_and(|headline| headline < dom.subtree(other).end);
    let earlier = children().take_while(|&other| other != child).filter(follows_headline);
    let skipped: usize = earlier.map(|other| stats[other].unlabelled.prose).sum();
    if skipped > MAX_LEAD || children().any(|other| other != child && continues(other)) {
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
        "" | "b" | "blockquote" | "code" | "dd" | "dl" | "em" | "i" | "li" | "ol" | "p" | "pre"
        | "span" | "strong" | "table" | "tbody" | "tr" | "ul")
}

/// What the items of one series have in common, besides their own shape.
#[derive(PartialEq, Eq, Hash)]
enum Container<'a> {
    /// Most items count only as siblings.
    Parent(Id),
    /// Posts may each have a wrapper, of one shape.
    Wrapper(Shape<'a>),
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
                    .entry((dom.shape(id), Container::Wrapper(dom.shape(parent))))
                    .or_default()
                    .push(id);
            }
        } else if (label != Label::None || dom[id].name() == "article") && all.prose > 0 {
            groups.entry((dom.shape(id), Container::Parent(parent))).or_default().push(id);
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
    let series = series.filter(|items| !is_one_story(dom, stats, items));
    series.map(|items| dom.common_ancestor(items[0], items[items.len() - 1])).min()
}

/// Whether `items` are an article and the boxes beside it, or the sections of one article.
fn is_one_story(dom: &Dom, stats: &PageStats, items: &[Id]) -> bool {
    let is_story = dom.metadata.is_story;
    let first = items[0];
    let is_titled =
        stats.sure_headline.is_some_and(|id| items.iter().any(|&item| dom.contains(item, id)));
    if stats[first].label == Label::Comments || labels::is_post(&dom[first]) {
        return is_titled && is_story;
    }
    let most_have = |part: &dyn Fn(Id) -> bool| {
        items.iter().filter(|&&item| dom.subtree(item).any(part)).count() * 2 > items.len()
    };
    let is_listing = most_have(&|id| dom[id].heading_level().is_some() && stats[id].all.links > 0);
    let is_thread = !is_story && most_have(&|id| labels::is_signature(&dom[id]));
    is_titled || !(is_listing || is_thread)
}

fn is_paragraph(dom: &Dom, id: Id) -> bool {
    dom[id].name() == "p" || dom[id].heading_level().is_some()
}
