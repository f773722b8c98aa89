//! The rows that say what each call did to each path.

use rusqlite::{Connection, Params, params};

use super::{
    CallKey, Change,
    db::{self, Sql, Statements},
};

pub(super) struct Row {
    pub(super) number: i64,
    /// Where it stands among the changes, as they were made.
    pub(super) order: (i64, bool),
    pub(super) change: Change,
}

/// Adds a change, and gives its number.
pub(super) fn add(
    sql: &Connection,
    call: CallKey,
    change: &Change,
    precedes: Option<i64>,
) -> Sql<i64> {
    let before = db::to_json(&change.before)?;
    let after = db::to_json(&change.after)?;
    sql.run(
        "INSERT INTO changes (precedes, call, path, before, after, ignored) VALUES (?, ?, ?, ?, ?, ?)",
        params![precedes, call.0, db::bytes(&change.path), before, after, change.is_ignored()],
    )?;
    let number = sql.last_insert_rowid();
    // However long ago it was saved, the content is as recent as the change that needs it.
    if let Some(hash) = change.before.hash() {
        super::contents::renew(sql, hash)?;
    }
    Ok(number)
}

/// The changes that meet a condition, in the order in which they were made.
pub(super) fn select(sql: &Connection, condition: &str, parameters: impl Params) -> Sql<Vec<Row>> {
    let query =
        format!("SELECT number, precedes, path, before, after FROM changes WHERE {condition}");
    let mut rows = sql.rows(&query, parameters, |row| {
        let (number, precedes): (i64, Option<i64>) = (row.get(0)?, row.get(1)?);
        let change =
            Change { path: db::path(row, 2)?, before: db::json(row, 3)?, after: db::json(row, 4)? };
        Ok(Row { number, order: (precedes.unwrap_or(number), precedes.is_none()), change })
    })?;
    rows.sort_by_key(|row| (row.order, row.number));
    Ok(rows)
}
