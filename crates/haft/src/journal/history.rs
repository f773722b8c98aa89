//! Reading the journal: the latest calls, and the ones that an undo or a diff means.

use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, SystemTime},
};

use rusqlite::{Connection, params};
use serde_json::Value;

use super::{
    CallKey, Change, FileChange, Journal, State, calls, changes,
    db::{self, Sql, Statements},
    net, summarize,
};
use crate::{
    Error, Result,
    wording::{self, clip, one_line},
};

/// The shortest beginning of an id that can stand for it.
const MIN_PREFIX: usize = 4;

/// A call, as the journal has it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The call's id.
    pub id: String,
    /// The id of the call that made this one.
    pub parent: Option<String>,
    /// When it began.
    pub time: SystemTime,
    /// Who made it.
    pub caller: String,
    /// The name of the tool.
    pub tool: String,
    /// Its arguments, with secrets masked and long texts cut.
    pub arguments: Value,
    /// `allow`, `ask` or `deny`, if it got as far as the policy.
    pub decision: Option<String>,
    /// The last [answer](crate::policy::Answer::as_str) of a reviewer, if one was asked.
    pub approval: Option<String>,
    /// `ok` or the [kind](crate::ErrorKind::as_str) of its error. A call that is running has none,
    /// and nor has a command during which haft was killed.
    pub outcome: Option<String>,
    /// The beginning of its error's message.
    pub message: Option<String>,
    /// How long it took.
    pub duration: Option<Duration>,
    /// What it changed.
    pub files: Vec<FileChange>,
    /// The id of the undo that took it back, unless that has been undone in turn.
    pub undone_by: Option<String>,
}

/// Which calls to undo, or to show the diff of.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Undo {
    pub(crate) id: Option<String>,
    pub(crate) since: bool,
    pub(crate) force: bool,
    pub(crate) caller: Option<String>,
}

impl Undo {
    /// The last change that has not been undone, and is not itself an undo.
    pub fn last() -> Undo {
        Undo::default()
    }

    /// The latest call with this id, along with the calls that it made. Four characters or more of
    /// an id are enough.
    pub fn call(id: impl Into<String>) -> Undo {
        Undo { id: Some(id.into()), ..Undo::default() }
    }

    /// That call and every later one.
    pub fn since(id: impl Into<String>) -> Undo {
        Undo { since: true, ..Undo::call(id) }
    }

    /// Sets whether to go ahead where a file has changed since, or its old content is gone.
    pub fn force(mut self, yes: bool) -> Undo {
        self.force = yes;
        self
    }

    /// Considers only the calls of one caller.
    pub(crate) fn of_caller(mut self, caller: impl Into<String>) -> Undo {
        self.caller = Some(caller.into());
        self
    }
}

/// The calls that an [`Undo`] means.
pub(crate) struct Chosen {
    /// The first of them, such as `bash 0123456789ab`.
    pub(crate) name: String,
    /// Those that changed something, and what that was, in the order in which it happened.
    pub(crate) calls: Vec<CallKey>,
    pub(crate) changes: Vec<Change>,
    /// Whether any was a command, and whether one may have been credited with another's changes.
    pub(crate) watched: bool,
    pub(crate) unsure: bool,
    pub(crate) is_running: bool,
    pub(crate) undone_by: Option<String>,
    pub(crate) is_all_since: bool,
    /// A sentence on each later call that might have been meant.
    pub(crate) later: Vec<String>,
}

/// The calls of one workspace, or of one caller in it, to which a statement can add conditions.
const OURS: &str = "workspace = ?1 AND (?2 IS NULL OR caller = ?2)";

impl Journal {
    /// The latest calls, newest first.
    pub(crate) fn history(
        &self,
        most: usize,
        only_changes: bool,
        cwd: &Path,
    ) -> Result<Vec<Record>> {
        self.catch_up()?;
        self.db.read(|sql| {
            let undone = undone(sql)?;
            let query = "SELECT key, id, parent, caller, tool, arguments, decision, approval, outcome, message, duration FROM calls
                WHERE workspace = ? AND (NOT ? OR EXISTS (SELECT 1 FROM changes WHERE call = key AND NOT ignored)) ORDER BY key DESC LIMIT ?";
            sql.rows(query, params![self.workspace, only_changes, i64::try_from(most).unwrap_or(-1)], |row| {
                let key = CallKey(row.get(0)?);
                let changes = net(changes::select(sql, "call = ?", [key.0])?.into_iter().map(|row| row.change));
                Ok(Record {
                    id: row.get(1)?,
                    parent: id_of(sql, row.get(2)?)?,
                    time: db::time(key.micros()),
                    caller: row.get(3)?,
                    tool: row.get(4)?,
                    arguments: db::json(row, 5)?,
                    decision: row.get(6)?,
                    approval: row.get(7)?,
                    outcome: row.get(8)?,
                    message: row.get(9)?,
                    duration: row.get::<_, Option<i64>>(10)?.map(|micros| Duration::from_micros(micros as u64)),
                    files: summarize(&changes, cwd).into_iter().map(|(told, _)| told).collect(),
                    undone_by: id_of(sql, undone.get(&key.0).copied())?,
                })
            })
        })
    }

    fn catch_up(&self) -> Result<()> {
        self.flush();
        self.recover()
    }

    pub(crate) fn choose(&self, undo: &Undo) -> Result<Chosen> {
        self.catch_up()?;
        let ours = (self.workspace, undo.caller.as_deref());
        self.db.read(|sql| {
            let undone = undone(sql)?;
            let (found, mut later) = match undo.id.as_deref().map(str::trim) {
                Some(id) => (self.by_id(sql, ours, id)?, Vec::new()),
                None => self.latest(sql, ours, &undone)?,
            };
            let first = match found {
                Ok(first) => first,
                Err(error) => return Ok(Err(error)),
            };
            let query = format!(
                "SELECT key FROM calls WHERE {OURS} AND key > ?3 AND watched AND outcome IS NULL ORDER BY key DESC LIMIT 1"
            );
            if let Some(call) = sql.row(&query, (ours.0, ours.1, first), |row| row.get(0))? {
                later.push(format!("{} came later and has no recorded end, so what it changed may not be known.", name_of(sql, call)?));
            }
            let query = if undo.since { format!("SELECT key, watched FROM calls WHERE {OURS} AND key >= ?3") } else { format!(
                    "WITH RECURSIVE family (member) AS (VALUES (?3) UNION SELECT key FROM calls JOIN family ON parent = member)
                     SELECT key, watched FROM family JOIN calls ON key = member WHERE {OURS}"
                ) };
            let mut calls = Vec::new();
let mut rows = Vec::new();
let mut watched = 0;
            for (key, how) in sql.rows(&query, (ours.0, ours.1, first), |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)))? {
                let own = changes::select(sql, "call = ?", [key])?;
                // A child that has been undone by itself has no more to take back.
                if key == first || (!own.is_empty() && (undo.since || !undone.contains_key(&key))) {
                    if own.iter().any(|row| self.is_gone(CallKey(key), &row.change.path)) {
                        return Ok(Err(super::ephemeral::gone(&name_of(sql, key)?)));
                    }
                    calls.push(CallKey(key));
                    watched = watched.max(how);
                    rows.extend(own);
                }
            }
            rows.sort_by_key(|row| (row.order, row.number));
            let busy: Vec<i64> = sql.rows("SELECT call FROM intents", [], |row| row.get(0))?;
            Ok(Ok(Chosen {
                name: name_of(sql, first)?,
                changes: rows.into_iter().map(|row| row.change).collect(),
                watched: watched > 0,
                unsure: watched > 1,
                is_running: calls.iter().any(|call| busy.contains(&call.0)),
                undone_by: id_of(sql, undone.get(&first).copied().filter(|_| !undo.since))?,
                is_all_since: undo.since,
                later,
                calls,
            }))
        })?
    }

    fn by_id(&self, sql: &Connection, ours: (i64, Option<&str>), id: &str) -> Sql<Result<i64>> {
        let query =
            format!("SELECT key FROM calls WHERE {OURS} AND id = ?3 ORDER BY key DESC LIMIT 1");
        if let Some(key) = sql.row(&query, (ours.0, ours.1, id), |row| row.get(0))? {
            return Ok(Ok(key));
        }
        let query = format!(
            "SELECT max(key) FROM calls WHERE {OURS} AND lower(substr(id, 1, length(?3))) = lower(?3) GROUP BY id LIMIT 2"
        );
        let shown = one_line(&clip(id, 80)).into_owned();
        Ok(match sql.rows(&query, (ours.0, ours.1, id), |row| row.get(0))?[..] {
            [key] if id.len() >= MIN_PREFIX => Ok(key),
            [_, ..] => Err(Error::invalid(format!(
                "`{shown}` is too little of an id to tell which call is meant."
            ))),
            [] => {
                let query = format!(
                    "SELECT key FROM calls WHERE {OURS} AND key IN (SELECT call FROM changes) ORDER BY key DESC LIMIT 5"
                );
                let recent = sql.rows(&query, ours, |row| name_of(sql, row.get(0)?))?;
                let whose = if ours.1.is_some() { "of yours" } else { "in this workspace" };
                let advice = if recent.is_empty() {
                    self.elsewhere(sql)?
                } else {
                    format!(" The latest changes are {}.", wording::list(recent, 5))
                };
                Err(Error::not_found(format!(
                    "The journal has no call {whose} with the id `{shown}`.{advice}"
                )))
            }
        })
    }

    /// The call with the last change that stands, and why any later ones were passed over.
    fn latest(
        &self,
        sql: &Connection,
        ours: (i64, Option<&str>),
        undone: &HashMap<i64, i64>,
    ) -> Sql<(Result<i64>, Vec<String>)> {
        let query = format!(
            "SELECT call, ignored, watched, path FROM changes CROSS JOIN calls ON key = call
             WHERE {OURS} AND call NOT IN (SELECT undo FROM undos) ORDER BY number DESC"
        );
        let mut found = None;
        let mut ignored = None;
        let mut job = None;
        let mut statement = sql.prepare_cached(&query)?;
        let mut rows = statement.query(ours)?;
        while let Some(row) = rows.next()? {
            match (row.get(0)?, row.get(1)?, row.get(2)?) {
                (call, ..) if undone.contains_key(&call) => {}
                (call, ..) if self.is_gone(CallKey(call), &db::path(row, 3)?) => {}
                (call, true, _) => ignored = ignored.or(Some(call)),
                (call, _, calls::BY_A_LASTING_JOB) => job = job.or(Some(call)),
                (call, ..) => {
                    found = Some(call);
                    break;
                }
            }
        }

        let mut notes = Vec::new();
        if let Some(call) = ignored.filter(|&call| Some(call) != found && Some(call) != job) {
            let name = name_of(sql, call)?;
            notes.push(format!("{name} changed only ignored files, which are not saved."));
        }
        if let Some(call) = job {
            notes.push(format!(
                "{} was a job while files changed, perhaps by other hands, so it is undone only by its id.",
                name_of(sql, call)?
            ));
        }
        let Some(call) = found else {
            let advice = if notes.is_empty() {
                self.elsewhere(sql)?
            } else {
                format!(" {}", notes.join(" "))
            };
            return Ok((
                Err(Error::not_found(format!("There is no change to undo.{advice}"))),
                notes,
            ));
        };
        if let Some(later) = ignored.filter(|&later| later != call)
            && is_a_fresh_loss(sql, ours, later)?
        {
            let lost = name_of(sql, later)?;
            let earlier = name_of(sql, call)?;
            let message = format!(
                "{lost} deleted only ignored files, which are not saved. The change before it is \
                 {earlier}: give that id if you mean it."
            );
            return Ok((Err(Error::not_found(message)), notes));
        }
        // A command's change is recorded late, so another call may have built on it.
        let query = format!(
            "SELECT later.call FROM changes AS own JOIN changes AS later ON later.number = own.precedes
             JOIN calls ON key = later.call WHERE {OURS} AND own.call = ?3 ORDER BY later.number DESC"
        );
        let builders: Vec<i64> = sql.rows(&query, (ours.0, ours.1, call), |row| row.get(0))?;
        let builder = builders.into_iter().find(|call| !undone.contains_key(call));
        Ok((Ok(builder.unwrap_or(call)), notes))
    }

    /// Points whoever is in a folder within their project to the project.
    fn elsewhere(&self, sql: &Connection) -> Sql<String> {
        for above in self.root.ancestors().skip(1) {
            if sql.number(
                "SELECT EXISTS (SELECT 1 FROM calls WHERE workspace = ?)",
                [super::number::digest(db::bytes(above))],
            )? > 0
            {
                return Ok(format!(" The workspace {} has a history of its own.", above.display()));
            }
        }
        Ok(String::new())
    }

    pub(super) fn note_undone(
        &self,
        sql: &Connection,
        undo: CallKey,
        calls: &[CallKey],
    ) -> Sql<()> {
        calls.iter().try_for_each(|call| {
            sql.run("INSERT OR IGNORE INTO undos VALUES (?, ?)", [undo.0, call.0]).map(drop)
        })
    }

    /// Records an undo that found nothing left to change.
    pub(crate) fn mark_undone(&self, head: &super::CallHeader, calls: &[CallKey]) -> Result<()> {
        self.db.write(|sql| {
            calls::write(sql, self.workspace, head, None)
                .and_then(|()| self.note_undone(sql, head.key, calls))
        })
    }

    /// The content of a file, or the target of a link. Anything else has none.
    pub(crate) fn content(&self, state: &State) -> Result<Vec<u8>> {
        match state {
            State::File { hash, .. } => self.load(hash),
            State::Link { target } => Ok([b"-> ", target.as_encoded_bytes(), b"\n"].concat()),
            _ => Ok(Vec::new()),
        }
    }
}

/// Each call that is undone, and the undo that did it.
fn undone(sql: &Connection) -> Sql<HashMap<i64, i64>> {
    let mut undone = HashMap::new();
    for (undo, target) in
        sql.rows("SELECT undo, target FROM undos ORDER BY undo DESC", [], |row| {
            Ok((row.get(0)?, row.get(1)?))
        })?
    {
        if !undone.contains_key(&undo) {
            undone.entry(target).or_insert(undo);
        }
    }
    Ok(undone)
}

/// Whether a call only deleted, and no undo has come since. Whoever undoes then wants that
/// back, and not to lose an earlier change as well.
fn is_a_fresh_loss(sql: &Connection, ours: (i64, Option<&str>), call: i64) -> Sql<bool> {
    let query =
        format!("SELECT count(*) FROM undos JOIN calls ON key = undo WHERE {OURS} AND key > ?3");
    let own = net(changes::select(sql, "call = ?", [call])?.into_iter().map(|row| row.change));
    Ok(own.iter().all(|change| change.after == State::Absent)
        && sql.number(&query, (ours.0, ours.1, call))? == 0)
}

fn id_of(sql: &Connection, key: Option<i64>) -> Sql<Option<String>> {
    sql.row("SELECT id FROM calls WHERE key = ?", [key], |row| row.get(0))
}

fn name_of(sql: &Connection, key: i64) -> Sql<String> {
    let name: Option<String> =
        sql.row("SELECT tool || ' ' || id FROM calls WHERE key = ?", [key], |row| row.get(0))?;
    Ok(one_line(&clip(&name.unwrap_or_default(), 160)).into_owned())
}
