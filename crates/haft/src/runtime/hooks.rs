//! Who hears of one call, beside the runtime's own listeners and approver.

use std::sync::Arc;

use super::Listener;
use crate::policy::AnyApprover;

/// An approver and a listener for one call and its children, as an MCP request brings.
#[derive(Clone, Default)]
pub(crate) struct Hooks {
    /// Used if the runtime has none.
    pub(crate) approver: Option<Arc<dyn AnyApprover>>,
    pub(crate) listener: Option<Arc<dyn Listener>>,
}
