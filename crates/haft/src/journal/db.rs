//! The SQLite file, which any number of processes may have open.

use std::{
    ffi::OsString,
    fs::{DirBuilder, File},
    os::unix::{ffi::OsStringExt, fs::DirBuilderExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OptionalExtension, Params, Row, config::DbConfig};

use super::number::micros;
use crate::{Error, ErrorKind, Result};

/// The format that this version reads and writes.
const FORMAT: i64 = 1;

const FILE: &str = "journal.sqlite";

/// How long to wait for another process's transaction.
const TIMEOUT: Duration = Duration::from_secs(30);

/// A write-ahead log of this size is quicker for the next process to read than for this one to merge.
const SHORT_LOG: u64 = 1 << 20;

pub(super) type Sql<T> = rusqlite::Result<T>;

pub(super) struct Db {
    /// The journal's folder, unless it is in memory.
    pub(super) folder: Option<PathBuf>,
    pub(super) durable: bool,
    /// Opened on first use, which a server's start need not wait for.
    connection: Mutex<Option<Connection>>,
}

impl Db {
    pub(super) fn new(folder: Option<PathBuf>, durable: bool) -> Db {
        Db { folder, durable, connection: Mutex::default() }
    }

    /// Runs queries, which all see the journal as it was at the first.
    pub(super) fn read<T>(&self, work: impl FnOnce(&Connection) -> Sql<T>) -> Result<T> {
        self.transact("BEGIN", work)
    }

    pub(super) fn write<T>(&self, work: impl FnOnce(&Connection) -> Sql<T>) -> Result<T> {
        self.transact("BEGIN IMMEDIATE", work)
    }

    fn transact<T>(&self, begin: &str, work: impl FnOnce(&Connection) -> Sql<T>) -> Result<T> {
        self.with(|connection| {
            connection.run(begin, [])?;
            let _rollback = Rollback(connection);
            let value = work(connection)?;
            connection.run("COMMIT", []).map(|_| value)
        })
    }

    /// Gives the space of what was deleted back to the file system.
    pub(super) fn shrink(&self) -> Result<()> {
        self.with(|connection| {
            connection.rows("PRAGMA incremental_vacuum", [], |_| Ok(()))?;
            connection.rows("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(())).map(drop)
        })
    }

    fn with<T>(&self, work: impl FnOnce(&mut Connection) -> Sql<T>) -> Result<T> {
        let mut slot = self.connection.lock();
        let connection = match &mut *slot {
            Some(connection) => connection,
            None => slot.insert(self.open()?),
        };
        work(connection).map_err(|error| self.explain(error))
    }

    fn open(&self) -> Result<Connection> {
        // Two processes that made the file at once would fail each other, and not wait.
        let _alone =
            self.folder.as_deref().map(lock).transpose().map_err(|error| self.trouble(&error))?;
        let open = || {
            let connection = match &self.folder {
                Some(folder) => Connection::open(folder.join(FILE))?,
                None => Connection::open_in_memory()?,
            };
            connection.busy_timeout(TIMEOUT)?;
            connection.set_prepared_statement_cache_capacity(64);
            let format: i64 =
                connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
            if format == 0 {
                // An empty journal is no loss, so making one seldom needs to wait for the disk.
                connection.pragma_update(
                    None,
                    "synchronous",
                    if self.durable { "FULL" } else { "OFF" },
                )?;
                connection.execute_batch(&format!(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;
                     BEGIN IMMEDIATE; {} PRAGMA user_version = {FORMAT}; COMMIT;",
                    include_str!("schema.sql")
                ))?;
            }
            connection.pragma_update(
                None,
                "synchronous",
                if self.durable { "FULL" } else { "NORMAL" },
            )?;
            connection.pragma_update(None, "journal_size_limit", 4 << 20)?;
            Ok((connection, format))
        };
        match open().map_err(|error| self.explain(error))? {
            (connection, ..=FORMAT) => Ok(connection),
            (_, format) => Err(self.trouble(&format_args!(
                "it has format {format}, and this version of haft knows only {FORMAT}. Upgrade haft"
            ))),
        }
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => self.full(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
                self.trouble(&"it is damaged. Moving that folder away starts a new one")
            }
            _ => self.trouble(&error),
        }
        .with_source(error)
    }

    pub(super) fn full(&self) -> Error {
        Error::new(ErrorKind::Limit, self.trouble(&"the disk is full").message())
    }

    pub(super) fn trouble(&self, problem: &dyn std::fmt::Display) -> Error {
        let place = self.folder.as_ref().map_or("memory".into(), |folder| folder.to_string_lossy());
        Error::failed(format!("haft's journal in {place} cannot be used: {problem}."))
    }
}

/// Ends a transaction that was not committed. rusqlite's own compiles `BEGIN` and `COMMIT` each time.
struct Rollback<'a>(&'a Connection);

impl Drop for Rollback<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            _ = self.0.run("ROLLBACK", []);
        }
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        let log = self
            .folder
            .as_ref()
            .and_then(|folder| folder.join(format!("{FILE}-wal")).metadata().ok());
        if let Some((connection, log)) = self.connection.get_mut().as_ref().zip(log) {
            _ = connection
                .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, log.len() < SHORT_LOG);
        }
    }
}

fn lock(folder: &Path) -> std::io::Result<File> {
    make_private(folder)?;
    // Some network file systems have no locks.
    File::open(folder).inspect(|folder| _ = folder.lock())
}

pub(super) fn make_private(folder: &Path) -> std::io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Statements, each of which is compiled only once.
pub(super) trait Statements {
    fn run(&self, sql: &str, parameters: impl Params) -> Sql<usize>;
    fn row<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> Sql<T>,
    ) -> Sql<Option<T>>;
    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Sql<T>,
    ) -> Sql<Vec<T>>;

    /// The one number that a query gives, or else 0.
    fn number(&self, sql: &str, parameters: impl Params) -> Sql<i64> {
        Ok(self.row(sql, parameters, |row| row.get(0))?.flatten().unwrap_or(0))
    }
}

impl Statements for Connection {
    fn run(&self, sql: &str, parameters: impl Params) -> Sql<usize> {
        self.prepare_cached(sql)?.execute(parameters)
    }

    fn row<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnOnce(&Row) -> Sql<T>,
    ) -> Sql<Option<T>> {
        self.prepare_cached(sql)?.query_row(parameters, read).optional()
    }

    fn rows<T>(
        &self,
        sql: &str,
        parameters: impl Params,
        read: impl FnMut(&Row) -> Sql<T>,
    ) -> Sql<Vec<T>> {
        self.prepare_cached(sql)?.query_map(parameters, read)?.collect()
    }
}

pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(super) fn path(row: &Row, column: usize) -> Sql<PathBuf> {
    Ok(OsString::from_vec(row.get(column)?).into())
}

pub(super) fn json<T: serde::de::DeserializeOwned>(row: &Row, column: usize) -> Sql<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::types::FromSqlError::Other(error.into()).into())
}

pub(super) fn to_json(value: &impl serde::Serialize) -> Sql<String> {
    serde_json::to_string(value)
        .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(super) fn time(micros: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_micros(micros.max(0) as u64)
}

pub(super) fn now() -> i64 {
    micros(SystemTime::now())
}
