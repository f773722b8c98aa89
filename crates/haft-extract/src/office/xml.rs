//! A part's XML, as a tree that borrows from its text.
//!
//! Names are compared without their prefixes. That makes one reader serve both the strict and the
//! transitional namespaces of Office Open XML, and place tells apart the few names that clash.

use std::{borrow::Cow, str::FromStr};

use quick_xml::{
    Reader, XmlVersion,
    escape::resolve_xml_entity,
    events::{BytesRef, Event, attributes::Attributes},
};

use super::{
    failure,
    limits::{MAX_DEPTH, MAX_NODES},
};
use crate::Result;

#[derive(Default)]
pub(super) struct Element<'a> {
    /// Without its prefix.
    pub(super) name: &'a str,
    /// As they are written. Most are never asked for, so they are parsed on demand.
    attributes: &'a str,
    pub(super) nodes: Box<[Node<'a>]>,
}

pub(super) enum Node<'a> {
    Element(Element<'a>),
    Text(Cow<'a, str>),
}

impl<'a> Element<'a> {
    pub(super) fn children(&self) -> impl Iterator<Item = &Element<'a>> {
        self.nodes.iter().filter_map(|node| match node {
            Node::Element(element) => Some(element),
            Node::Text(_) => None,
        })
    }

    pub(super) fn children_named(&self, name: &str) -> impl Iterator<Item = &Element<'a>> {
        self.children().filter(move |child| child.name == name)
    }

    pub(super) fn child(&self, name: &str) -> Option<&Element<'a>> {
        self.children().find(|child| child.name == name)
    }

    /// The element that a path of children's names leads to.
    pub(super) fn at(&self, path: &[&str]) -> Option<&Element<'a>> {
        path.iter().try_fold(self, |element, name| element.child(name))
    }

    /// The first descendant of that name.
    pub(super) fn find(&self, name: &str) -> Option<&Element<'a>> {
        self.children().find_map(|it| if it.name == name { Some(it) } else { it.find(name) })
    }

    /// The descendants of that name, apart from those within one another.
    pub(super) fn find_all(&self, name: &str) -> Vec<&Element<'a>> {
        let mut found = Vec::new();
        for child in self.children() {
            if child.name == name {
                found.push(child);
            } else {
                found.extend(child.find_all(name));
            }
        }
        found
    }

    pub(super) fn attribute(&self, name: &str) -> Option<Cow<'a, str>> {
        self.attribute_where(|key| local_name(key) == name)
    }

    /// The `r:id`, which may stand beside a plain `id`.
    pub(super) fn relationship_id(&self) -> Option<Cow<'a, str>> {
        self.attribute_where(|key| key.ends_with(":id"))
    }

    fn attribute_where(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Cow<'a, str>> {
        let mut attributes = Attributes::new(self.attributes, 0);
        attributes.with_checks(false);
        let found = attributes.map_while(|it| it.ok()).find(|it| is_wanted(it.key.as_ref()))?;
        Some(found.normalized_value(XmlVersion::Implicit1_0).unwrap_or(found.value))
    }

    pub(super) fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.attribute(name)?.trim().parse().ok()
    }

    pub(super) fn flag(&self, name: &str) -> Option<bool> {
        Some(matches!(&*self.attribute(name)?, "1" | "true" | "on"))
    }

    pub(super) fn has(&self, name: &str, value: &str) -> bool {
        self.attribute(name).is_some_and(|found| found == value)
    }

    /// The `val` of a child, which is how Office Open XML writes most properties.
    pub(super) fn property(&self, name: &str) -> Option<Cow<'a, str>> {
        self.child(name)?.attribute("val")
    }

    /// A property that is on if its element is there, unless its `val` says otherwise.
    pub(super) fn switch(&self, name: &str) -> Option<bool> {
        Some(self.child(name)?.flag("val").unwrap_or(true))
    }

    /// All the text within it.
    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        for node in &self.nodes {
            match node {
                Node::Element(element) => text.push_str(&element.text()),
                Node::Text(piece) => text.push_str(piece),
            }
        }
        text
    }
}

/// The root element. Empty text gives an empty element.
pub(super) fn parse(source: &str) -> Result<Element<'_>> {
    stream(source, &mut |_, _| Ok(false))
}

/// Is shown each element as it ends, after its ancestors, which have no children yet. It returns
/// true if it has dealt with the element, which is then left out of the tree.
pub(super) type Visitor<'v, 'a> = dyn FnMut(&[Element<'a>], &Element<'a>) -> Result<bool> + 'v;

/// Like [`parse`], for a part that may be too large to hold as a tree.
pub(super) fn stream<'a>(source: &'a str, visit: &mut Visitor<'_, 'a>) -> Result<Element<'a>> {
    let mut reader = Reader::from_str(source);
    let mut tree = Builder::default();
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().map_err(failure::damaged)?;
        // An event does not lend its text for as long as the source lives.
        let written = source.get(start..reader.buffer_position() as usize).unwrap_or_default();
        match event {
            Event::Start(_) => tree.open(written)?,
            Event::End(_) => tree.close(visit)?,
            Event::Empty(_) => {
                tree.open(written)?;
                tree.close(visit)?;
            }
            Event::Text(_) => tree.add_text(written.into())?,
            Event::CData(data) => tree.add_text(data.into_inner())?,
            Event::GeneralRef(reference) => tree.add_text(resolve(&reference)?)?,
            Event::Eof => return tree.finish(),
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
        }
    }
}

#[derive(Default)]
struct Builder<'a> {
    /// The elements that have not ended, outermost first.
    open: Vec<Element<'a>>,
    /// For each of them, the length of `nodes` and the `count` when it began.
    starts: Vec<(usize, usize)>,
    /// The children of all the open elements.
    nodes: Vec<Node<'a>>,
    /// How many nodes are held, at any depth.
    count: usize,
}

impl<'a> Builder<'a> {
    fn open(&mut self, tag: &'a str) -> Result<()> {
        if self.open.len() == MAX_DEPTH {
            return Err(failure::too_large(format!("elements nested over {MAX_DEPTH} deep")));
        }
        let tag = tag.trim_start_matches('<').trim_end_matches(['/', '>']);
        let name_end = tag.bytes().position(|byte| byte.is_ascii_whitespace());
        let (name, attributes) = tag.split_at(name_end.unwrap_or(tag.len()));
        self.open.push(Element { name: local_name(name), attributes, nodes: Box::default() });
        self.starts.push((self.nodes.len(), self.count));
        Ok(())
    }

    fn close(&mut self, visit: &mut Visitor<'_, 'a>) -> Result<()> {
        let Some((mut element, (start, count))) = self.open.pop().zip(self.starts.pop()) else {
            return Err(failure::damaged("an element ends that never began"));
        };
        element.nodes = self.nodes.drain(start..).collect();
        if element.name == "AlternateContent" {
            // It holds the same thing several times over, the richest form first.
            let first = element.nodes.into_iter().find_map(into_element);
            self.nodes.extend(first.unwrap_or_default().nodes);
        } else if visit(&self.open, &element)? {
            self.count = count;
        } else {
            self.add(Node::Element(element))?;
        }
        Ok(())
    }

    fn add_text(&mut self, text: Cow<'a, str>) -> Result<()> {
        self.add(Node::Text(text))
    }

    fn add(&mut self, node: Node<'a>) -> Result<()> {
        self.count += 1;
        if self.count > MAX_NODES {
            return Err(failure::too_large(format!("over {MAX_NODES} elements in one part")));
        }
        self.nodes.push(node);
        Ok(())
    }

    fn finish(self) -> Result<Element<'a>> {
        if let Some(element) = self.open.last() {
            return Err(failure::damaged(format!("the XML stops inside <{}>", element.name)));
        }
        Ok(self.nodes.into_iter().find_map(into_element).unwrap_or_default())
    }
}

fn into_element(node: Node<'_>) -> Option<Element<'_>> {
    match node {
        Node::Element(element) => Some(element),
        Node::Text(_) => None,
    }
}

fn local_name(name: &str) -> &str {
    name.bytes().position(|byte| byte == b':').map_or(name, |colon| &name[colon + 1..])
}

/// Entities that a file declares for itself are not expanded: no office program writes them.
fn resolve(reference: &BytesRef<'_>) -> Result<Cow<'static, str>> {
    if let Some(character) = reference.resolve_char_ref().map_err(failure::damaged)? {
        return Ok(character.to_string().into());
    }
    let name: &str = reference;
    let text = resolve_xml_entity(name);
    text.map(Cow::from).ok_or_else(|| failure::damaged(format!("&{name}; is not defined")))
}
