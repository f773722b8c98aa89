//! OpenAI's Responses.

use serde_json::{Value, json};

use super::{Wire, items, take_objects};
use crate::{
    Result,
    dialect::{Ending, answer::Answer, failure, framing::Stream, turn::Turn},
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

    fn read(&self, mut body: Value) -> Result<Option<Turn>> {
        let Some(mut output) = take_objects(&mut body, "/output") else { return Ok(None) };
        let mut turn = Turn::new(match body["status"].as_str() {
            _ if body["incomplete_details"]["reason"] == "content_filter" => Ending::Refused,
            Some("incomplete") => Ending::Cut,
            Some("queued" | "in_progress") => Ending::Pending,
            Some(status @ ("failed" | "cancelled")) => return Err(failure::aborted(status)),
            _ => Ending::Whole,
        });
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
