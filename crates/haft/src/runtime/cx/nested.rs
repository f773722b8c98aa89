//! Calling other tools through [`Cx`].

use std::sync::Arc;

use futures_util::future::join_all;

use super::Cx;
use crate::{
    Call, Effect, Error, Outcome, Result, Spec,
    runtime::{
        Batch, Scope,
        call_state::{CallState, Origin},
        schedule,
        steps::PendingCall,
    },
};

impl Cx {
    /// Calls another tool for the same caller, through the same checks as any call. The effects
    /// must include [`delegate`](crate::Effects::delegate), or be unknown.
    pub async fn call(&self, call: Call) -> Outcome {
        let children = match self.make_way() {
            Ok(children) => children,
            Err(error) => return Outcome::refused(call, error),
        };
        // A pipeline says for itself when it has acted, so that its steps can be asked about.
        if call.step.is_none() && !call.is_relayed {
            self.mark_acted();
        }
        let pending =
            PendingCall::start(&self.call.runtime, call, Origin::Nested(self.call.clone()));
        let outcome = Box::pin(pending.run()).await;
        children.end().await;
        outcome
    }

    /// The tool of one of the call's steps, if it is a pipeline.
    pub(crate) fn step(&self, index: usize) -> Option<&Spec> {
        self.call.tool.as_ref()?.steps.get(index).map(|step| step.tool.spec())
    }

    /// Gives up the call's lease, for which its children would otherwise wait.
    fn make_way(&self) -> Result<Children<'_>> {
        self.forbid_in_preview()?;
        let grant = self.current_files().grant;
        if !grant.has(&Effect::Delegate) && !grant.has(&Effect::Unknown) {
            return Err(Error::denied(
                "The tool tried to call another, which is not among its effects.",
            ));
        }
        let depth = self.call.shared().limits.call_depth;
        if self.call.lineage().count() > depth {
            return Err(Error::limit(format!(
                "Calls nest more than {depth} deep. Call the tool directly."
            )));
        }
        self.forget_reads();
        self.call.state.lock().children += 1;
        self.call.release();
        Ok(Children { parent: &self.call })
    }
}

#[allow(dead_code, reason = "for the agent loop")]
impl Cx {
    /// Like [`call`](Cx::call), for the calls of one turn, which can name only tools in `scope`.
    pub(crate) async fn batch(&self, calls: Vec<Call>, scope: Arc<Scope>) -> Vec<Outcome> {
        let children = match self.make_way() {
            Ok(children) => children,
            Err(error) => {
                return calls
                    .into_iter()
                    .map(|call| Outcome::refused(call, error.clone()))
                    .collect();
            }
        };
        self.mark_acted();
        let batch = Batch::new(self.call.hooks.clone(), Some(scope));
        let pending =
            PendingCall::start_batch(&self.call.runtime, calls, batch, Some(self.call.clone()))
                .await;
        // They run on their parent's task, so that they end before it does even if it is dropped.
        let outcomes = join_all(pending.into_iter().map(PendingCall::run)).await;
        children.end().await;
        outcomes
    }

    /// What was offered to the nearest agent above this call, or else all that the runtime lists.
    pub(crate) fn scope(&self) -> Arc<Scope> {
        let nearest = self.call.lineage().find_map(|call| call.batch.as_ref()?.scope.clone());
        nearest.unwrap_or_else(|| self.call.runtime.scope())
    }

    pub(crate) fn offered_in(&self, scope: &Scope) -> Vec<Arc<Spec>> {
        self.call.runtime.offered_in(scope)
    }

    /// Advice for the system prompt of a helper that has this scope.
    pub(crate) fn guidance(&self, scope: &Scope) -> String {
        self.call.runtime.guidance_for(self.current_files().evaluator.cwd(), scope)
    }
}

/// Children that are running. Their parent holds no lease while there are any.
struct Children<'a> {
    parent: &'a CallState,
}

impl Children<'_> {
    async fn end(self) {
        let parent = self.parent;
        drop(self);
        if parent.state.lock().children == 0 {
            schedule::resume(parent).await;
        }
    }
}

impl Drop for Children<'_> {
    fn drop(&mut self) {
        self.parent.state.lock().children -= 1;
    }
}
