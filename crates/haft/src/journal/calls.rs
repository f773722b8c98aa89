//! The row for each call.

use rusqlite::{Connection, params};

use super::{
    CallEnd, CallHeader, CallKey,
    db::{Sql, Statements},
    header::MAX_TEXT,
    number,
};
use crate::{
    call::secrets::redact,
    wording::{clip, one_line},
};

/// How far a call's rows can be taken for what it did. The numbers are part of the journal's
/// format, and a call that made only file transactions has 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    /// It ran a command, whose changes were heard of one by one.
    Heard = 1,
    /// Its rows are what changed while it ran, by whatever hand.
    Meanwhile = 2,
    /// It may have changed more than its rows say.
    Unrecorded = 3,
}

/// Adds the call's row or brings it up to date. A call that has ended stays so.
pub(super) fn write(sql: &Connection, header: &CallHeader, end: Option<&CallEnd>) -> Sql<()> {
    sql.run(
        "INSERT INTO calls (key, parent, id, caller, conversation, turn, tool, arguments, decision, approval, outcome, message, duration)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET (arguments, decision, approval, outcome, message, duration) =
             (excluded.arguments, excluded.decision, excluded.approval, excluded.outcome, excluded.message, excluded.duration)
         WHERE outcome IS NULL",
        params![
            header.key.0,
            header.parent.map(|parent| parent.0),
            clip(&header.id, MAX_TEXT),
            clip(&header.caller, MAX_TEXT),
            header.conversation.as_deref(),
            header.turn.as_deref(),
            clip(&header.tool, MAX_TEXT),
            header.arguments,
            header.decision,
            header.approval,
            end.map(|end| end.outcome),
            end.and_then(|end| end.message.as_deref()).map(redact),
            end.map(|end| end.duration.as_micros() as i64),
        ],
    )
    .map(drop)
}

/// Makes a call no more certain than `certainty`.
pub(super) fn doubt(sql: &Connection, call: CallKey, certainty: Certainty) -> Sql<()> {
    let update = "UPDATE calls SET certainty = max(certainty, ?) WHERE key = ?";
    sql.run(update, [certainty as i64, call.0]).map(drop)
}

/// Notes that these calls were at work on one file together, so that the row of each may hold
/// what another wrote.
pub(super) fn doubt_all(sql: &Connection, calls: &[CallKey]) -> Sql<()> {
    calls.iter().try_for_each(|call| doubt(sql, *call, Certainty::Meanwhile))
}

/// Notes that a call has made a change with this number, which is not minor.
pub(super) fn note_change(sql: &Connection, call: CallKey, number: i64) -> Sql<()> {
    let update = "UPDATE calls SET changed = max(coalesce(changed, 0), ?) WHERE key = ?";
    sql.run(update, [number, call.0]).map(drop)
}

/// Ends a call that a killed process has left open.
pub(super) fn cancel(sql: &Connection, call: CallKey, message: &str) -> Sql<()> {
    let update =
        "UPDATE calls SET outcome = 'cancelled', message = ? WHERE key = ? AND outcome IS NULL";
    sql.run(update, params![message, call.0]).map(drop)
}

/// A number that comes after that of every change so far.
pub(super) fn next_number(sql: &Connection) -> Sql<i64> {
    number::stay_above(sql.number("SELECT max(changed) FROM calls WHERE changed IS NOT NULL", [])?);
    Ok(number::next())
}

/// Such as `bash 0123456789ab`.
pub(super) fn name(sql: &Connection, call: CallKey) -> Sql<String> {
    let query = "SELECT tool || ' ' || id FROM calls WHERE key = ?";
    let name: Option<String> = sql.row(query, [call.0], |row| row.get(0))?;
    Ok(one_line(&clip(&name.unwrap_or_default(), 160)).into_owned())
}

pub(super) fn id(sql: &Connection, key: Option<i64>) -> Sql<Option<String>> {
    sql.row("SELECT id FROM calls WHERE key = ?", [key], |row| row.get(0))
}
