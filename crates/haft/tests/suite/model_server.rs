//! Replies in each provider's streamed format, and a way to read each one's requests.

#![allow(dead_code, reason = "the binary's tests share this file, and each uses part of it")]

use serde_json::{Value, json};

use crate::http_server::{Reply, Seen};

pub const PROVIDERS: [&str; 5] = ["openai", "openai-responses", "anthropic", "gemini", "ollama"];

/// What a model says in one turn. It always writes 10 tokens.
#[derive(Clone, Default)]
pub struct Turn {
    pub text: String,
    /// Each with its id, its tool and the text of its arguments.
    pub calls: Vec<(String, String, String)>,
    pub signature: Option<String>,
    pub cut_off: bool,
    /// How many tokens it read, and how many of those were cached. By default, 100 and none.
    pub read: Option<(usize, usize)>,
}

impl Turn {
    pub fn text(text: &str) -> Turn {
        Turn { text: text.to_owned(), ..Turn::default() }
    }

    pub fn call(tool: &str, arguments: impl ToString) -> Turn {
        Turn::default().and(tool, arguments)
    }

    /// Ids start again in each turn, as they do on some servers.
    pub fn and(mut self, tool: &str, arguments: impl ToString) -> Turn {
        let id = format!("call_{}", self.calls.len());
        self.calls.push((id, tool.to_owned(), arguments.to_string()));
        self
    }

    pub fn reply(&self, provider: &str) -> Reply {
        stream(provider, &self.frames(provider))
    }

    pub fn frames(&self, provider: &str) -> Vec<Value> {
        match provider {
            "openai" => self.chat(),
            "openai-responses" => self.responses(),
            "anthropic" => self.anthropic(),
            "gemini" => self.gemini(),
            _ => self.ollama(),
        }
    }

    fn reason(&self, [answer, calls, cut_off]: [&'static str; 3]) -> &'static str {
        match (self.cut_off, self.calls.is_empty()) {
            (true, _) => cut_off,
            (_, true) => answer,
            _ => calls,
        }
    }

    fn read(&self) -> (usize, usize) {
        self.read.unwrap_or((100, 0))
    }

    fn chat(&self) -> Vec<Value> {
        let (input, cached) = self.read();
        let details = json!({"cached_tokens": cached});
        let usage = json!({"prompt_tokens": input, "completion_tokens": 10, "prompt_tokens_details": details});
        let delta =
            |delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]});
        let mut frames =
            vec![delta(json!({"role": "assistant", "reasoning_content": self.signature}))];
        frames.extend(halves(&self.text).map(|text| delta(json!({"content": text}))));
        for (index, (id, name, arguments)) in self.calls.iter().enumerate() {
            let head =
                json!({"index": index, "id": id, "type": "function", "function": {"name": name}});
            let rest = halves(arguments)
                .map(|part| json!({"index": index, "function": {"arguments": part}}));
            frames.extend(
                [head].into_iter().chain(rest).map(|call| delta(json!({"tool_calls": [call]}))),
            );
        }
        let reason = self.reason(["stop", "tool_calls", "length"]);
        frames.extend([
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
            "[DONE]".into(),
        ]);
        frames
    }

    fn responses(&self) -> Vec<Value> {
        // Each item, and the kind and the text of its deltas.
        let mut items = Vec::from_iter(self.signature.as_ref().map(|signature| {
            (json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": signature}), "", "")
        }));
        if !self.text.is_empty() {
            let content = json!([{"type": "output_text", "text": self.text, "annotations": []}]);
            let phase = if self.calls.is_empty() { "final_answer" } else { "commentary" };
            let item = json!({"type": "message", "id": "msg", "role": "assistant", "phase": phase, "content": content});
            items.push((item, "output_text", &self.text));
        }
        for (id, name, arguments) in &self.calls {
            let item = json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments});
            items.push((item, "function_call_arguments", arguments));
        }
        let mut frames = vec![json!({"type": "response.created", "response": {"id": "r"}})];
        for (index, (item, kind, text)) in items.iter().enumerate() {
            let kind = format!("response.{kind}.delta");
            frames.extend(
                halves(text)
                    .map(|part| json!({"type": kind, "output_index": index, "delta": part})),
            );
            frames.push(
                json!({"type": "response.output_item.done", "output_index": index, "item": item}),
            );
        }
        let status = self.reason(["completed", "completed", "incomplete"]);
        let (input, cached) = self.read();
        let details = json!({"cached_tokens": cached});
        let usage =
            json!({"input_tokens": input, "input_tokens_details": details, "output_tokens": 10});
        let output = Vec::from_iter(items.into_iter().map(|(item, ..)| item));
        let response =
            json!({"id": "r", "status": status, "model": "m", "output": output, "usage": usage});
        frames.push(json!({"type": format!("response.{status}"), "response": response}));
        frames
    }

    fn anthropic(&self) -> Vec<Value> {
        let mut blocks = Vec::from_iter(self.signature.as_ref().map(|signature| {
            let thought = json!({"type": "thinking_delta", "thinking": "Let me see."});
            let signature = json!({"type": "signature_delta", "signature": signature});
            (json!({"type": "thinking", "thinking": ""}), vec![thought, signature])
        }));
        let text = halves(&self.text).map(|text| json!({"type": "text_delta", "text": text}));
        blocks.push((json!({"type": "text", "text": ""}), text.collect()));
        blocks.extend(self.calls.iter().map(|(id, name, arguments)| {
            let input = halves(arguments)
                .map(|part| json!({"type": "input_json_delta", "partial_json": part}));
            (json!({"type": "tool_use", "id": id, "name": name, "input": {}}), input.collect())
        }));
        let (input, cached) = self.read();
        let usage = json!({"input_tokens": 3, "cache_creation_input_tokens": input - cached - 3, "cache_read_input_tokens": cached});
        let mut frames = vec![json!({"type": "message_start", "message": {"usage": usage}})];
        for (index, (block, deltas)) in blocks.into_iter().enumerate() {
            frames.push(
                json!({"type": "content_block_start", "index": index, "content_block": block}),
            );
            frames.extend(deltas.iter().map(
                |delta| json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ));
            frames.push(json!({"type": "content_block_stop", "index": index}));
        }
        let delta = json!({"stop_reason": self.reason(["end_turn", "tool_use", "max_tokens"])});
        frames
            .push(json!({"type": "message_delta", "delta": delta, "usage": {"output_tokens": 10}}));
        frames.push(json!({"type": "message_stop"}));
        frames
    }

    fn gemini(&self) -> Vec<Value> {
        let mut signature = self.signature.clone();
        let (input, cached) = self.read();
        let calls = self.calls.iter().map(|(_, name, arguments)| {
            json!({"functionCall": {"name": name, "args": whole(arguments)}, "thoughtSignature": signature.take()})
        });
        let parts = halves(&self.text).map(|text| json!({"text": text})).chain(calls);
        let frames = parts
            .map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]}));
        let last = json!({
            "candidates": [{"finishReason": self.reason(["STOP", "STOP", "MAX_TOKENS"])}],
            "usageMetadata": {"promptTokenCount": input, "cachedContentTokenCount": cached, "candidatesTokenCount": 10},
        });
        frames.chain([last]).collect()
    }

    fn ollama(&self) -> Vec<Value> {
        let calls = self.calls.iter().map(|(_, name, arguments)| {
            json!({"tool_calls": [{"function": {"name": name, "arguments": whole(arguments)}}]})
        });
        let thinking = self.signature.iter().map(|thought| json!({"thinking": thought}));
        let messages =
            thinking.chain(halves(&self.text).map(|text| json!({"content": text}))).chain(calls);
        let reason = self.reason(["stop", "stop", "length"]);
        let last = json!({"done": true, "done_reason": reason, "prompt_eval_count": self.read().0, "prompt_eval_cached_count": self.read().1, "eval_count": 10});
        messages.map(|message| json!({"message": message, "done": false})).chain([last]).collect()
    }
}

pub fn stream(provider: &str, frames: &[Value]) -> Reply {
    let frame = |frame: &Value| match (provider, frame.as_str(), frame["type"].as_str()) {
        ("ollama", ..) => format!("{frame}\n"),
        (_, Some(bare), _) => format!("data: {bare}\n\n"),
        (_, _, Some(kind)) => format!("event: {kind}\ndata: {frame}\n\n"),
        _ => format!("data: {frame}\n\n"),
    };
    let kind = if provider == "ollama" { "application/x-ndjson" } else { "text/event-stream" };
    Reply::ok(kind, frames.iter().map(frame).collect::<String>())
}

pub fn body(request: &Seen) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

/// The text of each result in a request.
pub fn results(provider: &str, request: &Seen) -> Vec<String> {
    let body = body(request);
    let text = |item: &Value| {
        let found = match provider {
            "openai-responses" => item.get("output")?,
            "anthropic" => item.get("tool_use_id").and(item.get("content"))?,
            "gemini" => item.pointer("/functionResponse/response")?.as_object()?.values().next()?,
            _ => item.get("content").filter(|_| item["role"] == "tool")?,
        };
        Some(found.as_str().or(found[0]["text"].as_str())?.to_owned())
    };
    blocks(provider, &body).iter().filter_map(text).collect()
}

/// A conversation in its smallest parts: messages, or for some providers the blocks in them.
pub fn blocks(provider: &str, body: &Value) -> Vec<Value> {
    let (messages, inner) = match provider {
        "openai-responses" => return list(&body["input"]).to_vec(),
        "anthropic" => ("messages", "content"),
        "gemini" => ("contents", "parts"),
        _ => return list(&body["messages"]).to_vec(),
    };
    list(&body[messages]).iter().flat_map(|message| list(&message[inner])).cloned().collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn halves(text: &str) -> impl Iterator<Item = &str> {
    let (first, second) = text.split_at(text.floor_char_boundary(text.len() / 2));
    [first, second].into_iter().filter(|half| !half.is_empty())
}

/// For the formats that have no way to send half of an object.
fn whole(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or(json!({}))
}
