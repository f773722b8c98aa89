//! DrawingML: the shapes, pictures, tables, charts and diagrams of slides and sheets.

use super::{chart, equation, relationships::Relationships};
use crate::{
    Result,
    office::{
        flow::{Flow, Role},
        list::{BULLET, LEVELS, Numeral},
        paragraph::{Emphasis, Paragraph, placeholder},
        table::Table,
        xml::{self, Element},
    },
    symbols::{self, SymbolFont},
};

/// Reads the drawings of one part into a flow.
pub(super) struct Shapes<'a> {
    pub(super) flow: &'a mut Flow,
    pub(super) related: &'a Relationships<'a>,
}

impl Shapes<'_> {
    /// Reads a shape, or all those that an element holds.
    pub(super) fn read(&mut self, element: &Element<'_>) -> Result<()> {
        match element.name {
            "sp" => self.shape(element)?,
            "pic" => self.add(placeholder("Image", &description(element)))?,
            "oleObj" => self.add(placeholder("Embedded object", ""))?,
            "tbl" => self.table(element)?,
            "chart" => {
                let (source, _) = self.related.follow(element)?;
                let text = chart::text(&source, self.flow)?;
                self.flow.add_block(text);
            }
            "relIds" => self.diagram(element)?,
            _ => element.children().try_for_each(|child| self.read(child))?,
        }
        Ok(())
    }

    fn add(&mut self, text: String) -> Result<()> {
        self.flow.budget.spend(text.len())?;
        self.flow.add_block(text);
        Ok(())
    }

    fn shape(&mut self, shape: &Element<'_>) -> Result<()> {
        let Some(body) = shape.find("txBody") else { return Ok(()) };
        if is_title(shape) {
            let mut title = Paragraph::default();
            for line in body.children_named("p") {
                self.runs(line, &mut title)?;
                self.flow.write_plain(&mut title, " ")?;
            }
            return self.flow.add_paragraph(title, Role { heading: Some(1), ..Role::default() });
        }
        match placeholder_type(shape).as_deref() {
            Some("sldNum") => Ok(()),
            // These take their bullets from the slide master.
            Some("body" | "obj") => self.text_body(body, true),
            _ => self.text_body(body, false),
        }
    }

    pub(super) fn text_body(&mut self, body: &Element<'_>, has_bullets: bool) -> Result<()> {
        let mut counts = [0u32; LEVELS];
        let unset = Element::default();
        for element in body.children_named("p") {
            let mut paragraph = Paragraph::default();
            self.runs(element, &mut paragraph)?;
            if paragraph.text.trim().is_empty() {
                continue;
            }
            let properties = element.child("pPr").unwrap_or(&unset);
            let depth = properties.number("lvl").unwrap_or(0).min(LEVELS - 1);
            let earlier = counts[depth];
            counts[depth..].fill(0);
            let label = if let Some(numbering) = properties.child("buAutoNum") {
                counts[depth] = earlier + 1;
                let start: u32 = numbering.number("startAt").unwrap_or(1);
                let scheme = numbering.attribute("type").unwrap_or_default();
                Some(number_label(&scheme, start.saturating_add(earlier)))
            } else if properties.child("buChar").or(properties.child("buBlip")).is_some()
                || (has_bullets && properties.child("buNone").is_none())
            {
                Some(BULLET.to_owned())
            } else {
                None
            };
            self.flow.add_paragraph(paragraph, Role { heading: None, label, depth })?;
        }
        Ok(())
    }

    fn runs(&mut self, element: &Element<'_>, paragraph: &mut Paragraph) -> Result<()> {
        let link_id = |run: &Element<'_>| link_of(run)?.relationship_id().map(String::from);
        let runs: Vec<_> = element.children().collect();
        for linked in runs.chunk_by(|a, b| link_id(a) == link_id(b)) {
            let start = paragraph.position();
            for run in linked {
                let text = match run.name {
                    "r" | "fld" => run.child("t").map(Element::text).unwrap_or_default(),
                    "br" => "\n".to_owned(),
                    "m" => equation::text(run),
                    _ => continue,
                };
                let emphasis = run.child("rPr").map(|it| emphasis(it, &text)).unwrap_or_default();
                self.flow.write(paragraph, &text, emphasis)?;
            }
            let target = link_of(linked[0]).and_then(|link| self.related.link(link));
            self.flow.link(paragraph, start, target.unwrap_or_default())?;
        }
        Ok(())
    }

    fn table(&mut self, element: &Element<'_>) -> Result<()> {
        let mut table = Table::default();
        for row in element.children_named("tr") {
            self.flow.begin_row(&mut table);
            // The cells that a merged one covers are there too.
            for cell in row.children_named("tc") {
                let outer = self.flow.begin_cell(&table);
                if let Some(body) = cell.child("txBody") {
                    self.text_body(body, false)?;
                }
                self.flow.end_cell(&mut table, outer)?;
            }
        }
        self.flow.add_table(table)
    }

    /// SmartArt, as a list of the texts in it.
    fn diagram(&mut self, element: &Element<'_>) -> Result<()> {
        self.add(placeholder("Diagram", ""))?;
        let Some(name) = element.attribute("dm").and_then(|id| self.related.target(&id)) else {
            return Ok(());
        };
        let (source, related) = self.related.open(name)?;
        let mut shapes = Shapes { flow: self.flow, related: &related };
        for point in xml::parse(&source)?.find_all("pt") {
            if let Some(body) = point.child("t") {
                shapes.text_body(body, true)?;
            }
        }
        Ok(())
    }
}

/// What a shape stands for in its slide's layout, if anything.
pub(super) fn placeholder_type(shape: &Element<'_>) -> Option<String> {
    let element = shape.at(&["nvSpPr", "nvPr", "ph"])?;
    Some(element.attribute("type").as_deref().unwrap_or("obj").to_owned())
}

pub(super) fn is_title(shape: &Element<'_>) -> bool {
    matches!(placeholder_type(shape).as_deref(), Some("title" | "ctrTitle"))
}

/// The alternative text of a picture.
pub(super) fn description(picture: &Element<'_>) -> String {
    let elements = [picture.child("docPr"), picture.find("cNvPr")].into_iter().flatten();
    let mut texts =
        elements.flat_map(|it| [it.attribute("descr"), it.attribute("title")]).flatten();
    texts.find(|text| !text.is_empty()).unwrap_or_default().into_owned()
}

fn link_of<'e, 'a>(run: &'e Element<'a>) -> Option<&'e Element<'a>> {
    run.at(&["rPr", "hlinkClick"])
}

fn emphasis(properties: &Element<'_>, text: &str) -> Emphasis {
    // The font in `sym` is only for private characters.
    let script = if text.trim().chars().all(symbols::is_private) { "sym" } else { "latin" };
    let baseline = properties.attribute("baseline").unwrap_or_default();
    Emphasis {
        is_struck: properties.attribute("strike").is_some_and(|strike| strike != "noStrike"),
        is_raised: baseline.starts_with(|c| matches!(c, '1'..='9')),
        font: properties.child(script).and_then(|it| SymbolFont::named(&it.attribute("typeface")?)),
    }
}

/// A scheme's name is a numeral and its punctuation, such as `alphaLcParenR`.
fn number_label(scheme: &str, number: u32) -> String {
    let numeral = match scheme.get(.."alphaLc".len()) {
        Some("alphaLc") => Numeral::LowerLetter,
        Some("alphaUc") => Numeral::UpperLetter,
        Some("romanLc") => Numeral::LowerRoman,
        Some("romanUc") => Numeral::UpperRoman,
        _ => Numeral::Decimal,
    };
    let number = numeral.write(number);
    if scheme.ends_with("ParenBoth") {
        format!("({number})")
    } else if scheme.ends_with("ParenR") {
        format!("{number})")
    } else {
        format!("{number}.")
    }
}
