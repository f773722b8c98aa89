//! Bringing the journal of an earlier release up to date.
//!
//! Format 1 had every workspace in one database. Each now has its own, so that none waits for another.

use std::{
    error::Error,
    fs, io,
    path::{Path, PathBuf},
};

use rusqlite::Connection;

const FORMAT_1_TABLES: [&str; 10] = [
    "counters",
    "calls",
    "changes",
    "intents",
    "watches",
    "undos",
    "contents",
    "blobs",
    "known",
    "workspaces",
];

/// `shared` is the database at `file`. `make_place` gives the file for a workspace's own, and makes
/// its folder. If this is cut short, the next try goes on from there.
pub(super) fn from_format_1(
    shared: &Connection,
    file: &Path,
    make_place: impl Fn(i64) -> io::Result<PathBuf>,
) -> Result<(), Box<dyn Error>> {
    let mut query = shared.prepare("SELECT DISTINCT workspace FROM calls")?;
    let workspaces: Vec<i64> = query.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
    for workspace in workspaces {
        let own = make_place(workspace)?;
        if !own.exists() {
            copy_workspace(file, workspace, &own)?;
        }
    }
    let drops = FORMAT_1_TABLES.map(|table| format!("DROP TABLE {table};")).concat();
    shared.execute_batch(&format!("BEGIN IMMEDIATE; {drops} PRAGMA user_version = 2; COMMIT;"))?;
    // These only give space back, and fail if an older process still has the file open.
    _ = shared.execute_batch("VACUUM; PRAGMA journal_mode = DELETE;");
    Ok(())
}

fn copy_workspace(old: &Path, workspace: i64, file: &Path) -> Result<(), Box<dyn Error>> {
    let folder = file.parent().unwrap_or(file);
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let new = Connection::open(draft.path())?;
    new.execute_batch("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF;")?;
    new.execute("ATTACH CAST(? AS TEXT) AS old", [old.as_os_str().as_encoded_bytes()])?;
    new.execute_batch(&format!(
        "BEGIN; {} CREATE TEMP TABLE chosen AS SELECT {workspace}; {} PRAGMA user_version = 2; COMMIT;
         DETACH old; PRAGMA journal_mode = WAL;",
        include_str!("schema.sql"),
        include_str!("format_1.sql"),
    ))?;
    new.close().map_err(|(_, error)| error)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(fs::File::open(folder)?.sync_all()?)
}
