//! OpenAI's Chat Completions, and its many imitations.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Object, Wire, append, first_alternative, is_blank, items, openai, text, tokens, with_system,
};
use crate::dialect::{
    Ending, Failure, Piece, Settings, Usage,
    answer::Answer,
    framing::Stream,
    prompt::Prompt,
    turn::{RawCall, Turn},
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

    fn request(&self, prompt: Prompt<'_>, settings: &Settings<'_>) -> Value {
        // OpenAI's reasoning models refuse the old name, and some other servers the new one.
        let limit =
            if openai::reasons(settings.model) { "max_completion_tokens" } else { "max_tokens" };
        json!({
            "model": settings.model,
            limit: settings.max_tokens,
            "temperature": settings.temperature,
            "stream": true,
            "stream_options": {"include_usage": true},
            "prompt_cache_key": openai::cache_key(&prompt, settings.model),
            "tools": prompt.tools,
            "messages": with_system(prompt.system, prompt.messages),
        })
    }

    fn assistant(&self, text: &str, calls: &[RawCall]) -> Vec<Value> {
        let content = Some(text).filter(|text| !text.is_empty());
        let mut message = json!({"role": "assistant", "content": content});
        if !calls.is_empty() {
            message["tool_calls"] =
                calls.iter().map(|call| write_call(call, &Value::Null)).collect();
        }
        vec![message]
    }

    fn pieces<'a>(&self, event: &'a Value) -> Vec<Piece<'a>> {
        let Some(choice) = first_alternative(&event["choices"]) else { return Vec::new() };
        let delta = &choice["delta"];
        let reasoning = delta["reasoning_content"].as_str().unwrap_or(text(&delta["reasoning"]));
        let parts = items(&delta["content"]).iter().map(|part| &part["text"]);
        let texts = parts.chain([&delta["content"]]).map(|part| Piece::Text(text(part)));
        [Piece::Reasoning(reasoning)].into_iter().chain(texts).collect()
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
        let usage = stream.events.iter().map(|event| &event["usage"]).rfind(|it| it.is_object());
        Some(json!({"choices": [{"message": message, "finish_reason": reason}], "usage": usage}))
    }

    fn read(&self, body: Value, mut turn: Turn) -> Result<Option<Turn>, Failure> {
        let choice = &body["choices"][0];
        let message @ Value::Object(_) = &choice["message"] else { return Ok(None) };
        turn.ending = match choice["finish_reason"].as_str() {
            Some("length" | "model_length" | "max_tokens") => Ending::Cut,
            Some("content_filter") => Ending::Refused,
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(Failure::Aborted(reason.to_owned()));
            }
            // The server could not parse what the model wrote, and its text is no answer.
            Some("tool_calls") if items(&message["tool_calls"]).is_empty() => {
                return Err(Failure::Aborted("tool_calls, without a call".to_owned()));
            }
            _ if !is_blank(&message["refusal"]) => Ending::Refused,
            _ => Ending::Whole,
        };
        let usage = &body["usage"];
        turn.usage = Usage {
            input_tokens: tokens([&usage["prompt_tokens"]]),
            cached_tokens: tokens([&usage["prompt_tokens_details"]["cached_tokens"]]),
            output_tokens: tokens([&usage["completion_tokens"]]),
        };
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
    let mut replay = write_call(raw, &function["arguments"]);
    if let Some(signature) = call.get("extra_content") {
        replay["extra_content"] = signature.clone();
    }
    replay
}

fn write_call(call: &RawCall, written: &Value) -> Value {
    let function = json!({"name": call.name, "arguments": call.object_text(written)});
    json!({"id": call.id, "type": "function", "function": function})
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
