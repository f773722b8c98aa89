//! Writes blocks as Markdown. Headings are chosen here, by comparing type across the document.

use std::collections::BTreeMap;

use super::{
    layout::Block,
    prose::{Kind, Paragraph},
};
use crate::grid;

/// Type this much larger than the body's is a heading's, even if it is not bold.
const LARGER: f64 = 1.15;

/// The longest heading, in characters.
const MAX_HEADING: usize = 160;

/// The longest heading that is set apart only by being bold, in characters.
const MAX_BOLD_HEADING: usize = 90;

/// Markdown's deepest heading.
const MAX_LEVEL: usize = 6;

/// The text of each page.
pub(super) fn write(pages: &[Vec<Block>]) -> Vec<String> {
    let headings = Headings::of(pages);
    pages.iter().map(|blocks| page(blocks, &headings)).collect()
}

fn page(blocks: &[Block], headings: &Headings) -> String {
    let mut text = String::new();
    let mut previous = None;
    for block in blocks {
        let (markdown, kind) = match block {
            Block::Table(rows) => (grid::markdown(rows), None),
            Block::Comment(comment) => (comment.clone(), None),
            Block::Paragraph(paragraph) => match (headings.level(paragraph), paragraph.kind) {
                (Some(level), _) => (format!("{} {}", "#".repeat(level), paragraph.text), None),
                (None, Kind::Code) => (fenced(&paragraph.text), None),
                (None, Kind::Text) => (paragraph.text.clone(), Some(Kind::Text)),
                (None, Kind::Item { level }) => {
                    ("  ".repeat(level) + &paragraph.text, Some(paragraph.kind))
                }
            },
        };
        let is_close = match (previous, kind, block) {
            (Some(Kind::Item { .. }), Some(Kind::Item { .. }), _) => true,
            (Some(Kind::Text), Some(Kind::Text), Block::Paragraph(next)) => next.is_tight,
            _ => false,
        };
        if !text.is_empty() {
            text.push_str(if is_close { "\n" } else { "\n\n" });
        }
        text.push_str(&markdown);
        previous = kind;
    }
    text
}

fn fenced(code: &str) -> String {
    let longest = code.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest + 1).max(3));
    format!("{fence}\n{code}\n{fence}")
}

/// A font size in half points, so that sizes which differ by rounding are equal.
fn step(size: f64) -> u32 {
    (size * 2.0).round() as u32
}

struct Headings {
    /// The size of most of the text.
    body: u32,
    /// Whether most of the text is bold, so that being bold says nothing.
    is_body_bold: bool,
    /// The level of each size that headings have.
    levels: BTreeMap<u32, usize>,
}

impl Headings {
    fn of(pages: &[Vec<Block>]) -> Headings {
        let paragraphs = || {
            pages.iter().flatten().filter_map(|block| match block {
                Block::Paragraph(paragraph) if paragraph.kind != Kind::Code => Some(paragraph),
                _ => None,
            })
        };
        let mut amounts: BTreeMap<(u32, bool), usize> = BTreeMap::new();
        for paragraph in paragraphs() {
            *amounts.entry((step(paragraph.size), paragraph.is_bold)).or_default() +=
                paragraph.text.len();
        }
        let most = amounts.into_iter().max_by_key(|&(_, amount)| amount);
        let (body, is_body_bold) = most.map(|(style, _)| style).unwrap_or_default();
        let mut headings = Headings { body, is_body_bold, levels: BTreeMap::new() };

        let mut counts: BTreeMap<u32, usize> = BTreeMap::new();
        for paragraph in paragraphs().filter(|paragraph| headings.is_heading(paragraph)) {
            *counts.entry(step(paragraph.size)).or_default() += 1;
        }
        // A title page has many sizes that are used once. They must not use up the levels.
        let is_long = counts.len() > MAX_LEVEL - 2;
        let mut level = 1;
        for (size, count) in counts.into_iter().rev() {
            headings.levels.insert(size, level.min(MAX_LEVEL));
            if count > 1 || level == 1 || !is_long {
                level += 1;
            }
        }
        headings
    }

    fn level(&self, paragraph: &Paragraph) -> Option<usize> {
        self.levels.get(&step(paragraph.size)).copied().filter(|_| self.is_heading(paragraph))
    }

    fn is_heading(&self, paragraph: &Paragraph) -> bool {
        let text = &paragraph.text;
        let size = step(paragraph.size);
        let is_larger = f64::from(size) >= LARGER * f64::from(self.body);
        let is_bolder = paragraph.is_bold && !self.is_body_bold && size >= self.body;
        if !(is_larger || is_bolder) || paragraph.kind == Kind::Code {
            return false;
        }
        let length = text.chars().count();
        let has_word = text.chars().filter(|c| c.is_alphabetic()).count() > 1;
        // The last is an entry in a table of contents.
        if !has_word || text.starts_with("- ") || text.contains(" ... ") {
            return false;
        }
        if is_larger {
            return length <= MAX_HEADING && (paragraph.is_bold || !text.ends_with(['.', ',']));
        }
        length <= MAX_BOLD_HEADING && !paragraph.is_tight && !text.ends_with(['.', ',', ':', ';'])
    }
}
