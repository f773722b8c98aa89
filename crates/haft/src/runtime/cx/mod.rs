//! What a tool can do while it runs.

mod ask;
mod commands;
mod files;
#[cfg(feature = "web")]
mod http;
#[cfg(feature = "mcp-client")]
mod imported;
mod nested;

use std::{path::Path, sync::Arc};

use parking_lot::Mutex;

use super::{
    CallerState, Stage,
    arguments::Previewed,
    call_state::CallState,
    notify,
    review::PreviewSource,
    schedule,
    steps::{Admission, admit},
};
use crate::{
    Cancel, Effects, Error, Files, Limits, Result, call::path, journal::Journal, wording::clip,
    workspace::Preview,
};

/// How much of a reviewer's edit is passed on to the model, when the call cannot start again.
const MAX_EDIT: usize = 2000;

/// A running call's only way to the workspace and to other tools.
///
/// It allows what the call's [`Effects`] declare and the policy permits. If the effects are
/// unknown, each file is requested as it is used. Clones stop working when the call ends.
///
/// It cannot confine Rust code that goes round it, such as a call to `std::fs`.
#[derive(Clone)]
pub struct Cx {
    call: Arc<CallState>,
    /// `Some` while the tool is only previewing.
    preview: Option<Arc<Previewing>>,
}

opaque!(Cx);

struct Previewing {
    /// A preview runs before the grant exists, so it brings its own.
    files: Files,
    found: Mutex<Previewed>,
}

impl Cx {
    pub(super) fn new(call: Arc<CallState>) -> Cx {
        Cx { call, preview: None }
    }

    pub(super) fn for_preview(call: Arc<CallState>, files: Files) -> Cx {
        Cx { call, preview: Some(Arc::new(Previewing { files, found: Mutex::default() })) }
    }

    pub(super) fn state(&self) -> &Arc<CallState> {
        &self.call
    }

    /// What the preview came to, given the `text` that the tool made of it.
    pub(super) fn previewed(&self, text: String) -> Previewed {
        let mut previewed =
            self.preview.as_ref().map(|it| it.found.lock().clone()).unwrap_or_default();
        previewed.preview.text = text;
        previewed
    }

    /// The id of the call.
    pub fn id(&self) -> &str {
        &self.call.id
    }

    /// Who made the call.
    pub fn caller(&self) -> &str {
        self.call.caller.name()
    }

    /// The [conversation](crate::Call::with_conversation) that the call belongs to, if it has a name.
    pub fn conversation(&self) -> Option<&str> {
        self.call.conversation.as_deref()
    }

    /// The limits that apply to this tool.
    pub fn limits(&self) -> &Limits {
        self.call.limits()
    }

    /// Whether the call has been cancelled, has run out of time or has ended. Long work on a
    /// blocking thread should look now and then.
    pub fn is_cancelled(&self) -> bool {
        self.call.cancel.is_cancelled()
    }

    /// Names a path as results do: from the working directory where it lies below that, and on one
    /// line. It goes by the spelling alone, and follows no link.
    pub fn show(&self, path: impl AsRef<Path>) -> String {
        path::show_given(self.current_files().evaluator.cwd(), path.as_ref())
    }

    /// Tells listeners, and an MCP client that asked, how the work is going.
    pub fn progress(&self, message: impl AsRef<str>) {
        self.report(message.as_ref(), None, None);
    }

    fn report(&self, message: &str, done: Option<f64>, total: Option<f64>) {
        if !self.is_cancelled() {
            let message = &self.call.masked(message);
            notify::emit(&self.call, Stage::Progress { message, done, total });
        }
    }

    /// Asks for more effects, which are decided and scheduled like the declared ones.
    ///
    /// Call it before the first side effect: if a reviewer edits the arguments, or answers in a
    /// later request, the tool runs again from its start. Pass any error on with `?`.
    pub async fn request(&self, effects: Effects) -> Result<()> {
        self.request_showing(effects, String::new()).await
    }

    /// The same, with a text for the reviewer in place of the arguments.
    pub(crate) async fn request_showing(&self, effects: Effects, preview: String) -> Result<()> {
        self.request_with(effects, Preview::text(preview)).await
    }

    async fn request_with(&self, effects: Effects, preview: Preview) -> Result<()> {
        self.forbid_in_preview()?;
        let call = &self.call;
        let _only_request = call.requesting.lock().await;
        call.cancel.check()?;
        // Boxed, since few calls get here, and the rest would carry its size around.
        let admitted = Box::pin(admit(call, &effects, PreviewSource::Given(preview))).await;
        if !matches!(admitted, Ok(Admission::Granted)) {
            // The tool may carry on with what it had.
            schedule::resume(call).await;
        }
        let Admission::Edited(arguments) = admitted? else { return Ok(()) };
        let mut state = call.state.lock();
        if state.has_acted {
            let wanted = call.masked(&clip(&arguments.to_string(), MAX_EDIT));
            return Err(Error::denied(format!("The reviewer wants this call instead: {wanted}")));
        }
        state.restart = Some(arguments);
        Err(Error::denied("The reviewer edited the call, which starts again."))
    }

    /// The files, under what has been granted so far. Whatever touches them blocks.
    pub(crate) fn current_files(&self) -> Files {
        match &self.preview {
            Some(preview) => preview.files.clone(),
            None => self.call.files(),
        }
    }

    /// Says in a preview what the run is going to request, so that an explanation can include it.
    #[allow(dead_code, reason = "for the command tools")]
    pub(crate) fn will_request(&self, effects: Effects) {
        if let Some(preview) = &self.preview {
            preview.found.lock().wanted = Some(effects);
        }
    }

    /// Adds a note to the call's result, whether it succeeds or not.
    pub(crate) fn note(&self, note: String) {
        self.call.add_note(note);
    }

    /// Notes that running the call again would repeat something.
    pub(crate) fn mark_acted(&self) {
        self.call.mark_acted();
    }

    #[allow(dead_code, reason = "for tools that wait")]
    pub(crate) fn cancel(&self) -> &Cancel {
        &self.call.cancel
    }

    pub(crate) fn caller_state(&self) -> &Arc<CallerState> {
        &self.call.caller
    }

    #[allow(dead_code, reason = "for the journal")]
    pub(crate) fn journal(&self) -> Option<&Arc<Journal>> {
        self.call.shared().journal.as_ref()
    }

    /// The id of the request that the call came by, if that is a program's.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) fn program_request(&self) -> Option<&serde_json::Value> {
        self.call.hooks.request.as_ref()
    }

    /// Lets other calls change the files that this one has opened.
    #[allow(dead_code, reason = "for programs")]
    pub(crate) fn release(&self) {
        self.call.release();
    }

    fn forbid_in_preview(&self) -> Result<()> {
        if self.preview.is_some() {
            return Err(Error::denied("A preview can only read what its call declared."));
        }
        Ok(())
    }
}
