//! Turns an edited text back into a notebook, and says what that did.

use std::collections::HashSet;

use haft_wording as wording;

use super::{
    align::{self, Wanted},
    file::File,
    headers::{self, Header},
    rewrite::rewrite,
};
use crate::error::{Error, Result};

/// How many cells a note names.
const MAX_NAMED: usize = 20;

/// How a text came about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By edits to the notebook's own text.
    Edited,
    /// It was written out afresh, perhaps with new numbers and without the outputs.
    Rewritten,
}

/// A notebook after a change to its text.
#[derive(Debug)]
pub struct Revision {
    /// The new file.
    pub bytes: Vec<u8>,
    /// The old text, with each cell under its new number so that a diff shows only real changes.
    pub before: String,
    /// The new text.
    pub after: String,
    /// Whether the change adds something that the text does not show.
    pub hides_content: bool,
    /// Whole sentences for the model about what else followed from the change.
    pub notes: Vec<String>,
}

pub(super) fn revise(
    file: &File<'_>,
    prefix: &str,
    text: &str,
    origin: Origin,
) -> Result<Revision> {
    let mut wanted = Vec::new();
    let mut outputs = HashSet::new();
    for section in headers::sections(text, prefix)? {
        let body = &text[section.body.clone()];
        // A header never ends in CRLF, unless all of the text was converted.
        let is_converted = text[..section.body.start].ends_with("\r\n");
        let body = if is_converted { body.replace("\r\n", "\n") } else { body.to_owned() };
        match section.header {
            Header::Output => _ = outputs.insert(body.trim().to_owned()),
            Header::Cell { number, cell_type } => wanted.push(Wanted {
                named: number.and_then(|number| number.checked_sub(1)),
                cell_type,
                source: headers::source(&body).to_owned(),
            }),
        }
    }
    let named: Vec<_> = wanted.iter().map(|cell| cell.named).collect();
    let keeps_headers = named.iter().copied().eq((0..file.cells.len()).map(Some));
    let origins = if origin == Origin::Edited && keeps_headers {
        named
    } else {
        // Blank lines that a deleted cell leaves behind are no change to the cell before it.
        for cell in &mut wanted {
            if let Some(old) = cell.named.and_then(|index| file.cells.get(index))
                && old.source.trim_end_matches('\n') == cell.source.trim_end_matches('\n')
            {
                cell.source.clone_from(&old.source);
            }
        }
        align::origins(&file.cells, &wanted, origin == Origin::Edited)
    };
    // The index that each old cell is to have.
    let mut places = vec![None; file.cells.len()];
    for (place, index) in origins.iter().enumerate() {
        if let Some(index) = *index {
            places[index] = Some(place);
        }
    }

    for (index, cell) in file.cells.iter().enumerate() {
        let is_there = cell.outputs.is_empty() || outputs.contains(cell.outputs.show(index).trim());
        let stays = places[index].is_some_and(|place| wanted[place].cell_type == cell.cell_type);
        if origin == Origin::Edited && stays && !is_there {
            return Err(outputs_are_fixed(prefix));
        }
    }
    for (index, cell) in file.cells.iter().enumerate() {
        outputs.remove(cell.outputs.show(index).trim());
    }
    if !outputs.is_empty() {
        return Err(outputs_are_fixed(prefix));
    }

    let bytes = rewrite(file, &wanted, &origins)?;
    let revised = File::parse(bytes.as_bytes())?;
    let renumbered = file.cells.iter().enumerate();
    let renumbered = renumbered.map(|(index, cell)| (places[index].unwrap_or(index), cell));
    Ok(Revision {
        before: headers::write(renumbered, prefix),
        after: headers::write(revised.cells.iter().enumerate(), &headers::prefix(&revised.cells)),
        hides_content: revised
            .payloads
            .iter()
            .any(|(mark, new)| file.payloads.get(mark) != Some(new)),
        notes: notes(file, &revised, &origins, &places),
        bytes: bytes.into_bytes(),
    })
}

fn outputs_are_fixed(prefix: &str) -> Error {
    Error::unreadable(format!(
        "outputs and attachments cannot be edited or removed. Change the cell's source and run the \
         notebook. To add a cell after an output, begin it with `{prefix}Cell (code)`."
    ))
}

fn notes(
    old: &File<'_>,
    new: &File<'_>,
    origins: &[Option<usize>],
    places: &[Option<usize>],
) -> Vec<String> {
    let mut added = Vec::new();
    let mut stale = Vec::new();
    let mut cleared = Vec::new();
    for (place, (cell, origin)) in new.cells.iter().zip(origins).enumerate() {
        match origin.map(|index| &old.cells[index]) {
            None => added.push(place),
            Some(was) if !was.has_run() => {}
            Some(was) if was.cell_type != cell.cell_type => cleared.push(place),
            Some(was) if was.source != cell.source => stale.push(place),
            Some(_) => {}
        }
    }
    let deleted = (0..places.len()).filter(|&index| places[index].is_none()).collect();

    let mut notes = Vec::new();
    let mut note = |before: &str, indexes: Vec<usize>, after: &str| {
        let noun = if indexes.len() == 1 { "cell" } else { "cells" };
        if !indexes.is_empty() {
            let numbers = wording::list(indexes.iter().map(|index| index + 1), MAX_NAMED);
            notes.push(format!("{before} {noun} {numbers}{after}."));
        }
    };
    note("Deleted what was", deleted, "");
    note("Added", added, "");
    note("Removed the outputs of", cleared, ", which only code can have");
    note("The outputs of", stale, " are stale until the notebook is run again");
    if places.iter().enumerate().any(|(index, place)| place.is_some_and(|place| place != index)) {
        notes.push("Later cells have new numbers.".to_owned());
    }
    notes
}
