//! Ollama's own API. Its imitation of Chat Completions cannot set the size of the context.

use serde_json::{Value, json};

use super::{Object, Wire, append, chat::Chat, is_blank, items, text, tokens, with_system};
use crate::dialect::{
    Ending, Failure, Piece, Settings, Usage,
    answer::Answer,
    framing::Stream,
    prompt::Prompt,
    turn::{RawCall, Turn},
};

pub(super) struct Ollama;

impl Wire for Ollama {
    fn name(&self) -> &'static str {
        "Ollama"
    }

    fn definition(&self, name: &str, description: &str, schema: Value) -> Value {
        Chat.definition(name, description, schema)
    }

    fn request(&self, prompt: Prompt<'_>, settings: &Settings<'_>) -> Value {
        json!({
            "model": settings.model,
            "stream": true,
            // Otherwise it drops the start of a long conversation, and says nothing.
            "truncate": false,
            "shift": false,
            "options": {"num_predict": settings.max_tokens, "temperature": settings.temperature},
            "tools": prompt.tools,
            "messages": with_system(prompt.system, prompt.messages),
        })
    }

    fn assistant(&self, text: &str, calls: &[RawCall]) -> Vec<Value> {
        let mut message = json!({"role": "assistant", "content": text});
        if !calls.is_empty() {
            message["tool_calls"] = calls.iter().map(write_call).collect();
        }
        vec![message]
    }

    fn pieces<'a>(&self, event: &'a Value) -> Vec<Piece<'a>> {
        let message = &event["message"];
        vec![Piece::Reasoning(text(&message["thinking"])), Piece::Text(text(&message["content"]))]
    }

    /// A reply that is not streamed is a stream of one line.
    fn assemble(&self, mut stream: Stream) -> Option<Value> {
        let mut message = Object::new();
        for event in &stream.events {
            for key in ["content", "thinking", "tool_calls"] {
                append(&mut message, key, &event["message"][key]);
            }
        }
        let mut last = stream.events.pop().filter(|last| last["done"] == true)?;
        last["message"] = message.into();
        Some(last)
    }

    fn read(&self, body: Value, mut turn: Turn) -> Result<Option<Turn>, Failure> {
        let message @ Value::Object(_) = &body["message"] else { return Ok(None) };
        if body["done_reason"] == "length" {
            turn.ending = Ending::Cut;
        }
        turn.usage = Usage {
            input_tokens: tokens([&body["prompt_eval_count"]]),
            cached_tokens: tokens([&body["prompt_eval_cached_count"]]),
            output_tokens: tokens([&body["eval_count"]]),
        };
        turn.add_text(&message["content"]);
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            let raw = turn.add_call(&call["id"], &function["name"], &function["arguments"]);
            raw.shows_id = !is_blank(&call["id"]);
        }
        turn.replay = self.assistant(&turn.text, &turn.calls);
        if !is_blank(&message["thinking"]) {
            turn.replay[0]["thinking"] = message["thinking"].clone();
        }
        Ok(Some(turn))
    }

    fn image_types(&self) -> &'static [&'static str] {
        &["image/jpeg", "image/png", "image/webp"]
    }

    fn results(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        let mut results = Vec::new();
        let mut pictures = Vec::new();
        for answer in answers {
            let call = answer.call;
            let mut result =
                json!({"role": "tool", "tool_name": call.name, "content": answer.marked()});
            if call.shows_id {
                result["tool_call_id"] = call.id.as_str().into();
            }
            results.push(result);
            // Many templates show an image only in the user's turn.
            if let Some(caption) = answer.caption() {
                let images = Vec::from_iter(answer.images.iter().map(|image| &image.base64));
                pictures.push(json!({"role": "user", "content": caption, "images": images}));
            }
        }
        [results, pictures].concat()
    }
}

fn write_call(call: &RawCall) -> Value {
    let mut written = json!({"function": {"name": call.name, "arguments": call.object()}});
    if call.shows_id {
        written["id"] = call.id.as_str().into();
    }
    written
}
