//! Gemini's `generateContent`.

use serde_json::{Value, json};

use super::{Wire, first_alternative, is_blank, items, take_objects, text, tokens};
use crate::dialect::{
    Ending, Failure, Piece, Settings, Usage,
    answer::Answer,
    framing::Stream,
    prompt::Prompt,
    turn::{RawCall, Turn},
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

    fn request(&self, prompt: Prompt<'_>, settings: &Settings<'_>) -> Value {
        json!({
            "generationConfig": {
                "maxOutputTokens": settings.max_tokens,
                "temperature": settings.temperature,
            },
            "systemInstruction": prompt.system.map(|text| json!({"parts": [{"text": text}]})),
            "tools": prompt.tools,
            "contents": prompt.messages,
        })
    }

    fn user(&self, text: &str) -> Value {
        json!({"role": "user", "parts": [{"text": text}]})
    }

    fn assistant(&self, text: &str, calls: &[RawCall]) -> Vec<Value> {
        let text = (!text.is_empty()).then(|| json!({"text": text}));
        let calls = calls
            .iter()
            .map(|call| json!({"functionCall": {"name": call.name, "args": call.object()}}));
        let parts: Value = text.into_iter().chain(calls).collect();
        vec![json!({"role": "model", "parts": parts})]
    }

    fn pieces<'a>(&self, event: &'a Value) -> Vec<Piece<'a>> {
        let Some(candidate) = first_alternative(&event["candidates"]) else { return Vec::new() };
        let piece = |part: &'a Value| {
            let text = text(&part["text"]);
            if part["thought"] == true { Piece::Reasoning(text) } else { Piece::Text(text) }
        };
        items(&candidate["content"]["parts"]).iter().map(piece).collect()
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
        let candidate = json!({"content": {"parts": parts}, "finishReason": reason?});
        let usage = stream.events.iter().rev().find_map(|event| event.get("usageMetadata"));
        Some(json!({"candidates": [candidate], "usageMetadata": usage}))
    }

    fn read(&self, mut body: Value, mut turn: Turn) -> Result<Option<Turn>, Failure> {
        if body["promptFeedback"]["blockReason"].is_string() {
            return Err(Failure::Blocked(body["promptFeedback"].take()));
        }
        let mut parts = take_objects(&mut body, "/candidates/0/content/parts").unwrap_or_default();
        let candidate @ Value::Object(_) = &body["candidates"][0] else { return Ok(None) };
        turn.ending = match candidate["finishReason"].as_str() {
            None | Some("STOP") => Ending::Whole,
            Some("MAX_TOKENS") => Ending::Cut,
            Some(reason) if RETRYABLE_REASONS.contains(&reason) => {
                return Err(Failure::Aborted(reason.to_owned()));
            }
            // There is one for each of its filters.
            Some(_) => Ending::Refused,
        };
        let usage = &body["usageMetadata"];
        turn.usage = Usage {
            input_tokens: tokens([&usage["promptTokenCount"]]),
            cached_tokens: tokens([&usage["cachedContentTokenCount"]]),
            output_tokens: tokens([&usage["candidatesTokenCount"], &usage["thoughtsTokenCount"]]),
        };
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
            let key = if answer.is_ok { "output" } else { "error" };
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
