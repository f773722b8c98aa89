//! The `undo` tool, which also serves [`Runtime::undo`].

use std::{path::PathBuf, sync::Arc, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    Call, Cx, Effects, Error, Files, Outcome, Output, Plan, Result, Runtime, SharedTool, Spec,
    Tool,
    journal::{self, Chosen, FileChange, Journal, Reversal, Undo, Which, git_dir, summary},
    runtime::Hooks,
    wording,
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
    /// Default: your last change.
    id: Option<String>,
    turn: Option<String>,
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
        self.undo_with(which, Call::new("undo", ()), Hooks::default()).await
    }

    pub(crate) async fn undo_with(&self, which: Undo, call: Call, hooks: Hooks) -> Outcome {
        // The tool goes by `which`. The arguments are for the log and for listeners.
        let mut arguments = json!({});
        match &which.which {
            Which::Last => {}
            Which::Call(id) => arguments["id"] = id.as_str().into(),
            Which::Since(id) => arguments["since"] = id.as_str().into(),
            Which::Turn(name) => arguments["turn"] = name.as_str().into(),
            Which::Conversation => arguments["conversation"] = true.into(),
        }
        if let Some(name) = &which.conversation {
            arguments["conversation"] = name.as_deref().into();
        }
        if which.force {
            arguments["force"] = true.into();
        }
        let call = Call { arguments, ..call };
        match self.own_tools([UndoTool { hosts: Some(which) }.into()]) {
            Ok(tools) => self.call_with(call, Hooks { tools, is_the_hosts: true, ..hooks }).await,
            Err(error) => Outcome::refused(call, error),
        }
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
        let how_to_force = match (&self.hosts, cx.program_request()) {
            (Some(_), Some(_)) => "Set `force` to",
            (Some(_), None) => "Pass --force to",
            (None, _) => "Only the user can, with `haft undo --force`,",
        };
        let undo = match &self.hosts {
            Some(undo) => undo.clone(),
            None => args.undo(cx)?,
        };
        cx.files(move |_| {
            Ok(Undoing { chosen: journal.choose(&undo)?, journal, undo, how_to_force })
        })
        .await
    }
}

impl Args {
    fn undo(&self, cx: &Cx) -> Result<Undo> {
        let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
        let undo = match (given(&self.id), given(&self.turn)) {
            (Some(_), Some(_)) => return Err(Error::invalid("Give `id` or `turn`, and not both.")),
            (Some(id), None) => Undo::call(id),
            (None, Some(turn)) => Undo::turn(turn),
            (None, None) => Undo::last(),
        };
        let conversation = Some(cx.conversation().map(str::to_owned));
        Ok(Undo { caller: Some(cx.caller().to_owned()), conversation, ..undo })
    }
}

struct Undoing {
    journal: Arc<Journal>,
    chosen: Chosen,
    undo: Undo,
    /// The start of a sentence, which goes on with what forcing would do.
    how_to_force: &'static str,
}

impl Undoing {
    fn plan(&self, plan: &mut Plan<'_>) -> Result<Output> {
        let Chosen { name, calls, .. } = &self.chosen;
        if let Some(undo) = &self.chosen.undone_by {
            return Err(Error::conflict(format!(
                "{name} has been undone already. To redo it, undo {undo}."
            )));
        } else if let Some(running) = &self.chosen.running {
            return Err(Error::conflict(format!(
                "{running} is still changing files. Wait for it to end, or stop it, and try again."
            )));
        } else if self.chosen.events.is_empty() {
            let nothing = journal::nothing_to_undo(format!(
                "{name} changed no files, so there is nothing to undo."
            ));
            return Err(self.unrecorded().map_or(nothing, Error::not_found));
        }
        let reversal = self.journal.reversal(&self.chosen)?;
        let mut told = summary::files(&reversal.phases, plan.files.evaluator.cwd());
        told.retain(|file| {
            let evaluator = &plan.files.evaluator;
            let path = crate::call::path::normalize(&evaluator.cwd().join(&file.path));
            let path = evaluator.in_own_tmp(&path).unwrap_or(path);
            plan.files.may_name(&path, file.path.ends_with('/'))
        });
        let unchanged = |error: Error| {
            let was = if calls.len() > 1 { "were" } else { "was" };
            error.about(format_args!("{name} {was} not undone, and nothing was changed"))
        };
        self.check(&reversal, plan.files).and_then(|()| self.confirm(&told)).map_err(unchanged)?;
        let output = self.report(&reversal, told, plan.files);
        plan.restore(&self.journal, reversal.phases, calls.clone())?;
        Ok(output)
    }

    fn check(&self, reversal: &Reversal, files: &Files) -> Result<()> {
        let force = self.how_to_force;
        let cause = match self.undo.which {
            Which::Last | Which::Call(_) => {
                "changed since. If a later call did that, undo it first"
            }
            _ => "changed in a way that none of these calls accounts for",
        };
        Err(match reversal {
            Reversal { blocked, .. } if !blocked.is_empty() => Error::conflict(format!(
                "other files are in the way at {}. Move them first.",
                names(files, blocked)
            )),
            Reversal { unsavable, .. } if !unsavable.is_empty() => Error::conflict(format!(
                "{} would be overwritten or removed, and cannot be saved first. Move or delete that yourself.",
                names(files, unsavable)
            )),
            _ if self.undo.force => return Ok(()),
            Reversal { in_use, .. } if !in_use.is_empty() => Error::conflict(format!(
                "a running program has {} open for writing, and would not see the undo. Stop it first. {force} go ahead regardless.",
                names(files, in_use)
            )),
            Reversal { conflicts, .. } if !conflicts.is_empty() => Error::conflict(format!(
                "{} {cause}. {force} overwrite what is there, which can be undone in turn.",
                names(files, conflicts)
            )),
            Reversal { only_copies, .. } if !only_copies.is_empty() => Error::conflict(format!(
                "it deleted something that was never saved, and {} may be the only copy. {force} remove that too, which can be undone in turn.",
                names(files, only_copies)
            )),
            Reversal { lost, broken, .. } => match lost.first().or(broken.first()) {
                Some((path, error)) => error
                    .clone()
                    .about(files.show(path))
                    .with_hint(format_args!("{force} undo whatever else there is.")),
                None => return Ok(()),
            },
        })
    }

    /// Fails once, and says what would happen, if the journal is not sure that it has the right changes.
    fn confirm(&self, told: &[FileChange]) -> Result<()> {
        if self.chosen.unseen.is_empty() || self.undo.force {
            return Ok(());
        }
        self.journal.mark_shown(&self.chosen.unseen)?;
        let doubt = if self.chosen.is_unsure {
            "other programs may have changed these files at the same time, so some changes may be someone else's work"
        } else {
            "the history is not complete"
        };
        let mut error = Error::conflict(format!("{doubt}. An undo would have {}.", done(told)));
        for note in databases(told) {
            error = error.with_hint(note);
        }
        if let Some(unrecorded) = self.unrecorded() {
            error = error.with_hint(unrecorded);
        }
        Err(error.with_hint("If that is what you want, undo again."))
    }

    fn unrecorded(&self) -> Option<String> {
        let calls = Some(&self.chosen.unrecorded).filter(|calls| !calls.is_empty())?;
        Some(format!("What {} changed could not be recorded.", wording::list(calls, MAX_NAMED)))
    }

    fn report(&self, reversal: &Reversal, told: Vec<FileChange>, files: &Files) -> Output {
        let omitted = reversal.omitted.iter().map(|(path, why)| (files.show(path), why.phrase()));
        let lost = reversal.lost.iter().map(|(path, _)| (files.show(path), "no longer saved"));
        let spared = reversal.broken.iter().filter_map(|(path, _)| git_dir(path));
        let spared = spared.map(|path| (files.show(path), "git has packed or pruned it since"));
        let omitted = summary::omissions(omitted.chain(lost).chain(spared));
        let mut notes = Vec::new();
        if !omitted.is_empty() {
            notes.push(format!("Left out, and so not undone: {omitted}."));
        }
        if !reversal.occupied.is_empty() {
            let folders = names(files, &reversal.occupied);
            notes.push(format!("Kept, since there is more in them: {folders}."));
        }
        let mut overwritten = reversal.conflicts.clone();
        overwritten.retain(|path| !reversal.occupied.contains(path));
        if !overwritten.is_empty() {
            let paths = names(files, &overwritten);
            notes.push(format!("Later changes were overwritten in {paths}."));
        }
        if self.chosen.is_unsure {
            notes.push("Other programs may have made some of those changes.".into());
        }
        notes.extend(databases(&told));
        notes.extend(self.unrecorded());
        notes.extend(self.chosen.later.iter().cloned());
        let name = &self.chosen.name;
        let text = match &told[..] {
            [] if !omitted.is_empty() => format!("Passed over {name}: none of it can be undone."),
            [] => format!("Undid {name}: no file had to change."),
            told => format!("Undid {name}: {}.", done(told)),
        };
        Output::text(text).with_notes(notes).with_data(json!({"files": told}))
    }
}

/// Names each database whose log is among `told` without it, since few people know what a log is.
fn databases(told: &[FileChange]) -> impl Iterator<Item = String> {
    told.iter().filter_map(|log| {
        let main = journal::databases::main_of(log.path.as_ref())?;
        let note =
            format!("{} has the latest commits to the database {}.", log.path, main.display());
        (!told.iter().any(|it| *main == *it.path)).then_some(note)
    })
}

fn done(told: &[FileChange]) -> String {
    if told.is_empty() { "changed no file".into() } else { summary::undo_sentence(told) }
}

fn names(files: &Files, paths: &[PathBuf]) -> String {
    wording::list(paths.iter().map(|path| files.show(path)), MAX_NAMED)
}
