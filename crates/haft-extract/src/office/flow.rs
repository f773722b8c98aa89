//! Writes paragraphs, tables and notes as Markdown, and keeps track of the page that each is on.

use std::{collections::BTreeSet, mem};

use super::{
    limits::Budget,
    pager::Pager,
    paragraph::{Emphasis, Paragraph},
    table::Table,
};
use crate::{Document, Part, Result, Unit, grid};

pub(super) const TRACKED_CHANGES: &str =
    "The document has tracked changes. It is shown as if they were all accepted.";
pub(super) const HIDDEN_TEXT: &str = "Text that the document hides is shown with the rest.";
pub(super) const HIDDEN_SLIDE: &str = "[Hidden slide]";
pub(super) const SPEAKER_NOTES: &str = "Speaker notes";
const LONG_BLOCK: &str = "A table or paragraph is shown whole on the page where it starts, so a \
                          page that only continues one is blank.";

const MAX_HEADING_LEVEL: usize = 6;
const LIST_INDENT: &str = "    ";

/// What a paragraph is for. The default is body text.
#[derive(Default)]
pub(super) struct Role {
    /// From 1.
    pub(super) heading: Option<usize>,
    /// Its bullet or number.
    pub(super) label: Option<String>,
    /// How many lists are around its own.
    pub(super) depth: usize,
}

struct Block {
    page: usize,
    is_item: bool,
    text: String,
}

/// The blocks that were set aside while those of a cell or a note are read.
pub(super) struct Outer {
    blocks: Vec<Block>,
    pager: Pager,
}

#[derive(Default)]
pub(super) struct Flow {
    pub(super) budget: Budget,
    pub(super) pager: Pager,
    /// For [`Document::notes`].
    pub(super) remarks: BTreeSet<&'static str>,
    blocks: Vec<Block>,
    /// What goes at the foot of a page.
    footnotes: Vec<Block>,
    endnotes: Vec<String>,
    footnote_count: usize,
    comment_count: usize,
    /// How many cells are around what is being read.
    cell_depth: usize,
}

impl Flow {
    pub(super) fn write(&mut self, to: &mut Paragraph, text: &str, how: Emphasis) -> Result<()> {
        self.budget.spend(text.len())?;
        if !text.trim_start().is_empty() {
            to.page.get_or_insert(self.pager.page);
            self.pager.add_text();
        }
        to.push(text, how);
        Ok(())
    }

    pub(super) fn write_plain(&mut self, to: &mut Paragraph, text: &str) -> Result<()> {
        self.write(to, text, Emphasis::default())
    }

    pub(super) fn link(&self, within: &mut Paragraph, start: usize, target: &str) -> Result<()> {
        self.budget.spend(target.len())?;
        within.link(start, target);
        Ok(())
    }

    pub(super) fn footnote(&mut self, within: &mut Paragraph, text: &str) -> Result<()> {
        self.footnote_count += 1;
        let mark = format!("[^{}]", self.footnote_count);
        self.write_plain(within, &mark)?;
        self.add_to_foot(within.page.unwrap_or(self.pager.page), format!("{mark}: {text}"));
        Ok(())
    }

    pub(super) fn endnote(&mut self, within: &mut Paragraph, text: &str) -> Result<()> {
        let mark = format!("[^e{}]", self.endnotes.len() + 1);
        self.endnotes.push(format!("{mark}: {text}"));
        self.write_plain(within, &mark)
    }

    pub(super) fn add_to_foot(&mut self, page: usize, text: String) {
        self.footnotes.push(Block { page, is_item: false, text });
    }

    pub(super) fn add_paragraph(&mut self, mut paragraph: Paragraph, role: Role) -> Result<()> {
        let page = paragraph.page.unwrap_or(self.pager.page);
        // Their marks go at the end, since a comment may be about any part of a phrase.
        for comment in mem::take(&mut paragraph.comments) {
            self.comment_count += 1;
            let mark = format!("[^c{}]", self.comment_count);
            let quote = paragraph.quotes.get(&comment.range).map(|quote| format!("\"{quote}\""));
            let text = describe_comment(quote.as_deref(), &comment.author, &comment.text);
            self.add_to_foot(page, format!("{mark}: {text}"));
            paragraph.text.push_str(&mark);
        }
        // Spaces at the start stay, as they may be the indentation of code.
        let text = paragraph.text.trim_end().trim_start_matches('\n');
        self.budget.spend(role.label.as_ref().map_or(0, String::len))?;
        let label = role.label.as_deref().map(str::trim).filter(|label| !label.is_empty());
        if !text.is_empty() {
            let is_item = label.is_some() && role.heading.is_none();
            let text = mark_up(text, role.heading, label, role.depth);
            self.blocks.push(Block { page, is_item, text });
        }
        for text in paragraph.floats {
            self.add_block_on(page, text);
        }
        Ok(())
    }

    /// Adds Markdown that is paid for already.
    pub(super) fn add_block(&mut self, text: String) {
        self.add_block_on(self.pager.page, text);
    }

    pub(super) fn add_labelled(&mut self, label: &str, text: &str) {
        self.add_block(labelled(label, text));
    }

    /// Adds the page headers above the first page, and the footers below it. Each is shown once.
    pub(super) fn add_margins(&mut self, headers: Vec<String>, footers: Vec<String>) {
        let distinct = |label, texts: Vec<String>| {
            let mut seen = BTreeSet::new();
            let texts = texts.iter().filter(|text| !text.is_empty() && seen.insert(*text));
            let block =
                |text: &String| Block { page: 0, is_item: false, text: labelled(label, text) };
            texts.map(block).collect::<Vec<_>>()
        };
        self.blocks.splice(..0, distinct("Page header", headers));
        self.footnotes.extend(distinct("Page footer", footers));
    }

    fn add_block_on(&mut self, page: usize, text: String) {
        if !text.is_empty() {
            self.blocks.push(Block { page, is_item: false, text });
        }
    }

    /// Starts on text that is apart from the body, and whose breaks turn no page.
    pub(super) fn begin_aside(&mut self) -> Outer {
        Outer { blocks: mem::take(&mut self.blocks), pager: self.pager }
    }

    pub(super) fn end_aside(&mut self, outer: Outer) -> String {
        self.pager = outer.pager;
        let blocks = mem::replace(&mut self.blocks, outer.blocks);
        join(&blocks, if self.cell_depth > 0 { "\n" } else { "\n\n" })
    }

    pub(super) fn begin_row(&self, table: &mut Table) {
        table.begin_row(self.pager);
    }

    pub(super) fn begin_cell(&mut self, table: &Table) -> Outer {
        let outer = self.begin_aside();
        self.pager = table.row_start;
        self.cell_depth += 1;
        outer
    }

    pub(super) fn end_cell(&mut self, table: &mut Table, outer: Outer) -> Result<()> {
        table.page = table.page.or(self.blocks.first().map(|block| block.page));
        let reached = self.pager;
        let text = self.end_aside(outer);
        self.cell_depth -= 1;
        if reached.page >= self.pager.page {
            self.pager = reached;
        }
        table.add_cell(text, &self.budget)
    }

    pub(super) fn add_table(&mut self, table: Table) -> Result<()> {
        if let Some(page) = table.page {
            let text = self.table_text(&table.rows)?;
            self.add_block_on(page, text);
        }
        Ok(())
    }

    pub(super) fn table_text(&self, rows: &[Vec<String>]) -> Result<String> {
        if self.cell_depth > 0 {
            // Markdown has no table within a table, so each row becomes a line of the cell.
            let lines: Vec<_> = rows.iter().map(|row| row.join(" | ").replace('\n', " ")).collect();
            return Ok(lines.join("\n"));
        }
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        self.budget.spend_on_cells(rows.iter().map(|row| width - row.len()).sum())?;
        Ok(grid::markdown(rows))
    }

    /// All that was added since the last call, as one slide or one sheet.
    pub(super) fn take_text(&mut self) -> String {
        self.blocks.append(&mut self.footnotes);
        join(&mem::take(&mut self.blocks), "\n\n")
    }

    /// All that was added, by page.
    pub(super) fn into_pages(mut self, unit: Unit) -> Result<Document> {
        for text in mem::take(&mut self.endnotes) {
            self.add_to_foot(self.pager.page, text);
        }
        self.blocks.append(&mut self.footnotes);
        self.blocks.sort_by_key(|block| block.page);
        let count = self.pager.page + 1;
        self.budget.spend_on_items(count)?;
        let mut parts = vec![Part::default(); count];
        // A note's own breaks turn no page, but a comment in it may have been placed by them.
        let page_of = |block: &Block| block.page.min(count - 1);
        for blocks in self.blocks.chunk_by(|a, b| page_of(a) == page_of(b)) {
            parts[page_of(&blocks[0])].text = join(blocks, "\n\n");
        }
        if unit == Unit::Page && count > 1 && parts.iter().any(|part| part.text.is_empty()) {
            self.remarks.insert(LONG_BLOCK);
        }
        Ok(self.into_document(unit, parts))
    }

    pub(super) fn into_document(self, unit: Unit, parts: Vec<Part>) -> Document {
        let notes = self.remarks.into_iter().map(String::from).collect();
        Document { title: None, unit, parts, notes }
    }
}

/// Such as `Comment on B2 by Finance: Is this net?`
pub(super) fn describe_comment(subject: Option<&str>, author: &str, text: &str) -> String {
    let on = subject.map(|subject| format!(" on {subject}")).unwrap_or_default();
    let author = author.trim();
    let by = if author.is_empty() { "" } else { " by " };
    format!("Comment{on}{by}{author}: {}", text.trim())
}

fn labelled(label: &str, text: &str) -> String {
    match text {
        "" => String::new(),
        // A table or a list must start its line.
        _ if text.contains('\n') => format!("{label}:\n\n{text}"),
        _ => format!("{label}: {}", text.trim_start()),
    }
}

fn mark_up(text: &str, heading: Option<usize>, label: Option<&str>, depth: usize) -> String {
    let label = label.map(|label| format!("{label} ")).unwrap_or_default();
    if let Some(level) = heading {
        let marks = "#".repeat(level.clamp(1, MAX_HEADING_LEVEL));
        format!("{marks} {label}{}", text.trim_start().replace('\n', " "))
    } else if label.is_empty() {
        text.to_owned()
    } else {
        format!("{}{label}{}", LIST_INDENT.repeat(depth), text.trim_start())
    }
}

fn join(blocks: &[Block], separator: &str) -> String {
    let mut text = String::new();
    for (index, block) in blocks.iter().enumerate() {
        if index > 0 {
            let is_in_list = block.is_item && blocks[index - 1].is_item;
            text.push_str(if is_in_list { "\n" } else { separator });
        }
        text.push_str(&block.text);
    }
    text
}
