//! From genai's stream to our reply.

use std::sync::Arc;

use futures_util::StreamExt;
use genai::{
    adapter::AdapterKind,
    chat::{ChatStreamEvent, ContentPart, CustomPart, StopReason, StreamEnd, ToolCall},
};
use parking_lot::Mutex;
use serde_json::Value;
use tracing::{Dispatch, instrument::WithSubscriber};

use super::{Provider, outgoing::Signed};
use crate::{
    Call, Error,
    agent::{AgentEvent, Fault, Reply, Request},
    dialect::{Dialect, Ending},
    wording::size,
};

/// The most that one reply's stream may hold, which is some 300,000 tokens with their markup.
const MAX_BYTES: usize = 64 << 20;

/// What the raw stream shows and genai's events do not.
#[derive(Default)]
struct Frames {
    bytes: usize,
    /// As server-sent events, for our own reader.
    text: String,
}

impl Frames {
    fn note(&mut self, data: &str) {
        self.bytes += data.len();
        for line in data.lines() {
            self.text.extend(["data:", line, "\n"]);
        }
        self.text.push('\n');
    }
}

impl Provider {
    pub(super) async fn exchange(
        &self,
        client: &genai::Client,
        request: &Request<'_>,
        images: bool,
    ) -> Result<Reply, Fault> {
        let (chat, options) = self.encode(request, images);
        let frames = Arc::new(Mutex::new(Frames::default()));
        let tap = frames.clone();
        let options = options.with_raw_frame_fn(move |_, frame| tap.lock().note(frame.data));
        let response = client.exec_chat_stream(self.target(), chat, Some(&options)).await;
        let mut stream = response.map_err(|error| self.fault(&error))?.stream;
        // genai logs what servers say, and some repeat the key that they refuse.
        while let Some(event) = stream.next().with_subscriber(Dispatch::none()).await {
            let fault = |error| self.blocked(&frames.lock()).unwrap_or_else(|| self.fault(&error));
            match event.map_err(fault)? {
                ChatStreamEvent::Chunk(chunk) => request.stream_text(&chunk.content),
                ChatStreamEvent::ReasoningChunk(chunk) => {
                    request.listeners.tell(AgentEvent::Reasoning { text: &chunk.content });
                }
                ChatStreamEvent::End(end) => return self.decode(end, &frames.lock(), request),
                _ => {}
            }
            if frames.lock().bytes > MAX_BYTES {
                let message = format!("The reply of {self} is over {}.", size(MAX_BYTES));
                return Err(Error::limit(message).with_hint("Set `max_tokens`.").into());
            }
        }
        Err(self.broken_off(frames.lock().bytes))
    }

    fn decode(
        &self,
        end: StreamEnd,
        frames: &Frames,
        request: &Request<'_>,
    ) -> Result<Reply, Fault> {
        let mut reply = Reply::default().with_cut_off(self.is_cut_off(&end, frames)?);
        let read = self.api.dialect.offer([]).parse(&frames.text);
        if let Some(refusal) = read.ok().filter(|read| read.ending() == Ending::Refused) {
            return Err(self.declined(refusal.text()));
        }
        if let Some(usage) = &end.captured_usage {
            let tokens = |count: Option<i32>| count.and_then(|n| n.try_into().ok()).unwrap_or(0);
            reply = reply.with_usage(tokens(usage.prompt_tokens), tokens(usage.completion_tokens));
        }
        // Some servers, such as llama.cpp on its Responses route, call such a reply complete.
        reply.cut_off |= self.max_tokens.map(u64::from) == Some(reply.usage.output_tokens);
        let mut signed = Signed { provider: self.api.name.to_owned(), ..Signed::default() };
        let mut calls = Vec::new();
        for part in end.captured_content.into_iter().flatten() {
            match part {
                ContentPart::Text(text) => reply.text += &text,
                ContentPart::ToolCall(call) => calls.push(call),
                ContentPart::Binary(_) | ContentPart::ToolResponse(_) => {}
                // With the model's name in it, genai cannot read its own part back.
                ContentPart::Custom(part) => {
                    signed.parts.push(ContentPart::Custom(CustomPart { model_iden: None, ..part }));
                }
                part => signed.parts.push(part),
            }
        }
        if self.api.adapter == AdapterKind::OpenAI {
            calls = as_written(&frames.text, calls);
        }
        for mut call in calls {
            // This is how genai reports a block of Anthropic's that was never closed.
            reply.cut_off |= self.api.adapter == AdapterKind::Anthropic && call.fn_arguments == "";
            signed.calls.push(call.thought_signatures.take());
            reply.calls.push(self.call(call, request));
        }
        if reply.calls.is_empty()
            && matches!(end.captured_stop_reason, Some(StopReason::ToolCall(_)))
        {
            let message =
                format!("{self} said that it made calls, but sent none that could be read.");
            return Err(Error::failed(message).with_hint("Try the server's own provider.").into());
        }
        // Servers that reason in plain text want that back, for as long as calls go on.
        if self.api.adapter == AdapterKind::OpenAI && !reply.calls.is_empty() {
            signed.parts.extend(end.captured_reasoning_content.map(ContentPart::ReasoningContent));
        }
        if !signed.parts.is_empty() {
            reply.reasoning = Some(serde_json::to_value(signed).map_err(Error::from)?);
        }
        Ok(reply)
    }

    /// Whether the token limit ended the reply. Any other end but a proper one is a fault.
    fn is_cut_off(&self, end: &StreamEnd, frames: &Frames) -> Result<bool, Fault> {
        match &end.captured_stop_reason {
            Some(StopReason::MaxTokens(_)) => Ok(true),
            Some(
                StopReason::Completed(_) | StopReason::ToolCall(_) | StopReason::StopSequence(_),
            ) => Ok(false),
            Some(StopReason::Other(reason)) if matches!(&**reason, "" | "eos" | "eos_token") => {
                Ok(false)
            }
            Some(StopReason::Other(reason)) => {
                let message = format!("{self} ended its reply early: {}.", self.quote(reason));
                Err(Fault::passing(Error::failed(message), None))
            }
            Some(StopReason::ContentFilter(reason)) => Err(self.declined(reason)),
            None => match self.api.adapter {
                // These have a last frame of their own, without which genai reports no end.
                AdapterKind::OpenAI | AdapterKind::Anthropic => Ok(false),
                AdapterKind::Ollama if end.captured_usage.is_some() => Ok(false),
                _ => Err(self.broken_off(frames.bytes)),
            },
        }
    }

    fn declined(&self, why: &str) -> Fault {
        let message = format!("{self} declined to go on: {}.", self.quote(why));
        Error::failed(message).with_hint("Reword the task.").into()
    }

    /// Gemini refuses a prompt in a frame that genai takes for a passing error.
    fn blocked(&self, frames: &Frames) -> Option<Fault> {
        let read = || self.api.dialect.offer([]).parse(&frames.text).err();
        frames.text.contains("\"blockReason\"").then(read)?.map(Fault::from)
    }

    fn call(&self, call: ToolCall, request: &Request<'_>) -> Call {
        let ToolCall { mut call_id, fn_name, mut fn_arguments, .. } = call;
        if let Some(spec) = request.tools().find(|spec| spec.name() == fn_name) {
            self.api.dialect.restore(spec, &mut fn_arguments);
        }
        // What genai makes up for Gemini is the same in every turn.
        if call_id.starts_with("call#") {
            call_id.clear();
        }
        Call::new(fn_name, fn_arguments).with_id(call_id)
    }
}

/// The calls in a stream of Chat Completions. Servers number them in many ways, or not at all, and
/// genai then drops, doubles or joins them. Only their signatures are taken from `theirs`.
fn as_written(stream: &str, theirs: Vec<ToolCall>) -> Vec<ToolCall> {
    let whole = Dialect::OpenAi.assemble(&format!("{stream}data: [DONE]")).unwrap_or_default();
    let calls = whole["choices"][0]["message"]["tool_calls"].as_array().into_iter().flatten();
    let read = |call: &Value| {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let call_id = text(&call["id"]);
        let arguments = &call["function"]["arguments"];
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let same = theirs.iter().find(|it| it.call_id == call_id);
        ToolCall {
            fn_name: text(&call["function"]["name"]),
            fn_arguments: parsed.unwrap_or_else(|| arguments.clone()),
            thought_signatures: same.and_then(|it| it.thought_signatures.clone()),
            call_id,
        }
    };
    calls.map(read).collect()
}
