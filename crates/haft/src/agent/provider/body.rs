//! The body of a request: the conversation, and the user's options.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::Provider;
use crate::{
    agent::{Message, Request, budget::Size},
    dialect::{Conversation, Dialect, Offer, Outcome},
};

/// The fields that hold the conversation, in one API or another.
pub(super) const CONVERSATION_FIELDS: [&str; 3] = ["contents", "input", "messages"];

/// The fields of Ollama's request. Any other option is a parameter of the model.
const OLLAMA_FIELDS: [&str; 9] = [
    "format",
    "keep_alive",
    "logprobs",
    "options",
    "shift",
    "stream",
    "think",
    "top_logprobs",
    "truncate",
];

/// The smallest context that Ollama is asked for, and the room left in one for the reply.
const MIN_CONTEXT: usize = 16_384;
const REPLY_TOKENS: usize = 4096;

pub(super) fn conversation<'a>(offer: &'a Offer, request: &Request<'a>) -> Conversation<'a> {
    let mut conversation = Conversation::new(offer, request.system());
    let messages = request.messages();
    for (place, message) in messages.iter().enumerate() {
        match message {
            Message::User { text } => conversation.user(text),
            Message::Assistant { reply } => {
                let outcomes = messages[place + 1..].iter().map_while(outcome);
                conversation.reply(&reply.text, &reply.calls, reply.original.as_deref(), outcomes);
            }
            Message::Tool { .. } => {}
        }
    }
    conversation
}

fn outcome(message: &Message) -> Option<Outcome<'_>> {
    let Message::Tool { ok, text, content, .. } = message else { return None };
    Some(Outcome { is_ok: *ok, kind: None, text, content })
}

impl Provider {
    pub(super) fn add_options(&self, dialect: Dialect, body: &mut Value, size: Size) {
        if dialect == Dialect::Ollama {
            body["options"]["num_ctx"] = self.context_for(size).into();
        }
        for (name, value) in &self.options {
            let patch = match (dialect, name.as_str()) {
                (Dialect::Ollama, name) if !OLLAMA_FIELDS.contains(&name) => {
                    json!({"options": {name: value}})
                }
                // These were written for Chat Completions.
                (Dialect::OpenAiResponses, "reasoning_effort") => {
                    json!({"reasoning": {"effort": value}})
                }
                (Dialect::OpenAiResponses, "verbosity") => json!({"text": {"verbosity": value}}),
                (_, name) => json!({name: value}),
            };
            merge(body, &patch);
        }
    }

    /// A large context takes memory, and Ollama loads the model again whenever the size changes. So
    /// it starts small, doubles, and never shrinks.
    fn context_for(&self, size: Size) -> usize {
        let reply = self.max_tokens.map_or(REPLY_TOKENS, |tokens| tokens as usize);
        // The estimate can be low by a third.
        let needed = (size.tokens / 2 * 3 + reply).max(MIN_CONTEXT).next_power_of_two();
        let context = needed.min(size.most.saturating_add(reply));
        self.shared.context.fetch_max(context, Ordering::Relaxed).max(context)
    }
}

/// Applies a JSON merge patch.
fn merge(target: &mut Value, patch: &Value) {
    let (Value::Object(fields), Value::Object(changes)) = (&mut *target, patch) else {
        return target.clone_from(patch);
    };
    for (name, change) in changes {
        if change.is_null() {
            fields.retain(|other, _| other != name);
        } else {
            merge(fields.entry(name).or_insert(Value::Null), change);
        }
    }
}
