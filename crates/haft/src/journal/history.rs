//! Reading the journal: the latest calls.

use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, SystemTime},
};

use rusqlite::{Connection, params};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::{
    CallKey, FileChange, Journal,
    calls::{self, Certainty},
    changes,
    db::{self, Sql, Statements},
    number, summary,
};
use crate::Result;

/// A call, as the journal has it.
///
/// It serialises with `time` in seconds since 1970, `duration_ms` and `exact`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// The call's id.
    pub id: String,
    /// The id of the call that made this one.
    pub parent: Option<String>,
    /// When it began.
    #[serde(serialize_with = "seconds")]
    pub time: SystemTime,
    /// Who made it.
    pub caller: String,
    /// The [conversation](crate::Call::with_conversation) that it belongs to, if that has a name.
    pub conversation: Option<String>,
    /// Its [turn](crate::Call::with_turn) in that.
    pub turn: Option<String>,
    /// The name of the tool.
    pub tool: String,
    /// Its arguments, with secrets masked and long texts cut.
    pub arguments: Value,
    /// `allow`, `ask` or `deny`, if it got as far as the policy.
    pub decision: Option<String>,
    /// The last [answer](crate::policy::Answer::as_str) of a reviewer, if one was asked.
    pub approval: Option<String>,
    /// `ok` or the [kind](crate::ErrorKind::as_str) of its error. A call that is running has none.
    pub outcome: Option<String>,
    /// The beginning of its error's message.
    pub message: Option<String>,
    /// How long it took.
    #[serde(rename = "duration_ms", serialize_with = "milliseconds")]
    pub duration: Option<Duration>,
    /// What it changed.
    pub files: Vec<FileChange>,
    /// Whether `files` is just what it did. It is not where haft could only compare the workspace
    /// before and after, or could not record at all.
    #[serde(rename = "exact")]
    pub is_exact: bool,
    /// The id of the undo that took it back, unless that has been undone in turn.
    pub undone_by: Option<String>,
}

fn seconds<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    time.duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs_f64()
        .serialize(serializer)
}

fn milliseconds<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| time.as_micros() as f64 / 1e3).serialize(serializer)
}

impl Journal {
    /// The latest calls, newest first.
    pub(crate) fn history(
        &self,
        caller: Option<&str>,
        most: usize,
        only_changes: bool,
        cwd: &Path,
    ) -> Result<Vec<Record>> {
        self.catch_up()?;
        self.db.read(|sql| {
            let undone = undone(sql)?;
            let query =
                "SELECT * FROM calls WHERE (?1 IS NULL OR caller = ?1) AND (NOT ?2 OR changed IS NOT NULL)
                ORDER BY key DESC LIMIT ?3";
            sql.rows(query, params![caller, only_changes, i64::try_from(most).unwrap_or(-1)], |row| {
                let key = CallKey(row.get("key")?);
                let duration: Option<i64> = row.get("duration")?;
                Ok(Record {
                    id: row.get("id")?,
                    parent: calls::id(sql, row.get("parent")?)?,
                    time: db::time(number::time_of(key.0)),
                    caller: row.get("caller")?,
                    conversation: row.get("conversation")?,
                    turn: row.get("turn")?,
                    tool: row.get("tool")?,
                    arguments: db::json(row, "arguments")?,
                    decision: row.get("decision")?,
                    approval: row.get("approval")?,
                    outcome: row.get("outcome")?,
                    message: row.get("message")?,
                    duration: duration.map(|micros| Duration::from_micros(micros as u64)),
                    files: summary::files(&changes::phases(&changes::of_call(sql, key)?), cwd),
                    is_exact: row.get::<_, i64>("certainty")? <= Certainty::Heard as i64,
                    undone_by: calls::id(sql, undone.get(&key).map(|undo| undo.0))?,
                })
            })
        })
    }

    pub(super) fn catch_up(&self) -> Result<()> {
        self.flush();
        self.recover()
    }
}

/// Each call that is undone, and the undo that did it.
pub(super) fn undone(sql: &Connection) -> Sql<HashMap<CallKey, CallKey>> {
    let query = "SELECT undo, target FROM undos ORDER BY undo DESC";
    let mut undone = HashMap::new();
    for (undo, target) in
        sql.rows(query, [], |row| Ok((CallKey(row.get(0)?), CallKey(row.get(1)?))))?
    {
        if !undone.contains_key(&undo) {
            undone.entry(target).or_insert(undo);
        }
    }
    Ok(undone)
}
