//! OpenDocument: the files of LibreOffice's Writer, Calc and Impress.

mod form;
mod lists;
mod object;
mod sheets;
mod styles;
mod text;

use self::{styles::Styles, text::Reader};
use super::{
    failure,
    flow::{HIDDEN_SLIDE, SPEAKER_NOTES},
    package::Package,
    xml::{self, Element},
};
use crate::{Document, Part, Result, Unit};

const MEDIA_TYPE_PREFIX: &str = "application/vnd.oasis.opendocument.";

/// Whether the archive has the main part of an OpenDocument file, in the clear or not.
pub(super) fn is_in(package: &Package<'_>) -> bool {
    package.has("content.xml") || package.has("encrypted-package")
}

pub(super) fn read(package: &Package<'_>) -> Result<Document> {
    let manifest = package.optional_part("META-INF/manifest.xml")?;
    let manifest = xml::parse(&manifest)?;
    if manifest.find("encryption-data").is_some() {
        return Err(failure::encrypted());
    }
    let media_type = match manifest.children().find(|entry| entry.has("full-path", "/")) {
        Some(entry) => entry.attribute("media-type").unwrap_or_default().into_owned(),
        None => package.optional_part("mimetype")?,
    };
    let kind = media_type.strip_prefix(MEDIA_TYPE_PREFIX).ok_or_else(failure::not_a_document)?;

    let common = package.optional_part("styles.xml")?;
    let common = xml::parse(&common)?;
    let mut styles = Styles::default();
    styles.add(&common);
    let mut reader = Reader::new(package, styles);
    let content = package.part("content.xml")?;
    // Templates and master documents have a suffix.
    let mut document = match kind.trim().split('-').next() {
        Some("text") => read_text(&xml::parse(&content)?, &common, reader)?,
        Some("presentation" | "graphics") => read_slides(&xml::parse(&content)?, reader)?,
        Some("spreadsheet") => {
            let parts = sheets::read(&content, &mut reader)?;
            reader.flow.into_document(Unit::Sheet, parts)
        }
        _ => return Err(failure::not_a_document()),
    };
    document.title = package.title("meta.xml")?;
    Ok(document)
}

fn body<'e, 'a>(content: &'e Element<'a>) -> Result<&'e Element<'a>> {
    let body = content.child("body").and_then(|body| body.children().next());
    body.ok_or_else(|| failure::damaged("the document has no body"))
}

fn read_text(
    content: &Element<'_>,
    common: &Element<'_>,
    mut reader: Reader<'_>,
) -> Result<Document> {
    // These come first, since the content's own styles may have the same names as theirs.
    let mut headers = Vec::new();
    let mut footers = Vec::new();
    for margin in common.find_all("master-page").into_iter().flat_map(Element::children) {
        if margin.flag("display") == Some(false) {
            continue;
        }
        if margin.name.starts_with("header") {
            headers.push(reader.aside(margin)?);
        } else if margin.name.starts_with("footer") {
            footers.push(reader.aside(margin)?);
        }
    }
    reader.styles.add(content);
    let body = body(content)?;
    reader.blocks(body)?;
    reader.flow.add_margins(headers, footers);
    let is_laid_out = body.find("soft-page-break").is_some();
    reader.flow.into_pages(if is_laid_out { Unit::Page } else { Unit::MarkedPage })
}

fn read_slides(content: &Element<'_>, mut reader: Reader<'_>) -> Result<Document> {
    reader.styles.add(content);
    let mut parts = Vec::new();
    for slide in body(content)?.children_named("page") {
        if reader.styles.of(slide, "drawing-page").is_hidden == Some(true) {
            reader.flow.add_block(HIDDEN_SLIDE.to_owned());
        }
        let mut shapes: Vec<_> = slide.children().filter(|it| it.name != "notes").collect();
        shapes.sort_by_key(|shape| !shape.has("class", "title"));
        for shape in shapes {
            reader.block(shape)?;
        }
        if let Some(notes) = slide.child("notes") {
            let text = reader.aside(notes)?;
            reader.flow.add_labelled(SPEAKER_NOTES, &text);
        }
        parts.push(Part { name: None, text: reader.flow.take_text() });
    }
    Ok(reader.flow.into_document(Unit::Slide, parts))
}
