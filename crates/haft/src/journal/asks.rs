//! Asks that nobody was there to answer, kept for a person at another terminal.

use std::time::Duration;

use rusqlite::{Row, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    CallHeader, Journal, Parked,
    db::{self, Statements},
};
use crate::{
    Error, Result,
    policy::{Answer, Ask, KeptRule, Question},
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
    /// The rules that [`Answer::Always`] would keep.
    #[serde(default)]
    pub rules: Vec<String>,
    /// In microseconds since 1970.
    #[serde(default = "db::now")]
    asked: i64,
}

impl Waiting {
    /// How long ago it was first asked.
    pub fn age(&self) -> Duration {
        Duration::from_micros(db::now().saturating_sub(self.asked).max(0) as u64)
    }
}

/// An ask as it is stored.
#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    waiting: Waiting,
    #[serde(default)]
    to_keep: Vec<KeptRule>,
}

impl Journal {
    /// Takes the answer to an ask, or else leaves it for one. `unused` are asks whose approvals
    /// were taken by a call that has turned out to need this one too.
    pub(crate) fn park(&self, ask: &Ask, unused: &[Ask]) -> Result<Parked> {
        const TAKE: &str =
            "DELETE FROM asks WHERE key = ? AND answer IS NOT NULL RETURNING answer, reason";
        const ADD: &str = "INSERT INTO asks VALUES (?, ?, ?, ?, ?, ?, '')
            ON CONFLICT DO UPDATE SET expires = excluded.expires RETURNING id";
        const TRIM: &str = "DELETE FROM asks
            WHERE id IN (SELECT id FROM asks ORDER BY rowid DESC LIMIT -1 OFFSET ?)";
        let now = db::now();
        let lasts = micros(self.limits.approval_timeout);
        self.shared_db.write(|sql| {
            sql.run("DELETE FROM asks WHERE expires < ?", [now])?;
            if let Some(answer) = sql.row(TAKE, [&ask.key], answer_in)? {
                return Ok(Parked::Answered(answer));
            }
            let add = |ask: &Ask, answer: Option<&str>| {
                let stored = serde_json::to_string(&self.to_store(ask)).unwrap_or_default();
                let values = params![ask.id, ask.key, now + lasts, lasts, stored, answer];
                sql.row(ADD, values, |row| row.get(0))
            };
            for ask in unused {
                add(ask, Some("approve"))?;
            }
            let id = add(ask, None)?.unwrap_or_default();
            sql.run(TRIM, [MAX_WAITING])?;
            Ok(Parked::Waiting(id))
        })
    }

    /// Takes the answers to all asks whose keys are `call_key`, a colon and more.
    pub(crate) fn take_answers(&self, call_key: &str) -> Result<Vec<(Question, Answer)>> {
        const TAKE: &str = "DELETE FROM asks
            WHERE key GLOB ? || ':*' AND answer IS NOT NULL AND expires >= ?
            RETURNING answer, reason, ask";
        let taken: Vec<(Answer, Stored)> = self.shared_db.write(|sql| {
            let values = params![call_key, db::now()];
            sql.rows(TAKE, values, |row| Ok((answer_in(row)?, db::json(row, 2)?)))
        })?;
        let mut answers = Vec::new();
        for (answer, stored) in taken {
            answers.extend(stored.to_keep.into_iter().map(|it| (it.question, answer.clone())));
        }
        Ok(answers)
    }

    /// Those of every workspace: this one's first, and otherwise oldest first.
    pub(crate) fn waiting(&self) -> Result<Vec<Waiting>> {
        let query = "SELECT ask FROM asks WHERE answer IS NULL AND expires >= ? ORDER BY rowid";
        let mut all: Vec<Waiting> =
            self.shared_db.read(|sql| sql.rows(query, [db::now()], |row| db::json(row, 0)))?;
        all.sort_by_key(|ask| !self.root.starts_with(&ask.workspace));
        Ok(all)
    }

    /// Gives what "always" would keep.
    pub(crate) fn answer(&self, id: &str, answer: &Answer) -> Result<Vec<KeptRule>> {
        const UPDATE: &str = "UPDATE asks SET answer = ?2, reason = ?3, expires = ?4 + lasts
            WHERE id = ?1 AND answer IS NULL AND expires >= ?4 RETURNING ask";
        let (word, reason) = match answer {
            Answer::Approve | Answer::Always => ("approve", ""),
            Answer::Refuse { reason } => ("refuse", reason.as_str()),
            _ => {
                return Err(Error::invalid(
                    "A waiting call can only be approved, once or always, or refused.",
                ));
            }
        };
        let mut reason = clip(reason, 2000).into_owned();
        self.mask.text(&mut reason);
        let stored: Option<Stored> = self.shared_db.write(|sql| {
            sql.row(UPDATE, params![id, word, reason, db::now()], |row| db::json(row, 0))
        })?;
        stored.map(|stored| stored.to_keep).ok_or_else(|| {
            Error::not_found(format!(
                "No call is waiting under the id `{}`. It may have been answered, or have expired.",
                one_line(&clip(id, 80))
            ))
        })
    }

    fn to_store(&self, ask: &Ask) -> Stored {
        let arguments = CallHeader::abridge(ask.arguments());
        let waiting = Waiting {
            id: ask.id.clone(),
            workspace: self.root.to_string_lossy().into_owned(),
            caller: ask.caller().into(),
            tool: ask.tool().into(),
            arguments: serde_json::from_str(&arguments).unwrap_or_default(),
            reasons: ask.reasons.clone(),
            preview: ask.preview().into(),
            rules: ask.rules.clone(),
            asked: db::now(),
        };
        Stored { waiting, to_keep: ask.to_keep.clone() }
    }
}

/// From a row that begins with the answer and the reason.
fn answer_in(row: &Row<'_>) -> rusqlite::Result<Answer> {
    let is_approved = row.get::<_, String>(0)? == "approve";
    Ok(if is_approved { Answer::Approve } else { Answer::refuse(row.get::<_, String>(1)?) })
}

/// Short enough to add to any time.
fn micros(duration: Duration) -> i64 {
    duration.as_micros().min(1 << 60) as i64
}
