//! Finding the calls that an [`Undo`] means.

use std::{
    collections::{HashMap, HashSet},
    time::SystemTime,
};

use rusqlite::{Connection, Row, params};

use super::{
    CallKey, Event, Journal, State, Undo,
    calls::{self, Certainty},
    changes,
    db::{self, Sql, Statements},
    history::undone,
    number,
    undo::Which,
};
use crate::{
    Error, Result,
    wording::{self, clip, count, one_line},
};

/// The shortest beginning of an id that can stand for it.
const MIN_PREFIX: usize = 4;

/// How many calls a message names.
const MAX_NAMED: usize = 5;

pub(crate) struct Chosen {
    /// Such as `bash 0123456789ab and 2 later calls`.
    pub(crate) name: String,
    /// Those that changed something, and what that was, in the order in which it happened.
    pub(crate) calls: Vec<CallKey>,
    pub(crate) events: Vec<Event>,
    /// When the last of them ended.
    pub(crate) ended: SystemTime,
    /// Whether some of the events may be someone else's doing.
    pub(crate) is_unsure: bool,
    /// The names of the calls, among them or later, that may have changed more than is known.
    pub(crate) unrecorded: Vec<String>,
    /// The calls behind those two doubts, as far as nobody has been told. An id counts as told.
    pub(crate) unseen: Vec<CallKey>,
    /// The name of one that is still at work.
    pub(crate) running: Option<String>,
    pub(crate) undone_by: Option<String>,
    /// A sentence on each later call that might have been meant.
    pub(crate) later: Vec<String>,
}

/// What matters here of a call's row.
#[derive(Clone)]
struct Candidate {
    key: CallKey,
    caller: String,
    conversation: Option<String>,
    turn: Option<String>,
    ended: i64,
    certainty: i64,
    is_stopped: bool,
    is_shown: bool,
    is_undo: bool,
    is_running: bool,
}

/// Selects a [`Candidate`], among the calls of the caller that the first parameter names, if any.
const SELECT: &str = "SELECT key, caller, conversation, turn, duration, changed, certainty, is_stopped, is_shown,
        key IN (SELECT undo FROM undos), key IN (SELECT call FROM watches UNION SELECT call FROM intents)
    FROM calls WHERE (?1 IS NULL OR caller = ?1)";

impl Candidate {
    fn of(row: &Row) -> Sql<Candidate> {
        let key = row.get(0)?;
        let duration: Option<i64> = row.get(4)?;
        let changed: Option<i64> = row.get(5)?;
        let ended = number::time_of(key) + duration.unwrap_or(0);
        Ok(Candidate {
            key: CallKey(key),
            caller: row.get(1)?,
            conversation: row.get(2)?,
            turn: row.get(3)?,
            ended: ended.max(changed.map_or(0, number::time_of)),
            certainty: row.get(6)?,
            is_stopped: row.get(7)?,
            is_shown: row.get(8)?,
            is_undo: row.get(9)?,
            is_running: row.get(10)?,
        })
    }
}

struct Search<'a> {
    journal: &'a Journal,
    sql: &'a Connection,
    undo: &'a Undo,
    undone: HashMap<CallKey, CallKey>,
    later: Vec<String>,
}

/// The outer error is the database's, and the inner one is for whoever asked.
type Found<T> = Sql<Result<T>>;

impl Journal {
    pub(crate) fn choose(&self, undo: &Undo) -> Result<Chosen> {
        self.catch_up()?;
        self.db.read(|sql| {
            let mut search =
                Search { journal: self, sql, undo, undone: undone(sql)?, later: Vec::new() };
            match search.calls()? {
                Ok(calls) => search.gather(calls),
                Err(error) => Ok(Err(error)),
            }
        })?
    }

    /// Notes that someone has been told what is uncertain about these calls.
    pub(crate) fn mark_shown(&self, calls: &[CallKey]) -> Result<()> {
        let update = "UPDATE calls SET is_shown = 1 WHERE key = ?";
        self.db.write(|sql| calls.iter().try_for_each(|call| sql.run(update, [call.0]).map(drop)))
    }
}

impl Search<'_> {
    /// Oldest first, and never none.
    fn calls(&mut self) -> Found<Vec<Candidate>> {
        let first = match &self.undo.which {
            Which::Call(id) | Which::Since(id) => self.by_id(id.trim())?,
            _ => self.latest()?,
        };
        let first = match first {
            Ok(first) => first,
            Err(error) => return Ok(Err(error)),
        };
        let mut calls = match &self.undo.which {
            Which::Since(_) => self.select("key >= ?2", first.key.0)?,
            Which::Turn(_) | Which::Conversation => return self.group(&first).map(Ok),
            Which::Last | Which::Call(_) => self.select(
                "key IN (WITH RECURSIVE family (member) AS (
                     VALUES (?2) UNION SELECT key FROM calls JOIN family ON parent = member
                 ) SELECT member FROM family)",
                first.key.0,
            )?,
        };
        if !matches!(self.undo.which, Which::Since(_)) {
            // A child that has been undone by itself has no more to take back.
            calls.retain(|call| call.key == first.key || !self.undone.contains_key(&call.key));
        }
        Ok(Ok(calls))
    }

    fn select(&self, condition: &str, value: impl rusqlite::ToSql) -> Sql<Vec<Candidate>> {
        let query = format!("{SELECT} AND {condition} ORDER BY key");
        self.sql.rows(&query, params![self.undo.caller, value], Candidate::of)
    }

    /// The calls of the turn or the conversation that `member` is in, as far as they still stand.
    fn group(&self, member: &Candidate) -> Sql<Vec<Candidate>> {
        let mut calls = self.select("conversation IS ?2", &member.conversation)?;
        calls.retain(|call| call.caller == member.caller && self.is_in_scope(call));
        let keys: HashSet<CallKey> = calls.iter().map(|call| call.key).collect();
        let mut standing = Vec::new();
        for call in calls.into_iter().filter(|call| !self.undone.contains_key(&call.key)) {
            // An undo within the group and the calls that it took back cancel out.
            let query = "SELECT target FROM undos WHERE undo = ?";
            let targets = self.sql.rows(query, [call.key.0], |row| row.get(0).map(CallKey))?;
            let reaches_out = targets.iter().any(|target| !keys.contains(target));
            // The host's own undos have no names, and are no part of any conversation.
            let is_named = call.conversation.is_some() || call.turn.is_some();
            if !call.is_undo || (reaches_out && is_named) {
                standing.push(call);
            }
        }
        Ok(standing)
    }

    fn is_in_scope(&self, call: &Candidate) -> bool {
        let has_the_turn = match &self.undo.which {
            Which::Turn(name) => call.turn.as_deref() == Some(name.trim()),
            _ => true,
        };
        has_the_turn && self.undo.conversation.as_ref().is_none_or(|it| *it == call.conversation)
    }

    fn by_id(&self, id: &str) -> Found<Candidate> {
        if let Some(call) = self.select("id = ?2", id)?.pop() {
            return Ok(Ok(call));
        }
        let begins_so = "key IN (SELECT max(key) FROM calls
            WHERE (?1 IS NULL OR caller = ?1) AND lower(substr(id, 1, length(?2))) = lower(?2) GROUP BY id LIMIT 2)";
        let shown = shown(id);
        Ok(match &self.select(begins_so, id)?[..] {
            [call] if id.len() >= MIN_PREFIX => Ok(call.clone()),
            [_, ..] => Err(Error::invalid(format!(
                "`{shown}` is too little of an id to tell which call is meant."
            ))),
            [] => {
                let query = format!(
                    "{SELECT} AND changed IS NOT NULL ORDER BY changed DESC LIMIT {MAX_NAMED}"
                );
                let name = |row: &Row| calls::name(self.sql, CallKey(row.get(0)?));
                let recent = self.sql.rows(&query, [&self.undo.caller], name)?;
                let whose =
                    if self.undo.caller.is_some() { "of yours" } else { "in this workspace" };
                let advice = if recent.is_empty() {
                    self.elsewhere()
                } else {
                    format!(" The latest changes are {}.", wording::list(recent, MAX_NAMED))
                };
                Err(Error::not_found(format!(
                    "The journal has no call {whose} with the id `{shown}`.{advice}"
                )))
            }
        })
    }

    /// The call in scope with the last change that stands.
    fn latest(&mut self) -> Found<Candidate> {
        let query = format!("{SELECT} AND changed IS NOT NULL ORDER BY changed DESC");
        let mut statement = self.sql.prepare_cached(&query)?;
        let mut out_of_scope = None;
        for call in statement.query_map([&self.undo.caller], Candidate::of)? {
            let call = call?;
            if self.undone.contains_key(&call.key) || self.is_gone(call.key)? {
                continue;
            }
            if call.is_undo {
                let is_in_turn =
                    matches!(self.undo.which, Which::Turn(_)) && self.is_in_scope(&call);
                if is_in_turn && self.group(&call)?.iter().any(|member| member.key == call.key) {
                    return Ok(Ok(call));
                }
                continue;
            }
            if !self.is_in_scope(&call) {
                out_of_scope = out_of_scope.or(Some(call.key));
            } else if self.undo.which != Which::Last {
                return Ok(Ok(call));
            } else if !call.is_running && !call.is_stopped {
                self.mention_caches_after(call.key)?;
                return Ok(Ok(call));
            } else if self.later.len() < MAX_NAMED {
                let name = calls::name(self.sql, call.key)?;
                self.later.push(if call.is_running {
                    format!("{name} is still running, and can be undone once it has ended.")
                } else {
                    format!("{name} was a job that was stopped, so it is undone only by its id.")
                });
            }
        }

        let mut message = match (&self.undo.which, &self.undo.conversation) {
            (Which::Turn(name), _) => {
                format!("There is no change to undo in the turn `{}`.", shown(name))
            }
            (_, Some(_)) if out_of_scope.is_some() => {
                "There is no change to undo in this conversation.".into()
            }
            _ => "There is no change to undo.".to_owned(),
        };
        if let Some(call) = out_of_scope {
            let name = calls::name(self.sql, call)?;
            message +=
                &format!(" The last change outside it is {name}: give that id if you mean it.");
        } else if self.later.is_empty() {
            message += &self.elsewhere();
        }
        let unrecorded = self.unrecorded_after(CallKey(0))?;
        if !unrecorded.is_empty() {
            let names = wording::list(self.names(&unrecorded)?, MAX_NAMED);
            self.later.push(format!("What {names} changed could not be recorded."));
        }
        if self.later.is_empty() {
            return Ok(Err(nothing_to_undo(message)));
        }
        Ok(Err(self.later.iter().fold(Error::not_found(message), |error, it| error.with_hint(it))))
    }

    fn mention_caches_after(&mut self, call: CallKey) -> Sql<()> {
        let only_caches = format!(
            "key > ?2 AND changed IS NULL AND EXISTS (SELECT 1 FROM changes WHERE call = key AND after = '{}')",
            db::to_json(&State::CACHE)?
        );
        let calls = self.select(&only_caches, call.0)?;
        if let Some(last) = calls.iter().rfind(|call| self.is_in_scope(call)) {
            let name = calls::name(self.sql, last.key)?;
            self.later.push(format!(
                "{name} came later and changed only caches, which stay as they are."
            ));
        }
        Ok(())
    }

    fn unrecorded_after(&self, call: CallKey) -> Sql<Vec<Candidate>> {
        let condition =
            format!("certainty > 0 AND certainty = {} AND key >= ?2", Certainty::Unrecorded as i64);
        let mut calls = self.select(&condition, call.0)?;
        let has_id = matches!(self.undo.which, Which::Call(_) | Which::Since(_));
        calls.retain(|it| !self.undone.contains_key(&it.key) && (has_id || self.is_in_scope(it)));
        Ok(calls)
    }

    fn names(&self, calls: &[Candidate]) -> Sql<Vec<String>> {
        calls.iter().map(|call| calls::name(self.sql, call.key)).collect()
    }

    fn is_gone(&self, call: CallKey) -> Sql<bool> {
        if !self.journal.has_ephemeral_stores() {
            return Ok(false);
        }
        Ok(changes::of_call(self.sql, call)?
            .iter()
            .all(|row| self.journal.is_gone(call, &row.event)))
    }

    fn gather(self, found: Vec<Candidate>) -> Found<Chosen> {
        let sql = self.sql;
        let is_group = matches!(self.undo.which, Which::Turn(_) | Which::Conversation);
        let mut calls = Vec::new();
        let mut rows = Vec::new();
        for call in &found {
            let own = changes::of_call(sql, call.key)?;
            if own.iter().any(|row| self.journal.is_gone(call.key, &row.event)) {
                return Ok(Err(super::ephemeral::gone(&calls::name(sql, call.key)?)));
            }
            if !own.is_empty() || (calls.is_empty() && !is_group) {
                calls.push(call.clone());
                rows.extend(own);
            }
        }
        rows.sort_by_key(|row| row.number);
        let first = calls.first().unwrap_or(&found[0]);

        let mut name = calls::name(sql, first.key)?;
        if calls.len() > 1 {
            name += &format!(" and {}", count(calls.len() - 1, "later call"));
        }
        let unsure = calls.iter().filter(|call| call.certainty == Certainty::Meanwhile as i64);
        let unrecorded = self.unrecorded_after(found[0].key)?;
        let is_named = |call: &Candidate| match &self.undo.which {
            Which::Call(_) => true,
            Which::Since(_) => call.key == first.key,
            _ => false,
        };
        let doubts = unsure.clone().chain(&unrecorded);
        let running = calls.iter().find(|call| call.is_running);
        let undo =
            self.undone.get(&first.key).filter(|_| !matches!(self.undo.which, Which::Since(_)));
        Ok(Ok(Chosen {
            name,
            events: rows.into_iter().map(|row| row.event).collect(),
            ended: db::time(calls.iter().map(|call| call.ended).max().unwrap_or(0)),
            is_unsure: unsure.clone().next().is_some(),
            unseen: doubts.filter(|it| !it.is_shown && !is_named(it)).map(|it| it.key).collect(),
            unrecorded: self.names(&unrecorded)?,
            running: running.map(|call| calls::name(sql, call.key)).transpose()?,
            undone_by: calls::id(sql, undo.map(|undo| undo.0))?,
            calls: calls.iter().map(|call| call.key).collect(),
            later: self.later,
        }))
    }

    /// Points whoever is in a folder within their project to the project.
    fn elsewhere(&self) -> String {
        let has_history = |above: &&std::path::Path| {
            let workspace = number::digest(db::bytes(above));
            self.journal
                .db
                .top
                .as_ref()
                .is_some_and(|top| db::workspace_folder(top, workspace).exists())
        };
        match self.journal.root.ancestors().skip(1).find(has_history) {
            Some(above) => format!(" The workspace {} has a history of its own.", above.display()),
            None => String::new(),
        }
    }
}

fn shown(name: &str) -> String {
    one_line(&clip(name, 80)).into_owned()
}

/// Its data tells a program that nothing is amiss, as it would be if a change had been lost.
pub(crate) fn nothing_to_undo(message: String) -> Error {
    Error::not_found(message).with_data(serde_json::json!({"nothing_to_undo": true}))
}
