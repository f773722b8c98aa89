//! An article's paragraphs, and which of them are its body.

use std::{collections::HashMap, ops::Range};

use super::{
    labels,
    paragraph::{self, Paragraph},
    selection::Selection,
    stats::PageStats,
};
use crate::html::dom::{Dom, Id};

/// What is selected of a page.
///
/// The body is the prose that is set like most of the prose: in the same tag, in boxes of the same
/// shape. An author writes in one style, and what a template adds has others.
pub(crate) struct Outline<'a> {
    pub dom: &'a Dom,
    pub stats: &'a PageStats,
    /// In the order of the page.
    pub paragraphs: Vec<Paragraph>,
    root: Id,
    /// The paragraphs from the first of the body to its last.
    body: Range<usize>,
    /// For each node, whether it holds a paragraph of the body.
    holds_body: Vec<bool>,
}

impl<'a> Outline<'a> {
    pub(crate) fn new(dom: &'a Dom, stats: &'a PageStats, selection: &Selection) -> Outline<'a> {
        let root = selection.root;
        let paragraphs = paragraph::split(dom, stats, root, |id| !selection.dropped[id]);
        let style = |paragraph: &Paragraph| {
            (dom[paragraph.block].name(), dom.shape(dom[paragraph.block].parent))
        };
        let mut sizes = HashMap::new();
        for paragraph in paragraphs.iter().filter(|paragraph| paragraph.is_prose()) {
            *sizes.entry(style(paragraph)).or_insert(0) += paragraph.size;
        }
        let most = sizes.values().copied().max().unwrap_or(0);
        let is_body =
            |paragraph: &Paragraph| paragraph.is_prose() && sizes[&style(paragraph)] * 3 > most;
        let start = paragraphs.iter().position(is_body).unwrap_or(0);
        let end = paragraphs.iter().rposition(is_body).map_or(paragraphs.len(), |last| last + 1);

        let mut holds_body = vec![false; dom.len()];
        for paragraph in paragraphs.iter().filter(|paragraph| is_body(paragraph)) {
            holds_body[paragraph.block] = true;
        }
        for id in dom.subtree(root).rev() {
            holds_body[dom[id].parent] |= holds_body[id];
        }
        Outline { dom, stats, paragraphs, root, body: start..end, holds_body }
    }

    pub(crate) fn before_body(&self) -> &[Paragraph] {
        &self.paragraphs[..self.body.start]
    }

    pub(crate) fn last_of_body(&self) -> Option<&Paragraph> {
        self.paragraphs[self.body.clone()].last()
    }

    pub(crate) fn is_body(&self, paragraph: &Paragraph) -> bool {
        paragraph.is_prose() && self.holds_body[paragraph.block]
    }

    /// The outermost boxes that have text, but none of the body, and no note, code, table or quotation.
    pub(crate) fn insets(&self) -> impl Iterator<Item = Id> {
        let dom = self.dom;
        dom.subtree(self.root).filter(move |&id| {
            let tag = dom[id].name();
            let is_custom = tag.contains('-');
            (is_custom || matches!(tag, "article" | "center" | "div" | "figure" | "section"))
                && !self.holds_body[id]
                && self.holds_body[dom[id].parent]
                && self.stats[id].all.code == 0
                && !dom.subtree(id).any(|id| labels::is_note(&dom[id]))
                && self.within(id).iter().any(|paragraph| dom.contains(id, paragraph.block))
                && self.count(id, &["blockquote", "details", "math", "table"]) == 0
        })
    }

    /// How many elements in `id` have one of `tags`.
    pub(crate) fn count(&self, id: Id, tags: &[&str]) -> usize {
        self.dom.subtree(id).filter(|&id| tags.contains(&self.dom[id].name())).count()
    }

    /// The paragraphs that start in `id`.
    pub(crate) fn within(&self, id: Id) -> &[Paragraph] {
        let nodes = self.dom.subtree(id);
        let first_from = |id| self.paragraphs.partition_point(|other| other.nodes.start < id);
        &self.paragraphs[first_from(nodes.start)..first_from(nodes.end)]
    }

    /// How much of the text in `id` is selected.
    pub(crate) fn size(&self, id: Id) -> usize {
        self.within(id).iter().map(|paragraph| paragraph.size).sum()
    }
}
