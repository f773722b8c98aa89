//! Paragraphs, lists, tables and shapes, which are written alike in every kind of document.

use std::collections::HashMap;

use super::{
    form,
    lists::{List, Lists},
    object::{self, Object},
    styles::{Style, Styles},
};
use crate::{
    Result,
    office::{
        flow::{Flow, HIDDEN_TEXT, Role, TRACKED_CHANGES, describe_comment},
        package::Package,
        paragraph::{Comment, Emphasis, Paragraph, placeholder},
        table::Table,
        xml::{Element, Node},
    },
};

/// The shapes that may stand in a paragraph and hold paragraphs of their own.
const SHAPES: [&str; 13] = [
    "caption",
    "circle",
    "connector",
    "custom-shape",
    "ellipse",
    "g",
    "line",
    "measure",
    "path",
    "polygon",
    "polyline",
    "rect",
    "regular-polygon",
];

pub(super) struct Reader<'a> {
    package: &'a Package<'a>,
    pub(super) styles: Styles,
    pub(super) flow: Flow,
    lists: Lists,
    /// What the controls of its forms show, by their ids.
    controls: HashMap<String, String>,
}

/// A paragraph that is being read.
#[derive(Default)]
struct Open {
    paragraph: Paragraph,
    /// Whether white space in the XML would count here. A run of it is one space.
    takes_space: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(package: &'a Package<'a>, styles: Styles) -> Reader<'a> {
        Reader {
            package,
            styles,
            flow: Flow::default(),
            lists: Lists::default(),
            controls: HashMap::new(),
        }
    }

    pub(super) fn aside(&mut self, element: &Element<'_>) -> Result<String> {
        let outer = self.flow.begin_aside();
        self.blocks(element)?;
        Ok(self.flow.end_aside(outer))
    }

    pub(super) fn blocks(&mut self, parent: &Element<'_>) -> Result<()> {
        parent.children().try_for_each(|element| self.block(element))
    }

    pub(super) fn block(&mut self, element: &Element<'_>) -> Result<()> {
        match element.name {
            "p" | "h" => self.paragraph(element, None)?,
            "list" => self.list(element, None)?,
            "table" => self.table(element)?,
            "soft-page-break" => self.flow.pager.layout_break(),
            "tracked-changes" if element.children().next().is_some() => {
                self.flow.remarks.insert(TRACKED_CHANGES);
            }
            "forms" => self.controls.extend(form::values(element)),
            "annotation" => {
                let comment = self.comment(element)?;
                self.flow.add_block(describe_comment(None, &comment.author, &comment.text));
            }
            _ if element.has("class", "page-number") => {}
            "frame" if element.has("class", "title") => {
                let mut title = Open::default();
                for line in element.find_all("p") {
                    self.inline(line, &mut title, Style::default())?;
                    self.characters(" ", &mut title, Style::default())?;
                }
                let role = Role { heading: Some(1), ..Role::default() };
                self.flow.add_paragraph(title.paragraph, role)?;
            }
            "frame" => {
                let mut paragraph = Paragraph::default();
                self.frame(element, &mut paragraph)?;
                self.flow.add_paragraph(paragraph, Role::default())?;
            }
            _ => self.blocks(element)?,
        }
        Ok(())
    }

    /// `item` is the role that a list gives it, if it is in one.
    fn paragraph(&mut self, element: &Element<'_>, item: Option<Role>) -> Result<()> {
        let style = self.styles.of(element, "paragraph");
        if style.starts_page == Some(true) {
            self.flow.pager.start_page();
        }
        self.flow.pager.begin_paragraph();
        let mut open = Open::default();
        self.inline(element, &mut open, style)?;

        let is_in_list = item.is_some();
        let mut role = Role { heading: style.heading, ..item.unwrap_or_default() };
        if element.name == "h" {
            let level = element.number("outline-level").unwrap_or(1);
            role.heading = Some(level);
            let is_unnumbered = element.flag("is-list-header").or(style.is_unnumbered);
            if !is_in_list && is_unnumbered != Some(true) {
                role.label = self.lists.next_heading(element, level, &self.styles);
            }
        }
        self.flow.add_paragraph(open.paragraph, role)?;
        if style.ends_page == Some(true) {
            self.flow.pager.force_break();
        }
        Ok(())
    }

    fn list(&mut self, element: &Element<'_>, outer: Option<&List>) -> Result<()> {
        self.flow.budget.spend_on_items(1)?;
        let list = self.lists.open(element, outer);
        for item in element.children() {
            // Only an item's first paragraph has a label, and a list's header has none.
            let mut is_labelled = item.name == "list-item";
            for child in item.children() {
                match child.name {
                    "p" | "h" => {
                        let mut role = Role { depth: list.depth, ..Role::default() };
                        if is_labelled {
                            role.label = Some(self.lists.next(&list, item, &self.styles));
                        }
                        is_labelled = false;
                        self.paragraph(child, Some(role))?;
                    }
                    "list" => self.list(child, Some(&list))?,
                    _ => self.block(child)?,
                }
            }
        }
        Ok(())
    }

    fn inline(&mut self, parent: &Element<'_>, open: &mut Open, style: Style) -> Result<()> {
        for node in &parent.nodes {
            match node {
                Node::Text(text) => self.characters(text, open, style)?,
                Node::Element(element) => self.inline_element(element, open, style)?,
            }
        }
        Ok(())
    }

    fn characters(&mut self, text: &str, open: &mut Open, style: Style) -> Result<()> {
        let mut collapsed = String::with_capacity(text.len());
        for character in text.chars() {
            let is_space = character.is_ascii_whitespace();
            if !is_space || open.takes_space {
                collapsed.push(if is_space { ' ' } else { character });
            }
            open.takes_space = !is_space;
        }
        if style.is_hidden == Some(true) {
            self.flow.remarks.insert(HIDDEN_TEXT);
        }
        self.flow.write(&mut open.paragraph, &collapsed, emphasis(style))
    }

    fn inline_element(
        &mut self,
        element: &Element<'_>,
        open: &mut Open,
        style: Style,
    ) -> Result<()> {
        let name = || element.attribute("name").unwrap_or_default();
        let length = open.paragraph.text.len();
        match element.name {
            "span" => return self.inline(element, open, self.styles.of(element, "text").or(style)),
            "a" => {
                let start = open.paragraph.position();
                self.inline(element, open, style)?;
                let target = element.attribute("href").unwrap_or_default();
                return self.flow.link(&mut open.paragraph, start, &target);
            }
            "s" => {
                let count: usize = element.number("c").unwrap_or(1);
                self.flow.budget.spend(count)?;
                open.paragraph.push(&" ".repeat(count), emphasis(style));
            }
            "tab" => self.flow.write_plain(&mut open.paragraph, "\t")?,
            "line-break" => self.flow.write_plain(&mut open.paragraph, "\n")?,
            "soft-page-break" => self.flow.pager.layout_break(),
            "note" => self.note(element, &mut open.paragraph)?,
            "annotation" => {
                open.paragraph.start_range(&name());
                open.paragraph.comments.push(self.comment(element)?);
            }
            "annotation-end" => open.paragraph.end_range(&name()),
            "frame" => self.frame(element, &mut open.paragraph)?,
            "control" => {
                let value = element.attribute("control").and_then(|id| self.controls.get(&*id));
                self.flow.write_plain(&mut open.paragraph, value.map_or("", String::as_str))?;
            }
            "fieldmark" => {
                self.flow.write_plain(&mut open.paragraph, &form::field_value(element))?
            }
            "number" | "ruby-text" | "script" => {}
            name if SHAPES.contains(&name) => open.paragraph.floats.push(self.aside(element)?),
            _ => return self.inline(element, open, style),
        }
        open.takes_space |= open.paragraph.text.len() > length;
        Ok(())
    }

    fn note(&mut self, element: &Element<'_>, paragraph: &mut Paragraph) -> Result<()> {
        let text = self.aside(element)?;
        if element.has("note-class", "endnote") {
            self.flow.endnote(paragraph, text.trim())
        } else {
            self.flow.footnote(paragraph, text.trim())
        }
    }

    pub(super) fn comment(&mut self, element: &Element<'_>) -> Result<Comment> {
        Ok(Comment {
            range: element.attribute("name").unwrap_or_default().into(),
            author: element.child("creator").map(Element::text).unwrap_or_default(),
            text: self.aside(element)?,
        })
    }

    /// A frame may hold one thing in several forms, the richest first.
    fn frame(&mut self, frame: &Element<'_>, paragraph: &mut Paragraph) -> Result<()> {
        let Some(content) = frame.children().next() else { return Ok(()) };
        let texts = ["desc", "title"].into_iter().filter_map(|name| frame.child(name));
        let description = texts.map(Element::text).find(|it| !it.is_empty()).unwrap_or_default();
        match content.name {
            "image" => {
                self.flow.write_plain(paragraph, &placeholder("Image", &description))?;
                paragraph.floats.push(self.aside(content)?);
            }
            "object" => match object::read(content, self.package, &self.flow)? {
                Object::Inline(text) => self.flow.write_plain(paragraph, &text)?,
                Object::Block(text) => paragraph.floats.push(text),
            },
            "object-ole" | "plugin" => {
                self.flow.write_plain(paragraph, &placeholder("Embedded object", &description))?;
            }
            _ => paragraph.floats.push(self.aside(frame)?),
        }
        Ok(())
    }

    fn table(&mut self, element: &Element<'_>) -> Result<()> {
        let style = self.styles.of(element, "table");
        if style.starts_page == Some(true) {
            self.flow.pager.start_page();
        }
        let mut table = Table::default();
        self.rows(element, &mut table)?;
        self.flow.add_table(table)?;
        if style.ends_page == Some(true) {
            self.flow.pager.force_break();
        }
        Ok(())
    }

    fn rows(&mut self, parent: &Element<'_>, table: &mut Table) -> Result<()> {
        for element in parent.children() {
            match element.name {
                "soft-page-break" => self.flow.pager.layout_break(),
                "table-row" => {
                    self.flow.begin_row(table);
                    // The cells that a merged one covers are there too.
                    for cell in element.children() {
                        let outer = self.flow.begin_cell(table);
                        self.blocks(cell)?;
                        self.flow.end_cell(table, outer)?;
                        let copies = repeats(cell, "number-columns-repeated") - 1;
                        table.repeat_cell(copies, &self.flow.budget)?;
                    }
                    let copies = repeats(element, "number-rows-repeated") - 1;
                    table.repeat_row(copies, &self.flow.budget)?;
                }
                _ => self.rows(element, table)?,
            }
        }
        Ok(())
    }
}

/// How many rows or columns an element stands for or spans, which is at least one.
pub(super) fn repeats(element: &Element<'_>, attribute: &str) -> u32 {
    element.number::<u64>(attribute).map_or(1, |count| count.clamp(1, u32::MAX.into()) as u32)
}

fn emphasis(style: Style) -> Emphasis {
    Emphasis {
        is_struck: style.is_struck == Some(true),
        is_raised: style.is_raised == Some(true),
        font: style.font.flatten(),
    }
}
