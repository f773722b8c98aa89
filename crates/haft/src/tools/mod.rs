//! The built-in tools, alone and in sets.
//!
//! ```
//! use haft::tools;
//!
//! let runtime = haft::Runtime::builder().workspace(".").tools(tools::files()).exclude(["delete"]).build()?;
//! assert!(runtime.tool("read").is_some() && runtime.tool("delete").is_none());
//! # Ok::<(), haft::Error>(())
//! ```

#[cfg(feature = "commands")]
pub(crate) mod commands;
#[cfg(feature = "data")]
mod data;
#[cfg(feature = "files")]
mod files;
mod pipeline;
mod plan;
#[cfg(feature = "skills")]
mod skills;
#[cfg(feature = "web")]
mod web;

#[cfg(feature = "commands")]
pub use self::commands::ProcessTool;
#[cfg(feature = "commands")]
pub use self::commands::bash;
#[cfg(feature = "commands")]
pub use self::commands::build;
#[cfg(feature = "commands")]
pub use self::commands::commands;
#[cfg(feature = "commands")]
pub use self::commands::git;
#[cfg(feature = "commands")]
pub use self::commands::job;
#[cfg(feature = "commands")]
pub use self::commands::test;
#[cfg(feature = "data")]
pub use self::data::Clock;
#[cfg(feature = "data")]
pub use self::data::calculator;
#[cfg(feature = "data")]
pub use self::data::data;
#[cfg(feature = "data")]
pub use self::data::datetime;
#[cfg(feature = "data")]
pub use self::data::datetime_with;
#[cfg(feature = "data")]
pub use self::data::json;
#[cfg(feature = "data")]
pub use self::data::regex;

#[cfg(feature = "files")]
pub use self::files::copy;
#[cfg(feature = "files")]
pub use self::files::delete;
#[cfg(feature = "files")]
pub use self::files::edit;
#[cfg(feature = "files")]
pub use self::files::files;
#[cfg(feature = "files")]
pub use self::files::find;
#[cfg(feature = "files")]
pub use self::files::grep;
#[cfg(feature = "files")]
pub use self::files::ls;
#[cfg(feature = "files")]
pub use self::files::move_path;
#[cfg(feature = "files")]
pub use self::files::patch;
#[cfg(feature = "files")]
pub use self::files::read;
#[cfg(feature = "files")]
pub use self::files::write;
#[cfg(feature = "config")]
pub(crate) use self::pipeline::step_text;
pub use self::pipeline::{Flow, Pipeline};
#[cfg(feature = "web")]
pub use self::web::HttpTool;
#[cfg(feature = "web")]
pub use self::web::SearchProvider;
#[cfg(feature = "web")]
pub use self::web::SearchRequest;
#[cfg(feature = "web")]
pub use self::web::SearchResult;
#[cfg(feature = "web")]
pub use self::web::WebSearch;
#[cfg(feature = "web")]
pub use self::web::fetch;
#[cfg(feature = "web")]
pub use self::web::http;
#[cfg(feature = "web")]
pub use self::web::web;
use crate::SharedTool;
pub use crate::runtime::BASE;

/// `undo`: takes back one of the caller's own calls.
#[cfg(feature = "journal")]
pub fn undo() -> SharedTool {
    crate::runtime::undo::tool()
}

/// `write_plan`: replaces the caller's plan, which [`Runtime::plan`](crate::Runtime::plan) gives.
pub fn write_plan() -> SharedTool {
    SharedTool::new(plan::WritePlan)
}

/// Every built-in tool that was compiled in.
pub fn all() -> Vec<SharedTool> {
    let groups: &[fn() -> Vec<SharedTool>] = &[
        #[cfg(feature = "files")]
        files,
        || vec![write_plan()],
        #[cfg(feature = "commands")]
        commands,
        #[cfg(feature = "web")]
        web,
        #[cfg(feature = "data")]
        data,
        #[cfg(feature = "journal")]
        || vec![undo()],
        #[cfg(feature = "agent")]
        || vec![crate::agent::unready_tool()],
        #[cfg(feature = "skills")]
        || vec![skills::tool(Vec::new())],
    ];
    groups.iter().flat_map(|group| group()).collect()
}

/// The small set that a coding agent needs: those of [`BASE`] that are available.
pub fn base() -> Vec<SharedTool> {
    all().into_iter().filter(|tool| BASE.contains(&tool.spec().name())).collect()
}
