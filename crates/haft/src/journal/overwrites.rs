//! Noticing that a command has written over an edit which was made while it ran.
//!
//! `sed -i` reads a file, and later puts another in its place. Nothing says when it read, so this
//! goes by whether the edit's lines have survived.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use bstr::ByteSlice;

use super::{
    Change, Journal,
    changes::{self, Row},
    state::MAX_IN_MEMORY,
};
use crate::Result;

/// The files in which `rows`, all of one watch, have undone another call's edit.
pub(super) fn overwritten(journal: &Journal, rows: &[Row]) -> Result<Vec<PathBuf>> {
    let Some(by) = rows.first().map(|row| row.by) else { return Ok(Vec::new()) };
    let meanwhile = "watch = 0 AND number > ?1 AND call IN (SELECT key FROM calls WHERE changed > ?1 AND key != ?2)";
    let edits = journal.db.read(|sql| changes::select(sql, meanwhile, [by.watch, by.call.0]))?;
    let edits: HashMap<&Path, &Change> =
        edits.iter().filter_map(Row::change).map(|edit| (&*edit.path, edit)).collect();

    let mut overwritten = Vec::new();
    for own in rows.iter().filter_map(Row::change) {
        if let Some(edit) = edits.get(&*own.path)
            && edit.after.hash().is_some()
            && edit.after.hash() == own.before.hash()
            && is_lost(journal, edit) == Some(true)
        {
            overwritten.push(own.path.clone());
        }
    }
    Ok(overwritten)
}

/// `None` if one of the three versions of the file cannot be had.
fn is_lost(journal: &Journal, edit: &Change) -> Option<bool> {
    let old = journal.content(&edit.before).ok()?;
    let new = journal.content(&edit.after).ok()?;
    let now = journal.mounts.open(&edit.path).ok()?.read_all(MAX_IN_MEMORY as usize).ok()?;
    let [old, new, now] =
        [&old, &new, &now].map(|content| HashSet::<&[u8]>::from_iter(content.lines()));
    let mut added = new.difference(&old).peekable();
    if added.peek().is_some() {
        return Some(!added.any(|line| now.contains(line)));
    }
    Some(old.difference(&new).any(|line| now.contains(line)))
}
