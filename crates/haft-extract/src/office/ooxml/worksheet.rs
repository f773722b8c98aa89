//! One sheet of an Excel workbook.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{drawing::Shapes, number_format::NumberFormat, relationships::Relationships};
use crate::{
    Result,
    office::{
        failure,
        flow::Flow,
        paragraph::{self, Emphasis, Paragraph},
        sheet::{self, Address, Sheet},
        xml::{self, Element},
    },
    symbols::SymbolFont,
};

/// What the sheets of a workbook share.
pub(super) struct Shared {
    pub(super) strings: Vec<Box<str>>,
    /// The id of each cell style's number format.
    pub(super) style_formats: Vec<u32>,
    /// Whether each cell style is struck through.
    pub(super) struck_styles: Vec<bool>,
    pub(super) formats: HashMap<u32, NumberFormat>,
    /// The authors of threaded comments, by their ids.
    pub(super) people: HashMap<String, String>,
    /// Whether the file asks to be calculated when it is opened. Libraries that cannot calculate
    /// set this, and some write 0 as the result of every formula.
    pub(super) awaits_calculation: bool,
}

pub(super) fn read(
    source: &str,
    related: &Relationships<'_>,
    shared: &Shared,
    flow: &mut Flow,
) -> Result<Sheet> {
    let mut rows = Rows {
        shared,
        flow,
        sheet: Sheet::default(),
        next_row: 0,
        formulas: HashMap::new(),
        arrays: HashMap::new(),
    };
    let rest = xml::stream(source, &mut |ancestors, element| {
        let is_row = ancestors.last().is_some_and(|parent| parent.name == "sheetData");
        if is_row {
            rows.read(element)?;
        }
        Ok(is_row)
    })?;
    if rest.name.is_empty() {
        return Err(failure::damaged("a sheet's part is empty"));
    }
    let mut sheet = rows.sheet;
    for merged in rest.find_all("mergeCell") {
        sheet.merge(flow, merged.attribute("ref").unwrap_or_default().into())?;
    }
    for columns in rest.find_all("col").into_iter().filter(|it| it.flag("hidden") == Some(true)) {
        let index = |name| columns.number::<u32>(name).unwrap_or(1).saturating_sub(1);
        sheet.hidden_columns.push(index("min")..=index("max"));
    }
    add_links(&mut sheet, &rest, related, flow)?;
    add_comments(&mut sheet, related, shared, flow)?;
    if let Some(drawing) = rest.child("drawing").and_then(|it| it.relationship_id())
        && let Some(name) = related.target(&drawing).filter(|name| related.package.has(name))
    {
        let (source, related) = related.open(name)?;
        Shapes { flow, related: &related }.read(&xml::parse(&source)?)?;
        let text = flow.take_text();
        sheet.add_drawing(flow, text)?;
    }
    Ok(sheet)
}

struct Rows<'a> {
    shared: &'a Shared,
    flow: &'a Flow,
    sheet: Sheet,
    /// Rows and cells need not say where they are, if each follows the last.
    next_row: u32,
    /// Each formula that several cells share, and the cell that it is written for.
    formulas: HashMap<u32, (String, Address)>,
    /// By column, the last array formula that has no results, and the last row that it fills.
    arrays: HashMap<u32, (String, u32)>,
}

impl Rows<'_> {
    fn read(&mut self, element: &Element<'_>) -> Result<()> {
        let row = element.number::<u32>("r").map_or(self.next_row, |row| row.saturating_sub(1));
        self.next_row = row.saturating_add(1);
        if element.flag("hidden") == Some(true) {
            self.sheet.hidden_rows.push(row..=row);
        }
        let mut next = Address { row, column: 0 };
        for cell in element.children_named("c") {
            let address = cell.attribute("r").and_then(|it| Address::parse(&it)).unwrap_or(next);
            next.column = address.column.saturating_add(1);
            if !cell.nodes.is_empty() {
                self.cell(cell, address)?;
            }
        }
        Ok(())
    }

    fn cell(&mut self, cell: &Element<'_>, address: Address) -> Result<()> {
        let kind = cell.attribute("t").unwrap_or_default();
        let value =
            cell.child("is").map(string_item).or_else(|| cell.child("v").map(Element::text));
        if let Some(formula) = cell.child("f") {
            let group = formula.number("si");
            if let Some(group) = group.filter(|_| !formula.nodes.is_empty()) {
                self.formulas.insert(group, (formula.text(), address));
            }
            let has_result = match value.as_deref() {
                None => false,
                Some("") => kind == "str" && !self.shared.awaits_calculation,
                Some("0") => kind == "s" || !self.shared.awaits_calculation,
                Some(_) => true,
            };
            if !has_result {
                let text = self.formula(formula, group, address)?;
                if formula.has("t", "array") {
                    self.add_array(formula, address, &text)?;
                }
                return self.sheet.add_formula(address, &text);
            }
        } else if let Some((text, last_row)) = self.arrays.get(&address.column)
            && address.row <= *last_row
            && value.as_deref() == Some("0")
        {
            self.flow.budget.spend(text.len())?;
            return self.sheet.add_formula(address, text);
        }
        let Some(value) = value.filter(|value| !value.is_empty()) else { return Ok(()) };
        let text = match &*kind {
            "s" => {
                let found =
                    value.trim().parse().ok().and_then(|it: usize| self.shared.strings.get(it));
                let missing = || failure::damaged(format!("the text of cell {address} is missing"));
                found.ok_or_else(missing)?.to_string()
            }
            "b" => sheet::boolean(matches!(value.trim(), "1" | "true")).to_owned(),
            "str" => unescape(value),
            "" | "n" => {
                value.trim().parse().map(|number| self.format(cell, number)).unwrap_or(value)
            }
            _ => value,
        };
        let is_struck = self.shared.struck_styles.get(cell.number("s").unwrap_or(0usize));
        let text = if is_struck == Some(&true) { paragraph::struck(text) } else { text };
        self.flow.budget.spend(text.len())?;
        self.sheet.add(address, text)
    }

    fn formula(&self, element: &Element<'_>, group: Option<u32>, at: Address) -> Result<String> {
        let text = match group.and_then(|group| self.formulas.get(&group)) {
            Some((text, origin)) => {
                let from = (origin.row, origin.column);
                calamine::expand_shared_formula(text, from, (at.row, at.column))
                    .map_err(failure::damaged)?
            }
            None => element.text(),
        };
        self.flow.budget.spend(text.len())?;
        Ok(text)
    }

    /// Only an array formula's first cell has the formula. The rest have only their false zeros.
    fn add_array(&mut self, element: &Element<'_>, first: Address, text: &str) -> Result<()> {
        let range = element.attribute("ref").unwrap_or_default();
        let last = range.rsplit(':').next().and_then(Address::parse).unwrap_or(first);
        for column in first.column..=last.column {
            self.flow.budget.spend_on_items(1)?;
            self.flow.budget.spend(text.len())?;
            self.arrays.insert(column, (text.to_owned(), last.row));
        }
        Ok(())
    }

    fn format(&self, cell: &Element<'_>, number: f64) -> String {
        let id = self.shared.style_formats.get(cell.number("s").unwrap_or(0usize));
        match id.and_then(|id| self.shared.formats.get(id)) {
            Some(format) => format.apply(number),
            None => sheet::general(number),
        }
    }
}

/// The text of a string, which may be in runs. Its phonetic reading is left out.
pub(super) fn string_item(item: &Element<'_>) -> String {
    let mut paragraph = Paragraph::default();
    for run in item.children() {
        let text =
            if run.name == "t" { Some(run) } else { run.child("t").filter(|_| run.name == "r") };
        let emphasis = run.child("rPr").map(emphasis).unwrap_or_default();
        paragraph.push(&unescape(text.map(Element::text).unwrap_or_default()), emphasis);
    }
    paragraph.text
}

/// What the font of a run or of a cell says.
pub(super) fn emphasis(font: &Element<'_>) -> Emphasis {
    Emphasis {
        is_struck: font.switch("strike") == Some(true),
        is_raised: font.property("vertAlign").is_some_and(|it| it == "superscript"),
        font: font.property("rFont").and_then(|name| SymbolFont::named(&name)),
    }
}

/// Excel writes a character that XML cannot hold as `_x000D_`.
fn unescape(text: String) -> String {
    if !text.contains("_x") {
        return text;
    }
    let mut plain = String::new();
    let mut rest = text.as_str();
    while let Some((before, after)) = rest.split_once("_x") {
        plain.push_str(before);
        let digits = after.get(..5).and_then(|it| it.strip_suffix('_'));
        match digits.and_then(|it| char::from_u32(u32::from_str_radix(it, 16).ok()?)) {
            Some(character) => {
                plain.push(character);
                rest = &after[5..];
            }
            None => {
                plain.push_str("_x");
                rest = after;
            }
        }
    }
    plain + rest
}

fn add_links(
    sheet: &mut Sheet,
    root: &Element<'_>,
    related: &Relationships<'_>,
    flow: &Flow,
) -> Result<()> {
    let mut targets = BTreeMap::new();
    for link in root.find_all("hyperlink") {
        let range = link.attribute("ref").unwrap_or_default();
        targets.extend(range.split(':').next().and_then(Address::parse).zip(related.link(link)));
    }
    for (address, text) in sheet.cells_mut() {
        if let Some(target) = targets.get(address) {
            let mut paragraph = Paragraph::default();
            paragraph.text = std::mem::take(text);
            flow.link(&mut paragraph, 0, target)?;
            *text = paragraph.text;
        }
    }
    Ok(())
}

fn add_comments(
    sheet: &mut Sheet,
    related: &Relationships<'_>,
    shared: &Shared,
    flow: &Flow,
) -> Result<()> {
    let mut threaded = HashSet::new();
    for comment in xml::parse(&related.source("threadedComment")?)?.children() {
        let Some(address) = comment.attribute("ref") else { continue };
        let author = comment.attribute("personId").and_then(|id| shared.people.get(&*id));
        let text = comment.child("text").map(Element::text).unwrap_or_default();
        sheet.add_comment(flow, &address, author.map_or("", String::as_str), &text)?;
        threaded.insert(address.into_owned());
    }
    let source = related.source("comments")?;
    let root = xml::parse(&source)?;
    let authors: Vec<String> = root.find_all("author").into_iter().map(Element::text).collect();
    for comment in root.find_all("comment") {
        let address = comment.attribute("ref").unwrap_or_default();
        // Each thread is here again, for versions of Excel that have no threads.
        if !threaded.contains(&*address) {
            let author = comment.number("authorId").and_then(|id: usize| authors.get(id));
            let text = comment.child("text").map(string_item).unwrap_or_default();
            sheet.add_comment(flow, &address, author.map_or("", String::as_str), &text)?;
        }
    }
    Ok(())
}
