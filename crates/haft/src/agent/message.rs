//! The conversation.

use std::sync::Arc;

use serde_json::Value;

use super::Usage;
use crate::{Call, Content, Error, Outcome, dialect::Original};

/// One part of a conversation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Message {
    /// What the user said.
    #[non_exhaustive]
    User {
        /// Their words.
        text: String,
    },
    /// What the model said.
    #[non_exhaustive]
    Assistant {
        /// Its text and its calls.
        reply: Reply,
    },
    /// The result of one call. Results follow their reply, in the order of its calls.
    #[non_exhaustive]
    Tool {
        /// The id of the call.
        id: String,
        /// The name of the tool.
        tool: String,
        /// Whether the call succeeded.
        ok: bool,
        /// The output, or the error's message.
        text: String,
        /// The images and other parts that follow the text.
        content: Vec<Content>,
    },
}

impl Message {
    /// Something that the user said.
    pub fn user(text: impl Into<String>) -> Message {
        Message::User { text: text.into() }
    }

    /// The result of a call that succeeded, as for a worked example.
    pub fn result(call: &Call, text: impl Into<String>) -> Message {
        let id = call.id.clone();
        let tool = call.tool.clone();
        Message::Tool { id, tool, ok: true, text: text.into(), content: Vec::new() }
    }

    /// The text, whoever it is from.
    pub fn text(&self) -> &str {
        match self {
            Message::User { text } | Message::Tool { text, .. } => text,
            Message::Assistant { reply } => &reply.text,
        }
    }

    /// The calls, which only the model's messages have.
    pub fn calls(&self) -> &[Call] {
        match self {
            Message::Assistant { reply } => &reply.calls,
            _ => &[],
        }
    }
}

impl From<Reply> for Message {
    fn from(reply: Reply) -> Message {
        Message::Assistant { reply }
    }
}

impl From<Outcome> for Message {
    fn from(outcome: Outcome) -> Message {
        let Outcome { id, tool, result, .. } = outcome;
        let (ok, text, content) = match result {
            Ok(output) => (true, output.text, output.content),
            Err(error) => (false, error.message().to_owned(), Vec::new()),
        };
        Message::Tool { id, tool, ok, text, content }
    }
}

/// What a model says in one turn. One with no calls is its answer.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Reply {
    pub(super) text: String,
    pub(super) calls: Vec<Call>,
    /// The places in `calls` of those that must not run, each with the reason.
    pub(super) broken: Vec<(usize, Error)>,
    /// Only a provider's own replies have one.
    pub(super) original: Option<Arc<Original>>,
    pub(super) usage: Usage,
    pub(super) cut_off: bool,
}

impl Reply {
    /// A reply of text.
    pub fn text(text: impl Into<String>) -> Reply {
        Reply { text: text.into(), ..Reply::default() }
    }

    /// A reply of one call.
    pub fn call(tool: impl Into<String>, arguments: impl Into<Value>) -> Reply {
        Reply::default().with_call(Call::new(tool, arguments))
    }

    /// Adds a call. If its id is empty or has been used before, the agent gives it another.
    pub fn with_call(mut self, call: Call) -> Reply {
        self.calls.push(call);
        self
    }

    /// Sets how many tokens the request and the reply had.
    pub fn with_usage(self, input_tokens: u64, output_tokens: u64) -> Reply {
        Reply { usage: Usage { input_tokens, output_tokens, ..self.usage }, ..self }
    }

    /// Sets how many of the request's tokens came from a cache.
    pub fn with_cached_tokens(self, cached_tokens: u64) -> Reply {
        Reply { usage: Usage { cached_tokens, ..self.usage }, ..self }
    }

    /// Sets whether the token limit ended the reply. If so, none of its calls runs.
    pub fn with_cut_off(self, yes: bool) -> Reply {
        Reply { cut_off: yes, ..self }
    }

    /// The text.
    pub fn as_text(&self) -> &str {
        &self.text
    }

    /// The calls, in order.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The tokens of this turn alone.
    pub fn usage(&self) -> Usage {
        self.usage
    }

    /// Whether the token limit ended the reply.
    pub fn is_cut_off(&self) -> bool {
        self.cut_off
    }
}
