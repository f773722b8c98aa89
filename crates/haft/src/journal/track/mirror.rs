//! Passing content from the journal that is beside a workspace to the one that records its calls.
//!
//! A guest's own journal is only a place for its snapshot's copies. Whatever an undo may need is
//! fetched as soon as a change is found, so that it outlives the connection.

use std::{collections::HashSet, sync::Arc};

use blake3::Hash;

use crate::{
    Error, Result,
    journal::{
        Change, Journal, State,
        contents::{BATCH_BYTES, renew},
        db::{self, Statements},
        quota::{self, Quota},
    },
};

/// No more contents than this are asked for at once.
const BATCH_FILES: usize = 4096;

/// Saves the content that `changes` need and the journal lacks. `fetch` is given some hashes, and
/// gives the content of the first few.
pub(crate) fn fetch_contents(
    journal: &Journal,
    changes: &[Change],
    fetch: impl Fn(&[Hash]) -> Result<Vec<Vec<u8>>>,
) -> Result<()> {
    // If there is not room for all, undo needs the old more than a diff needs the new.
    let states = changes.iter().map(|it| &it.before).chain(changes.iter().map(|it| &it.after));
    let mut seen = HashSet::new();
    let needed: Vec<&Hash> = states.filter_map(State::hash).filter(|it| seen.insert(*it)).collect();
    if needed.is_empty() {
        return Ok(());
    }
    let mut lacking = Vec::new();
    journal.db.write(|sql| {
        for hash in needed {
            if !renew(sql, hash)? {
                lacking.push(*hash);
            }
        }
        Ok(())
    })?;

    let mut blobs = journal.blobs();
    let mut rest = &lacking[..];
    while !rest.is_empty() {
        let contents = fetch(&rest[..rest.len().min(BATCH_FILES)])?;
        let hashes = rest.split_off(..contents.len().max(1));
        let hashes =
            hashes.ok_or_else(|| Error::failed("more content came than was asked for."))?;
        for (hash, content) in hashes.iter().zip(contents) {
            // What the other journal had no room for comes as nothing.
            if blake3::hash(&content) == *hash {
                blobs.keep(*hash, Arc::new(content))?;
            }
        }
    }
    blobs.finish(|_| Ok(()))
}

/// The content of the first few `hashes`. It is empty for one that is lost, or over `limit` bytes.
pub(crate) fn contents_for_host(journal: &Journal, hashes: &[Hash], limit: usize) -> Vec<Vec<u8>> {
    let mut contents = Vec::new();
    let mut bytes = 0;
    for hash in hashes {
        let content = journal.load(hash).ok().filter(|it| it.len() <= limit).unwrap_or_default();
        bytes += content.len() as u64;
        if bytes > BATCH_BYTES && !contents.is_empty() {
            break;
        }
        contents.push(content);
    }
    contents
}

/// Keeps to the quota, which otherwise only a call would, and gives the count of clean-ups.
pub(crate) fn tidy(journal: &Journal) -> Result<i64> {
    journal.mounts.check_roots()?;
    let quota = Quota::new(&journal.limits, None);
    let is_over = journal.db.write(|sql| {
        sql.run("REPLACE INTO workspaces VALUES (?, ?)", [journal.workspace, db::now()])?;
        quota.may_be_exceeded(sql)
    })?;
    if is_over {
        quota.enforce(&journal.db)?;
    }
    journal.db.read(quota::cleanups)
}
