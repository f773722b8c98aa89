//! What a search by content asks for.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A search for lines. The `grep` tool's arguments say what each field means.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Grep {
    pub(crate) pattern: String,
    pub(crate) path: String,
    pub(crate) glob: Option<String>,
    pub(crate) file_type: Option<String>,
    pub(crate) ignore_case: bool,
    pub(crate) literal: bool,
    pub(crate) multiline: bool,
    pub(crate) include_ignored: bool,
    pub(crate) encoding: Option<String>,
    pub(crate) before_context: usize,
    pub(crate) after_context: usize,
    pub(crate) mode: OutputMode,
    /// How many rows to skip, and the most to return after those.
    pub(crate) offset: usize,
    pub(crate) limit: usize,
}

impl Grep {
    /// The file or folder to search, as it was given.
    pub(crate) fn root(&self) -> &Path {
        self.path.as_ref()
    }
}

// What one row stands for. A doc comment here would become part of the tool's schema.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OutputMode {
    Content,
    FilesWithMatches,
    Count,
}
