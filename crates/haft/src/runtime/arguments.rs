//! Step 1: from the arguments that a model sent to a tool that is ready to run.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{call_state::CallState, guarded, repair};
use crate::{Effects, Files, Output, Result, workspace::Preview};

/// A tool together with the arguments of one call.
pub(super) trait BoundTool: Send + Sync {
    fn effects(&self) -> Result<Effects>;

    /// The tool can read `files`, and change nothing.
    fn preview(&self, call: Arc<CallState>, files: Files) -> BoxFuture<'_, Result<Previewed>>;

    fn run(self: Box<Self>, call: Arc<CallState>) -> BoxFuture<'static, Result<Output>>;
}

/// What a tool's preview came to.
#[derive(Clone, Default)]
pub(super) struct Previewed {
    pub(super) preview: Preview,
    /// Any effects that the run is going to request.
    pub(super) wanted: Option<Effects>,
}

/// A tool with valid arguments, and the effects that it declared for them.
pub(super) struct Parsed {
    pub(super) tool: Box<dyn BoundTool>,
    pub(super) effects: Effects,
}

/// Repairs, rewrites and validates the arguments. The call keeps them as far as that got.
pub(super) fn parse(call: &CallState, mut arguments: Value) -> Result<Parsed> {
    let parsed = bind(call, &mut arguments);
    call.state.lock().arguments = Arc::new(arguments);
    parsed
}

fn bind(call: &CallState, arguments: &mut Value) -> Result<Parsed> {
    let registered = call.tool()?;
    let spec = registered.tool.spec();
    repair(spec, arguments, registered.limits.argument_bytes)?;
    if let Some(arguments) = arguments.as_object_mut() {
        for rewrite in &call.shared().rewrites {
            guarded("A rewrite", || {
                rewrite(&registered.name, arguments);
                Ok(())
            })?;
        }
    }
    registered.validator.check(spec, arguments)?;
    guarded("The tool", || {
        let tool = registered.tool.bind(arguments)?;
        Ok(Parsed { effects: tool.effects()?, tool })
    })
}
