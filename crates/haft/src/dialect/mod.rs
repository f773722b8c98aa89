//! The wire formats of model providers, for a host that runs its own loop.
//!
//! An [`Offer`] gives the tools for a request, and reads the body that comes back. The [`Reply`]
//! gives the calls to run, and turns their outcomes into the next messages. Nothing here does I/O.
//!
//! ```
//! use haft::{Runtime, dialect::Dialect};
//!
//! /// Adds two integers.
//! #[haft::tool(effects = none)]
//! async fn add(left: i64, right: i64) -> i64 { left + right }
//!
//! # #[tokio::main] async fn main() -> haft::Result<()> {
//! let runtime = Runtime::builder().tool(add).build()?;
//! let offer = Dialect::Anthropic.offer(runtime.tools());
//! assert_eq!(offer.definitions()[0]["name"], "add");
//!
//! let reply = offer.parse(r#"{"stop_reason": "tool_use", "content": [
//!     {"type": "tool_use", "id": "t1", "name": "add", "input": {"left": 2, "right": 3}}
//! ]}"#)?;
//! let outcomes = runtime.batch(reply.calls()).await;
//! assert_eq!(reply.messages(&outcomes)[1]["content"][0]["content"], "5");
//! # Ok(()) }
//! ```

#![cfg_attr(not(feature = "providers"), allow(dead_code, unused_imports, reason = "for them"))]

mod answer;
mod failure;
mod framing;
mod offer;
mod prompt;
mod reader;
mod reply;
mod request;
mod schema;
mod turn;
mod usage;
mod wire;

use serde_json::Value;

#[cfg(feature = "mcp")]
pub(crate) use self::schema::without_root_union;
pub(crate) use self::{
    answer::Outcome,
    failure::Failure,
    prompt::Settings,
    reader::Reader,
    request::{Conversation, Original},
    turn::{Piece, Turn},
    wire::gpt_version,
};
pub use self::{offer::Offer, reply::Reply, turn::Ending, usage::Usage};
use crate::{Result, Spec};

/// A provider's way of writing tools, calls and results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI's Chat Completions, which most other servers also speak.
    OpenAi,
    /// OpenAI's Responses.
    OpenAiResponses,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`.
    Gemini,
    /// Ollama's own `/api/chat`.
    Ollama,
}

impl Dialect {
    /// Describes `tools`, such as [`Runtime::tools`](crate::Runtime::tools), to this provider.
    pub fn offer<'a>(self, tools: impl IntoIterator<Item = &'a Spec>) -> Offer {
        Offer::new(self, tools.into_iter().collect())
    }

    /// The tool's schema as this provider accepts it. On an error, set this one tool aside with a
    /// warning. Arguments may have been renamed, so pass each call through [`Dialect::restore`].
    pub(crate) fn schema(self, spec: &Spec) -> Result<Value> {
        schema::rewrite(self, spec.schema())
            .map(|(schema, _)| schema)
            .map_err(|error| error.about(format_args!("The tool `{}` is set aside", spec.name())))
    }

    /// Gives back their own names to the arguments that [`Dialect::schema`] renamed.
    fn restore(self, spec: &Spec, arguments: &mut Value) {
        if let Ok((schema, names)) = schema::rewrite(self, spec.schema()) {
            names.restore(&schema, arguments);
        }
    }
}
