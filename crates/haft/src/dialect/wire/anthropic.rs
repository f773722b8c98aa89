//! Anthropic's Messages.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Object, Wire, append, is_blank, take_objects};
use crate::{
    Result,
    dialect::{
        Ending,
        answer::{Answer, Image},
        framing::Stream,
        turn::Turn,
    },
};

pub(super) struct Anthropic;

impl Wire for Anthropic {
    fn name(&self) -> &'static str {
        "Anthropic's Messages"
    }

    fn definition(&self, name: &str, description: &str, schema: Value) -> Value {
        json!({"name": name, "description": description, "input_schema": schema})
    }

    fn assemble(&self, stream: Stream) -> Option<Value> {
        let mut blocks = BTreeMap::new();
        let mut reason = None;
        for event in &stream.events {
            let index = event["index"].as_u64();
            let delta = &event["delta"];
            match event["type"].as_str() {
                Some("content_block_start") => {
                    blocks.insert(index, event["content_block"].as_object()?.clone());
                }
                Some("content_block_delta") => extend(blocks.get_mut(&index)?, delta),
                Some("message_delta") => reason = delta["stop_reason"].as_str().or(reason),
                _ => {}
            }
        }
        Some(json!({"content": Vec::from_iter(blocks.into_values()), "stop_reason": reason?}))
    }

    fn read(&self, mut body: Value) -> Result<Option<Turn>> {
        let Some(mut blocks) = take_objects(&mut body, "/content") else { return Ok(None) };
        let mut turn = Turn::new(match body["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Ending::Cut,
            Some("refusal") => Ending::Refused,
            Some("pause_turn") => Ending::Paused,
            _ => Ending::Whole,
        });
        for block in &mut blocks {
            if block["type"] == "text" {
                turn.add_text(&block["text"]);
            } else if block["type"] == "tool_use" {
                let raw = turn.add_call(&block["id"], &block["name"], &block["input"]);
                block["id"] = raw.id.as_str().into();
                block["input"] = raw.object();
            } else if let Some(text) = block["input"].as_str() {
                // A call to one of the provider's own tools, which was streamed.
                block["input"] = serde_json::from_str(text).unwrap_or(json!({}));
            }
        }
        // It sends these, and refuses to take them back.
        blocks.retain(|block| match block["type"].as_str() {
            Some("text") => block["text"].as_str().is_some_and(|text| !text.trim().is_empty()),
            Some("thinking") => turn.ending == Ending::Whole || !is_blank(&block["signature"]),
            _ => true,
        });
        if !blocks.is_empty() {
            turn.replay.push(json!({"role": "assistant", "content": blocks}));
        }
        Ok(Some(turn))
    }

    fn results(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        let image = |Image { mime_type, base64 }: &Image<'_>| {
            let source = json!({"type": "base64", "media_type": mime_type, "data": base64});
            json!({"type": "image", "source": source})
        };
        let result = |answer: &Answer<'_>| {
            let text = json!({"type": "text", "text": answer.text});
            let content: Value = if answer.images.is_empty() {
                answer.text.as_str().into()
            } else {
                [text].into_iter().chain(answer.images.iter().map(image)).collect()
            };
            json!({
                "type": "tool_result",
                "tool_use_id": answer.call.id,
                "content": content,
                "is_error": answer.failure.is_some(),
            })
        };
        vec![json!({"role": "user", "content": Value::from_iter(answers.iter().map(result))})]
    }
}

fn extend(block: &mut Object, delta: &Value) {
    for (key, piece) in delta.as_object().into_iter().flatten() {
        match key.as_str() {
            "type" => {}
            // The first piece replaces the `{}` that the block starts with.
            "partial_json" if is_blank(piece) => {}
            "partial_json" => append(block, "input", piece),
            "citation" => append(block, "citations", &json!([piece])),
            _ => append(block, key, piece),
        }
    }
}
