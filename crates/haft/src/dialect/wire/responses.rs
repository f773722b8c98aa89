//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Wire, items, openai, take_objects, text, tokens};
use crate::dialect::{
    Ending, Failure, Piece, Settings, Usage,
    answer::Answer,
    framing::Stream,
    prompt::Prompt,
    turn::{RawCall, Turn},
};

pub(super) struct Responses;

impl Wire for Responses {
    fn name(&self) -> &'static str {
        "Responses"
    }

    fn definition(&self, name: &str, description: &str, schema: Value) -> Value {
        // Left out, `strict` is tried, and makes every argument required.
        json!({
            "type": "function",
            "name": name,
            "description": description,
            "parameters": schema,
            "strict": false,
        })
    }

    fn request(&self, prompt: Prompt<'_>, settings: &Settings<'_>) -> Value {
        // Nothing is stored there, so reasoning has to travel with the conversation. Models that
        // have none refuse the request for it.
        let is_old = openai::gpt_version(settings.model).is_some_and(|version| version < (5, 0));
        json!({
            "model": settings.model,
            "max_output_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "stream": true,
            "store": false,
            "include": (!is_old).then_some(["reasoning.encrypted_content"]),
            "prompt_cache_key": openai::cache_key(&prompt, settings.model),
            "instructions": prompt.system,
            "tools": prompt.tools,
            "input": prompt.messages,
        })
    }

    fn assistant(&self, text: &str, calls: &[RawCall]) -> Vec<Value> {
        let content = json!([{"type": "output_text", "text": text}]);
        let message = json!({"type": "message", "role": "assistant", "content": content});
        let calls = calls.iter().map(|call| {
            json!({
                "type": "function_call",
                "call_id": call.id,
                "name": call.name,
                "arguments": call.object().to_string(),
            })
        });
        (!text.is_empty()).then_some(message).into_iter().chain(calls).collect()
    }

    fn pieces<'a>(&self, event: &'a Value) -> Vec<Piece<'a>> {
        let delta = text(&event["delta"]);
        match text(&event["type"]) {
            "response.output_text.delta" => vec![Piece::Text(delta)],
            "response.reasoning_summary_text.delta" | "response.reasoning_text.delta" => {
                vec![Piece::Reasoning(delta)]
            }
            _ => Vec::new(),
        }
    }

    fn assemble(&self, stream: Stream) -> Option<Value> {
        let mut finished = Vec::new();
        for mut event in stream.events {
            match event["type"].as_str() {
                Some("response.output_item.done") => finished.push(event["item"].take()),
                Some("response.completed" | "response.incomplete" | "response.failed") => {
                    let mut response = Some(event["response"].take()).filter(Value::is_object)?;
                    // Not every server repeats the items at the end.
                    if items(&response["output"]).is_empty() {
                        response["output"] = finished.into();
                    }
                    return Some(response);
                }
                _ => {}
            }
        }
        None
    }

    fn read(&self, mut body: Value, mut turn: Turn) -> Result<Option<Turn>, Failure> {
        let Some(mut output) = take_objects(&mut body, "/output") else { return Ok(None) };
        turn.ending = match body["status"].as_str() {
            _ if body["incomplete_details"]["reason"] == "content_filter" => Ending::Refused,
            Some("incomplete") => Ending::Cut,
            Some("queued" | "in_progress") => Ending::Pending,
            Some(status @ ("failed" | "cancelled")) => {
                return Err(Failure::Aborted(status.to_owned()));
            }
            _ => Ending::Whole,
        };
        let usage = &body["usage"];
        turn.usage = Usage {
            input_tokens: tokens([&usage["input_tokens"]]),
            cached_tokens: tokens([&usage["input_tokens_details"]["cached_tokens"]]),
            output_tokens: tokens([&usage["output_tokens"]]),
        };
        for item in &mut output {
            if item["type"] == "message" {
                for part in items(&item["content"]) {
                    turn.add_text(part.get("text").unwrap_or(&part["refusal"]));
                    if part["type"] == "refusal" {
                        turn.ending = Ending::Refused;
                    }
                }
            } else if item["type"] == "function_call" {
                if item["status"] == "incomplete" && turn.ending == Ending::Whole {
                    turn.ending = Ending::Cut;
                }
                let raw = turn.add_call(&item["call_id"], &item["name"], &item["arguments"]);
                item["call_id"] = raw.id.as_str().into();
                item["arguments"] = raw.object_text(&item["arguments"]);
            }
        }
        // Reasoning is refused without the item that it led to.
        while output.pop_if(|item| item["type"] == "reasoning").is_some() {}
        turn.replay = output;
        Ok(Some(turn))
    }

    fn results(&self, answers: &[Answer<'_>]) -> Vec<Value> {
        let result = |answer: &Answer<'_>| {
            let text = json!({"type": "input_text", "text": answer.marked()});
            let images = answer.images.iter();
            let images =
                images.map(|it| json!({"type": "input_image", "image_url": it.data_url()}));
            let output: Value = if answer.images.is_empty() {
                answer.marked().into()
            } else {
                [text].into_iter().chain(images).collect()
            };
            json!({"type": "function_call_output", "call_id": answer.call.id, "output": output})
        };
        answers.iter().map(result).collect()
    }
}
