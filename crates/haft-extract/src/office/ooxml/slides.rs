//! PowerPoint's presentations.

use std::collections::HashMap;

use super::{
    drawing::{Shapes, is_title, placeholder_type},
    relationships::Relationships,
};
use crate::{
    Document, Part, Result, Unit,
    office::{
        flow::{Flow, HIDDEN_SLIDE, SPEAKER_NOTES, describe_comment},
        xml::{self, Element},
    },
};

pub(super) fn read(root: &Element<'_>, related: &Relationships<'_>) -> Result<Document> {
    let authors = authors(related)?;
    let mut flow = Flow::default();
    let mut parts = Vec::new();
    for entry in root.child("sldIdLst").into_iter().flat_map(Element::children) {
        let (source, related) = related.follow(entry)?;
        add_slide(&xml::parse(&source)?, &related, &mut flow)?;
        add_notes(&related, &mut flow)?;
        add_comments(&related, &authors, &mut flow)?;
        parts.push(Part { name: None, text: flow.take_text() });
    }
    Ok(flow.into_document(Unit::Slide, parts))
}

fn add_slide(slide: &Element<'_>, related: &Relationships<'_>, flow: &mut Flow) -> Result<()> {
    if slide.flag("show") == Some(false) {
        flow.add_block(HIDDEN_SLIDE.to_owned());
    }
    let tree = slide.at(&["cSld", "spTree"]);
    let mut shapes: Vec<_> = tree.into_iter().flat_map(Element::children).collect();
    shapes.sort_by_key(|shape| !is_title(shape));
    let mut reader = Shapes { flow, related };
    shapes.into_iter().try_for_each(|shape| reader.read(shape))
}

fn add_notes(slide: &Relationships<'_>, flow: &mut Flow) -> Result<()> {
    let Some(name) = slide.first("notesSlide") else { return Ok(()) };
    let (source, related) = slide.open(name)?;
    let outer = flow.begin_aside();
    for shape in xml::parse(&source)?.find_all("sp") {
        // The other placeholders are the slide's picture, its number, the header and the footer.
        let is_note = placeholder_type(shape).is_none_or(|kind| kind == "body");
        if is_note && let Some(body) = shape.child("txBody") {
            Shapes { flow, related: &related }.text_body(body, false)?;
        }
    }
    let text = flow.end_aside(outer);
    flow.add_labelled(SPEAKER_NOTES, &text);
    Ok(())
}

/// The names of those who commented, by their ids. Threaded comments have a list of their own.
fn authors(related: &Relationships<'_>) -> Result<HashMap<String, String>> {
    let mut authors = HashMap::new();
    for kind in ["commentAuthors", "authors"] {
        for author in xml::parse(&related.source(kind)?)?.children() {
            let id = author.attribute("id").unwrap_or_default();
            authors.insert(id.into(), author.attribute("name").unwrap_or_default().into());
        }
    }
    Ok(authors)
}

fn add_comments(
    related: &Relationships<'_>,
    authors: &HashMap<String, String>,
    flow: &mut Flow,
) -> Result<()> {
    for name in related.all("comments") {
        let source = related.package.part(name)?;
        for thread in xml::parse(&source)?.children_named("cm") {
            for comment in [thread].into_iter().chain(thread.find_all("reply")) {
                let outer = flow.begin_aside();
                if let Some(body) = comment.child("txBody") {
                    Shapes { flow, related }.text_body(body, false)?;
                }
                flow.add_block(comment.child("text").map(Element::text).unwrap_or_default());
                let text = flow.end_aside(outer);
                let author = comment.attribute("authorId").and_then(|id| authors.get(&*id));
                let line = describe_comment(None, author.map_or("", String::as_str), &text);
                flow.budget.spend(line.len())?;
                flow.add_block(line);
            }
        }
    }
    Ok(())
}
