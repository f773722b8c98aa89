//! Folders, which on S3 are only what some keys start with.

use std::{collections::BTreeMap, time::SystemTime};

use chrono::DateTime;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde::Deserialize;

use super::{
    bucket::{Bucket, Request, not_s3},
    keys::{Key, is_name, may_be_probe},
    object::Object,
};
use crate::{
    Error, Result,
    store::{Entry, Kind},
};

/// The most keys that S3 puts on a page.
const PAGE: usize = 1000;

/// The most names in one folder, since all of them are held in memory.
const MAX_ENTRIES: usize = 1_000_000;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Page {
    #[serde(default)]
    contents: Vec<File>,
    #[serde(default)]
    common_prefixes: Vec<Folder>,
    is_truncated: bool,
    next_continuation_token: Option<String>,
    encoding_type: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    key: String,
    size: u64,
    last_modified: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Folder {
    prefix: String,
}

/// What is in a folder, less the names that no path can hold, and any probe of ours.
pub(super) fn entries(bucket: &Bucket, folder: &Key) -> Result<Vec<Entry>> {
    let mut entries = BTreeMap::new();
    let seen = visit(bucket, folder, MAX_ENTRIES + 2, |name, file| match file {
        // Of a file and a folder with one name, the file counts unless it is empty.
        Some(file) if is_name(name) && (file.size > 0 || !entries.contains_key(name)) => {
            let modified = DateTime::parse_from_rfc3339(&file.last_modified).ok();
            let entry = Entry::file(name, file.size, modified.map(SystemTime::from));
            entries.insert(name.to_owned(), entry);
        }
        Some(_) => {}
        None => {
            let name = name.strip_suffix('/').unwrap_or(name);
            let size = entries.get(name).and_then(Entry::metadata).map_or(0, |file| file.size);
            if is_name(name) && size == 0 {
                entries.insert(name.to_owned(), Entry::new(name, Kind::Folder));
            }
        }
    })?;
    if seen > MAX_ENTRIES + 1 {
        return Err(Error::limit(format!(
            "the folder holds more than {MAX_ENTRIES} names, too many to list. Name the files that you need."
        )));
    }
    let mut shown = Vec::with_capacity(entries.len());
    for (name, entry) in entries {
        // A probe lasts for a few requests, so it may have gone already.
        let is_probe = entry.kind == Kind::File
            && may_be_probe(&name)
            && Object::head(bucket, &folder.join(&name))?.is_none_or(|object| object.is_probe());
        if !is_probe {
            shown.push(entry);
        }
    }
    Ok(shown)
}

/// How many keys are in a folder, its marker included. It stops once it has met `enough`.
pub(super) fn count(bucket: &Bucket, folder: &Key, enough: usize) -> Result<usize> {
    visit(bucket, folder, enough, |_, _| {})
}

/// Whether there is any key in a folder but its marker.
pub(super) fn has_contents(bucket: &Bucket, folder: &Key) -> Result<bool> {
    let mut found = false;
    visit(bucket, folder, 2, |name, _| found |= !name.is_empty())?;
    Ok(found)
}

/// Shows `take` the rest of each key in a folder, until it has met `enough`, and counts them.
fn visit(
    bucket: &Bucket,
    folder: &Key,
    enough: usize,
    mut take: impl FnMut(&str, Option<&File>),
) -> Result<usize> {
    let prefix = folder.as_folder();
    let first = Request::new(Method::GET, "")
        .query("list-type", "2")
        .query("delimiter", "/")
        // XML cannot carry every character that a key can.
        .query("encoding-type", "url")
        .query("max-keys", &enough.min(PAGE).to_string())
        .query("prefix", &prefix);
    let mut token = None::<String>;
    let mut seen = 0;
    loop {
        let mut request = first.clone();
        if let Some(token) = &token {
            request = request.query("continuation-token", token);
        }
        let page: Page = bucket.ask(&request)?;
        let files = page.contents.iter().map(|file| (&file.key, Some(file)));
        for (key, file) in files.chain(page.common_prefixes.iter().map(|it| (&it.prefix, None))) {
            let key = if page.encoding_type.is_some() { decode(key) } else { Some(key.clone()) };
            if let Some(rest) = key.as_ref().and_then(|key| key.strip_prefix(&prefix)) {
                take(rest, file);
            }
            seen += 1;
        }
        if !page.is_truncated || seen >= enough {
            return Ok(seen);
        }
        // With no new token, the listing would be cut short or would never end.
        let next = page.next_continuation_token.filter(|next| Some(next) != token.as_ref());
        token = Some(next.ok_or_else(not_s3)?);
    }
}

fn decode(key: &str) -> Option<String> {
    percent_decode_str(&key.replace('+', " ")).decode_utf8().ok().map(String::from)
}
