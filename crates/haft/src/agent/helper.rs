//! The `agent` tool.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AgentEvent, Model, Transcript, event::Listeners, model::AnyModel, turns::Turns};
use crate::{
    Builder, Cx, Effects, Error, Output, Result, SharedTool, Spec, Tool,
    runtime::Scope,
    wording::{clip, count},
};

const NAME: &str = "agent";

const PROMPT: &str = "Another agent has handed you one task. You cannot ask it anything, and it \
    sees only your last message. Do the task, then report what you did and found.";

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// What to do and what to report. The helper knows nothing else.
    task: String,
    /// A short label.
    name: Option<String>,
    /// Those of your tools that it may use. By default, all.
    tools: Option<Vec<String>>,
}

struct Helper(Option<Arc<dyn AnyModel>>);

/// The tool without a model, whose name is known but which is never listed.
pub(crate) fn unready_tool() -> SharedTool {
    Helper(None).into()
}

impl Builder {
    /// Adds the `agent` tool, whose helpers think with `model`. It takes the place of the one in
    /// [`tools::base`](crate::tools::base), which has no model and is not listed, so add that set
    /// first.
    pub fn helper_model(mut self, model: impl Model) -> Builder {
        let helper = SharedTool::new(Helper(Some(Arc::new(model))));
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
        let description = "Hands a task to a fresh helper agent, and returns its report. Several \
                           calls in one turn work side by side.";
        let mut spec = Spec::new::<Args>(NAME, description)
            .with_category(NAME)
            .with_aliases("task", &["prompt"])
            .with_aliases("name", &["description"])
            // Its turns are counted instead, and each of its requests and calls has a limit.
            .with_timeout(Duration::MAX);
        spec.ready = self.0.is_some();
        spec
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        if args.task.trim().is_empty() {
            return Err(Error::invalid("`task` is empty. Say what the helper is to do."));
        }
        Ok(Effects::none().delegate())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let model = self.0.as_deref().ok_or_else(|| {
            Error::failed(
                "No model is configured for helpers. The user can pass --model PROVIDER:NAME, or \
                 add [model] to haft.toml.",
            )
        })?;
        let scope = narrow(cx, args.tools)?;
        let _seat = Seat::take(cx)?;
        let name = clip(args.name.as_deref().unwrap_or("helper"), 60).into_owned();
        let turns = Turns {
            model,
            system: &format!("{PROMPT}\n\n{}", cx.host().guidance(&scope)),
            scope: &scope,
            limits: cx.limits(),
            cancel: cx.host().cancel(),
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
    let parent = cx.host().scope();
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

/// How many helpers a caller has at work.
#[derive(Default)]
struct Alive(AtomicUsize);

struct Seat(Arc<Alive>);

impl Seat {
    /// It never waits: if every seat were a parent waiting for a child, none would come free.
    fn take(cx: &Cx) -> Result<Seat> {
        let alive = cx.host().files().caller.kept::<Alive>();
        let most = cx.limits().helpers;
        let one_more = |taken: usize| (taken < most).then_some(taken + 1);
        match alive.0.try_update(Ordering::Relaxed, Ordering::Relaxed, one_more) {
            Ok(_) => Ok(Seat(alive)),
            Err(_) => Err(Error::limit(format!(
                "At most {} can work at once. Do this task yourself, or call again later.",
                count(most, "helper")
            ))),
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}
