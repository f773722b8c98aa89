use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::{Call, Content, Error, ErrorKind, Output, Result};

/// How a call ended. Every call gets exactly one.
///
/// It serialises as `{id, ok, text, data, error: {kind, message}}`.
#[derive(Clone, Debug)]
#[must_use = "a call can fail"]
pub struct Outcome {
    pub(crate) id: String,
    pub(crate) tool: String,
    pub(crate) result: Result<Output>,
    pub(crate) duration: Duration,
    pub(crate) stopped: bool,
}

impl Outcome {
    /// The outcome of a call that never reached the runtime.
    pub(crate) fn refused(call: Call, error: Error) -> Outcome {
        let Call { id, tool, .. } = call;
        Outcome { id, tool, result: Err(error), duration: Duration::ZERO, stopped: false }
    }

    /// Adds a remark after the text, whether the call succeeded or not.
    #[allow(dead_code, reason = "for the MCP server")]
    pub(crate) fn add_note(&mut self, note: &str) {
        self.result = match std::mem::replace(&mut self.result, Ok(Output::default())) {
            Ok(output) => {
                let mut output = output.unfolded().with_note(note);
                output.fold_notes();
                Ok(output)
            }
            Err(error) => Err(error.with_note(note)),
        };
    }

    /// The id of the call.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The name of the tool that was called.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// Whether the call succeeded.
    pub fn is_ok(&self) -> bool {
        self.result.is_ok()
    }

    /// What to tell the model: the output's text, or the error's message.
    pub fn text(&self) -> &str {
        self.result.as_ref().map_or_else(Error::message, Output::as_text)
    }

    /// The images and other parts that follow the text.
    pub fn content(&self) -> &[Content] {
        self.result.as_ref().map_or(&[], Output::content)
    }

    /// Data for the host, which a failure can carry too.
    pub fn data(&self) -> Option<&Value> {
        self.result.as_ref().map_or_else(Error::data, Output::data)
    }

    /// The error, if the call failed.
    pub fn error(&self) -> Option<&Error> {
        self.result.as_ref().err()
    }

    /// The time from the call to its end, waiting included.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    /// Whether a reviewer asked to stop the whole run. An agent loop should end on it.
    pub fn is_stop(&self) -> bool {
        self.stopped
    }

    /// The output or the error, for use with `?`.
    pub fn into_result(self) -> Result<Output> {
        self.result
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Wire<'a> {
            id: &'a str,
            ok: bool,
            text: &'a str,
            data: Option<&'a Value>,
            error: Option<Failure<'a>>,
        }

        #[derive(Serialize)]
        struct Failure<'a> {
            kind: ErrorKind,
            message: &'a str,
        }

        let error = self.error().map(|e| Failure { kind: e.kind(), message: e.message() });
        Wire { id: &self.id, ok: self.is_ok(), text: self.text(), data: self.data(), error }
            .serialize(serializer)
    }
}
