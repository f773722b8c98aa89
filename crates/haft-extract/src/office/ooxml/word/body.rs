//! The paragraphs and tables of a Word document, or of a note, header or text box in it.

use std::{
    collections::{HashMap, VecDeque},
    mem,
};

use super::{
    field::{self, Field},
    numbering::Numbering,
    styles::{Properties, Styles},
};
use crate::{
    Result,
    office::{
        flow::{Flow, HIDDEN_TEXT, Role, TRACKED_CHANGES},
        limits::MAX_DEPTH,
        list::LEVELS,
        ooxml::{
            drawing::{self, Shapes},
            equation,
            relationships::Relationships,
        },
        paragraph::{Comment, Emphasis, Paragraph, placeholder},
        table::Table,
        xml::Element,
    },
    symbols::SymbolFont,
};

const IMPORTED: &str = "Some content is held in another format for Word to import, and is not \
                        shown. Open the file in an office program and save it again to read that.";

/// A footnote, an endnote or a comment.
pub(super) struct Note {
    pub(super) author: String,
    pub(super) text: String,
}

/// What all the parts of a document share.
#[derive(Default)]
pub(super) struct Context {
    pub(super) flow: Flow,
    pub(super) styles: Styles,
    pub(super) numbering: Numbering,
    /// Those that nothing has referred to yet, by their part's kind and their id.
    pub(super) notes: HashMap<(&'static str, String), Note>,
    /// Whether each of the section breaks still to come starts a page.
    pub(super) section_breaks: VecDeque<bool>,
    /// Whether the file records where its pages began.
    pub(super) is_laid_out: bool,
}

/// A paragraph that is being read.
#[derive(Default)]
struct Open {
    paragraph: Paragraph,
    /// Outermost first.
    fields: Vec<Field>,
}

/// Reads one part.
pub(super) struct Reader<'a> {
    pub(super) context: &'a mut Context,
    pub(super) related: &'a Relationships<'a>,
}

impl Reader<'_> {
    pub(super) fn aside(&mut self, element: &Element<'_>) -> Result<String> {
        let outer = self.context.flow.begin_aside();
        self.blocks(element)?;
        Ok(self.context.flow.end_aside(outer))
    }

    pub(super) fn blocks(&mut self, parent: &Element<'_>) -> Result<()> {
        let mut open = Open::default();
        for element in parent.children() {
            match element.name {
                "p" => self.paragraph(element, &mut open)?,
                "tbl" => {
                    self.context
                        .flow
                        .add_paragraph(mem::take(&mut open).paragraph, Role::default())?;
                    self.table(element)?;
                }
                "altChunk" => self.remark(IMPORTED),
                "del" | "moveFrom" => self.remark(TRACKED_CHANGES),
                "oMath" | "oMathPara" => self.context.flow.add_block(equation::text(element)),
                _ => self.blocks(element)?,
            }
        }
        self.context.flow.add_paragraph(open.paragraph, Role::default())
    }

    fn remark(&mut self, remark: &'static str) {
        self.context.flow.remarks.insert(remark);
    }

    fn paragraph(&mut self, element: &Element<'_>, open: &mut Open) -> Result<()> {
        let unset = Element::default();
        let own = element.child("pPr").unwrap_or(&unset);
        let properties = self.context.styles.resolve(own);
        if properties.starts_page == Some(true) {
            self.context.flow.pager.start_page();
        }
        self.context.flow.pager.begin_paragraph();
        self.inline(element, open, Emphasis::default())?;
        // If its end is deleted, it runs on into the next.
        if own.at(&["rPr", "del"]).or(own.at(&["rPr", "moveFrom"])).is_some() {
            self.remark(TRACKED_CHANGES);
        } else {
            let role = self.role(own, properties);
            self.context.flow.add_paragraph(mem::take(open).paragraph, role)?;
        }
        if own.child("sectPr").is_some() && self.context.section_breaks.pop_front() == Some(true) {
            self.context.flow.pager.start_page();
        }
        Ok(())
    }

    fn role(&mut self, own: &Element<'_>, properties: Properties) -> Role {
        let numbering = &mut self.context.numbering;
        let heading = properties.heading();
        let Some(list) = properties.list else { return Role { heading, ..Role::default() } };
        let of_style = || numbering.depth_of_style(list, &own.property("pStyle")?);
        let level = properties.list_level.or_else(of_style).unwrap_or(0).min(LEVELS - 1);
        let depth = level.max(properties.indent.unwrap_or(0));
        Role { heading, label: numbering.next(list, level), depth }
    }

    fn inline(&mut self, parent: &Element<'_>, open: &mut Open, how: Emphasis) -> Result<()> {
        for element in parent.children() {
            match element.name {
                "pPr" | "rPr" | "sdtPr" | "rt" => {}
                "r" => {
                    let how = element.child("rPr").map(|it| self.emphasis(it)).unwrap_or_default();
                    self.inline(element, open, how)?;
                }
                "del" | "moveFrom" => self.remark(TRACKED_CHANGES),
                "ins" | "moveTo" => {
                    self.remark(TRACKED_CHANGES);
                    self.inline(element, open, how)?;
                }
                "hyperlink" | "fldSimple" => self.link(element, open)?,
                "fldChar" => self.field_mark(element, open)?,
                "instrText" => {
                    if let Some(field) = open.fields.last_mut() {
                        field.instruction.push_str(&element.text());
                    }
                }
                "lastRenderedPageBreak" => {
                    self.context.is_laid_out = true;
                    self.context.flow.pager.layout_break();
                }
                "drawing" | "pict" | "object" => self.drawing(element, &mut open.paragraph)?,
                name if name.ends_with("Reference") || name.starts_with("commentRange") => {
                    self.reference(element, &mut open.paragraph)?;
                }
                _ => match text_of(element) {
                    Some(text) => self.context.flow.write(&mut open.paragraph, &text, how)?,
                    None => self.inline(element, open, how)?,
                },
            }
            if element.name == "br" && element.has("type", "page") {
                self.context.flow.pager.force_break();
            }
        }
        Ok(())
    }

    fn emphasis(&mut self, properties: &Element<'_>) -> Emphasis {
        let is_on = |name| properties.switch(name) == Some(true);
        if is_on("vanish") {
            self.remark(HIDDEN_TEXT);
        }
        Emphasis {
            is_struck: is_on("strike") || is_on("dstrike"),
            is_raised: properties.property("vertAlign").is_some_and(|it| it == "superscript"),
            font: properties
                .child("rFonts")
                .and_then(|it| SymbolFont::named(&it.attribute("ascii")?)),
        }
    }

    fn link(&mut self, element: &Element<'_>, open: &mut Open) -> Result<()> {
        let start = open.paragraph.position();
        self.inline(element, open, Emphasis::default())?;
        let target = match element.attribute("instr") {
            Some(instruction) => Field { instruction: instruction.into(), start }.link(),
            None => {
                let address = self.related.link(element).unwrap_or_default();
                field::with_anchor(address, element.attribute("anchor").as_deref())
            }
        };
        self.context.flow.link(&mut open.paragraph, start, &target)
    }

    fn field_mark(&mut self, element: &Element<'_>, open: &mut Open) -> Result<()> {
        let flow = &mut self.context.flow;
        if element.has("fldCharType", "begin") && open.fields.len() < MAX_DEPTH {
            open.fields.push(Field { start: open.paragraph.position(), ..Field::default() });
            if let Some(value) = element.child("ffData").and_then(field::form_value) {
                flow.write_plain(&mut open.paragraph, &value)?;
            }
        } else if element.has("fldCharType", "end")
            && let Some(field) = open.fields.pop()
        {
            flow.link(&mut open.paragraph, field.start, &field.link())?;
        }
        Ok(())
    }

    fn reference(&mut self, element: &Element<'_>, paragraph: &mut Paragraph) -> Result<()> {
        let id = element.attribute("id").unwrap_or_default().into_owned();
        let Context { flow, notes, .. } = &mut *self.context;
        match element.name {
            "commentRangeStart" => paragraph.start_range(&id),
            "commentRangeEnd" => paragraph.end_range(&id),
            "commentReference" => {
                if let Some(Note { author, text }) = notes.remove(&("comments", id.clone())) {
                    paragraph.comments.push(Comment { range: id, author, text });
                }
            }
            "footnoteReference" => {
                if let Some(note) = notes.remove(&("footnotes", id)) {
                    flow.footnote(paragraph, &note.text)?;
                }
            }
            "endnoteReference" => {
                if let Some(note) = notes.remove(&("endnotes", id)) {
                    flow.endnote(paragraph, &note.text)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Finds the pictures, text boxes and charts in a drawing, whether DrawingML or the older VML.
    fn drawing(&mut self, parent: &Element<'_>, paragraph: &mut Paragraph) -> Result<()> {
        let alternative = parent.attribute("alt").unwrap_or_default();
        for element in parent.children() {
            let flow = &mut self.context.flow;
            let description = match element.name {
                "txbxContent" => {
                    paragraph.floats.push(self.aside(element)?);
                    continue;
                }
                "chart" | "relIds" | "txBody" => {
                    let outer = flow.begin_aside();
                    let mut shapes = Shapes { flow, related: self.related };
                    shapes.read(element)?;
                    shapes.text_body(element, false)?;
                    paragraph.floats.push(flow.end_aside(outer));
                    continue;
                }
                "textpath" => {
                    paragraph.floats.extend(element.attribute("string").map(String::from));
                    continue;
                }
                "inline" | "anchor" if element.at(&["graphic", "graphicData", "pic"]).is_some() => {
                    drawing::description(element)
                }
                "pic" => drawing::description(element),
                "imagedata" => alternative.to_string(),
                _ => {
                    self.drawing(element, paragraph)?;
                    continue;
                }
            };
            flow.write_plain(paragraph, &placeholder("Image", &description))?;
        }
        Ok(())
    }

    fn table(&mut self, element: &Element<'_>) -> Result<()> {
        let mut table = Table::default();
        // Content controls may be wrapped around rows and cells.
        for row in element.find_all("tr") {
            if row.at(&["trPr", "del"]).is_some() {
                self.remark(TRACKED_CHANGES);
                continue;
            }
            self.context.flow.begin_row(&mut table);
            let before = row.at(&["trPr", "gridBefore"]).and_then(|it| it.number("val"));
            table.skip_cells(before.unwrap_or(0), &self.context.flow.budget)?;
            for cell in row.find_all("tc") {
                let outer = self.context.flow.begin_cell(&table);
                self.blocks(cell)?;
                self.context.flow.end_cell(&mut table, outer)?;
                let span = cell.at(&["tcPr", "gridSpan"]).and_then(|it| it.number::<usize>("val"));
                table.skip_cells(span.unwrap_or(1).saturating_sub(1), &self.context.flow.budget)?;
            }
        }
        self.context.flow.add_table(table)
    }
}

/// The text that an element within a run stands for, if it is not one that holds others.
fn text_of(element: &Element<'_>) -> Option<String> {
    Some(match element.name {
        "t" => element.text(),
        "tab" | "ptab" => "\t".to_owned(),
        "br" | "cr" => "\n".to_owned(),
        "noBreakHyphen" => "-".to_owned(),
        "sym" | "symEx" => symbol(element).unwrap_or(char::REPLACEMENT_CHARACTER).into(),
        "oMath" | "oMathPara" => equation::text(element),
        _ => return None,
    })
}

fn symbol(element: &Element<'_>) -> Option<char> {
    let code = char::from_u32(u32::from_str_radix(&element.attribute("char")?, 16).ok()?)?;
    let font = element.attribute("font").and_then(|name| SymbolFont::named(&name));
    font.map_or(Some(code), |font| font.character(code))
}
