//! OpenAI's Chat Completions, and its many imitations.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Object, Wire, append, first_alternative, is_blank, items};
use crate::{
    Result,
    dialect::{Ending, answer::Answer, failure, framing::Stream, turn::Turn},
};

/// The fields of a message that are sent back. Strict servers refuse the others, such as
/// `annotations`. Each server has its own place for reasoning and for its signature.
const REPLAYED: [&str; 7] = [
    "content",
    "refusal",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
    "extra_content",
    "thought_signature",
];

pub(super) struct Chat;

impl Wire for Chat {
    fn name(&self) -> &'static str {
        "Chat Completions"
    }

    fn definition(&self, name: &str, description: &str, schema: Value) -> Value {
        let function = json!({"name": name, "description": description, "parameters": schema});
        json!({"type": "function", "function": function})
    }

    fn assemble(&self, stream: Stream) -> Option<Value> {
        let mut draft = None;
        let mut reason = None;
        for choice in stream.events.iter().filter_map(|event| first_alternative(&event["choices"]))
        {
            draft.get_or_insert_with(Draft::default).add(&choice["delta"]);
            // Some send a second reason with the usage, which must not hide a `length`.
            reason = reason.or(choice.get("finish_reason").filter(|reason| !is_blank(reason)));
        }
        let message = draft.filter(|_| reason.is_some() || stream.is_done)?.finish();
        Some(json!({"choices": [{"message": message, "finish_reason": reason}]}))
    }

    fn read(&self, body: Value) -> Result<Option<Turn>> {
        let choice = &body["choices"][0];
        let message @ Value::Object(_) = &choice["message"] else { return Ok(None) };
        let mut turn = Turn::new(match choice["finish_reason"].as_str() {
            Some("length" | "model_length" | "max_tokens") => Ending::Cut,
            Some("content_filter") => Ending::Refused,
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(failure::aborted(reason));
            }
            _ if !is_blank(&message["refusal"]) => Ending::Refused,
            _ => Ending::Whole,
        });
        turn.add_text(&message["content"]);
        for part in items(&message["content"]).iter() {
            turn.add_text(&part["text"]);
        }
        turn.add_text(&message["refusal"]);

        let mut replay = json!({"role": "assistant", "content": ""});
        for key in REPLAYED.into_iter().filter(|key| !is_blank(&message[key])) {
            replay[key] = message[key].clone();
        }
        let calls = items(&message["tool_calls"]).iter().map(|call| read_call(call, &mut turn));
        let calls: Vec<Value> = calls.collect();
        if !calls.is_empty() {
            replay["tool_calls"] = calls.into();
            if replay["content"] == "" {
                replay["content"] = Value::Null;
            }
        }
        turn.replay.push(replay);
        Ok(Some(turn))
    }

    fn results(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        let mut messages = Vec::new();
        let mut pictures = Vec::new();
        for answer in answers {
            let id = &answer.call.id;
            let content = answer.marked();
            messages.push(json!({"role": "tool", "tool_call_id": id, "content": content}));
            if let Some(text) = answer.caption() {
                pictures.push(json!({"type": "text", "text": text}));
            }
            for image in &answer.images {
                pictures.push(json!({"type": "image_url", "image_url": {"url": image.data_url()}}));
            }
        }
        // A result can hold only text, and nothing may come between the results.
        if !pictures.is_empty() {
            messages.push(json!({"role": "user", "content": pictures}));
        }
        messages
    }
}

/// Adds a call to `turn`, and gives it as it is to be replayed.
fn read_call(call: &Value, turn: &mut Turn) -> Value {
    // Any other kind is for a tool that the host added, and is the host's to answer.
    let function @ Value::Object(_) = &call["function"] else { return call.clone() };
    let raw = turn.add_call(&call["id"], &function["name"], &function["arguments"]);
    let function = json!({"name": raw.name, "arguments": raw.object_text(&function["arguments"])});
    let mut replay = json!({"id": raw.id, "type": "function", "function": function});
    if let Some(signature) = call.get("extra_content") {
        replay["extra_content"] = signature.clone();
    }
    replay
}

/// A message that is arriving in pieces.
#[derive(Default)]
struct Draft {
    message: Object,
    /// The blocks of `reasoning_details`.
    details: Vec<Object>,
    calls: Vec<DraftCall>,
    /// Where in `calls` the latest call with each `index` is.
    places: HashMap<Option<u64>, usize>,
}

#[derive(Default)]
struct DraftCall {
    /// All of it but its `function`.
    call: Object,
    function: Object,
}

impl Draft {
    fn add(&mut self, delta: &Value) {
        for key in REPLAYED {
            match (key, &delta[key]) {
                ("reasoning_details", pieces) => {
                    for p in items(pieces).iter().filter_map(Value::as_object) {
                        self.detail(p);
                    }
                }
                // Mistral streams its thinking as lists of parts, and then its answer as text.
                ("content", Value::Array(parts)) => {
                    for part in parts.iter() {
                        append(&mut self.message, key, &part["text"]);
                    }
                }
                (_, piece) => append(&mut self.message, key, piece),
            }
        }
        for piece in items(&delta["tool_calls"]).iter() {
            self.call(piece);
        }
    }

    /// A signature is for the whole of its text, so the pieces of one block are joined.
    fn detail(&mut self, piece: &Object) {
        let continues = |last: &&mut Object| {
            !piece.contains_key("data")
                && last.get("signature").is_none_or(is_blank)
                && ["type", "index"].iter().all(|&key| last.get(key) == piece.get(key))
        };
        let Some(last) = self.details.last_mut().filter(continues) else {
            return self.details.push(piece.clone());
        };
        for (key, value) in piece.iter().filter(|(_, value)| !is_blank(value)) {
            match key.as_str() {
                "text" | "summary" => append(last, key, value),
                _ => _ = last.insert(key.clone(), value.clone()),
            }
        }
    }

    fn call(&mut self, piece: &Value) {
        let index = piece["index"].as_u64();
        let id = &piece["id"];
        let name = &piece["function"]["name"];
        // Some servers give every call the same index or none, and then only ids tell them apart.
        let known = self.places.get(&index).copied().filter(|&place| {
            let own = self.calls[place].call.get("id");
            is_blank(name) || own.map_or(index.is_some(), |own| is_blank(id) || own == id)
        });
        let place = known.unwrap_or_else(|| {
            self.calls.push(Default::default());
            self.places.insert(index, self.calls.len() - 1);
            self.calls.len() - 1
        });

        let DraftCall { call, function } = &mut self.calls[place];
        for key in ["id", "extra_content"].into_iter().filter(|key| !is_blank(&piece[key])) {
            call.entry(key).or_insert_with(|| piece[key].clone());
        }
        // Others repeat the name in every piece.
        if function.get("name") != Some(name) {
            append(function, "name", name);
        }
        append(function, "arguments", &piece["function"]["arguments"]);
    }

    fn finish(self) -> Value {
        let Draft { mut message, details, calls, .. } = self;
        if !details.is_empty() {
            message.insert("reasoning_details".into(), details.into());
        }
        let join = |DraftCall { mut call, function }| {
            call.insert("function".into(), function.into());
            call
        };
        message.insert("tool_calls".into(), calls.into_iter().map(join).collect());
        message.into()
    }
}
