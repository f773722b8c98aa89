//! haft's types as the protocol has them.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{
    CallToolResult, ContentBlock, JsonObject, MetaObject, ResourceContents, Tool, ToolAnnotations,
};
use serde_json::Value;

use crate::{Content, Outcome, Spec};

pub(super) fn tool(spec: &Spec) -> Tool {
    let object = |schema: &Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
    let mut hints =
        ToolAnnotations::new().read_only(spec.is_read_only()).destructive(!spec.is_read_only());
    // Without the hint a client assumes that it is not, and the list goes into every prompt.
    if spec.is_idempotent() {
        hints = hints.idempotent(true);
    }
    if spec.category() == "files" {
        hints = hints.open_world(false);
    }
    let tool =
        Tool::new(spec.name().to_owned(), spec.description().to_owned(), object(spec.schema()));
    match spec.output_schema() {
        Some(schema) => tool.with_annotations(hints).with_raw_output_schema(object(schema)),
        None => tool.with_annotations(hints),
    }
}

pub(super) fn result(outcome: &Outcome, spec: &Spec) -> CallToolResult {
    let text = ContentBlock::text(outcome.text());
    let content = [text].into_iter().chain(outcome.content().iter().map(block)).collect();
    let mut meta = JsonObject::from_iter([("haft/call".to_owned(), outcome.id().into())]);
    if outcome.is_stop() {
        meta.insert("haft/stop".to_owned(), true.into());
    }
    let mut result = match outcome.error() {
        Some(error) => {
            meta.insert("haft/error".to_owned(), error.kind().as_str().into());
            CallToolResult::error(content)
        }
        None => CallToolResult::success(content),
    };
    result.structured_content = spec.output_schema().and(outcome.data()).cloned();
    result.meta = Some(MetaObject(meta));
    result
}

fn block(content: &Content) -> ContentBlock {
    let encoded = || BASE64_STANDARD.encode(content.bytes());
    match content {
        Content::Image { mime_type, .. } => ContentBlock::image(encoded(), mime_type),
        Content::Audio { mime_type, .. } => ContentBlock::audio(encoded(), mime_type),
        Content::Resource { uri, mime_type, bytes } => {
            let resource = match str::from_utf8(bytes) {
                Ok(text) => ResourceContents::text(text, uri),
                Err(_) => ResourceContents::blob(encoded(), uri),
            };
            ContentBlock::resource(resource.with_mime_type(mime_type))
        }
    }
}
