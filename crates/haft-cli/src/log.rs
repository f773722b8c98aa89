//! `haft log`

use std::io::{self, IsTerminal};

use haft::journal::Record;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::{Value, json};

use crate::{Result, Setup, show};

/// How many calls fill a terminal, and how many files of each.
const CALLS: usize = 30;
const FILES: usize = 10;

/// How many characters of its arguments stand for a call.
const GIST: usize = 100;

/// How many characters each argument gets, however many there are.
const MIN_VALUE: usize = 30;

#[derive(clap::Args)]
pub(crate) struct Log {
    /// Show at most this many calls [default: 30 on a terminal, and otherwise all]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Show only calls that changed files
    #[arg(long)]
    changes: bool,
    /// Print an array of JSON objects
    #[arg(long)]
    json: bool,
}

impl Log {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        setup.check_root()?;
        let runtime = setup.onlooker()?;
        let fits = (io::stdout().is_terminal() && !self.json).then_some(CALLS);
        let most = self.limit.or(fits).unwrap_or(usize::MAX);
        let records = if self.changes {
            setup.block_on(runtime.changes(most))?
        } else {
            setup.block_on(runtime.history(most))?
        };
        if self.json {
            return show(io::stdout(), &Value::from_iter(records.iter().map(object)).to_string());
        }
        let zone = TimeZone::system();
        show(io::stdout(), &records.iter().map(|record| lines(record, &zone)).collect::<String>())?;
        match records.len() {
            0 if most > 0 => {
                show(io::stderr(), &format!("There is no history of {}.", runtime.cwd().display()))
            }
            CALLS if self.limit.is_none() && fits.is_some() => {
                show(io::stderr(), "For earlier calls, pass --limit.")
            }
            _ => Ok(()),
        }
    }
}

fn began(record: &Record) -> Timestamp {
    record.time.try_into().unwrap_or_default()
}

fn object(record: &Record) -> Value {
    json!({
        "id": record.id,
        "parent": record.parent,
        "time": began(record).to_string(),
        "caller": record.caller,
        "tool": record.tool,
        "arguments": record.arguments,
        "decision": record.decision,
        "approval": record.approval,
        "outcome": record.outcome,
        "message": record.message,
        "duration_ms": record.duration.map(|duration| duration.as_micros() as f64 / 1e3),
        "files": record.files,
        "undone_by": record.undone_by,
    })
}

fn lines(record: &Record, zone: &TimeZone) -> String {
    let Record { id, caller, tool, .. } = record;
    let time = zone.to_datetime(began(record)).strftime("%F %T");
    let facts = [
        Some(record.outcome.clone().unwrap_or("unfinished".into())),
        record.approval.as_ref().map(|answer| format!("reviewer: {answer}")),
        record.duration.map(|duration| format!("{duration:.1?}")),
        (caller != "local").then(|| format!("by {caller}")),
        record.parent.as_ref().map(|parent| format!("within {parent}")),
        record.undone_by.as_ref().map(|undo| format!("undone by {undo}")),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let line = format!(
        "{id}  {time}  {}  ({facts})",
        format!("{tool} {}", gist(&record.arguments)).trim_end()
    );
    // The model chose some of this, and must not be able to add a line.
    let mut text = haft::printable(&line).replace('\n', "\\n") + "\n";
    text.extend(record.files.iter().take(FILES).map(|file| format!("    {file}\n")));
    if record.files.len() > FILES {
        text += &format!("    and {} more: see haft diff\n", record.files.len() - FILES);
    }
    text
}

/// The arguments on one line, each cut so that a long one leaves room for the rest.
fn gist(arguments: &Value) -> String {
    let cut = |value: &Value, most: usize| {
        let text = value.to_string();
        text.char_indices().nth(most).map_or(text.clone(), |(end, _)| format!("{}…", &text[..end]))
    };
    match arguments.as_object() {
        Some(map) => {
            let pairs = map.iter().map(|(name, value)| {
                format!("{name}={}", cut(value, (GIST / map.len()).max(MIN_VALUE)))
            });
            pairs.collect::<Vec<_>>().join(" ")
        }
        None => cut(arguments, GIST),
    }
}
