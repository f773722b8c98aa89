//! Word's documents.

mod body;
mod field;
mod numbering;
mod styles;

use std::collections::HashSet;

use self::{
    body::{Context, Note, Reader},
    numbering::Numbering,
    styles::Styles,
};
use super::relationships::Relationships;
use crate::{
    Document, Result, Unit,
    office::{
        failure,
        xml::{self, Element},
    },
};

pub(super) fn read(root: &Element<'_>, related: &Relationships<'_>) -> Result<Document> {
    let body = root.child("body").ok_or_else(|| failure::damaged("the document has no body"))?;
    let mut context = Context {
        styles: Styles::read(&xml::parse(&related.source("styles")?)?),
        numbering: Numbering::read(&xml::parse(&related.source("numbering")?)?),
        ..Context::default()
    };
    for kind in ["comments", "footnotes", "endnotes"] {
        read_notes(kind, related, &mut context)?;
    }

    let sections = body.find_all("sectPr");
    // A section's properties come at its end, but say how it starts.
    context.section_breaks = sections.iter().skip(1).map(|it| starts_page(it)).collect();
    Reader { context: &mut context, related }.blocks(body)?;

    let headers = read_margins("headerReference", &sections, related, &mut context)?;
    let footers = read_margins("footerReference", &sections, related, &mut context)?;
    context.flow.add_margins(headers, footers);
    context.flow.into_pages(if context.is_laid_out { Unit::Page } else { Unit::MarkedPage })
}

fn starts_page(section: &Element<'_>) -> bool {
    !matches!(section.property("type").as_deref(), Some("continuous" | "nextColumn"))
}

fn read_notes(
    kind: &'static str,
    related: &Relationships<'_>,
    context: &mut Context,
) -> Result<()> {
    let Some(name) = related.first(kind) else { return Ok(()) };
    let (source, related) = related.open(name)?;
    for element in xml::parse(&source)?.children() {
        let Some(id) = element.attribute("id") else { continue };
        let text = Reader { context, related: &related }.aside(element)?.trim().to_owned();
        let author = element.attribute("author").unwrap_or_default().into_owned();
        context.notes.insert((kind, id.into_owned()), Note { author, text });
    }
    Ok(())
}

/// The texts of the page headers, or of the footers.
fn read_margins(
    name: &str,
    sections: &[&Element<'_>],
    related: &Relationships<'_>,
    context: &mut Context,
) -> Result<Vec<String>> {
    // One for first pages stays in the file after it is switched off.
    let has_title_page = sections.iter().any(|section| section.switch("titlePg") == Some(true));
    let mut seen = HashSet::new();
    let mut texts = Vec::new();
    for reference in sections.iter().flat_map(|section| section.children_named(name)) {
        let is_shown = has_title_page || !reference.has("type", "first");
        if is_shown && seen.insert(reference.relationship_id()) {
            let (source, related) = related.follow(reference)?;
            texts.push(Reader { context, related: &related }.aside(&xml::parse(&source)?)?);
        }
    }
    Ok(texts)
}
