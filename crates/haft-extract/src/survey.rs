//! How much text of each kind every element holds, and what the element is for.

use std::ops::{AddAssign, Index};

use crate::{
    dom::{Dom, Id, ROOT},
    labels::{self, Label},
};

/// A block with this much text of its own reads as a sentence, and not as a label.
const SENTENCE: usize = 60;

/// Only so much is compared in the search for the headline, which would otherwise be quadratic:
/// bytes of the title, headings, and words of each heading.
const MAX_TITLE_BYTES: usize = 1024;
const MAX_HEADINGS: usize = 20;
const MAX_HEADING_WORDS: usize = 50;

/// How many nodes into a table its first header may be, and into a heading its first word.
const HEADER_WITHIN: usize = 12;
const FIRST_WORD_WITHIN: usize = 16;

/// Amounts of text, in bytes other than white space. Bytes suit all scripts about equally, since
/// those that say more with a character also take more bytes for one.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Amount {
    pub text: usize,
    /// The part of `text` that is in links, other than in the middle of a sentence.
    pub links: usize,
    /// The part of `text` that is in sentences, code and cells.
    pub prose: usize,
    /// The part of `text` that is code, or a term being defined.
    pub code: usize,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Amount) {
        self.text += other.text;
        self.links += other.links;
        self.prose += other.prose;
        self.code += other.code;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    pub label: Label,
    /// Everything inside the node.
    pub all: Amount,
    /// The same, less whatever is in a labelled descendant.
    pub bare: Amount,
    /// Whether the node is part of a sentence, a heading, code or a table of data, which would
    /// have a hole without it.
    pub within_text: bool,
}

pub(crate) struct Survey {
    /// By the id of each node.
    facts: Vec<Facts>,
    /// What the page marks as its main part, or else the root.
    pub main: Id,
    /// The heading that names the page.
    pub headline: Option<Id>,
}

impl Survey {
    pub(crate) fn new(dom: &Dom) -> Survey {
        let mut survey = Survey { facts: measure(dom), main: ROOT, headline: None };
        for id in (1..dom.len()).rev() {
            let all = survey[id].all;
            survey.facts[dom[id].parent].all += all;
        }
        let mains = (0..dom.len()).filter(|&id| labels::is_main(&dom[id]));
        let main = mains.max_by_key(|&id| survey[id].all.text);
        survey.main = main.filter(|&id| survey[id].all.text > 0).unwrap_or(ROOT);
        survey.headline = survey.find_headline(dom);
        survey.vouch_for(dom, survey.main);
        survey
    }

    /// Takes `id` for content, whatever the labels on it and around it say.
    pub(crate) fn vouch_for(&mut self, dom: &Dom, id: Id) {
        for id in dom.lineage(id) {
            self.facts[id].label = Label::None;
        }
        for (id, facts) in self.facts.iter_mut().enumerate() {
            facts.bare = if dom[id].is_text() { facts.all } else { Amount::default() };
        }
        for id in (1..dom.len()).rev() {
            if let Facts { label: Label::None, bare, .. } = self[id] {
                self.facts[dom[id].parent].bare += bare;
            }
        }
    }

    /// The first of the `<h1>`s that share the most words with the title.
    fn find_headline(&self, dom: &Dom) -> Option<Id> {
        let title = dom.title.as_deref().unwrap_or_default();
        let title = &title[..title.floor_char_boundary(MAX_TITLE_BYTES)];
        let headings = (0..dom.len()).filter(|&id| dom[id].name() == "h1" && self[id].all.text > 0);
        headings.take(MAX_HEADINGS).min_by_key(|&id| {
            let text = dom.text(id);
            let shared =
                text.split_whitespace().take(MAX_HEADING_WORDS).filter(|word| title.contains(word));
            std::cmp::Reverse(shared.count())
        })
    }
}

impl Index<Id> for Survey {
    type Output = Facts;

    fn index(&self, id: Id) -> &Facts {
        &self.facts[id]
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
    in_exhibit: bool,
}

/// Whether `block` is a heading or a term whose words start in `button`, as an accordion's do.
fn is_whole_title(dom: &Dom, button: Id, block: Id) -> bool {
    let first =
        || dom.subtree(block).take(FIRST_WORD_WITHIN).find(|&id| !dom[id].text.trim().is_empty());
    (dom[block].heading_level().is_some() || matches!(dom[block].name(), "dt" | "summary"))
        && first().is_some_and(|text| dom.contains(button, text))
}

/// Labels each element, and measures each piece of text.
fn measure(dom: &Dom) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); dom.len()];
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
            in_exhibit: outer.in_exhibit
                || node.name() == "blockquote"
                || (node.name() == "table"
                    && dom.subtree(id).take(HEADER_WITHIN).any(|id| dom[id].name() == "th")),
        };
        contexts[id] = context;
        // Highlighters have their own uses for `comment` and `meta`.
        if !outer.in_code || node.name() == "button" {
            facts[id].label = labels::label(node, outer.in_section);
        }
        if node.name() == "button" && is_whole_title(dom, id, outer.block) {
            for id in [id, outer.block] {
                if facts[id].label != Label::Hidden {
                    facts[id].label = Label::None;
                }
            }
        }
        facts[id].within_text = outer.in_exhibit;
        facts[id].all.text = node.text.bytes().filter(|byte| !byte.is_ascii_whitespace()).count();
        let own = if context.in_link { &mut own_linked } else { &mut own_plain };
        own[context.block] += facts[id].all.text;
    }
    for (id, (facts, context)) in facts.iter_mut().zip(contexts).enumerate() {
        let plain = own_plain[context.block];
        let linked = own_linked[context.block];
        let is_sentence = plain + linked >= SENTENCE && plain * 2 > linked;
        let is_data = context.in_code || matches!(dom[context.block].name(), "td" | "th");
        let text = facts.all.text;
        let share = |counts: bool| if counts { text } else { 0 };
        facts.all = Amount {
            text,
            links: share(context.in_link && !is_sentence),
            prose: share(is_sentence || (is_data && !context.in_link)),
            code: share(context.in_code),
        };
        let block = &dom[context.block];
        let is_running = block.heading_level().is_some()
            || (is_sentence && matches!(block.name(), "p" | "li" | "dd"));
        let is_cell = matches!(block.name(), "tr" | "td" | "th");
        facts.within_text |= if id == context.block { is_cell } else { is_running };
    }
    facts
}
