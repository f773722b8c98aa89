//! What a running call's [`Cx`](crate::Cx) can have the runtime do.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{
    Hold, Host, Scope, Stage,
    admit::{Admission, Preview},
    call_state::CallState,
};
use crate::{
    Call, Cancel, Effects, Error, Files, Limits, Outcome, Result,
    policy::{Answer, Inquiry},
    wording::clip,
    workspace::ExpectedVersions,
};

impl Host for CallState {
    fn id(&self) -> &str {
        &self.id
    }

    fn caller(&self) -> &str {
        &self.caller.name
    }

    fn limits(&self) -> &Limits {
        self.tool.as_ref().map_or(&self.runtime.0.limits, |tool| &tool.limits)
    }

    fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    fn files(&self) -> Files {
        let files = self.state.lock().files.clone();
        files.unwrap_or_else(|| self.files_for(self.evaluator(), Default::default()))
    }

    fn lease(&self) -> Hold {
        let state = self.state.lock();
        Box::new((state.lease.clone(), state.place.clone()))
    }

    fn begin_commit(&self) -> Result<Hold> {
        let holds = self.lineage().map(|call| call.commits.clone().try_read_owned().ok());
        let holds: Vec<_> = holds.collect::<Option<_>>().ok_or_else(Error::cancelled)?;
        self.cancel.check()?;
        Ok(Box::new(holds))
    }

    fn committed(&self) {
        let mut state = self.state.lock();
        state.acted = true;
        if let Some(files) = state.files.as_mut().filter(|files| !files.grant.versions.is_empty()) {
            Arc::make_mut(&mut files.grant).versions.clear();
        }
    }

    #[cfg(feature = "journal")]
    fn recorder(&self) -> Option<crate::workspace::Recorder> {
        let journal = self.runtime.0.journal.clone()?;
        Some(crate::workspace::Recorder { journal, head: self.head() })
    }

    #[cfg(feature = "guest")]
    fn guest(&self) -> Option<Arc<dyn crate::runtime::Deputy>> {
        self.runtime.0.guest.clone()
    }

    #[cfg(feature = "files")]
    fn index(&self) -> Arc<crate::search::Index> {
        self.runtime.0.index.clone()
    }

    fn note(&self, note: String) {
        self.state.lock().notes.push(note);
    }

    fn acted(&self) {
        self.state.lock().acted = true;
    }

    fn progress(&self, message: &str) {
        if !self.cancel.is_cancelled() {
            self.emit(Stage::Progress { message: &self.masked(message) });
        }
    }

    fn step(&self, index: usize) -> Option<&crate::Spec> {
        self.tool.as_ref()?.steps.get(index).map(|step| step.tool.spec())
    }

    fn has_listener(&self) -> bool {
        self.hooks.listener.is_some() || !self.runtime.0.listeners.is_empty()
    }

    fn inquire<'a>(&'a self, inquiry: &'a Inquiry) -> BoxFuture<'a, Answer> {
        Box::pin(self.put(inquiry))
    }

    fn request(
        self: Arc<Self>,
        effects: Effects,
        preview: (String, ExpectedVersions),
    ) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            self.cancel.check()?;
            let admitted = self.admit(&effects, Preview::Given(preview)).await;
            if let Ok(Admission::Granted) = admitted {
                return Ok(());
            }
            // The tool may carry on with what it had.
            _ = self.resume().await;
            let Admission::Edited(arguments) = admitted? else { return Ok(()) };
            let mut state = self.state.lock();
            if state.acted {
                let wanted = self.masked(&clip(&arguments.to_string(), 2000));
                return Err(Error::denied(format!(
                    "The reviewer wants this call instead: {wanted}"
                )));
            }
            state.restart = Some(arguments);
            Err(Error::denied("The reviewer edited the call, which starts again."))
        })
    }

    fn call(self: Arc<Self>, call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(self.call_child(call))
    }

    fn batch(
        self: Arc<Self>,
        calls: Vec<Call>,
        scope: Arc<Scope>,
    ) -> BoxFuture<'static, Vec<Outcome>> {
        Box::pin(self.call_children(calls, scope))
    }

    fn scope(&self) -> Arc<Scope> {
        self.nearest_scope()
    }

    fn guidance(&self, scope: &Scope) -> String {
        self.runtime.guidance_for(self.evaluator().cwd(), scope)
    }
}
