//! What one call brings with it, beside the runtime's own tools, policies, listeners and approver.

use std::sync::Arc;

use serde_json::Value;

use super::{Listener, Registered};
use crate::policy::{AnyApprover, AsyncPolicy};

/// They hold for the call and its children, as an MCP request brings them.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    /// Used if the runtime has none.
    pub(crate) approver: Option<Arc<dyn AnyApprover>>,
    pub(crate) listener: Option<Arc<dyn Listener>>,
    pub(crate) policy: Option<Arc<dyn AsyncPolicy>>,
    pub(crate) tools: OwnTools,
    /// Whether the host itself makes the call, so that there is nobody else to ask.
    pub(crate) is_the_hosts: bool,
    /// Whether the call is only taken as far as its approvals, so that none may be parked or used up.
    pub(crate) is_a_rehearsal: bool,
    /// The id of the request that it came by, if that is a program's.
    pub(crate) request: Option<Value>,
}

/// Tools that come before the runtime's of the same name, and that no other call can use.
#[derive(Clone, Default)]
pub(crate) struct OwnTools(pub(super) Vec<Arc<Registered>>);

impl OwnTools {
    pub(super) fn get(&self, name: &str) -> Option<&Arc<Registered>> {
        self.0.iter().find(|tool| *tool.name == *name)
    }
}
