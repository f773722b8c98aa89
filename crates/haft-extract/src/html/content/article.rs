//! Cuts a page down to its article.
//!
//! Labels take out most of what is not its text. Then `furniture` takes out what only its form
//! gives away, and `lead` brings back the summary under the headline.

use super::{
    furniture, labels, lead, locate,
    selection::Selection,
    stats::{MIN_ARTICLE, NodeStats, PageStats},
    supplement,
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id};

/// Links with this much text each read as the headlines of other articles.
const MIN_HEADLINE: usize = 30;
/// No caption or biography has this much prose.
const MIN_SECTION: usize = 800;

/// The core and what belongs with it, less whatever is not part of its text.
pub(crate) fn select(dom: &Dom, stats: &PageStats, core: Id) -> Selection {
    let is_guide = is_guide(dom, core);
    let core = if is_guide { core } else { locate::named_body(dom, stats, core) };
    // A few links interrupt an article. Many are what it is for, and a guide chooses its own.
    let is_about_links = stats[core].unlabelled.links * 4 > stats[core].unlabelled.text || is_guide;
    let preamble = supplement::preamble(dom, stats, core).filter(|_| is_guide);
    let supplements = supplement::find(dom, stats, core);
    let root =
        supplements.iter().chain(&preamble).fold(core, |root, &id| dom.common_ancestor(root, id));
    let is_in_supplement = |id| dom.ancestors(id).any(|id| supplements.binary_search(&id).is_ok());
    // A heading that much prose comes before only heads a section, and stays where it is.
    let headline = stats.headline.filter(|&headline| {
        let before = (core..headline).filter(|&id| dom[id].is_text());
        before.map(|id| stats[id].all.prose).sum::<usize>() < MIN_ARTICLE
    });
    let mut selection = Selection::of(dom, root, |id| {
        let NodeStats { label, all, within_text, .. } = stats[id];
        match label {
            _ if Some(id) == headline => true,
            Label::Hidden | Label::Landmark => true,
            _ if Some(id) == preamble || dom.contains(id, core) => false,
            _ if within_text || all.code * 4 > all.text => false,
            Label::None => {
                !is_about_links && leads_elsewhere(dom, stats, id) && !is_in_supplement(id)
            }
            Label::Introduction | Label::Peripheral if is_quotation(dom, stats, id) => false,
            Label::Introduction | Label::Peripheral if dom.contains(core, id) => {
                !is_section(dom, stats, id)
            }
            Label::Boilerplate if dom[id].name() == "header" => !is_section(dom, stats, id),
            Label::Introduction | Label::Peripheral | Label::Comments | Label::Boilerplate => true,
        }
    });
    if !is_about_links && dom.metadata.is_published() {
        furniture::remove(dom, stats, &mut selection);
    }
    lead::add(dom, stats, &mut selection);
    selection.headed_by(dom, headline)
}

/// Whether the core has sections that are made to be linked to, as documentation has.
pub(crate) fn is_guide(dom: &Dom, core: Id) -> bool {
    let is_target = |id: Id| dom[id].attribute("id").is_some();
    let headings = dom.subtree(core).filter(|&id| dom[id].name() == "h2");
    let is_anchored =
        |&id: &Id| is_target(id) || (dom[id].parent != core && is_target(dom[id].parent));
    headings.filter(is_anchored).count() > 1
}

/// Whether `id` is a section of the text or the heading of one, whatever its label says.
fn is_section(dom: &Dom, stats: &PageStats, id: Id) -> bool {
    let NodeStats { label, all, unlabelled, .. } = stats[id];
    let is_subheading =
        |inner: Id| dom[inner].heading_level() > Some(1) && stats[inner].all.text == all.text;
    let links = dom.subtree(id).filter(|&id| dom[id].is_link());
    let linked: usize = links.map(|id| stats[id].all.text).sum();
    let is_header =
        dom[id].name() == "header" || (label == Label::Introduction && !labels::is_lead(&dom[id]));
    let is_heading = is_header && dom.subtree(id).any(is_subheading);
    linked * 10 < all.text && (is_heading || unlabelled.prose >= MIN_SECTION)
}

/// Whether `id` is a block of links to other articles, or a bar of links with no words between.
fn leads_elsewhere(dom: &Dom, stats: &PageStats, id: Id) -> bool {
    let unlabelled = stats[id].unlabelled;
    let is_box = matches!(dom[id].name(), "div" | "section" | "p" | "ul" | "ol");
    if !is_box || unlabelled.prose > 0 || unlabelled.links * 2 <= unlabelled.text {
        return false;
    }
    let links = dom.subtree(id).filter(|&id| dom[id].is_link() && stats[id].all.text > 0).count();
    let is_address = || dom.subtree(id).any(|id| dom[id].text.contains("://"));
    (unlabelled.links >= links * MIN_HEADLINE || dom[id].name() == "div") && !is_address()
}

/// Whether `id` only wraps a quotation, such as a post from another site.
fn is_quotation(dom: &Dom, stats: &PageStats, id: Id) -> bool {
    let is_all = |inner: Id| stats[inner].all.text == stats[id].all.text;
    dom[id].name() != "aside"
        && dom.subtree(id).any(|id| dom[id].name() == "blockquote" && is_all(id))
}
