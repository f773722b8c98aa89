//! A page's text as a reader meets it: one paragraph after another.

use std::ops::Range;

use super::stats::{MIN_SENTENCE, PageStats};
use crate::html::dom::{Dom, Id};

/// A run of text that no block interrupts. A heading, an item and a cell are each one too.
pub(crate) struct Paragraph {
    /// The nearest block around it.
    pub block: Id,
    /// From its first piece of text to its last.
    pub nodes: Range<Id>,
    /// With each run of white space as one space, and none at the ends.
    pub text: String,
    /// Its bytes other than white space, and how many of those are in links and in italics.
    pub size: usize,
    pub linked: usize,
    pub italic: usize,
    pub is_heading: bool,
    /// Whether it is in a table, a list, a quotation or code.
    pub is_structured: bool,
}

impl Paragraph {
    pub(crate) fn is_prose(&self) -> bool {
        self.size >= MIN_SENTENCE && self.linked * 3 < self.size * 2
    }

    /// Whether it stands alone, and is not a heading.
    pub(crate) fn is_plain(&self) -> bool {
        !self.is_heading && !self.is_structured
    }

    pub(crate) fn has_address(&self) -> bool {
        self.text.contains("://")
    }

    /// Whether `test` holds of its text in lower case.
    pub(crate) fn says(&self, test: fn(&str) -> bool) -> bool {
        test(&self.text.to_lowercase())
    }

    pub(crate) fn ends_sentence(&self) -> bool {
        let text = self.text.trim_end_matches(['"', '\'', '”', '“', '’', '»', '«', ')', ' ']);
        text.ends_with(['.', '!', '?', '…', '。', '！', '？', '؟', '।'])
    }
}

/// What a node is inside of.
#[derive(Clone, Copy, Default)]
struct Context {
    block: Id,
    is_linked: bool,
    is_italic: bool,
    is_structured: bool,
}

/// The paragraphs in `root` that are made of the text that `keeps` picks.
pub(crate) fn split(
    dom: &Dom,
    stats: &PageStats,
    root: Id,
    keeps: impl Fn(Id) -> bool,
) -> Vec<Paragraph> {
    let mut paragraphs: Vec<Paragraph> = Vec::new();
    let mut contexts = vec![Context { block: root, ..Context::default() }; dom.len()];
    for id in dom.subtree(root).skip(1) {
        let node = &dom[id];
        let outer = contexts[node.parent];
        let context = Context {
            block: if node.is_block() { id } else { outer.block },
            // A link within the page, such as a heading's to itself, leads to nothing else.
            is_linked: outer.is_linked
                || (node.is_link() && !node.attribute_prefix("href").starts_with('#')),
            is_italic: outer.is_italic || matches!(node.name(), "em" | "i" | "small"),
            is_structured: outer.is_structured
                || matches!(node.name(), "blockquote" | "dl" | "li" | "pre" | "table"),
        };
        contexts[id] = context;
        if !(node.is_text() || node.name() == "br") || !keeps(id) {
            continue;
        }
        let size = stats[id].all.text;
        if size > 0 && paragraphs.last().is_none_or(|last| last.block != context.block) {
            paragraphs.push(Paragraph {
                block: context.block,
                nodes: id..id,
                text: String::new(),
                size: 0,
                linked: 0,
                italic: 0,
                is_heading: dom[context.block].heading_level().is_some(),
                is_structured: context.is_structured,
            });
        }
        let Some(paragraph) = paragraphs.last_mut() else { continue };
        if size == 0 {
            paragraph.text.push(' ');
            continue;
        }
        paragraph.text.push_str(&node.text);
        paragraph.nodes.end = id + 1;
        paragraph.size += size;
        paragraph.linked += if context.is_linked { size } else { 0 };
        paragraph.italic += if context.is_italic { size } else { 0 };
    }
    for paragraph in &mut paragraphs {
        paragraph.text = paragraph.text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    paragraphs.retain(|paragraph| !paragraph.text.is_empty());
    paragraphs
}
