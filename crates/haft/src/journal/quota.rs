//! Keeping the journals of all workspaces, and the logs of commands, within one quota.
//!
//! Caches go first, then large files and logs, then deleted folders, and the oldest of each kind
//! before the rest. All of those are files that can be removed with no lock held. Small contents go
//! only if they are over the quota by themselves, and from the workspace that has the most.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use rusqlite::Connection;

use super::{
    changes,
    db::{self, Db, Sql, Statements},
    disk, large, number, session,
    trash::{self, Label},
};
use crate::{
    Result,
    store::{SavedOutput, tree::paths_in},
};

/// A clean-up goes down to this share of the quota, so that the next is not due at once.
const TARGET_PERCENT: u64 = 75;

/// All is added up about each time that this share of the quota has been saved.
const SURVEY_SHARE: u64 = 64;

/// The latest logs may take this share of the quota, whatever else wants it.
const LOG_SHARE: u64 = 8;

/// One call is kept for every so many bytes of the quota, and never fewer than [`MIN_CALLS`].
const BYTES_PER_CALL: u64 = 8 << 10;
const MIN_CALLS: u64 = 100;

/// A database of this size has nothing left to trim.
const BARE_DB: u64 = 256 << 10;

/// How many contents are removed in one transaction, for which the workspace's calls may wait.
const BATCH: usize = 512;

/// Selects the calls that are at work, or were when their process was killed.
const BUSY: &str = "(SELECT call FROM intents UNION SELECT call FROM watches)";

pub(super) struct Quota {
    bytes: u64,
    /// The logs that count against it too, if they share its folder.
    logs: Option<Arc<SavedOutput>>,
    /// About how much has been saved since the last time that it was [enforced](Quota::enforce).
    added: AtomicU64,
}

/// Something that can be removed by itself.
struct Item {
    kind: Kind,
    /// When it was last of use.
    used: i64,
    bytes: u64,
    path: PathBuf,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Cache,
    Log,
    File,
    Folder,
}

impl Quota {
    pub(super) fn new(limits: &crate::Limits, logs: Option<Arc<SavedOutput>>) -> Quota {
        Quota { bytes: limits.journal_bytes as u64, logs, added: AtomicU64::new(0) }
    }

    pub(super) fn target(&self) -> u64 {
        self.bytes / 100 * TARGET_PERCENT
    }

    pub(super) fn note_added(&self, bytes: u64) {
        self.added.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Cleans up if that is due. Chance decides when to look, since many short processes may each
    /// add too little to count.
    pub(super) fn enforce(&self, db: &Db) -> Result<()> {
        let logged = self.logs.as_ref().map_or(0, |logs| logs.added.swap(0, Ordering::Relaxed));
        let added = self.added.swap(0, Ordering::Relaxed) + logged;
        if added <= fastrand::u64(..=self.bytes / SURVEY_SHARE) {
            return Ok(());
        }
        let mut others = other_workspaces(db);
        let mut own = db.read(in_use)?;
        let in_others = |others: &[(u64, PathBuf)]| others.iter().map(|it| it.0).sum::<u64>();
        let folders = others.iter().map(|(_, folder)| folder).chain(&db.folder);
        let items = self.items(folders);
        let in_logs = self.remove_items(db, items, own + in_others(&others))?;

        // The large files that are left are the latest change's, and do not push small ones out.
        let total = own + in_others(&others) + in_logs.min(self.bytes / LOG_SHARE);
        if total <= self.bytes {
            return Ok(());
        }
        let mut excess = total - self.target();
        others.retain(|(_, folder)| !session::is_in_use(folder));
        others.sort();
        while excess > 0 {
            let before;
            let after;
            if let Some((bytes, folder)) = others.pop_if(|(bytes, _)| *bytes > own) {
                before = bytes;
                after = self.trim_other(db, folder, bytes, excess);
            } else if own > 0 {
                before = std::mem::take(&mut own);
                after = self.trim(db, before.saturating_sub(excess).max(before / 4))?;
            } else {
                break;
            }
            excess = excess.saturating_sub(before.saturating_sub(after));
        }
        Ok(())
    }

    /// Removes items if they and the databases are over the quota, or the disk is nearly full. Gives
    /// the size of the logs that are left.
    fn remove_items(&self, db: &Db, mut items: Vec<Item>, in_databases: u64) -> Result<u64> {
        let mut left: u64 = items.iter().map(|item| item.bytes).sum();
        let mut in_logs: u64 =
            items.iter().filter(|it| it.kind == Kind::Log).map(|it| it.bytes).sum();
        let shortage = db.top.as_deref().map_or(0, |top| (-disk::room(top)).max(0) as u64);
        let mut wanted = left.saturating_sub(shortage);
        if left + in_databases > self.bytes {
            wanted = wanted.min(self.target().saturating_sub(in_databases));
        }
        let protected_since = db.read(protected_since)?;
        items.sort_by_key(|item| match item.kind {
            // One that can never fit must not push out everything older before it goes.
            _ if item.bytes > self.target() => (0, item.used),
            Kind::Cache => (0, item.used),
            Kind::Log | Kind::File => (1, item.used),
            Kind::Folder => (2, item.used),
        });
        for item in items {
            let is_saved_work = matches!(item.kind, Kind::File | Kind::Folder);
            let is_a_recent_log = item.kind == Kind::Log && in_logs <= self.bytes / LOG_SHARE;
            if left <= wanted || is_a_recent_log || (is_saved_work && item.used >= protected_since)
            {
                continue;
            }
            // Small files outlive large ones, so a folder of them goes only past the quota itself.
            if item.kind == Kind::Folder && shortage == 0 && left + in_databases <= self.bytes {
                break;
            }
            match (item.kind, &self.logs) {
                (Kind::Log, Some(logs)) => {
                    logs.remove(&item.path);
                    in_logs -= item.bytes;
                }
                (Kind::Cache | Kind::Folder, _) => trash::discard(&item.path),
                _ => _ = fs::remove_file(&item.path),
            }
            left -= item.bytes;
        }
        Ok(in_logs)
    }

    fn items<'a>(&self, workspaces: impl Iterator<Item = &'a PathBuf>) -> Vec<Item> {
        let mut items = Vec::new();
        for (found, path) in self.logs.iter().flat_map(|logs| logs.all()) {
            let used = found.modified().map_or(0, number::micros);
            items.push(Item { kind: Kind::Log, used, bytes: found.size(), path });
        }
        for workspace in workspaces {
            for path in paths_in(&workspace.join(large::FOLDER)) {
                let Ok(found) = path.metadata() else { continue };
                let used = found.ctime() * 1_000_000 + found.ctime_nsec() / 1000;
                items.push(Item { kind: Kind::File, used, bytes: found.len(), path });
            }
            for path in paths_in(&workspace.join(trash::FOLDER)) {
                let Some(Label { number, bytes, is_cache }) = Label::of(&path) else { continue };
                let kind = if is_cache { Kind::Cache } else { Kind::Folder };
                items.push(Item { kind, used: number::time_of(number), bytes, path });
            }
        }
        items
    }

    /// Trims the database of a workspace that no process is changing, and gives its size then.
    fn trim_other(&self, db: &Db, folder: PathBuf, bytes: u64, excess: u64) -> u64 {
        let other = Db::new(db.top.clone(), Some(folder.clone()), false);
        // A process that was killed there has left work for the next.
        let is_busy = || {
            other
                .read(|sql| sql.number(&format!("SELECT EXISTS {BUSY}"), []))
                .is_ok_and(|it| it == 1)
        };
        if bytes <= BARE_DB && !is_busy() {
            drop(other);
            trash::discard(&folder);
            session::remove_folder(&folder);
            return 0;
        }
        // Its own next process will meet the error, and report it.
        self.trim(&other, bytes.saturating_sub(excess).max(bytes / 4)).unwrap_or(bytes)
    }

    /// Brings a database down to `target` bytes if it can, and gives its size then.
    fn trim(&self, db: &Db, target: u64) -> Result<u64> {
        let most_calls = (self.bytes / BYTES_PER_CALL).max(MIN_CALLS);
        db.write(|sql| keep_calls(sql, most_calls as i64))?;
        for batch in db.read(contents_by_age)?.chunks(BATCH) {
            let is_enough = db.write(|sql| {
                sql.run("UPDATE generation SET value = value + 1", [])?;
                for hash in batch {
                    if in_use(sql)? <= target {
                        return Ok(true);
                    }
                    evict(sql, hash)?;
                }
                Ok(false)
            })?;
            if is_enough {
                break;
            }
        }
        // What is left is the lists of files that calls changed.
        while db.read(in_use)? > target.max(BARE_DB) {
            let halve = |sql: &Connection| {
                keep_calls(sql, sql.number("SELECT (count(*) + 1) / 2 FROM calls", [])?)
            };
            if db.write(halve)? == 0 {
                break;
            }
        }
        db.shrink()?;
        db.read(in_use)
    }
}

/// The folders of the other workspaces, each with the size of its database.
fn other_workspaces(db: &Db) -> Vec<(u64, PathBuf)> {
    let size = |folder: &Path, name: String| folder.join(name).metadata().map_or(0, |it| it.len());
    let all = db.top.iter().flat_map(|top| paths_in(&top.join(db::WORKSPACES)));
    all.filter(|folder| Some(folder) != db.folder.as_ref())
        .map(|it| (size(&it, db::FILE.into()) + size(&it, format!("{}-wal", db::FILE)), it))
        .collect()
}

/// What has been of use since this time belongs to the latest change, or to a running command.
fn protected_since(sql: &Connection) -> Sql<i64> {
    let query = "SELECT min(key) FROM (
        SELECT * FROM (SELECT key FROM calls WHERE changed IS NOT NULL ORDER BY changed DESC LIMIT 1)
        UNION SELECT call FROM watches WHERE NOT is_job
        UNION SELECT call FROM intents)";
    // The kernel's clock for files lags ours by up to a tick.
    const TICK: i64 = 10_000;
    let key: Option<i64> = sql.row(query, [], |row| row.get(0))?.flatten();
    Ok(key.map_or(i64::MAX, |key| number::time_of(key) - TICK))
}

/// A number that differs whenever small content has been removed.
pub(super) fn generation(sql: &Connection) -> Sql<i64> {
    sql.number("SELECT value FROM generation", [])
}

fn in_use(sql: &Connection) -> Sql<u64> {
    let pages = sql.number("PRAGMA page_count", [])? - sql.number("PRAGMA freelist_count", [])?;
    Ok((pages * sql.number("PRAGMA page_size", [])?) as u64)
}

/// The snapshot's contents come last, since every command that is compared needs them.
fn contents_by_age(sql: &Connection) -> Sql<Vec<Vec<u8>>> {
    let query = "SELECT hash FROM contents
        ORDER BY hash IN (SELECT hash FROM snapshot WHERE hash IS NOT NULL), used";
    sql.rows(query, [], |row| row.get(0))
}

fn evict(sql: &Connection, hash: &[u8]) -> Sql<()> {
    sql.run("DELETE FROM blobs WHERE id = (SELECT blob FROM contents WHERE hash = ?)", [hash])?;
    sql.run("DELETE FROM contents WHERE hash = ?", [hash]).map(drop)
}

/// Removes all but the latest `most` calls and those still at work, and says how many that was.
fn keep_calls(sql: &Connection, most: i64) -> Sql<usize> {
    let last = sql.number("SELECT key FROM calls ORDER BY key DESC LIMIT 1 OFFSET ?", [most])?;
    changes::remove_where(sql, &format!("call <= ? AND call NOT IN {BUSY}"), [last])?;
    sql.run("DELETE FROM undos WHERE undo <= ?", [last])?;
    sql.run(&format!("DELETE FROM calls WHERE key <= ? AND key NOT IN {BUSY}"), [last])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_journal_is_discarded_unless_a_killed_process_has_left_work_in_it() {
        let top = tempfile::tempdir().unwrap();
        let open = |number| {
            let folder = db::workspace_folder(top.path(), number);
            Db::new(Some(top.path().into()), Some(folder), false)
        };
        open(1).write(|_| Ok(())).unwrap();
        open(2).write(|sql| sql.run("INSERT INTO intents VALUES (1, 1, 'killed', 1)", [])).unwrap();

        let quota = Quota::new(&crate::Limits::default(), None);
        let remains = |number| {
            let folder = db::workspace_folder(top.path(), number);
            assert!(folder.join(db::FILE).exists());
            quota.trim_other(&open(0), folder.clone(), BARE_DB, BARE_DB);
            folder.join(db::FILE).exists()
        };
        assert_eq!([1, 2].map(remains), [false, true]);
    }
}
