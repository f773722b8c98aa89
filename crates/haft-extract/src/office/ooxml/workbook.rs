//! Excel's workbooks: the list of sheets, and what the sheets share.
//!
//! calamine gives neither comments nor hidden rows, and needs one pass over a sheet for its formats
//! and another for its formulas.

use std::collections::{HashMap, HashSet};

use super::{
    number_format::{Epoch, NumberFormat},
    relationships::Relationships,
    worksheet::{self, Shared, string_item},
};
use crate::{
    Document, Result, Unit,
    office::{
        failure,
        flow::Flow,
        limits::MAX_CELLS,
        xml::{self, Element},
    },
};

/// Excel itself keeps about 250.
const MAX_FORMATS: usize = 10_000;

pub(super) fn read(root: &Element<'_>, related: &Relationships<'_>) -> Result<Document> {
    let is_set = |element, name| root.child(element).and_then(|it| it.flag(name)) == Some(true);
    let epoch = Epoch { is_1904: is_set("workbookPr", "date1904") };
    let styles = related.source("styles")?;
    let styles = xml::parse(&styles)?;
    let style_formats = style_formats(&styles)?;
    let shared = Shared {
        strings: strings(related)?,
        formats: formats(&styles, &style_formats, epoch),
        style_formats,
        struck_styles: struck_styles(&styles),
        people: people(related)?,
        awaits_calculation: is_set("calcPr", "fullCalcOnLoad"),
    };

    let mut flow = Flow::default();
    let mut parts = Vec::new();
    for entry in root.child("sheets").into_iter().flat_map(Element::children) {
        // An old macro module is listed as a sheet that has no part.
        let mut sheet = if entry.relationship_id().is_some_and(|id| id.is_empty()) {
            Default::default()
        } else {
            let (source, related) = related.follow(entry)?;
            worksheet::read(&source, &related, &shared, &mut flow)?
        };
        sheet.name = entry.attribute("name").unwrap_or_default().into();
        sheet.is_hidden = entry.attribute("state").is_some_and(|state| state != "visible");
        parts.push(sheet.into_part(&mut flow)?);
    }
    Ok(flow.into_document(Unit::Sheet, parts))
}

fn strings(related: &Relationships<'_>) -> Result<Vec<Box<str>>> {
    let mut strings = Vec::new();
    // Some writers refer to this part and leave it out. A cell that needs it gives an error.
    let name = related.first("sharedStrings").unwrap_or_default();
    xml::stream(&related.package.optional_part(name)?, &mut |_, element| {
        if element.name != "si" {
            return Ok(false);
        }
        if strings.len() == MAX_CELLS {
            return Err(failure::too_large(format!("over {MAX_CELLS} different texts")));
        }
        strings.push(string_item(element).into());
        Ok(true)
    })?;
    Ok(strings)
}

fn style_formats(styles: &Element<'_>) -> Result<Vec<u32>> {
    let styles = styles.child("cellXfs").into_iter().flat_map(Element::children);
    let ids: Vec<u32> = styles.map(|style| style.number("numFmtId").unwrap_or(0)).collect();
    if ids.iter().collect::<HashSet<_>>().len() > MAX_FORMATS {
        return Err(failure::too_large(format!("over {MAX_FORMATS} number formats")));
    }
    Ok(ids)
}

fn struck_styles(styles: &Element<'_>) -> Vec<bool> {
    let list = |name| styles.child(name).into_iter().flat_map(Element::children);
    let fonts: Vec<bool> = list("fonts").map(|font| worksheet::emphasis(font).is_struck).collect();
    let font_ids = list("cellXfs").map(|style| style.number("fontId").unwrap_or(0usize));
    font_ids.map(|id| fonts.get(id) == Some(&true)).collect()
}

fn formats(styles: &Element<'_>, ids: &[u32], epoch: Epoch) -> HashMap<u32, NumberFormat> {
    let mut codes = HashMap::new();
    for format in styles.child("numFmts").into_iter().flat_map(Element::children) {
        codes.extend(format.number::<u32>("numFmtId").zip(format.attribute("formatCode")));
    }
    let mut formats = HashMap::new();
    for &id in ids {
        formats.entry(id).or_insert_with(|| match codes.get(&id) {
            Some(code) => NumberFormat::parse(code, epoch),
            None => NumberFormat::built_in(id, epoch),
        });
    }
    formats
}

fn people(related: &Relationships<'_>) -> Result<HashMap<String, String>> {
    let mut people = HashMap::new();
    for person in xml::parse(&related.source("person")?)?.children() {
        let id = person.attribute("id").unwrap_or_default();
        people.insert(id.into(), person.attribute("displayName").unwrap_or_default().into());
    }
    Ok(people)
}
