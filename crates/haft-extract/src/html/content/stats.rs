//! How much text of each kind every element holds, and what the element is for.

use std::{
    collections::HashSet,
    ops::{AddAssign, Index},
};

use super::{
    headline::{self, Headline},
    labels,
    vocabulary::Label,
};
use crate::html::dom::{Dom, Id, ROOT};

/// A block with this much text of its own reads as a sentence, and not as a label.
pub(crate) const MIN_SENTENCE: usize = 60;
/// Less prose than this is a blurb, and not an article.
pub(crate) const MIN_ARTICLE: usize = 250;

/// How many nodes into a table its first header may be, and into a heading its first word.
const HEADER_WITHIN: usize = 12;
const FIRST_WORD_WITHIN: usize = 16;

/// Amounts of text, in bytes other than white space. Bytes suit all scripts about equally, since
/// those that say more with a character also take more bytes for one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TextSize {
    pub text: usize,
    /// The part of `text` that is in links, other than in the middle of a sentence.
    pub links: usize,
    /// The part of `text` that is in sentences, code and cells.
    pub prose: usize,
    /// The part of `text` that is code, or a term being defined.
    pub code: usize,
}

impl AddAssign for TextSize {
    fn add_assign(&mut self, other: TextSize) {
        self.text += other.text;
        self.links += other.links;
        self.prose += other.prose;
        self.code += other.code;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct NodeStats {
    pub label: Label,
    /// Everything inside the node.
    pub all: TextSize,
    /// The same, less whatever is in a labelled descendant.
    pub unlabelled: TextSize,
    /// Whether the node is part of a sentence, a heading, code or a table of data, which would
    /// have a hole without it.
    pub within_text: bool,
}

pub(crate) struct PageStats {
    /// By the id of each node.
    nodes: Vec<NodeStats>,
    /// What the page marks as its main part, or else the root.
    pub main: Id,
    /// The heading that names the page.
    pub headline: Option<Id>,
    /// The same, if the title bears it out.
    pub sure_headline: Option<Id>,
}

impl PageStats {
    pub(crate) fn new(dom: &Dom) -> PageStats {
        let mut stats =
            PageStats { nodes: measure(dom), main: ROOT, headline: None, sure_headline: None };
        for id in (1..dom.len()).rev() {
            let all = stats[id].all;
            stats.nodes[dom[id].parent].all += all;
        }
        let mains = (0..dom.len()).filter(|&id| labels::is_main(&dom[id]));
        let main = mains.max_by_key(|&id| stats[id].all.text);
        stats.main = main.filter(|&id| stats[id].all.text > 0).unwrap_or(ROOT);
        if let Some(Headline { id, matches_title }) = headline::find(dom, |id| stats[id].all.text) {
            stats.headline = Some(id);
            stats.sure_headline = matches_title.then_some(id);
        }
        stats.mark_as_content(dom, stats.main);
        stats
    }

    /// Takes `id` for content, whatever the labels on it and around it say.
    pub(crate) fn mark_as_content(&mut self, dom: &Dom, id: Id) {
        for id in dom.ancestors(id) {
            self.nodes[id].label = Label::None;
        }
        for (id, nodes) in self.nodes.iter_mut().enumerate() {
            nodes.unlabelled = if dom[id].is_text() { nodes.all } else { TextSize::default() };
        }
        for id in (1..dom.len()).rev() {
            if let NodeStats { label: Label::None, unlabelled, .. } = self[id] {
                self.nodes[dom[id].parent].unlabelled += unlabelled;
            }
        }
    }

    /// Disregards, inside `scope`, the class names that `core` and the boxes around it have. A page
    /// builder calls every box a widget, and then the word says nothing.
    pub(crate) fn ignore_names_around(&mut self, dom: &Dom, core: Id, scope: Id) {
        let names = dom.ancestors(core).flat_map(|id| labels::names(&dom[id]));
        let ignored: HashSet<&str> = names.collect();
        for id in dom.subtree(scope) {
            let label = &mut self.nodes[id].label;
            let is_weak =
                matches!(label, Label::Introduction | Label::Peripheral | Label::Boilerplate);
            if is_weak && labels::names(&dom[id]).any(|name| ignored.contains(name)) {
                *label = labels::label(&dom[id], true, &ignored).min(*label);
            }
        }
        self.mark_as_content(dom, core);
    }
}

impl Index<Id> for PageStats {
    type Output = NodeStats;

    fn index(&self, id: Id) -> &NodeStats {
        &self.nodes[id]
    }
}

/// Where a node is.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The nearest block around the node, or the node if it is one.
    block: Id,
    in_link: bool,
    in_code: bool,
    in_section: bool,
    /// In a quotation, or in a table that has headers.
    in_quote_or_table: bool,
}

/// Whether `block` is a heading or a term whose words start in `button`, as an accordion's do.
fn is_whole_title(dom: &Dom, button: Id, block: Id) -> bool {
    let first =
        || dom.subtree(block).take(FIRST_WORD_WITHIN).find(|&id| !dom[id].text.trim().is_empty());
    (dom[block].heading_level().is_some() || matches!(dom[block].name(), "dt" | "summary"))
        && first().is_some_and(|text| dom.contains(button, text))
}

/// Labels each element, and measures each piece of text.
fn measure(dom: &Dom) -> Vec<NodeStats> {
    let mut nodes = vec![NodeStats::default(); dom.len()];
    let mut contexts = vec![Context::default(); dom.len()];
    // For each block, its own text outside links, and inside them.
    let mut own_plain = vec![0; dom.len()];
    let mut own_linked = vec![0; dom.len()];
    for id in 1..dom.len() {
        let node = &dom[id];
        let outer = contexts[node.parent];
        let context = Context {
            block: if node.is_block() { id } else { outer.block },
            in_link: outer.in_link || node.is_link(),
            in_code: outer.in_code || matches!(node.name(), "pre" | "code" | "tt" | "dt"),
            in_section: outer.in_section
                || labels::is_main(node)
                || matches!(node.name(), "article" | "section" | "blockquote"),
            in_quote_or_table: outer.in_quote_or_table
                || node.name() == "blockquote"
                || (node.name() == "table"
                    && dom.subtree(id).take(HEADER_WITHIN).any(|id| dom[id].name() == "th")),
        };
        contexts[id] = context;
        // Highlighters have their own uses for `comment` and `meta`.
        if !outer.in_code || node.name() == "button" {
            nodes[id].label = labels::label(node, outer.in_section, &HashSet::new());
        }
        if node.name() == "button" && is_whole_title(dom, id, outer.block) {
            for id in [id, outer.block] {
                if nodes[id].label != Label::Hidden {
                    nodes[id].label = Label::None;
                }
            }
        }
        nodes[id].within_text = outer.in_quote_or_table;
        nodes[id].all.text = node.text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
        let own = if context.in_link { &mut own_linked } else { &mut own_plain };
        own[context.block] += nodes[id].all.text;
    }
    for (id, (nodes, context)) in nodes.iter_mut().zip(contexts).enumerate() {
        let plain = own_plain[context.block];
        let linked = own_linked[context.block];
        let is_sentence = plain + linked >= MIN_SENTENCE && plain * 2 > linked;
        let is_data = context.in_code || matches!(dom[context.block].name(), "td" | "th");
        let text = nodes.all.text;
        let share = |counts: bool| if counts { text } else { 0 };
        nodes.all = TextSize {
            text,
            links: share(context.in_link && !is_sentence),
            prose: share(is_sentence || (is_data && !context.in_link)),
            code: share(context.in_code),
        };
        let block = &dom[context.block];
        let is_running = block.heading_level().is_some()
            || (is_sentence && matches!(block.name(), "p" | "li" | "dd"));
        let is_cell = matches!(block.name(), "tr" | "td" | "th");
        nodes.within_text |= if id == context.block { is_cell } else { is_running };
    }
    nodes
}
