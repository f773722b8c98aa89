//! Parsing HTML as a browser does, within limits.
//!
//! html5ever takes time in proportion to the nesting for every tag, and misnested tags can
//! multiply. The ready-made trees cannot be measured while they grow, so this one is our own.

use std::{
    borrow::Cow,
    cell::{Cell, Ref, RefCell},
    mem,
    time::{Duration, Instant},
};

use html5ever::{
    Attribute, ParseOpts, QualName,
    interface::{ElementFlags, NodeOrText, QuirksMode, TreeSink},
    tendril::{StrTendril, TendrilSink},
};

use crate::{
    cancel::Cancel,
    error::{Error, Result},
};

/// A page that is past any of these limits is refused.
const MAX_NESTING: usize = 2000;
const MAX_NODES: usize = 2_000_000;
const MAX_ATTRIBUTES: usize = 4_000_000;
/// How often the parser may look back at an open element, which takes about a second in all.
const MAX_LOOKUPS: usize = 200_000_000;
/// The last resort, for work that the tree does not see: a tag with a million attributes.
const MAX_TIME: Duration = Duration::from_secs(10);
/// How many bytes are parsed between checks of the limits.
const STEP: usize = 1024;

/// A node of the tree as the parser leaves it. The document is node 0.
#[derive(Default)]
pub(crate) struct Parsed {
    /// `None` for text, and for a comment, whose text is not kept.
    pub name: Option<QualName>,
    pub attributes: Vec<Attribute>,
    pub text: StrTendril,
    pub children: Vec<usize>,
    parent: Option<usize>,
    depth: usize,
}

pub(crate) fn parse(mut html: &str, cancel: Cancel<'_>) -> Result<Vec<Parsed>> {
    let mut options = ParseOpts::default();
    // Some forums put every post in a `<noscript>`.
    options.tree_builder.scripting_enabled = false;
    // The decoder has removed the mark, and the parser would look for one in every step.
    options.tokenizer.discard_bom = false;
    let tree = Tree { nodes: RefCell::new(vec![Parsed::default()]), ..Tree::default() };
    let mut parser = html5ever::parse_document(&tree, options);
    let deadline = Instant::now() + MAX_TIME;
    while !html.is_empty() {
        cancel.check()?;
        let (step, rest) = html.split_at(html.floor_char_boundary(STEP));
        parser.process(step.into());
        html = rest;
        let excess = if tree.deepest.get() > MAX_NESTING {
            format!("nests elements more than {MAX_NESTING} deep")
        } else if tree.nodes.borrow().len() > MAX_NODES {
            format!("has more than {MAX_NODES} elements and pieces of text")
        } else if tree.attributes.get() > MAX_ATTRIBUTES {
            format!("has more than {MAX_ATTRIBUTES} attributes")
        } else if tree.lookups.get() > MAX_LOOKUPS {
            "has too many tags for how deeply they are nested".into()
        } else if Instant::now() > deadline {
            format!("takes more than {MAX_TIME:?} to parse")
        } else {
            continue;
        };
        return Err(Error::limit(format!("The page {excess}. Use format=raw for its source.")));
    }
    parser.finish();
    Ok(tree.nodes.into_inner())
}

#[derive(Default)]
struct Tree {
    nodes: RefCell<Vec<Parsed>>,
    /// The greatest depth at which a node has been put.
    deepest: Cell<usize>,
    /// How many attributes the parser has made, counting each copy.
    attributes: Cell<usize>,
    /// How often the parser has asked for the name of an open element.
    lookups: Cell<usize>,
}

impl Tree {
    fn add(&self, node: Parsed) -> usize {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        nodes.len() - 1
    }

    /// A node's parent, and its place there.
    fn place(&self, id: usize) -> Option<(usize, usize)> {
        let nodes = self.nodes.borrow();
        let parent = nodes[id].parent?;
        // The parser only moves nodes that are still open, and those are at the end.
        Some((parent, nodes[parent].children.iter().rposition(|&child| child == id)?))
    }

    fn insert(&self, parent: usize, at: usize, child: NodeOrText<usize>) {
        let id = match child {
            NodeOrText::AppendNode(id) => id,
            NodeOrText::AppendText(text) => {
                let mut nodes = self.nodes.borrow_mut();
                let before = nodes[parent].children[..at].last().copied();
                if let Some(before) = before.filter(|&id| nodes[id].name.is_none()) {
                    return nodes[before].text.push_tendril(&text);
                }
                drop(nodes);
                self.add(Parsed { text, ..Parsed::default() })
            }
        };
        let mut nodes = self.nodes.borrow_mut();
        nodes[parent].children.insert(at, id);
        nodes[id].parent = Some(parent);
        nodes[id].depth = nodes[parent].depth + 1;
        self.deepest.update(|deepest| deepest.max(nodes[id].depth));
    }
}

impl TreeSink for &Tree {
    type Handle = usize;
    type Output = ();
    type ElemName<'a>
        = Ref<'a, QualName>
    where
        Self: 'a;

    fn get_document(&self) -> usize {
        0
    }

    fn get_template_contents(&self, template: &usize) -> usize {
        *template
    }

    fn same_node(&self, a: &usize, b: &usize) -> bool {
        a == b
    }

    fn elem_name<'a>(&'a self, id: &'a usize) -> Ref<'a, QualName> {
        self.lookups.update(|lookups| lookups + 1);
        Ref::map(self.nodes.borrow(), |nodes| {
            nodes[*id].name.as_ref().expect("the parser asks only for the names of elements")
        })
    }

    fn create_element(&self, name: QualName, attributes: Vec<Attribute>, _: ElementFlags) -> usize {
        self.attributes.update(|count| count + attributes.len());
        // One step can copy enough of them to exhaust memory before the limits are checked.
        let attributes =
            if self.attributes.get() > MAX_ATTRIBUTES { Vec::new() } else { attributes };
        self.add(Parsed { name: Some(name), attributes, ..Parsed::default() })
    }

    fn create_comment(&self, _: StrTendril) -> usize {
        self.add(Parsed::default())
    }

    fn create_pi(&self, _: StrTendril, _: StrTendril) -> usize {
        self.add(Parsed::default())
    }

    fn append(&self, parent: &usize, child: NodeOrText<usize>) {
        let end = self.nodes.borrow()[*parent].children.len();
        self.insert(*parent, end, child);
    }

    fn append_before_sibling(&self, sibling: &usize, child: NodeOrText<usize>) {
        if let NodeOrText::AppendNode(id) = &child {
            self.remove_from_parent(id);
        }
        if let Some((parent, at)) = self.place(*sibling) {
            self.insert(parent, at, child);
        }
    }

    fn append_based_on_parent_node(&self, table: &usize, other: &usize, child: NodeOrText<usize>) {
        match self.place(*table) {
            Some(_) => self.append_before_sibling(table, child),
            None => self.append(other, child),
        }
    }

    fn remove_from_parent(&self, id: &usize) {
        if let Some((parent, at)) = self.place(*id) {
            let mut nodes = self.nodes.borrow_mut();
            nodes[parent].children.remove(at);
            nodes[*id].parent = None;
        }
    }

    fn reparent_children(&self, from: &usize, to: &usize) {
        let children = mem::take(&mut self.nodes.borrow_mut()[*from].children);
        for child in children {
            self.append(to, NodeOrText::AppendNode(child));
        }
    }

    // None of these changes the text of a page.
    fn add_attrs_if_missing(&self, _: &usize, _: Vec<Attribute>) {}
    fn append_doctype_to_document(&self, _: StrTendril, _: StrTendril, _: StrTendril) {}
    fn parse_error(&self, _: Cow<'static, str>) {}
    fn set_quirks_mode(&self, _: QuirksMode) {}
    fn finish(self) {}
}
