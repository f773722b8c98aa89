//! Finds the heading that names a page.

use std::{cmp::Reverse, collections::HashSet};

use crate::html::dom::{Dom, Id};

/// Only so much is compared: bytes of a title or a heading, and headings of each level.
const MAX_BYTES: usize = 1024;
const MAX_HEADINGS: usize = 50;

/// A title also has the site's name, so a headline need only be this much like it, in percent.
const MIN_LIKENESS: usize = 50;
/// How much more like the title a lesser heading must be than the best of the level above.
const MARGIN: usize = 20;

pub(crate) struct Headline {
    pub id: Id,
    /// Whether the heading and the title say much the same.
    pub matches_title: bool,
}

/// The heading that is most like the title, or else the first `<h1>`.
/// `size` measures a node's text.
pub(crate) fn find(dom: &Dom, size: impl Fn(Id) -> usize) -> Option<Headline> {
    let titles = [&dom.metadata.preview_title, &dom.metadata.title];
    let titles: Vec<_> = titles.into_iter().flatten().map(|title| words(title)).collect();
    let best = |tag: &str| {
        let is_candidate = |&id: &Id| dom[id].name() == tag && (1..MAX_BYTES).contains(&size(id));
        let headings = (0..dom.len()).filter(is_candidate).take(MAX_HEADINGS);
        let scored = headings.filter(|&id| !is_in_menu(dom, id)).map(|id| {
            let texts: Vec<&str> = dom.subtree(id).map(|id| &*dom[id].text).collect();
            let heading = words(&texts.join(" "));
            let likeness = titles.iter().map(|title| likeness(&heading, title)).max();
            (id, likeness.filter(|_| !leads_home(dom, id)).unwrap_or(0))
        });
        scored.min_by_key(|&(_, likeness)| Reverse(likeness))
    };
    let mut found = best("h1");
    // Many blogs keep `<h1>` for their own name.
    for tag in ["h2", "h3"] {
        let least = found.map_or(0, |(_, likeness)| likeness + MARGIN).max(MIN_LIKENESS);
        found = best(tag).filter(|&(_, likeness)| likeness >= least).or(found);
    }
    found.map(|(id, likeness)| Headline { id, matches_title: likeness >= MIN_LIKENESS })
}

fn is_in_menu(dom: &Dom, id: Id) -> bool {
    dom.ancestors(id).any(|id| dom[id].name() == "nav")
}

/// Whether the heading links to the front page of a site, and so is that site's name.
fn leads_home(dom: &Dom, heading: Id) -> bool {
    let around = dom.subtree(heading).chain([dom[heading].parent]);
    around.filter(|&id| dom[id].is_link()).any(|id| {
        let address = dom[id].attribute_prefix("href");
        let after_scheme = address.split_once("//").map(|(_, rest)| rest.trim_end_matches('/'));
        address == "/" || after_scheme.is_some_and(|rest| !rest.contains('/'))
    })
}

fn words(text: &str) -> HashSet<String> {
    let text = text[..text.floor_char_boundary(MAX_BYTES)].to_lowercase();
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(String::from).collect()
}

/// The Dice coefficient of two sets of words, by their lengths, in percent.
fn likeness(a: &HashSet<String>, b: &HashSet<String>) -> usize {
    let shared: usize = a.intersection(b).map(String::len).sum();
    let total: usize = a.iter().chain(b).map(String::len).sum();
    200 * shared / total.max(1)
}
