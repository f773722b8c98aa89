//! What every call, file operation and command has in common.
//!
//! Each is a call to a tool, so there is one path. The tool may be one that only this call can use,
//! named after the built-in one that does the same, so that it is held to the same rules.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use crate::{SharedTool, Spec};

pub(super) struct Operation {
    pub(super) tool: String,
    pub(super) arguments: Value,
    /// The tool, unless it is one that a model could call.
    pub(super) own: Option<SharedTool>,
    /// `None` if the result is the outcome.
    pub(super) fields: Option<Fields>,
    /// Whether some of its input comes only once it runs.
    pub(super) is_open_ended: bool,
}

impl Operation {
    pub(super) fn new(
        tool: impl Into<SharedTool>,
        arguments: Value,
        fields: Option<Fields>,
    ) -> Operation {
        let own = tool.into();
        Operation {
            tool: own.spec().name().to_owned(),
            arguments,
            own: Some(own),
            fields,
            is_open_ended: false,
        }
    }
}

/// The result, which the tool fills in. It goes round the outcome, which listeners are given whole,
/// and whose masking is for text.
#[derive(Clone, Default)]
pub(super) struct Fields(Arc<Mutex<Map<String, Value>>>);

impl Fields {
    pub(super) fn set(&self, name: &str, value: impl Into<Value>) {
        self.0.lock().insert(name.to_owned(), value.into());
    }

    pub(super) fn take(&self) -> Map<String, Value> {
        std::mem::take(&mut self.0.lock())
    }
}

/// No model sees it, and its arguments have been checked as parameters.
pub(super) fn spec(name: &str, category: &str) -> Spec {
    /// More than the longest time that a command can be given, and enough for any file.
    const TIMEOUT: std::time::Duration = std::time::Duration::from_secs(25 * 3600);
    Spec::from_schema(name, "", json!({"additionalProperties": true}))
        .with_category(category)
        .with_timeout(TIMEOUT)
}
