//! Showing the text of a PDF, an office file or a notebook.

use std::io::Cursor;

use haft_extract::{notebook, sections};
use serde_json::json;

use super::window::{Format, Window};
use crate::{
    Files, Output, Result,
    convert::{Converted, Kind, Pages},
    tools::files::text::Codec,
};

pub(super) const NO_PAGES: &str = "This file has no pages, so `pages` was ignored. Use `offset`.";

pub(super) fn show(
    document: &Converted,
    pages: Option<&Pages>,
    mut window: Window,
    files: &Files,
) -> Result<Output> {
    let parts = &document.parts;
    let is_start = window.offset.is_none_or(|line| matches!(line, 0 | 1));
    let mut notes = if is_start { document.notes.clone() } else { Vec::new() };
    let selected;
    let mut text = &document.text;
    match pages {
        Some(_) if document.kind == Kind::Notebook => notes.push(NO_PAGES.to_owned()),
        Some(pages) => {
            selected = parts.select(text, pages)?;
            text = &selected;
            window.scope = format!("pages={pages}, ");
            notes.extend(parts.caveat().map(str::to_owned));
        }
        None if is_start && !fits(text, files) => notes.extend(overview(document)),
        None => {}
    }
    if document.kind == Kind::Notebook && is_start {
        notes.push(notebook::EDITING_NOTE.to_owned());
    }

    window.wide = true;
    window.reserved = Output::size_of_notes(&notes);
    let format = Format { codec: Codec::of(&[], None)?, terminator: b'\n' };
    let output = if window.takes_as_it_is(text, format.terminator, &files.limits) {
        Output::text(text)
    } else {
        window.page(&mut Cursor::new(text), format, true, false, files)?
    };
    let data = json!({"kind": document.kind.as_str(), "parts": parts.len()});
    Ok(output.with_notes(notes).with_data(data))
}

fn fits(text: &str, files: &Files) -> bool {
    text.len() <= files.limits.body_bytes() && text.lines().count() <= files.limits.output_lines
}

/// The notes that say what a long document holds, and how to get at a part of it.
fn overview(document: &Converted) -> Vec<String> {
    let parts = &document.parts;
    let mut notes = Vec::new();
    if parts.len() > 1 {
        notes.push(format!("It has {}. Choose with `pages`, or grep it.", parts.summary()));
    }
    let outline = sections::outline(&document.text, &document.landmarks(), 1);
    let entry = |(line, title): (u64, String)| match parts.place_of_line(line) {
        Some(place) if parts.caveat().is_none() => format!("{title} ({place})"),
        _ => format!("{title} (line {line})"),
    };
    let entries: Vec<String> = outline.into_iter().map(entry).collect();
    if !entries.is_empty() {
        notes.push(format!("Outline: {}.", entries.join("; ")));
    }
    notes
}
