//! Asks that nobody was there to answer, kept for a person at another terminal.

use std::time::Duration;

use rusqlite::params;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallHeader, Journal, Parked,
    db::{self, Statements},
};
use crate::{
    Error, Result,
    policy::{Answer, Ask},
    wording::{clip, one_line},
};

/// How many asks may be waiting. Past that, the oldest is dropped.
const MAX_WAITING: i64 = 100;

/// A call that ended as `approval_required`, and will go ahead if it is approved and made again.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Waiting {
    /// What [`Runtime::answer`](crate::Runtime::answer) takes.
    pub id: String,
    /// The root of the workspace.
    pub workspace: String,
    /// Who made the call.
    pub caller: String,
    /// The name of the tool.
    pub tool: String,
    /// Its arguments, with secrets masked and long texts cut.
    pub arguments: Value,
    /// Why approval is needed, a sentence each.
    pub reasons: Vec<String>,
    /// What would happen. The model chose this text: see [`printable`](crate::printable).
    pub preview: String,
}

impl Journal {
    /// Takes the answer to an ask, or else leaves it for one. `unused` are asks whose approvals
    /// were taken by a call that has turned out to need this one too.
    pub(crate) fn park(&self, ask: &Ask, unused: &[Ask]) -> Result<Parked> {
        let now = db::now();
        let lasts = micros(self.limits.approval_timeout);
        self.shared_db.write(|sql| {
            sql.run("DELETE FROM asks WHERE expires < ?", [now])?;
            let take = "DELETE FROM asks WHERE key = ? AND answer IS NOT NULL RETURNING answer, reason";
            if let Some((answer, reason)) = sql.row(take, [&ask.key], |row| Ok((row.get::<_, String>(0)?, row.get::<_, String>(1)?)))? {
                return Ok(Parked::Answered(if answer == "approve" { Answer::Approve } else { Answer::refuse(reason) }));
            }
            let add = |ask: &Ask, answer: Option<&str>| {
                let waiting = Waiting {
                    id: ask.id.clone(),
                    workspace: self.root.to_string_lossy().into_owned(),
                    caller: ask.caller().into(),
                    tool: ask.tool().into(),
                    arguments: serde_json::from_str(&CallHeader::abridge(ask.arguments())).unwrap_or_default(),
                    reasons: ask.reasons.clone(),
                    preview: ask.preview().into(),
                };
                sql.row(
                    "INSERT INTO asks VALUES (?, ?, ?, ?, ?, ?, '') ON CONFLICT DO UPDATE SET expires = excluded.expires RETURNING id",
                    params![ask.id, ask.key, now + lasts, lasts, serde_json::to_string(&waiting).unwrap_or_default(), answer],
                    |row| row.get(0),
                )
            };
            unused.iter().try_for_each(|ask| add(ask, Some("approve")).map(drop))?;
            let id = add(ask, None)?.unwrap_or_default();
            sql.run("DELETE FROM asks WHERE id IN (SELECT id FROM asks ORDER BY rowid DESC LIMIT -1 OFFSET ?)", [MAX_WAITING])?;
            Ok(Parked::Waiting(id))
        })
    }

    /// Those of every workspace, oldest first.
    pub(crate) fn waiting(&self) -> Result<Vec<Waiting>> {
        let query = "SELECT ask FROM asks WHERE answer IS NULL AND expires >= ? ORDER BY rowid";
        self.shared_db.read(|sql| sql.rows(query, [db::now()], |row| db::json(row, 0)))
    }

    pub(crate) fn answer(&self, id: &str, answer: &Answer) -> Result<()> {
        let reason = match answer {
            Answer::Approve => "",
            Answer::Refuse { reason } => reason,
            _ => {
                return Err(Error::invalid(
                    "A waiting call can only be approved once, or refused.",
                ));
            }
        };
        let mut reason = clip(reason, 2000).into_owned();
        self.mask.text(&mut reason);
        let update = "UPDATE asks SET answer = ?2, reason = ?3, expires = ?4 + lasts WHERE id = ?1 AND answer IS NULL AND expires >= ?4";
        match self
            .shared_db
            .write(|sql| sql.run(update, params![id, answer.as_str(), reason, db::now()]))?
        {
            0 => Err(Error::not_found(format!(
                "No call is waiting under the id `{}`. It may have been answered, or have expired.",
                one_line(&clip(id, 80))
            ))),
            _ => Ok(()),
        }
    }
}

/// Short enough to add to any time.
fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 60) as i64
}
