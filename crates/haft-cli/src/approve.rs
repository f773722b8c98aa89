//! `haft approve`

use std::io::{self, IsTerminal};

use haft::{journal::Waiting, policy::Answer};

use crate::{Failure, Result, Setup, show, show_diff};

/// The shortest beginning of an id that can stand for it.
const MIN_PREFIX: usize = 4;

#[derive(clap::Args)]
pub(crate) struct Approve {
    /// The approval to give, or the beginning of its id. Without it, those that are waiting are listed
    id: Option<String>,
    /// Refuse it instead, with a reason for the model if you like
    #[arg(long, value_name = "REASON", num_args = 0..=1, default_missing_value = "")]
    refuse: Option<String>,
    /// Also keep its rules for that workspace, so that it is not asked again
    #[arg(long, requires = "id", conflicts_with = "refuse")]
    always: bool,
    /// On a terminal, do not ask again after showing it
    #[arg(long, short, requires = "id", conflicts_with = "refuse")]
    yes: bool,
    /// List them as JSON
    #[arg(long, conflicts_with = "id")]
    json: bool,
}

impl Approve {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        // Approvals are not of one workspace, so any folder will do.
        let runtime = setup.onlooker()?;
        let waiting = setup.block_on(runtime.waiting())?;
        // `--refuse ID` takes the id for a reason.
        let (id, refuse) = match (&self.id, self.refuse.as_deref()) {
            (None, Some("")) => return Err(crate::usage("--refuse needs the id of an approval.")),
            (None, Some(id)) => (Some(id), Some("")),
            (id, refuse) => (id.as_deref(), refuse),
        };
        let Some(id) = id.map(|id| id.trim().to_lowercase()) else {
            return match &waiting[..] {
                _ if self.json => show(io::stdout(), &serde_json::json!(waiting).to_string()),
                [] => show(io::stderr(), "No call is waiting for approval."),
                all => {
                    for ask in all {
                        introduce(ask)?;
                        preview(ask)?;
                    }
                    Ok(())
                }
            };
        };
        let mut meant =
            waiting.iter().filter(|ask| id.len() >= MIN_PREFIX && ask.id.starts_with(&id));
        let ask = meant.next().filter(|_| meant.next().is_none());
        let id = ask.map_or(&id, |ask| &ask.id);
        if let Some(reason) = refuse {
            setup.block_on(runtime.answer(id, Answer::refuse(reason)))?;
            return show(io::stdout(), "Refused.");
        }
        if let Some(ask) = ask {
            // Our words come last, so that a long preview cannot push them out of sight.
            preview(ask)?;
            introduce(ask)?;
            if !self.yes && io::stdin().is_terminal() && !confirm()? {
                return Err(Failure::Failed("Not approved. It is still waiting.".into()));
            }
        }
        let rules = ask.map(|ask| ask.rules.join(", ")).filter(|it| self.always && !it.is_empty());
        let Some(rules) = rules else {
            setup.block_on(runtime.answer(id, Answer::Approve))?;
            return show(io::stdout(), "Approved. The same call will now run, once.");
        };
        setup.block_on(runtime.answer(id, Answer::Always))?;
        show(io::stdout(), &format!("Approved, and kept for that workspace: {rules}"))
    }
}

fn introduce(ask: &Waiting) -> Result {
    let Waiting { id, tool, caller, workspace, reasons, .. } = ask;
    let age = match ask.age().as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds => format!("{} h", seconds / 3600),
    };
    let heading = format!("{id}  {tool}, by {caller} in {workspace}, {age} ago");
    show(io::stdout(), &format!("{heading}\n{}", reasons.join("\n")))
}

fn preview(ask: &Waiting) -> Result {
    // The margin keeps the model's text from passing for ours.
    show_diff(&ask.preview, "│ ")?;
    show(io::stdout(), "\n")
}

fn confirm() -> Result<bool> {
    eprint!("Allow it? [y/N] ");
    let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
}
