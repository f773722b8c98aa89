//! The calls that a call makes.

use std::sync::Arc;

use futures_util::future::join_all;

use super::{
    Host, Scope,
    batch::Batch,
    call_guard::CallGuard,
    call_state::{CallState, Origin},
};
use crate::{Call, Effect, Error, Outcome, Result};

/// Children that are running. Their parent holds no lease while there are any.
struct Children<'a>(&'a CallState);

impl CallState {
    pub(super) async fn call_child(self: Arc<Self>, call: Call) -> Outcome {
        let children = match self.make_way() {
            Ok(children) => children,
            Err(error) => return Outcome::refused(call, error),
        };
        // A pipeline says for itself when it has acted, so that its steps can be asked about.
        self.state.lock().acted |= call.step.is_none() && !call.is_relayed;
        let outcome =
            CallGuard::new(&self.runtime, call, Origin::Nested(self.clone())).finish().await;
        children.end().await;
        outcome
    }

    pub(super) async fn call_children(
        self: Arc<Self>,
        calls: Vec<Call>,
        scope: Arc<Scope>,
    ) -> Vec<Outcome> {
        let children = match self.make_way() {
            Ok(children) => children,
            Err(error) => {
                return calls
                    .into_iter()
                    .map(|call| Outcome::refused(call, error.clone()))
                    .collect();
            }
        };
        self.acted();
        let batch = Arc::new(Batch::under(self.clone(), scope));
        let start = |call| CallGuard::new(&self.runtime, call, Origin::Batch(batch.clone()));
        // All have their places before any runs.
        let started: Vec<CallGuard> = calls.into_iter().map(start).collect();
        // They run on their parent's task, so that they end before it does even if it is dropped.
        let outcomes = join_all(started.into_iter().map(CallGuard::finish)).await;
        children.end().await;
        outcomes
    }

    /// The scope of the nearest agent above this call, or else all that the runtime lists.
    pub(super) fn nearest_scope(&self) -> Arc<Scope> {
        let nearest = self.lineage().find_map(|call| call.batch.as_ref()?.scope.clone());
        nearest.unwrap_or_else(|| self.runtime.scope())
    }

    fn make_way(&self) -> Result<Children<'_>> {
        let grant = self.files().grant;
        let depth = self.runtime.0.limits.call_depth;
        if !grant.has(&Effect::Delegate) && !grant.has(&Effect::Unknown) {
            let message = "The tool tried to call another, which is not among its effects.";
            return Err(Error::denied(message));
        }
        if self.lineage().count() > depth {
            return Err(Error::limit(format!(
                "Calls nest more than {depth} deep. Call the tool directly."
            )));
        }
        let mut state = self.state.lock();
        state.children += 1;
        state.lease = None;
        Ok(Children(self))
    }
}

impl Children<'_> {
    async fn end(self) {
        let parent = self.0;
        drop(self);
        if parent.state.lock().children == 0 {
            // Without its place the call goes on all the same: stores check versions too.
            _ = parent.resume().await;
        }
    }
}

impl Drop for Children<'_> {
    fn drop(&mut self) {
        self.0.state.lock().children -= 1;
    }
}
