//! The parts of a page that were chosen.

use std::ops::Range;

use super::stats::PageStats;
use crate::html::dom::{Dom, Id, ROOT};

/// The parts of a page to write out.
pub(crate) struct Selection {
    /// Nothing outside this node is written, but for the headline and the leads.
    pub root: Id,
    /// For each node, whether to leave it out along with all that it holds.
    pub dropped: Vec<bool>,
    /// A heading to put in front, which is not otherwise selected.
    pub headline: Option<Id>,
    /// Blocks outside the root to put after the headline, in the order of the page.
    pub leads: Vec<Id>,
    /// What the model should know about the choice, such as what was left out.
    pub note: Option<String>,
}

impl Selection {
    pub(crate) fn all(dom: &Dom) -> Selection {
        Selection::of(dom, ROOT, |_| false)
    }

    pub(crate) fn of(dom: &Dom, root: Id, drops: impl Fn(Id) -> bool) -> Selection {
        let mut dropped = vec![false; dom.len()];
        for id in dom.subtree(root).skip(1) {
            dropped[id] = dropped[dom[id].parent] || drops(id);
        }
        Selection { root, dropped, headline: None, leads: Vec::new(), note: None }
    }

    pub(crate) fn headed_by(mut self, dom: &Dom, headline: Option<Id>) -> Selection {
        let headline = headline.filter(|&id| !dom.contains(id, self.root));
        if let Some(headline) = headline {
            for id in dom.subtree(headline).skip(1) {
                self.dropped[id] = false;
            }
        }
        Selection { headline, ..self }
    }

    pub(crate) fn has(&self, dom: &Dom, id: Id) -> bool {
        let is_inside = |&outer: &Id| dom.contains(outer, id);
        (is_inside(&self.root) || self.leads.iter().any(is_inside)) && !self.dropped[id]
    }

    /// Leaves out `nodes`, but for any element that goes on after them.
    pub(crate) fn remove(&mut self, dom: &Dom, nodes: Range<Id>) {
        for id in nodes.clone().filter(|&id| dom.subtree(id).end <= nodes.end) {
            self.dropped[id] = true;
        }
    }

    /// Adds `block`, less the parts of it that `drops` picks.
    pub(crate) fn add_lead(&mut self, dom: &Dom, block: Id, drops: impl Fn(Id) -> bool) {
        if !dom.contains(self.root, block) {
            self.leads.push(block);
        }
        for id in dom.ancestors(block) {
            self.dropped[id] = false;
        }
        for id in dom.subtree(block).skip(1) {
            self.dropped[id] = self.dropped[dom[id].parent] || drops(id);
        }
    }

    /// How much text is selected.
    pub(crate) fn size(&self, dom: &Dom, stats: &PageStats) -> usize {
        self.size_in(0..dom.len(), dom, stats)
    }

    pub(crate) fn size_in(&self, nodes: Range<Id>, dom: &Dom, stats: &PageStats) -> usize {
        let texts = nodes.filter(|&id| dom[id].is_text() && self.has(dom, id));
        texts.map(|id| stats[id].all.text).sum()
    }
}
