//! Jupyter notebooks, as text that can be read and edited.

#![allow(dead_code, unreachable_pub)]

mod file;
mod headers;
mod json;
mod outputs;
mod payloads;

use self::file::File;
use crate::error::Result;

/// What a model that has read a notebook needs to know to change it.
pub const EDITING_NOTE: &str = "Edit the cells as shown. A new line `# %% Cell (code)` or \
    `(markdown)` starts a new cell. Remove a header and its source to delete a cell, or change the \
    type in it. Outputs cannot be edited.";

/// Every cell of a notebook under a header, with its outputs.
pub fn read(bytes: &[u8]) -> Result<String> {
    let file = File::parse(bytes)?;
    Ok(headers::write(file.cells.iter().enumerate(), &headers::prefix(&file.cells)))
}
