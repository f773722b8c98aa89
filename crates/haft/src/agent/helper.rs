//! The `agent` tool.

use std::sync::{Arc, atomic::Ordering};

use serde_json::json;

use super::{AgentEvent, Model, Transcript, event::Listeners, model::AnyModel, turns::Turns};
use crate::{
    Builder, Cx, Effects, Error, Output, Result, SharedTool, Spec, Tool,
    runtime::{CallerState, Scope},
    tools::agent::{self, Args, NAME},
    wording::{clip, count},
};

const PROMPT: &str = "Another agent has handed you one task. You cannot ask it anything, and it \
    sees only your last message. Do the task, then report what you did and found.";

struct Helper {
    model: Arc<dyn AnyModel>,
}

impl Builder {
    /// Adds the `agent` tool, whose helpers think with `model`. It takes the place of the one in
    /// [`tools::base`](crate::tools::base), which has no model and is not listed, so add that set
    /// first.
    pub fn helper_model(mut self, model: impl Model) -> Builder {
        let helper = SharedTool::new(Helper { model: Arc::new(model) });
        match self.tools.iter_mut().find(|tool| tool.spec().name() == NAME) {
            Some(tool) => tool.replace_with(helper),
            None => self.tools.push(helper),
        }
        self
    }
}

impl SharedTool {
    /// Becomes `other`, and keeps any folder, limits and need for approval that the host gave it.
    fn replace_with(&mut self, mut other: SharedTool) {
        if self.spec().needs_confirmation() {
            other = other.require_approval();
        }
        other.folder = self.folder.take();
        other.limits = self.limits.take();
        *self = other;
    }
}

impl Tool for Helper {
    type Args = Args;

    fn spec(&self) -> Spec {
        agent::spec()
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        args.effects()
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let model = &*self.model;
        let scope = narrow(cx, args.tools)?;
        let _seat = Seat::take(cx)?;
        let name = clip(args.name.as_deref().unwrap_or("helper"), 60).into_owned();
        let turns = Turns {
            model,
            system: &format!("{PROMPT}\n\n{}", cx.guidance(&scope)),
            scope: &scope,
            offered: &cx.offered_in(&scope),
            limits: cx.limits(),
            cancel: cx.cancel(),
            listeners: &progress(cx.clone(), name.clone()),
        };
        report(
            &name,
            turns.run(Vec::new(), args.task, |calls| cx.batch(calls, scope.clone())).await,
        )
    }
}

/// The helper's scope, inside its parent's.
fn narrow(cx: &Cx, names: Option<Vec<String>>) -> Result<Arc<Scope>> {
    let parent = cx.scope();
    let most = cx.limits().helper_depth;
    if parent.depth() >= most {
        return Err(Error::limit(format!(
            "Helpers nest at most {most} deep. Do this task yourself."
        )));
    }
    let tools = match names {
        Some(names) => parent.choose(&names)?,
        // A caller has one plan, and a helper's would replace its parent's.
        None => parent.tools.iter().filter(|spec| spec.name() != "write_plan").cloned().collect(),
    };
    Ok(Scope::new(tools, Some(parent)))
}

fn progress(cx: Cx, name: String) -> Listeners {
    let mut listeners = Listeners::default();
    listeners.add(move |event| match event {
        AgentEvent::Turn { number } => cx.progress(format!("{name}: turn {number}")),
        AgentEvent::Retrying { error, .. } => cx.progress(format!("{name}: {error} Retrying.")),
        AgentEvent::Warning { message } => cx.progress(format!("{name}: {message}")),
        _ => {}
    });
    listeners
}

fn report(name: &str, transcript: Transcript) -> Result<Output> {
    let Transcript { text, turns, usage, error, .. } = transcript;
    let data = json!({"name": name, "turns": turns, "usage": usage});
    match error {
        None if text.is_empty() => Ok(Output::text("The helper gave no report.").with_data(data)),
        None => Ok(Output::text(text).with_data(data)),
        Some(error) if text.is_empty() => Err(error.with_data(data)),
        Some(error) => {
            Err(error.with_hint(format_args!("The helper last said: {text}")).with_data(data))
        }
    }
}

/// One of the places that a caller has for helpers. It is given back when this is dropped.
struct Seat(Arc<CallerState>);

impl Seat {
    /// It never waits: if every seat were a parent waiting for a child, none would come free.
    fn take(cx: &Cx) -> Result<Seat> {
        let caller = cx.caller_state();
        let most = cx.limits().helpers;
        let one_more = |taken: usize| (taken < most).then_some(taken + 1);
        match caller.helpers.try_update(Ordering::Relaxed, Ordering::Relaxed, one_more) {
            Ok(_) => Ok(Seat(caller.clone())),
            Err(_) => Err(Error::limit(format!(
                "At most {} can work at once. Do this task yourself, or call again later.",
                count(most, "helper")
            ))),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.helpers.fetch_sub(1, Ordering::Relaxed);
    }
}
