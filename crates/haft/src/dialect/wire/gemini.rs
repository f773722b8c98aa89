//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Wire, first_alternative, is_blank, items, take_objects};
use crate::{
    Error, Result,
    dialect::{Ending, answer::Answer, failure, framing::Stream, turn::Turn},
    wording::clip,
};

/// The reasons for an end that are slips of the model, which another try may not repeat.
const RETRYABLE_REASONS: [&str; 5] = [
    "MALFORMED_FUNCTION_CALL",
    "MALFORMED_RESPONSE",
    "MISSING_THOUGHT_SIGNATURE",
    "TOO_MANY_TOOL_CALLS",
    "UNEXPECTED_TOOL_CALL",
];

pub(super) struct Gemini;

impl Wire for Gemini {
    fn name(&self) -> &'static str {
        "Gemini"
    }

    fn definition(&self, name: &str, description: &str, schema: Value) -> Value {
        json!({"name": name, "description": description, "parametersJsonSchema": schema})
    }

    fn tools(&self, definitions: Vec<Value>) -> Value {
        if definitions.is_empty() {
            json!([])
        } else {
            json!([{"functionDeclarations": definitions}])
        }
    }

    fn assemble(&self, stream: Stream) -> Option<Value> {
        let mut parts = Vec::new();
        let mut reason = None;
        for event in &stream.events {
            if event["promptFeedback"]["blockReason"].is_string() {
                return Some(event.clone());
            }
            let Some(candidate) = first_alternative(&event["candidates"]) else { continue };
            for part in items(&candidate["content"]["parts"]).iter() {
                push(&mut parts, part);
            }
            reason = reason.or(candidate["finishReason"].as_str());
        }
        Some(json!({"candidates": [{"content": {"parts": parts}, "finishReason": reason?}]}))
    }

    fn read(&self, mut body: Value) -> Result<Option<Turn>> {
        if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
            let message = format!("Gemini blocked the prompt ({}). Reword it.", clip(reason, 80));
            return Err(Error::failed(message).with_data(body["promptFeedback"].take()));
        }
        let mut parts = take_objects(&mut body, "/candidates/0/content/parts").unwrap_or_default();
        let candidate @ Value::Object(_) = &body["candidates"][0] else { return Ok(None) };
        let mut turn = Turn::new(match candidate["finishReason"].as_str() {
            None | Some("STOP") => Ending::Whole,
            Some("MAX_TOKENS") => Ending::Cut,
            Some(reason) if RETRYABLE_REASONS.contains(&reason) => {
                return Err(failure::aborted(reason));
            }
            // There is one for each of its filters.
            Some(_) => Ending::Refused,
        });
        for part in &mut parts {
            if part["thought"] != true {
                turn.add_text(&part["text"]);
            }
            if let Some(call @ Value::Object(_)) = part.get_mut("functionCall") {
                let raw = turn.add_call(&call["id"], &call["name"], &call["args"]);
                // Without ids it matches results by their order, and Vertex refuses any.
                raw.shows_id = !is_blank(&call["id"]);
                if raw.shows_id {
                    call["id"] = raw.id.as_str().into();
                }
            }
        }
        parts.retain(|part| !(is_plain_text(part) && part["text"] == ""));
        if !parts.is_empty() {
            turn.replay.push(json!({"role": "model", "parts": parts}));
        }
        Ok(Some(turn))
    }

    fn image_types(&self) -> &'static [&'static str] {
        &["image/heic", "image/heif", "image/jpeg", "image/png", "image/webp"]
    }

    fn results(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        let mut results = Vec::new();
        let mut pictures = Vec::new();
        for answer in answers {
            let key = if answer.failure.is_some() { "error" } else { "output" };
            let mut result = json!({"name": answer.call.name, "response": {key: answer.text}});
            if answer.call.shows_id {
                result["id"] = answer.call.id.as_str().into();
            }
            results.push(json!({"functionResponse": result}));
            if let Some(text) = answer.caption() {
                pictures.push(json!({"text": text}));
            }
            for image in &answer.images {
                let data = json!({"mimeType": image.mime_type, "data": image.base64});
                pictures.push(json!({"inlineData": data}));
            }
        }
        // Only the newest models take an image inside a result. All take one in a later message.
        let messages = [results, pictures].into_iter().filter(|parts| !parts.is_empty());
        messages.map(|parts| json!({"role": "user", "parts": parts})).collect()
    }
}

/// Joins pieces of text. A part with a signature must go back just as it came.
fn push(parts: &mut Vec<Value>, part: &Value) {
    let continues = |last: &&mut Value| {
        is_plain_text(last) && is_plain_text(part) && last["thought"] == part["thought"]
    };
    match (parts.last_mut().filter(continues).map(|last| &mut last["text"]), &part["text"]) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        _ => parts.push(part.clone()),
    }
}

fn is_plain_text(part: &Value) -> bool {
    let mut keys = part.as_object().into_iter().flat_map(|part| part.keys());
    part["text"].is_string() && keys.all(|key| key == "text" || key == "thought")
}
