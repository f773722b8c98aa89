//! The `undo` tool, which also serves [`Runtime::undo`].

use std::{path::PathBuf, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Call, Cx, Effects, Error, Files, Outcome, Output, Plan, Result, Runtime, SharedTool, Spec,
    Tool,
    journal::{self, Chosen, Journal, Reversal, Undo},
    wording::{self, count},
};

/// The host's own undo may be of any number of calls, and nobody is waiting for a model.
const HOSTS_TIMEOUT: Duration = Duration::from_secs(3600);

/// How many paths a message names.
const MAX_NAMED: usize = 10;

struct UndoTool {
    /// What the host asked for, or `None` for the tool that callers have.
    hosts: Option<Undo>,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// By default, your last change that is not undone.
    id: Option<String>,
}

/// `undo`: takes back one of the caller's own calls.
pub fn undo() -> SharedTool {
    UndoTool { hosts: None }.into()
}

impl Runtime {
    /// Takes calls back, wholly or not at all. It is a `conflict` if a file has changed since.
    ///
    /// The undo is a call like any other: it is recorded, can be undone, and obeys deny rules. It
    /// needs no approval, since it is you who asks.
    pub async fn undo(&self, which: Undo) -> Outcome {
        // The tool goes by `which`. The arguments are for the log and for listeners.
        let mut arguments = json!({});
        if let Some(id) = &which.id {
            arguments[if which.since { "since" } else { "id" }] = id.as_str().into();
        }
        if which.force {
            arguments["force"] = true.into();
        }
        self.call_as_host(UndoTool { hosts: Some(which) }.into(), Call::new("undo", arguments))
            .await
    }
}

impl Tool for UndoTool {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Takes back a call's changes to files, even a command's.";
        let spec = match self.hosts {
            Some(_) => {
                Spec::from_schema("undo", description, json!({"additionalProperties": true}))
                    .with_timeout(HOSTS_TIMEOUT)
            }
            None => Spec::new::<Args>("undo", description).with_aliases("id", &["call", "call_id"]),
        };
        // Which change is the last is only known once the calls ahead have ended.
        spec.needing(crate::call::Need::Writable)
            .with_category("history")
            .with_parallelizable(false)
    }

    fn effects(&self, _: &Args) -> Result<Effects> {
        Ok(Effects::none())
    }

    async fn preview(&self, args: &Args, cx: &Cx) -> Result<Output> {
        let undoing = self.begin(args, cx).await?;
        cx.preview(move |plan| undoing.plan(plan)).await
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let undoing = self.begin(&args, cx).await?;
        cx.change(move |plan| undoing.plan(plan)).await
    }
}

impl UndoTool {
    async fn begin(&self, args: &Args, cx: &Cx) -> Result<Undoing> {
        let journal = cx.journal().ok_or_else(journal::switched_off)?.clone();
        let is_hosts = self.hosts.is_some();
        let undo = match (&self.hosts, &args.id) {
            (Some(undo), _) => undo.clone(),
            (None, Some(id)) if !id.trim().is_empty() => Undo::call(id).of_caller(cx.caller()),
            (None, _) => Undo::last().of_caller(cx.caller()),
        };
        cx.files(move |_| {
            Ok(Undoing { chosen: journal.choose(&undo)?, journal, force: undo.force, is_hosts })
        })
        .await
    }
}

struct Undoing {
    journal: Arc<Journal>,
    chosen: Chosen,
    force: bool,
    is_hosts: bool,
}

impl Undoing {
    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let Chosen { name, calls, changes, .. } = &self.chosen;
        if let Some(undo) = &self.chosen.undone_by {
            return Err(Error::conflict(format!(
                "{name} has been undone already. To redo it, undo {undo}."
            )));
        } else if self.chosen.is_running {
            return Err(Error::conflict(format!("{name} is still changing files. Try again.")));
        } else if changes.is_empty() {
            return Err(Error::not_found(format!(
                "{name} changed no files, so there is nothing to undo."
            )));
        }
        let reversal = self.journal.reversal(changes)?;
        self.check(&reversal, plan.files)?;
        let output = self.report(&reversal, plan.files);
        plan.restore(&self.journal, reversal.changes, calls.clone())?;
        Ok(output)
    }

    fn check(&self, reversal: &Reversal, files: &Files) -> Result<()> {
        let name = &self.chosen.name;
        let force = if self.is_hosts {
            "Pass --force to"
        } else {
            "Only the user can, with `haft undo --force`,"
        };
        let cause = if self.chosen.is_all_since {
            "changed in a way that none of these calls accounts for"
        } else {
            "changed since. Undo any later calls first"
        };
        let stranded = reversal.stranded(files.mounts());
        let refusal = match reversal {
            Reversal { blocked, .. } if !blocked.is_empty() => Error::conflict(format!(
                "other files are in the way at {}. Move them first.",
                names(files, blocked)
            )),
            Reversal { unsavable, .. } if !unsavable.is_empty() => Error::conflict(format!(
                "{} would be overwritten or removed, and cannot be saved first. Move or delete that yourself.",
                names(files, unsavable)
            )),
            _ if self.force => return Ok(()),
            Reversal { conflicts, .. } if !conflicts.is_empty() => Error::conflict(format!(
                "{} {cause}. {force} overwrite what is there, which can be undone in turn.",
                names(files, conflicts)
            )),
            Reversal { only_copies, .. } if !only_copies.is_empty() => Error::conflict(format!(
                "it deleted something that was never saved, and {} may be the only copy. {force} remove that too, which can be undone in turn.",
                names(files, only_copies)
            )),
            _ if !stranded.is_empty() => Error::conflict(format!(
                "the files in {} would go back without their .git. Move the folder back yourself. {force} part them.",
                names(files, &stranded)
            )),
            Reversal { lost, .. } => match lost.first() {
                Some((path, error)) => error
                    .clone()
                    .about(files.show(path))
                    .with_hint(format_args!("{force} undo the rest.")),
                None => return Ok(()),
            },
        };
        Err(refusal.about(format_args!("{name} was not undone, and nothing was changed")))
    }

    fn report(&self, reversal: &Reversal, files: &Files) -> Output {
        let Chosen { name, calls, watched, unsure, later, .. } = &self.chosen;
        let told: Vec<_> = journal::summarize(&reversal.changes, files.evaluator.cwd())
            .into_iter()
            .map(|(told, _)| told)
            .collect();
        let more = if calls.len() > 1 {
            format!(" and {}", count(calls.len() - 1, "later call"))
        } else {
            String::new()
        };
        let done =
            if told.is_empty() { "no file had to change".into() } else { journal::sentence(&told) };

        let omitted = reversal.omitted.iter().map(|(path, why)| (files.show(path), why.phrase()));
        let omitted = journal::omissions(
            omitted
                .chain(reversal.lost.iter().map(|(path, _)| (files.show(path), "no longer saved"))),
        );
        let has_ignored =
            reversal.omitted.iter().any(|(_, why)| *why == journal::Omission::Ignored);
        let mut notes = Vec::new();
        if !omitted.is_empty() {
            notes.push(format!("Left out, and so not undone: {omitted}."));
        }
        if *watched && !has_ignored {
            notes.push("Ignored files and .git are never restored.".into());
        }
        if !reversal.occupied.is_empty() {
            notes.push(format!(
                "Kept, since there is more in them: {}.",
                names(files, &reversal.occupied)
            ));
        }
        if !reversal.conflicts.is_empty() {
            notes.push(format!(
                "Later changes were overwritten in {}.",
                names(files, &reversal.conflicts)
            ));
        }
        if *unsure {
            notes.push("It ran in the background or beside another command, so some of this may not have been its doing.".into());
        }
        notes.extend(later.iter().cloned());
        Output::text(format!("Undid {name}{more}: {done}."))
            .with_notes(notes)
            .with_data(json!({"files": told}))
    }
}

fn names(files: &Files, paths: &[PathBuf]) -> String {
    wording::list(paths.iter().map(|path| files.show(path)), MAX_NAMED)
}
