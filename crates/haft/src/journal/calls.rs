//! The row for each call.

use rusqlite::{Connection, params};

use super::{
    CallEnd, CallHeader,
    db::{Sql, Statements},
    header::MAX_TEXT,
};
use crate::{call::secrets::redact, wording::clip};

/// What `calls.watched` is for a call whose changes may be another's.
pub(super) const UNSURE: i64 = 2;

/// And for a job that has not ended by itself. A server's changes are mostly the user's own edits.
pub(super) const BY_A_LASTING_JOB: i64 = 3;

/// Adds the call's row or brings it up to date. A call that has ended stays so.
pub(super) fn write(
    sql: &Connection,
    workspace: i64,
    header: &CallHeader,
    end: Option<&CallEnd>,
) -> Sql<()> {
    let CallHeader { key, parent, id, caller, tool, arguments, decision, approval } = header;
    sql.run(
        "INSERT INTO calls (key, workspace, parent, id, caller, tool, arguments, decision, approval, outcome, message, duration)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
         ON CONFLICT DO UPDATE SET (arguments, decision, approval, outcome, message, duration) =
             (excluded.arguments, excluded.decision, excluded.approval, excluded.outcome, excluded.message, excluded.duration)
         WHERE outcome IS NULL",
        params![
            key.0,
            workspace,
            parent.map(|parent| parent.0),
            clip(id, MAX_TEXT),
            clip(caller, MAX_TEXT),
            clip(tool, MAX_TEXT),
            arguments,
            decision,
            approval,
            end.map(|end| end.outcome),
            end.and_then(|end| end.message.as_deref()).map(redact),
            end.map(|end| end.duration.as_micros() as i64),
        ],
    )
    .map(drop)
}
