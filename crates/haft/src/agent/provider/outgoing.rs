//! From our request to genai's.

use base64::{Engine, prelude::BASE64_STANDARD};
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{
        CacheControl, ChatMessage, ChatOptions, ChatRequest, ContentPart, MessageContent,
        ReasoningEffort, Tool, ToolCall, ToolResponse,
    },
    resolver::{AuthData, Endpoint},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::Provider;
use crate::{
    Content,
    agent::{Message, Reply, Request, turns::OWN_ID},
    wording::size,
};

/// The kinds of image that every provider takes.
const IMAGE_TYPES: [&str; 3] = ["image/png", "image/jpeg", "image/webp"];

/// What a provider wants back with a reply, as [`Reply::reasoning`] holds it.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct Signed {
    /// One provider's signatures are an error to another.
    pub(super) provider: String,
    pub(super) parts: Vec<ContentPart>,
    /// The signatures of each call, in order.
    pub(super) calls: Vec<Option<Vec<String>>>,
}

impl Provider {
    pub(super) fn target(&self) -> ServiceTarget {
        ServiceTarget {
            endpoint: Endpoint::from_owned(self.url.to_string()),
            // genai insists on a key, and a server that needs none ignores it.
            auth: AuthData::from_single(self.key.as_deref().unwrap_or("none")),
            model: ModelIden::new(self.api.adapter, self.guarded_name()),
        }
    }

    /// genai drops what comes before `::` in a name, and takes an end such as `-max` for an effort.
    /// An escaped hyphen is the same in Gemini's URL, and the others get the true name in the body.
    fn guarded_name(&self) -> String {
        let is_effort = |(_, end): &(&str, &str)| ReasoningEffort::from_keyword(end).is_some();
        match self.name.rsplit_once('-').filter(is_effort) {
            Some((start, end)) if self.api.adapter != AdapterKind::Ollama => {
                format!("haft::{start}%2D{end}")
            }
            _ => format!("haft::{}", self.name),
        }
    }

    pub(super) fn encode(&self, request: &Request<'_>, images: bool) -> (ChatRequest, ChatOptions) {
        let mut chat = ChatRequest::new(self.messages(request.messages(), images));
        chat.system = Some(request.system().to_owned()).filter(|system| !system.is_empty());
        let offer = self.api.dialect.offer(request.tools());
        for error in offer.set_aside().iter() {
            self.warn_once(request, error.message());
        }
        let mut fields = Map::new();
        match offer.definitions().as_array() {
            _ if offer.set_aside().len() == request.tools().len() => {}
            // This adapter takes no fields of ours.
            Some(definitions) if self.api.adapter == AdapterKind::Ollama => {
                chat = chat.with_tools(definitions.iter().map(plain_tool));
            }
            // genai takes some names, such as `web_search`, to mean the provider's own tool, which
            // would run there with no policy and no journal.
            _ => _ = fields.insert("tools".into(), offer.definitions().clone()),
        }
        (chat, self.chat_options(fields))
    }

    fn chat_options(&self, mut fields: Map<String, Value>) -> ChatOptions {
        let adapter = self.api.adapter;
        // For these two APIs, keeping reasoning also asks for it, which older models refuse.
        // Gemini's signatures come regardless.
        let keeps_reasoning = match adapter {
            AdapterKind::Gemini => false,
            AdapterKind::OpenAIResp => {
                !["gpt-3", "gpt-4", "chatgpt"].iter().any(|old| self.name.starts_with(old))
            }
            _ => true,
        };
        if adapter == AdapterKind::OpenAIResp && keeps_reasoning {
            // genai asks for summaries too, which only verified organisations may have.
            fields.insert("reasoning".into(), json!({}));
        }
        if adapter != AdapterKind::Gemini {
            fields.insert("model".into(), self.name.as_str().into());
        }
        fields.extend(self.options.clone());
        // This takes the place of the one in which genai puts these two.
        if let Some(Value::Object(config)) = fields.get_mut("generationConfig") {
            let own = [
                ("maxOutputTokens", json!(self.max_tokens)),
                ("temperature", json!(self.temperature)),
            ];
            for (name, value) in own.into_iter().filter(|(_, value)| !value.is_null()) {
                config.entry(name).or_insert(value);
            }
        }
        let mut options = ChatOptions::default()
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_usage(true)
            .with_capture_reasoning_content(keeps_reasoning)
            .with_stream_header_timeout(self.idle_timeout)
            .with_stream_read_timeout(self.idle_timeout)
            .with_extra_body(fields.into());
        options.max_tokens = self.max_tokens;
        options.temperature = self.temperature;
        options
    }

    fn messages(&self, messages: &[Message], images: bool) -> Vec<ChatMessage> {
        let is_result = |message: &Message| matches!(message, Message::Tool { .. });
        let mut encoded = Vec::new();
        for group in messages.chunk_by(|a, b| is_result(a) && is_result(b)) {
            match &group[0] {
                Message::User { text } => encoded.push(ChatMessage::user(text)),
                Message::Assistant { reply } => encoded.extend(self.assistant(reply)),
                Message::Tool { .. } => encoded.extend(self.results(group, images)),
            }
        }
        // Anthropic caches only up to a mark, and without it every turn pays for all before.
        if self.api.adapter == AdapterKind::Anthropic {
            let last = encoded.pop();
            encoded.extend(last.map(|last| last.with_options(CacheControl::Ephemeral)));
        }
        encoded
    }

    fn assistant(&self, reply: &Reply) -> Option<ChatMessage> {
        let has_text = !reply.text.trim().is_empty();
        if !has_text && reply.calls.is_empty() {
            return None;
        }
        let signed = reply.reasoning.as_ref().and_then(|signed| Signed::deserialize(signed).ok());
        let Signed { mut parts, calls, .. } =
            signed.filter(|signed| signed.provider == self.api.name).unwrap_or_default();
        parts.extend(has_text.then(|| ContentPart::from_text(&reply.text)));
        let mut signatures = calls.into_iter();
        parts.extend(reply.calls.iter().map(|call| {
            ContentPart::ToolCall(ToolCall {
                call_id: self.wire_id(&call.id),
                fn_name: call.tool.clone(),
                fn_arguments: as_object(&call.arguments),
                thought_signatures: signatures.next().flatten(),
            })
        }));
        Some(ChatMessage::assistant(MessageContent::from_parts(parts)))
    }

    /// The results of one turn, and then their images: not every API has room for one in a result.
    fn results(&self, results: &[Message], images: bool) -> Vec<ChatMessage> {
        let mut responses = Vec::new();
        let mut pictures = Vec::new();
        for result in results {
            let Message::Tool { id, tool, ok, text, content } = result else { continue };
            // genai has no flag for a failure.
            let mut text = if *ok { text.clone() } else { format!("Error: {text}") };
            for part in content {
                let kind = part.mime_type();
                let bytes = part.bytes();
                text += &match (part, str::from_utf8(bytes)) {
                    (Content::Resource { uri, .. }, Ok(document)) => {
                        format!("\n[{uri}]\n{document}")
                    }
                    _ if images && is_image(part) => {
                        let encoded = BASE64_STANDARD.encode(bytes);
                        pictures.push(ContentPart::from_text(format!("The image from {tool}:")));
                        pictures.push(ContentPart::from_binary_base64(kind, encoded, None));
                        "\n[The image follows.]".to_owned()
                    }
                    _ => format!("\n[{} of {kind} cannot be shown to you.]", size(bytes.len())),
                };
            }
            let text = if text.is_empty() { "[No output.]".to_owned() } else { text };
            let response = ToolResponse::new(self.wire_id(id), text).with_fn_name(tool);
            responses.push(ContentPart::ToolResponse(response));
        }
        // Ollama keeps only the last result of a message, and Anthropic wants them all in one.
        let each = if self.api.adapter == AdapterKind::Ollama { 1 } else { responses.len() };
        let messages = responses.chunks(each).map(|parts| ChatMessage::tool(parts.to_vec()));
        messages.chain((!pictures.is_empty()).then(|| ChatMessage::user(pictures))).collect()
    }

    /// Gemini mostly gives no ids, and then some of its servers refuse to be sent any.
    fn wire_id(&self, id: &str) -> String {
        let is_unwanted = self.api.adapter == AdapterKind::Gemini && id.starts_with(OWN_ID);
        if is_unwanted { String::new() } else { id.to_owned() }
    }
}

pub(super) fn has_images(messages: &[Message]) -> bool {
    messages.iter().any(
        |message| matches!(message, Message::Tool { content, .. } if content.iter().any(is_image)),
    )
}

fn is_image(part: &Content) -> bool {
    matches!(part, Content::Image { .. }) && IMAGE_TYPES.contains(&part.mime_type())
}

fn plain_tool(definition: &Value) -> Tool {
    let function = &definition["function"];
    let text = |key| function[key].as_str().unwrap_or_default();
    Tool::new(text("name"))
        .with_description(text("description"))
        .with_schema(function["parameters"].clone())
}

/// Servers refuse a whole conversation that has arguments other than an object anywhere in it.
fn as_object(arguments: &Value) -> Value {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    let arguments: Value = parsed.unwrap_or_else(|| arguments.clone());
    if arguments.is_object() { arguments } else { json!({}) }
}
