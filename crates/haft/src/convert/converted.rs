//! A document as one text, and where in that each page is.

use std::ops::Range;

use haft_extract::{Document, Unit, notebook, sections::Landmarks};

use super::{kind::Kind, pages::Pages};
use crate::{
    Error, Result,
    wording::{count, list},
};

/// How many sheets a message names.
const MAX_NAMED: usize = 30;

pub(crate) struct Converted {
    pub(crate) kind: Kind,
    pub(crate) title: Option<String>,
    /// Markdown, with a line such as `--- Page 1 of 9 ---` before each part.
    pub(crate) text: String,
    /// What a notebook has that is not in `text`, and that someone may search for.
    pub(crate) left_out: String,
    pub(crate) notes: Vec<String>,
    pub(crate) parts: Parts,
}

/// The pages, slides or sheets of a text. They are known by line, which masking does not move.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    unit: Unit,
    /// In order. The first starts at line 1.
    starts: Vec<Start>,
}

#[derive(Clone)]
struct Start {
    line: u64,
    name: Option<String>,
}

impl Converted {
    pub(super) fn new(kind: Kind, document: Document) -> Converted {
        let Document { title, unit, parts, notes } = document;
        let total = parts.len();
        let label = match unit {
            Unit::Page | Unit::MarkedPage => "Page",
            Unit::Slide => "Slide",
            Unit::Sheet => "Sheet",
        };
        let mut text = String::new();
        let mut starts = Vec::new();
        let mut line = 1;
        for (number, part) in (1..).zip(parts) {
            let start = text.len();
            // With no break on record, nobody knows that it is one page.
            if unit != Unit::MarkedPage || total > 1 {
                let name = part.name.as_ref().map_or(String::new(), |name| format!(": {name}"));
                text += &format!("--- {label} {number} of {total}{name} ---\n\n");
            }
            if !part.text.is_empty() {
                text.extend([&part.text, "\n\n"]);
            }
            starts.push(Start { line, name: part.name });
            line += memchr::memchr_iter(b'\n', &text.as_bytes()[start..]).count() as u64;
        }
        text.truncate(text.trim_end_matches('\n').len());
        Converted {
            kind,
            title,
            text,
            left_out: String::new(),
            notes,
            parts: Parts { unit, starts },
        }
    }

    pub(super) fn notebook(notebook::Text { shown, left_out }: notebook::Text) -> Converted {
        let parts = Parts::default();
        Converted {
            kind: Kind::Notebook,
            title: None,
            text: shown,
            left_out,
            notes: Vec::new(),
            parts,
        }
    }

    pub(crate) fn landmarks(&self) -> Landmarks {
        match self.kind {
            Kind::Notebook => notebook::landmarks(&self.text),
            Kind::Pdf | Kind::Office => Landmarks::of_markdown(&self.text),
        }
    }

    /// Where a line of the text is, such as `page 3`. Lines count from 1.
    pub(crate) fn place_of_line(&self, line: u64) -> Option<String> {
        self.parts.place_of_line(line)
    }
}

impl Parts {
    pub(crate) fn len(&self) -> usize {
        self.starts.len()
    }

    fn noun(&self) -> &'static str {
        match self.unit {
            Unit::Page | Unit::MarkedPage => "page",
            Unit::Slide => "slide",
            Unit::Sheet => "sheet",
        }
    }

    /// Such as `9 pages`, or `2 sheets (Costs, Sales)`.
    pub(crate) fn summary(&self) -> String {
        let total = count(self.len(), self.noun());
        let names: Vec<&String> = self.starts.iter().flat_map(|start| &start.name).collect();
        if names.is_empty() { total } else { format!("{total} ({})", list(names, MAX_NAMED)) }
    }

    /// Where a line is, such as `page 3`, unless there is only one place that it can be.
    pub(crate) fn place_of_line(&self, line: u64) -> Option<String> {
        let number = self.starts.partition_point(|start| start.line <= line);
        let start = self.starts.get(number.checked_sub(1)?).filter(|_| self.len() > 1)?;
        let name = start.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        Some(format!("{} {number}{name}", self.noun()))
    }

    /// The lines of each run of parts that `pages` names. The last part ends at `u64::MAX`.
    pub(crate) fn lines_of(&self, pages: &Pages) -> Result<Vec<Range<u64>>> {
        let wanted = pages.as_str().to_lowercase();
        let is_named = |start: &Start| start.name.iter().any(|name| name.to_lowercase() == wanted);
        let named = self.starts.iter().position(is_named).map(|index| vec![index + 1..=index + 1]);
        // A sheet may be called `2024`, but `2` is the second whatever the sheets are called.
        let numbered = pages.ranges();
        let within =
            numbered.clone().filter(|all| all.iter().all(|run| *run.start() <= self.len()));
        let Some(mut runs) = within.or(named) else {
            let problem = match numbered {
                Some(_) => "is past the end".to_owned(),
                None => format!("is {pages}, and should be like \"3\" or \"10-14\""),
            };
            let message = format!("`pages` {problem}: it has {}.", self.summary());
            return Err(Error::invalid(match self.caveat() {
                Some(caveat) => format!("{message} {caveat}"),
                None => message,
            }));
        };
        runs.sort_by_key(|run| *run.start());
        let mut lines: Vec<Range<u64>> = Vec::new();
        for run in runs {
            let start = self.starts[run.start() - 1].line;
            let end = self.starts.get(*run.end()).map_or(u64::MAX, |next| next.line);
            match lines.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => lines.push(start..end),
            }
        }
        Ok(lines)
    }

    /// The text of the parts that `pages` names.
    pub(crate) fn select(&self, text: &str, pages: &Pages) -> Result<String> {
        let mut runs = self.lines_of(pages)?.into_iter().peekable();
        let mut selected = String::new();
        for (number, line) in (1..).zip(text.split_inclusive('\n')) {
            runs.next_if(|run| run.end <= number);
            let Some(run) = runs.peek() else { break };
            if run.contains(&number) {
                selected.push_str(line);
            }
        }
        selected.truncate(selected.trim_end_matches('\n').len());
        Ok(selected)
    }

    /// What whoever asks for a page by its number has to know.
    pub(crate) fn caveat(&self) -> Option<&'static str> {
        (self.unit == Unit::MarkedPage).then_some(
            "This file records only the page breaks that were typed, so a page here may be several in print.",
        )
    }
}
