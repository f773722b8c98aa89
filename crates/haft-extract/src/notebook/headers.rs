//! The text that stands for a notebook: writing it, and dividing it into sections again.
//!
//! ```text
//! # %% Cell 1 (code)
//! print(6 * 7)
//!
//! # %% Output
//! 42
//!
//! ```
//!
//! `# %%` divides cells in the scripts of Jupytext, Spyder and VS Code too. A source is not fenced
//! or escaped, so whatever is copied from it is what the notebook holds.

use std::{collections::HashSet, fmt::Write, iter, ops::Range};

use haft_wording as wording;

use super::file::{Cell, CellType};
use crate::{
    error::{Error, Result},
    sections::Landmarks,
};

/// Every header holds one of these.
pub const LANDMARKS: [&str; 3] = ["%% Cell", "%% Output", "%% Attachments"];

/// A header and the lines under it.
pub(super) struct Section {
    pub header: Header,
    /// From the line after the header up to the next one.
    pub body: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Header {
    /// With the number from 1, which a new cell need not have.
    Cell { number: Option<usize>, cell_type: CellType },
    /// Outputs or attachments.
    Output,
}

/// The start of a header, with enough `%` that no text in `cells` passes for one.
pub(super) fn prefix(cells: &[Cell]) -> String {
    let mut taken = HashSet::new();
    for (index, cell) in cells.iter().enumerate() {
        for text in [&cell.source, &cell.outputs.show(index)] {
            for (at, _) in text.match_indices('%') {
                if LANDMARKS.iter().any(|landmark| text[at..].starts_with(landmark)) {
                    taken.insert(text[..at].bytes().rev().take_while(|&byte| byte == b'%').count());
                }
            }
        }
    }
    let extra = (0..).find(|extra| !taken.contains(extra)).unwrap_or_default();
    format!("# %%{} ", "%".repeat(extra))
}

/// Writes each cell as if it had the index that comes with it.
pub(super) fn write<'a>(cells: impl Iterator<Item = (usize, &'a Cell)>, prefix: &str) -> String {
    let mut text = String::new();
    for (index, cell) in cells {
        _ = writeln!(text, "{prefix}Cell {} ({})", index + 1, cell.cell_type.name());
        if !cell.source.is_empty() {
            _ = writeln!(text, "{}", cell.source);
        }
        text.push('\n');
        if !cell.outputs.is_empty() {
            let title = if cell.cell_type == CellType::Code { "Output" } else { "Attachments" };
            _ = writeln!(text, "{prefix}{title}\n{}\n", cell.outputs.show(index));
        }
    }
    text
}

/// The cells in what `write` gave, and the headings of those that are Markdown. In code, `#` starts
/// a comment.
pub fn landmarks(text: &str) -> Landmarks {
    let prefix = text.split_once("Cell").unwrap_or_default().0;
    let mut landmarks = Landmarks::default();
    let mut lines = (1..).zip(text.lines()).peekable();
    let is_header = |line: &str| line.strip_prefix(prefix).is_some_and(is_title);
    while let Some((number, line)) = lines.find(|(_, line)| is_header(line)) {
        if line[prefix.len()..].starts_with("Cell") {
            landmarks.add_marker(number);
        }
        if line.ends_with("(markdown)") {
            landmarks.add_markdown(iter::from_fn(|| lines.next_if(|(_, line)| !is_header(line))));
        }
    }
    landmarks
}

/// Divides `text` at its headers.
pub(super) fn sections(text: &str, prefix: &str) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = Vec::new();
    let mut end = 0;
    for line in text.split_inclusive('\n') {
        end += line.len();
        if let Some(header) = header(line, prefix)? {
            sections.push(Section { header, body: end..end });
        } else if let Some(section) = sections.last_mut() {
            section.body.end = end;
        } else if !line.trim().is_empty() {
            return Err(Error::unreadable(format!(
                "the text must begin with a cell's header, such as `{prefix}Cell (code)`."
            )));
        }
    }
    Ok(sections)
}

/// The source in a cell's body, which is all but the blank line that sets it apart.
pub(super) fn source(body: &str) -> &str {
    let body = body.strip_suffix('\n').unwrap_or(body);
    body.strip_suffix('\n').unwrap_or(body)
}

/// Fails for a line that is nearly a header, since taking it as source would merge two cells.
fn header(line: &str, prefix: &str) -> Result<Option<Header>> {
    let Some((before, title)) = line.split_once(prefix) else { return Ok(None) };
    if !is_title(title) {
        return Ok(None);
    }
    let header = match title.trim_end() {
        _ if !before.is_empty() => None,
        "Output" | "Attachments" => Some(Header::Output),
        title => cell_header(title),
    };
    header.map(Some).ok_or_else(|| {
        Error::unreadable(format!(
            "`{}` is not a header. Write `{prefix}Cell (code)`, `(markdown)` or `(raw)` on a line \
             of its own.",
            wording::clip(line.trim_end(), 100)
        ))
    })
}

/// Whether `text` starts as what follows a header's prefix does.
fn is_title(text: &str) -> bool {
    LANDMARKS.iter().any(|landmark| text.starts_with(&landmark["%% ".len()..]))
}

fn cell_header(title: &str) -> Option<Header> {
    let (number, name) = title.strip_prefix("Cell")?.strip_suffix(')')?.split_once('(')?;
    Some(Header::Cell { number: number.trim().parse().ok(), cell_type: CellType::named(name)? })
}
