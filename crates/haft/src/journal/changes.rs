//! The rows that say what each call did.

use std::path::Path;

use rusqlite::{Connection, Params, params};

use super::{
    CallKey, Change, Event, Move, Phase, State,
    db::{self, Sql, Statements},
    net_phases,
};

pub(super) struct Row {
    pub(super) by: Author,
    pub(super) number: i64,
    pub(super) event: Event,
}

/// Whose a row is.
#[derive(Clone, Copy)]
pub(super) struct Author {
    pub(super) call: CallKey,
    /// The serial of the watch that found it, or 0 for a file transaction.
    pub(super) watch: i64,
}

impl Author {
    pub(super) fn transaction(call: CallKey) -> Author {
        Author { call, watch: 0 }
    }
}

impl Row {
    fn of(row: &rusqlite::Row, event: Event) -> Sql<Row> {
        let by = Author { call: CallKey(row.get(0)?), watch: row.get(5)? };
        Ok(Row { by, number: row.get(1)?, event })
    }

    pub(super) fn change(&self) -> Option<&Change> {
        self.event.change()
    }
}

/// Adds a change, or replaces the one that has its number and path.
pub(super) fn add(sql: &Connection, by: Author, number: i64, change: &Change) -> Sql<()> {
    let before = db::to_json(&change.before)?;
    let after = (change.after != State::UNFINISHED).then(|| db::to_json(&change.after));
    sql.run(
        "REPLACE INTO changes VALUES (?, ?, ?, ?, ?, ?)",
        params![by.call.0, number, db::bytes(&change.path), before, after.transpose()?, by.watch],
    )?;
    // However long ago it was saved, the content is as recent as the change that needs it.
    if let Some(hash) = change.before.hash() {
        super::contents::renew(sql, hash)?;
    }
    Ok(())
}

pub(super) fn add_event(sql: &Connection, by: Author, number: i64, event: &Event) -> Sql<()> {
    match event {
        Event::Change(change) => add(sql, by, number, change),
        Event::Move(Move { from, to, kind }) => {
            let kind = db::to_json(kind)?;
            let row = params![by.call.0, number, db::bytes(from), db::bytes(to), kind, by.watch];
            sql.run("REPLACE INTO moves VALUES (?, ?, ?, ?, ?, ?)", row).map(drop)
        }
    }
}

pub(super) fn remove(sql: &Connection, call: CallKey, number: i64, path: &Path) -> Sql<()> {
    let delete = "DELETE FROM changes WHERE call = ? AND number = ? AND path = ?";
    sql.run(delete, params![call.0, number, db::bytes(path)]).map(drop)
}

/// Removes the rows that meet a condition on `call` and `number`.
pub(super) fn remove_where(
    sql: &Connection,
    condition: &str,
    parameters: impl Params + Copy,
) -> Sql<()> {
    sql.run(&format!("DELETE FROM changes WHERE {condition}"), parameters)?;
    sql.run(&format!("DELETE FROM moves WHERE {condition}"), parameters).map(drop)
}

/// The rows that meet a condition on `call`, `number` and `watch`, in order.
pub(super) fn select(
    sql: &Connection,
    condition: &str,
    parameters: impl Params + Copy,
) -> Sql<Vec<Row>> {
    let query =
        format!("SELECT call, number, path, before, after, watch FROM changes WHERE {condition}");
    let mut rows = sql.rows(&query, parameters, |row| {
        let is_finished = row.get_ref(4)?.as_str_or_null()?.is_some();
        let after = if is_finished { db::json(row, 4)? } else { State::UNFINISHED };
        let change = Change { path: db::path(row, 2)?, before: db::json(row, 3)?, after };
        Row::of(row, Event::Change(change))
    })?;
    let query =
        format!("SELECT call, number, source, target, kind, watch FROM moves WHERE {condition}");
    rows.extend(sql.rows(&query, parameters, |row| {
        let moved =
            Move { from: db::path(row, 2)?, to: db::path(row, 3)?, kind: db::json(row, 4)? };
        Row::of(row, Event::Move(moved))
    })?);
    rows.sort_by_key(|row| row.number);
    Ok(rows)
}

pub(super) fn of_call(sql: &Connection, call: CallKey) -> Sql<Vec<Row>> {
    select(sql, "call = ?", [call.0])
}

/// The calls whose commands are at work on `path`, and have been for long enough to have said so.
pub(super) fn at_work_on(sql: &Connection, path: &Path) -> Sql<Vec<CallKey>> {
    let query = "SELECT call FROM changes WHERE path = ? AND after IS NULL";
    sql.rows(query, [db::bytes(path)], |row| row.get(0).map(CallKey))
}

/// What some rows come to.
pub(super) fn phases(rows: &[Row]) -> Vec<Phase> {
    net_phases(rows.iter().map(|row| row.event.clone()))
}

/// Works out `calls.changed` afresh from all of a call's `rows`, since some may cancel out.
pub(super) fn recount(sql: &Connection, call: CallKey, rows: &[Row]) -> Sql<()> {
    let matters = |phase: &Phase| match phase {
        Phase::Changes(changes) => changes.iter().any(|change| !change.is_minor()),
        Phase::Moves(_) => true,
    };
    let last = rows.last().filter(|_| phases(rows).iter().any(matters)).map(|row| row.number);
    sql.run("UPDATE calls SET changed = ? WHERE key = ?", params![last, call.0]).map(drop)
}
