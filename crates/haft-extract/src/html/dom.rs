//! A page's elements and text, as one list in document order.
//!
//! A node's descendants are the nodes that directly follow it. So a loop forwards meets parents
//! before their children, a loop backwards meets children first, and neither needs a stack.

use std::{
    iter, mem,
    ops::{Index, Range},
};

use html5ever::{Attribute, LocalName, tendril::StrTendril};

use super::{metadata::Metadata, parse::Parsed};

/// Elements below this depth become siblings, as in browsers. It bounds recursion over a [`Dom`].
const MAX_DEPTH: usize = 200;

/// How many bytes of an attribute [`Node::attribute_prefix`] gives.
const MAX_ATTRIBUTE_PREFIX: usize = 256;

/// A node's place in its [`Dom`].
pub(crate) type Id = usize;

/// An element's tag, and its first class less any number.
pub(crate) type Shape<'a> = (&'a str, &'a str);

pub(crate) const ROOT: Id = 0;

#[derive(Default)]
pub(crate) struct Dom {
    /// In document order, from [`ROOT`].
    nodes: Vec<Node>,
    pub metadata: Metadata,
}

#[derive(Default)]
pub(crate) struct Node {
    name: LocalName,
    attributes: Vec<Attribute>,
    /// Empty for an element.
    pub text: StrTendril,
    /// Always less than the node's own id, except that the root is its own parent.
    pub parent: Id,
    /// The first node that is not inside this one.
    end: Id,
}

impl Dom {
    /// Keeps what a reader could see of `parsed`.
    pub(crate) fn new(mut parsed: Vec<Parsed>) -> Dom {
        let mut dom = Dom { nodes: vec![Node::default()], ..Dom::default() };
        let mut pending: Vec<_> = parsed[0].children.iter().rev().map(|&i| (i, ROOT, 1)).collect();
        while let Some((index, parent, depth)) = pending.pop() {
            let Parsed { name, attributes, text, children, .. } = mem::take(&mut parsed[index]);
            let name = name.map(|name| name.local).unwrap_or_default();
            let mut node = Node { name, attributes, text, parent, end: dom.len() + 1 };
            node.take_name_from_role();
            let text = children.first().map_or("", |&child| &parsed[child].text);
            dom.metadata.record(node.name(), |name| node.attribute(name), text);
            if !node.is_readable() {
                continue;
            }
            let (parent, depth) =
                if depth < MAX_DEPTH { (dom.len(), depth + 1) } else { (parent, depth) };
            // Of a drawing, only its label can be read.
            let children = if node.name() == "svg" { Vec::new() } else { children };
            pending.extend(children.into_iter().rev().map(|child| (child, parent, depth)));
            dom.nodes.push(node);
        }
        for id in (1..dom.len()).rev() {
            let Node { parent, end, .. } = dom[id];
            dom.nodes[parent].end = dom[parent].end.max(end);
        }
        dom
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// `id` and everything inside it.
    pub(crate) fn subtree(&self, id: Id) -> Range<Id> {
        id..self[id].end
    }

    pub(crate) fn contains(&self, outer: Id, inner: Id) -> bool {
        self.subtree(outer).contains(&inner)
    }

    pub(crate) fn children(&self, id: Id) -> impl Iterator<Item = Id> {
        let inside = move |child: Id| (child < self[id].end).then_some(child);
        iter::successors(inside(id + 1), move |&child| inside(self[child].end))
    }

    /// `id`, its parent and so on, up to the root.
    pub(crate) fn ancestors(&self, id: Id) -> impl Iterator<Item = Id> {
        iter::successors(Some(id), |&id| (id != ROOT).then(|| self[id].parent))
    }

    /// The smallest node that holds both `a` and `b`.
    pub(crate) fn common_ancestor(&self, a: Id, b: Id) -> Id {
        self.ancestors(a).find(|&id| self.contains(id, b)).unwrap_or(ROOT)
    }

    /// What elements that were made from one template have in common.
    pub(crate) fn shape(&self, id: Id) -> Shape<'_> {
        let class = self[id].classes().next().unwrap_or_default();
        (self[id].name(), class.trim_end_matches(|c: char| c.is_ascii_digit()))
    }

    pub(crate) fn text(&self, id: Id) -> String {
        self.subtree(id).map(|id| &*self[id].text).collect()
    }
}

impl Index<Id> for Dom {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Node {
    /// The tag, in lower case. Empty for text.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&str> {
        let found = self.attributes.iter().find(|attribute| &*attribute.name.local == name);
        found.map(|attribute| &*attribute.value)
    }

    pub(crate) fn classes(&self) -> impl Iterator<Item = &str> {
        self.attribute_prefix("class").split_ascii_whitespace()
    }

    /// The start of an attribute, or nothing. The parser shares one value among all the copies of
    /// a misnested element, so reading each to its end could take quadratic time.
    pub(crate) fn attribute_prefix(&self, name: &str) -> &str {
        let value = self.attribute(name).unwrap_or_default();
        &value[..value.floor_char_boundary(MAX_ATTRIBUTE_PREFIX)]
    }

    pub(crate) fn is_text(&self) -> bool {
        !self.text.is_empty()
    }

    pub(crate) fn is_link(&self) -> bool {
        self.name() == "a" && self.attribute("href").is_some()
    }

    pub(crate) fn heading_level(&self) -> Option<usize> {
        match self.name().as_bytes() {
            [b'h', level @ b'1'..=b'6'] => Some(usize::from(level - b'0')),
            _ => None,
        }
    }

    /// Whether the element stands on lines of its own.
    #[rustfmt::skip]
    pub(crate) fn is_block(&self) -> bool {
        self.heading_level().is_some() || matches!(self.name(),
            "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "header" | "hgroup" | "hr" | "legend" | "li" | "main" | "menu"
            | "nav" | "ol" | "p" | "pre" | "section" | "summary" | "table" | "tbody" | "td"
            | "tfoot" | "th" | "thead" | "tr" | "ul" | "xmp")
    }

    /// Makes a table of plain boxes the same as any other.
    fn take_name_from_role(&mut self) {
        if matches!(self.name(), "div" | "span") {
            self.name = LocalName::from(match self.attribute_prefix("role") {
                "table" | "grid" => "table",
                "row" => "tr",
                "cell" | "gridcell" => "td",
                "columnheader" | "rowheader" => "th",
                _ => return,
            });
        }
    }

    #[rustfmt::skip]
    fn is_readable(&self) -> bool {
        match self.name() {
            "" => !self.text.is_empty(),
            // With this attribute, it is content that was rendered on the server.
            "template" => self.attribute("shadowrootmode").is_some(),
            "annotation" => self.attribute_prefix("encoding").ends_with("tex"),
            "svg" => self.attribute("aria-label").is_some(),
            "audio" | "base" | "canvas" | "datalist" | "iframe" | "link" | "meta"
            | "noembed" | "noframes" | "script" | "select" | "style" | "title"
            | "video" => false,
            _ => true,
        }
    }
}
