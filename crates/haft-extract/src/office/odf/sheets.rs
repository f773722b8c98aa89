//! Calc's workbooks. A cell holds the text that it shows, so no number needs formatting.

use std::mem;

use super::text::{Reader, repeats};
use crate::{
    Part, Result,
    office::{
        failure, paragraph,
        sheet::{Address, Sheet},
        xml::{self, Element},
    },
};

/// The attributes that may hold a cell's value.
const VALUES: [&str; 5] = ["string-value", "date-value", "time-value", "boolean-value", "value"];

pub(super) fn read(content: &str, reader: &mut Reader<'_>) -> Result<Vec<Part>> {
    let mut rows = Rows { reader, sheet: Sheet::default(), next_row: 0 };
    let mut parts = Vec::new();
    let rest = xml::stream(content, &mut |ancestors, element| {
        // Cells, shapes and links to other files may have tables of their own.
        let mut around = ancestors.iter().rev().map(|it| it.name);
        match element.name {
            "automatic-styles" if ancestors.len() == 1 => {
                rows.reader.styles.add(element);
                // They stay in the tree, where they count towards its limit.
                return Ok(false);
            }
            "table" if around.next() == Some("spreadsheet") => parts.push(rows.finish(element)?),
            "table-row" if around.skip_while(|it| *it != "table").nth(1) == Some("spreadsheet") => {
                rows.read(element)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    })?;
    rest.child("body").ok_or_else(|| failure::damaged("the document has no body"))?;
    Ok(parts)
}

struct Rows<'r, 'a> {
    reader: &'r mut Reader<'a>,
    sheet: Sheet,
    next_row: u32,
}

impl Rows<'_, '_> {
    fn read(&mut self, row: &Element<'_>) -> Result<()> {
        let top = self.next_row;
        self.next_row = top.saturating_add(repeats(row, "number-rows-repeated"));
        if is_hidden(row) {
            self.sheet.hidden_rows.push(top..=self.next_row - 1);
        }
        let mut left = 0u32;
        for cell in row.children() {
            let right = left.saturating_add(repeats(cell, "number-columns-repeated"));
            self.cell(cell, Address { row: top, column: left }, right)?;
            left = right;
        }
        Ok(())
    }

    /// The cell is repeated up to the next row and to the column `right`.
    fn cell(&mut self, cell: &Element<'_>, first: Address, right: u32) -> Result<()> {
        let last = Address {
            row: first.row.saturating_add(repeats(cell, "number-rows-spanned") - 1),
            column: first.column.saturating_add(repeats(cell, "number-columns-spanned") - 1),
        };
        if last != first {
            self.sheet.merge(&self.reader.flow, format!("{first}:{last}"))?;
        }
        let mut text = self.content(cell, first)?;
        let mut is_formula = false;
        if cell.child("p").is_none() {
            let value = VALUES.iter().find_map(|name| cell.attribute(name));
            let formula = cell.attribute("formula").filter(|_| value.is_none());
            is_formula = formula.is_some();
            // A formula starts with the name of its syntax, as in `of:=SUM([.A1:.A2])`.
            let formula = formula.as_deref().map(|it| it.split_once('=').map_or(it, |it| it.1));
            text = value.as_deref().or(formula).unwrap_or_default().to_owned();
        }
        // A format may show that a number is negative only by its colour.
        let has_sign = text.contains(['-', '−', '(']);
        let is_negative = cell.number::<f64>("value").is_some_and(|value| value < 0.0);
        if is_negative && !has_sign && text.contains(|c| matches!(c, '1'..='9')) {
            text.insert(0, '-');
        }
        if self.reader.styles.of(cell, "table-cell").is_struck == Some(true) {
            text = paragraph::struck(text);
        }
        // Empty cells are repeated to the edge of the sheet, a billion at a time.
        if text.trim().is_empty() || first.column == right {
            return Ok(());
        }
        let count = u64::from(self.next_row - first.row) * u64::from(right - first.column);
        let copies = usize::try_from(count.saturating_sub(1)).unwrap_or(usize::MAX);
        self.reader.flow.budget.spend(copies.saturating_mul(text.len()))?;
        for row in first.row..self.next_row {
            for column in first.column..right {
                if is_formula {
                    self.sheet.add_formula(Address { row, column }, &text)?;
                } else {
                    self.sheet.add(Address { row, column }, text.clone())?;
                }
            }
        }
        Ok(())
    }

    /// Gives a cell's text, and adds its comment and its shapes to the sheet.
    fn content(&mut self, cell: &Element<'_>, address: Address) -> Result<String> {
        let mut lines = Vec::new();
        for child in cell.children() {
            if child.name == "annotation" {
                let comment = self.reader.comment(child)?;
                let on = address.to_string();
                self.sheet.add_comment(&self.reader.flow, &on, &comment.author, &comment.text)?;
                continue;
            }
            self.reader.block(child)?;
            let text = self.reader.flow.take_text();
            if child.name == "p" {
                lines.push(text);
            } else {
                self.sheet.add_drawing(&self.reader.flow, text)?;
            }
        }
        Ok(lines.join("\n"))
    }

    /// `table` has lost its rows.
    fn finish(&mut self, table: &Element<'_>) -> Result<Part> {
        let mut sheet = mem::take(&mut self.sheet);
        self.next_row = 0;
        sheet.name = table.attribute("name").unwrap_or_default().into();
        sheet.is_hidden = self.reader.styles.of(table, "table").is_hidden == Some(true);
        let mut left = 0u32;
        for column in table.find_all("table-column") {
            let right = left.saturating_add(repeats(column, "number-columns-repeated"));
            if is_hidden(column) {
                sheet.hidden_columns.push(left..=right - 1);
            }
            left = right;
        }
        if let Some(shapes) = table.child("shapes") {
            let text = self.reader.aside(shapes)?;
            sheet.add_drawing(&self.reader.flow, text)?;
        }
        sheet.into_part(&mut self.reader.flow)
    }
}

fn is_hidden(row_or_column: &Element<'_>) -> bool {
    row_or_column.attribute("visibility").is_some_and(|visibility| visibility != "visible")
}
