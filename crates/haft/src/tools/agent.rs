//! The `agent` tool as it is without a model: its name is known, but it is never listed.
//!
//! [`Builder::helper_model`](crate::Builder::helper_model) puts the one that works in its place.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Cx, Effects, Error, Output, Result, Spec, Tool};

pub(crate) const NAME: &str = "agent";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Args {
    /// What to do and what to report. The helper knows nothing else.
    pub(crate) task: String,
    /// A short label.
    pub(crate) name: Option<String>,
    /// Those of your tools that it may use. By default, all.
    pub(crate) tools: Option<Vec<String>>,
}

impl Args {
    pub(crate) fn effects(&self) -> Result<Effects> {
        if self.task.trim().is_empty() {
            return Err(Error::invalid("`task` is empty. Say what the helper is to do."));
        }
        Ok(Effects::none().delegate())
    }
}

pub(crate) fn spec() -> Spec {
    let description = "Hands a task to a fresh helper agent, and returns its report. Several \
                       calls in one turn work side by side.";
    Spec::new::<Args>(NAME, description)
        .with_category(NAME)
        .with_aliases("task", &["prompt"])
        .with_aliases("name", &["description"])
        // Its turns are counted instead, and each of its requests and calls has a limit.
        .with_timeout(Duration::MAX)
}

pub(super) struct WithoutModel;

impl Tool for WithoutModel {
    type Args = Args;

    fn spec(&self) -> Spec {
        let mut spec = spec();
        spec.ready = false;
        spec
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        args.effects()
    }

    async fn run(&self, _: Args, _: &Cx) -> Result<Output> {
        Err(Error::failed(
            "No model is configured for helpers. The user can pass --model PROVIDER:NAME, or \
             add [model] to haft.toml.",
        ))
    }
}
