//! Reading objects, many at a time.

use std::{io::Write, path::Path, time::Duration};

use bstr::ByteSlice;
pub(crate) use gix_hash::ObjectId;

use super::process::{git_command, run};
use crate::{Error, Result};

/// How long git may take over one batch.
const TIMEOUT: Duration = Duration::from_secs(60);

/// The size of each object, or `None` for one that is missing.
pub(crate) fn sizes<'a>(
    root: &Path,
    ids: impl Iterator<Item = &'a ObjectId>,
) -> Result<Vec<Option<u64>>> {
    Ok(cat_file(root, "--batch-check=%(objectsize)", ids)?.lines().map(parse_size).collect())
}

/// The content of each object, or `None` for one that is missing.
pub(crate) fn contents<'a>(
    root: &Path,
    ids: impl Iterator<Item = &'a ObjectId>,
) -> Result<Vec<Option<Vec<u8>>>> {
    let output = cat_file(root, "--batch=%(objectsize)", ids)?;
    let mut contents = Vec::new();
    let mut rest = &output[..];
    while let Some((header, body)) = rest.split_once_str("\n") {
        rest = body;
        let Some(size) = parse_size(header) else {
            contents.push(None);
            continue;
        };
        // A line feed follows each object.
        let object = rest.split_off(..=size as usize);
        let object = object.ok_or_else(|| Error::failed("git gave only part of an object."))?;
        contents.push(Some(object[..size as usize].to_vec()));
    }
    Ok(contents)
}

/// Git gives a number, or else the object's name and `missing`.
fn parse_size(line: &[u8]) -> Option<u64> {
    line.to_str().ok()?.parse().ok()
}

fn cat_file<'a>(
    root: &Path,
    format: &str,
    ids: impl Iterator<Item = &'a ObjectId>,
) -> Result<Vec<u8>> {
    let mut input = Vec::new();
    for id in ids {
        writeln!(input, "{id}")?;
    }
    run(
        git_command(root, &["--no-replace-objects", "cat-file", "--buffer", format]),
        input,
        TIMEOUT,
    )
}
