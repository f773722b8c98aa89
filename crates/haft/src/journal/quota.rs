//! Keeping the journal and the logs of commands within their quota, by removing the oldest.

use std::{
    path::PathBuf,
    sync::{Arc, atomic::Ordering},
};

use rusqlite::Connection;

use super::db::{Db, Sql, Statements};
use crate::{Result, store::SavedOutput};

/// A clean-up goes down to this share of the quota, so that the next is not due at once.
const TARGET_PERCENT: i64 = 75;

/// One call is kept for every so many bytes of the quota, and never fewer than [`MIN_CALLS`].
const BYTES_PER_CALL: i64 = 8 << 10;
const MIN_CALLS: i64 = 100;

pub(super) struct Quota {
    bytes: i64,
    /// The logs that count against it too, if they share its folder.
    logs: Option<Arc<SavedOutput>>,
}

enum Item {
    Content(Vec<u8>),
    Log(PathBuf),
}

impl Quota {
    pub(super) fn new(limits: &crate::Limits, logs: Option<Arc<SavedOutput>>) -> Quota {
        Quota { bytes: limits.journal_bytes.try_into().unwrap_or(i64::MAX), logs }
    }
    /// The count of the logs is too high if any have been removed since the last clean-up.
    pub(super) fn may_be_exceeded(&self, sql: &Connection) -> Sql<bool> {
        if let Some(added @ 1..) =
            self.logs.as_ref().map(|logs| logs.added.swap(0, Ordering::Relaxed))
        {
            sql.run(
                "UPDATE counters SET value = value + ? WHERE name = 'log_bytes'",
                [added as i64],
            )?;
        }
        Ok(in_use(sql)? + sql.number("SELECT value FROM counters WHERE name = 'log_bytes'", [])?
            > self.bytes)
    }

    pub(super) fn enforce(&self, db: &Db) -> Result<()> {
        db.write(|sql| {
            let logs = self.logs.iter().flat_map(|logs| logs.all());
            let mut items: Vec<(i64, i64, Item)> = logs
                .map(|(found, path)| (found.modified().map_or(0, super::number::micros), found.size() as i64, Item::Log(path)))
                .collect();
            let mut log_bytes: i64 = items.iter().map(|(_, size, _)| size).sum();
            let target = self.bytes / 100 * TARGET_PERCENT;
            if in_use(sql)? + log_bytes > target {
                keep_calls(sql, (self.bytes / BYTES_PER_CALL).max(MIN_CALLS))?;
                items.extend(contents(sql)?);
                // A log that can never fit must not push out everything older before it goes.
                items.sort_by_key(|(used, size, _)| (*size <= target, *used));
            }
            let mut items = items.into_iter();
            while in_use(sql)? + log_bytes > target {
                match items.next() {
                    Some((.., Item::Content(hash))) => evict(sql, &hash)?,
                    Some((_, size, Item::Log(path))) => {
                        for logs in self.logs.iter() { logs.remove(&path); }
                        log_bytes -= size;
                    }
                    // What is left is the lists of files that calls changed.
                    None if keep_calls(sql, sql.number("SELECT count(*) / 2 FROM calls", [])?)? > 0 => {}
                    None => break,
                }
            }
            sql.run("DELETE FROM known WHERE length(content) = 32 AND content NOT IN (SELECT hash FROM contents)", [])?;
            sql.run("UPDATE counters SET value = ? WHERE name = 'log_bytes'", [log_bytes])
        })?;
        db.shrink()
    }
}

/// How many times content has been removed.
pub(super) fn cleanups(sql: &Connection) -> Sql<i64> {
    sql.number("SELECT value FROM counters WHERE name = 'cleanups'", [])
}

fn in_use(sql: &Connection) -> Sql<i64> {
    let pages = sql.number("PRAGMA page_count", [])? - sql.number("PRAGMA freelist_count", [])?;
    Ok(pages * sql.number("PRAGMA page_size", [])?)
}

/// Every content, with when it was last of use. A workspace's copy is of use to each command there.
fn contents(sql: &Connection) -> Sql<Vec<(i64, i64, Item)>> {
    sql.rows(
        "SELECT max(used, coalesce(active, 0)), size, hash FROM contents LEFT JOIN (
             SELECT content, max(active) AS active FROM known JOIN workspaces ON id = workspace GROUP BY content
         ) ON content = hash",
        [],
        |row| Ok((row.get(0)?, row.get(1)?, Item::Content(row.get(2)?))),
    )
}

fn evict(sql: &Connection, hash: &[u8]) -> Sql<()> {
    sql.run("DELETE FROM blobs WHERE id = (SELECT blob FROM contents WHERE hash = ?)", [hash])?;
    sql.run("DELETE FROM contents WHERE hash = ?", [hash])?;
    sql.run("UPDATE counters SET value = value + 1 WHERE name = 'cleanups'", []).map(drop)
}

/// Removes all but the latest `most` calls, and says how many that was.
fn keep_calls(sql: &Connection, most: i64) -> Sql<usize> {
    let last = sql.number("SELECT key FROM calls ORDER BY key DESC LIMIT 1 OFFSET ?", [most])?;
    sql.run(
        "DELETE FROM changes WHERE call <= ? AND call NOT IN (SELECT call FROM intents)",
        [last],
    )?;
    sql.run("DELETE FROM undos WHERE undo <= ?", [last])?;
    sql.run("DELETE FROM calls WHERE key <= ?", [last])
}
