//! Says when the text that was chosen may be the wrong one.
//!
//! Where a script fetches the article, the longest prose in the source is a notice about cookies or
//! a teaser. It must not pass for the article.

use std::collections::HashSet;

use super::{
    labels, omissions,
    selection::Selection,
    stats::{MIN_ARTICLE, PageStats},
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id};

/// Words of a headline are compared by this many letters, which leaves out most endings. Shorter
/// words say little about a subject.
const STEM: usize = 5;
/// A headline with fewer such words is no test of a text, and more than this are not needed.
const MIN_STEMS: usize = 3;
const MAX_STEMS: usize = 20;

/// Whether `core` is in a box that is marked as furniture, and is not called an article's body.
pub(crate) fn is_in_furniture(dom: &Dom, stats: &PageStats, core: Id) -> bool {
    let is_own = |&id: &Id| {
        !labels::is_article_body(&dom[id])
            && !stats.headline.is_some_and(|headline| dom.contains(id, headline))
    };
    let mut labels = dom.ancestors(core).take_while(is_own).map(|id| stats[id].label);
    labels.any(|label| matches!(label, Label::Comments | Label::Boilerplate | Label::Landmark))
}

/// Whether the article in `selection` ends above the headline, or another text comes between them.
pub(crate) fn is_apart(dom: &Dom, stats: &PageStats, selection: &Selection) -> bool {
    let Some(headline) = stats.sure_headline else { return false };
    let nodes = dom.subtree(selection.root);
    let between = dom.subtree(headline).end..nodes.start;
    let scope = dom.common_ancestor(headline, nodes.start);
    let skipped =
        omissions::left_out(dom, stats, selection, scope).filter(|id| between.contains(id));
    nodes.end <= headline || skipped.map(|id| stats[id].all.prose).sum::<usize>() > 2 * MIN_ARTICLE
}

/// Whether the prose in `selection` has hardly any of the words of the headline, or else the title.
pub(crate) fn is_off_subject(dom: &Dom, stats: &PageStats, selection: &Selection) -> bool {
    let headline = stats.headline.map(|id| dom.text(id));
    let Some(subject) = headline.as_ref().or(dom.metadata.title.as_ref()) else { return false };
    let wanted: HashSet<String> = stems(subject).take(MAX_STEMS).collect();
    if wanted.len() < MIN_STEMS {
        return false;
    }
    let is_prose = |&id: &Id| {
        dom[id].is_text()
            && selection.has(dom, id)
            && !stats.headline.is_some_and(|headline| dom.contains(headline, id))
    };
    let mut found = HashSet::new();
    for id in (0..dom.len()).filter(is_prose) {
        found.extend(stems(&dom[id].text).filter(|stem| wanted.contains(stem)));
        if found.len() * 4 >= wanted.len() {
            return false;
        }
    }
    true
}

/// Scripts without capitals are left out, since many of them put no spaces between words.
fn stems(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_lowercase() && !c.is_uppercase());
    let long = words.filter(|word| word.chars().count() >= STEM);
    long.map(|word| word.chars().take(STEM).flat_map(char::to_lowercase).collect())
}

/// The warning, around the note on what is `missing` if there is one.
pub(crate) fn note(dom: &Dom, missing: Option<String>) -> String {
    let next_step = missing.as_deref().unwrap_or("If it is not, use full_page=true.");
    let mut note = format!("This may not be the page's main content. {next_step}");
    if dom.metadata.has_scripts {
        note += " The page may also need JavaScript, which is not run.";
    }
    note
}
