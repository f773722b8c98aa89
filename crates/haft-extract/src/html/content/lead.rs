//! Finds an article's lead: the summary that stands between its headline and its text.
//!
//! Templates put it in the header, or in a box of its own, so it is seldom a part of the core.

use super::{
    labels,
    paragraph::{self, Paragraph},
    selection::Selection,
    stats::PageStats,
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id, ROOT};

/// A lead has at most this many paragraphs.
const MAX_PARAGRAPHS: usize = 5;
/// Two texts that start with this many of the same letters are taken to be the same.
const OPENING: usize = 40;
/// How many boxes out from its text a lead may be named as one.
const NAMED_WITHIN: usize = 3;

/// Adds to `selection` the lead that it lacks.
pub(crate) fn add(dom: &Dom, stats: &PageStats, selection: &mut Selection) {
    let page = paragraph::split(dom, stats, ROOT, |_| true);
    let prose = page.iter().filter(|paragraph| paragraph.is_prose());
    let (kept, left): (Vec<_>, Vec<_>) =
        prose.partition(|paragraph| selection.has(dom, paragraph.nodes.start));
    let Some(first) = kept.iter().find(|paragraph| !paragraph.is_heading) else { return };
    let start = first.nodes.start;
    let headline = stats.headline.filter(|&id| id < start);
    let description = dom.metadata.description.as_deref().map(opening);
    let search = Search { dom, stats, start, headline, description };

    // A page may have its lead twice, for two sizes of screen, or repeat it as its first paragraph.
    let mut seen: Vec<_> =
        kept.iter().take(MAX_PARAGRAPHS).map(|paragraph| opening(&paragraph.text)).collect();
    seen.extend(headline.map(|id| opening(&dom.text(id))));
    let mut leads: Vec<Id> = Vec::new();
    for paragraph in left.iter().take_while(|paragraph| paragraph.nodes.start < start) {
        let block = paragraph.block;
        let opening = opening(&paragraph.text);
        let is_new =
            !seen.contains(&opening) && !leads.iter().any(|&lead| overlap(dom, lead, block));
        if leads.len() < MAX_PARAGRAPHS && is_new && search.is_lead(paragraph) {
            seen.push(opening);
            leads.push(block);
        }
    }
    for block in leads {
        selection.add_lead(dom, block, |id| {
            stats[id].label >= Label::Landmark
                || (stats[id].label != Label::None && dom[id].is_block())
        });
    }
}

struct Search<'a> {
    dom: &'a Dom,
    stats: &'a PageStats,
    /// Where the selected prose starts.
    start: Id,
    /// The headline, if it comes before that.
    headline: Option<Id>,
    /// The opening of the page's description of itself.
    description: Option<String>,
}

impl Search<'_> {
    fn is_lead(&self, paragraph: &Paragraph) -> bool {
        let Search { dom, stats, start, headline, .. } = *self;
        let block = paragraph.block;
        if dom.contains(block, start) || stats.headline.is_some_and(|id| overlap(dom, id, block)) {
            return false;
        }
        // A box that also holds the headline or the text says nothing about one paragraph.
        let is_own = |&id: &Id| {
            !dom.contains(id, start) && !headline.is_some_and(|headline| dom.contains(id, headline))
        };
        let boxes = || dom.ancestors(paragraph.nodes.start).take_while(is_own);
        let label = boxes().map(|id| stats[id].label).max().unwrap_or_default();
        let follows_headline = headline.is_some_and(|id| id < block);
        if boxes().any(|id| matches!(dom[id].name(), "figure" | "figcaption")) {
            return false;
        }
        if self.description == Some(opening(&paragraph.text)) {
            return label < if follows_headline { Label::Landmark } else { Label::Comments };
        }
        let mut blocks = boxes().filter(|&id| id <= block).take(NAMED_WITHIN);
        let is_named = blocks.any(|id| labels::is_lead(&dom[id]));
        let is_subtitle =
            paragraph.is_heading && headline.is_some_and(|id| dom[id].parent == dom[block].parent);
        follows_headline
            && label <= Label::Introduction
            && paragraph.linked * 2 < paragraph.size
            && (is_named || is_subtitle || paragraph.ends_sentence())
    }
}

fn overlap(dom: &Dom, a: Id, b: Id) -> bool {
    dom.contains(a, b) || dom.contains(b, a)
}

/// The first letters of `text`, to compare whatever its spacing and punctuation.
fn opening(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).take(OPENING).collect()
}
