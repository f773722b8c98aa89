//! haft's types as the protocol has them.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{
    CallToolResult, ContentBlock, JsonObject, MetaObject, ResourceContents, Tool, ToolAnnotations,
};
use serde_json::Value;

use super::structured;
use crate::{
    Content, Limits, Outcome, Spec, call::LongIntegers, dialect::without_root_union,
    runtime::IMPORTED,
};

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
    // One such tool would have a provider refuse every request of the client's.
    let portable =
        (spec.category() == IMPORTED).then(|| without_root_union(spec.schema())).flatten();
    let schema = object(portable.as_ref().unwrap_or(spec.schema()));
    let tool = Tool::new(spec.name().to_owned(), spec.description().to_owned(), schema);
    match spec.output_schema() {
        Some(schema) => tool.with_annotations(hints).with_raw_output_schema(object(schema)),
        None => tool.with_annotations(hints),
    }
}

/// A client `takes_links` from revision 2025-06-18 on.
pub(super) fn result(
    mut outcome: Outcome,
    spec: &Spec,
    limits: &Limits,
    takes_links: bool,
) -> CallToolResult {
    let data = structured::for_the_client(&mut outcome, spec, limits);
    let text = ContentBlock::text(outcome.text());
    let links = outcome.result.iter().flat_map(|output| &output.links).filter(|_| takes_links);
    let links = links.filter_map(|link| serde_json::from_value(link.clone()).ok());
    let content =
        [text].into_iter().chain(outcome.content().iter().map(block)).chain(links).collect();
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
    result.structured_content = data;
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

/// The digits that the arguments of a call lose when they are parsed, if any.
pub(super) fn long_integers(call: &[u8]) -> Option<Arc<LongIntegers>> {
    // Only imported tools have a use for them.
    let may_be_imported = memchr::memmem::find(call, b"__").is_some();
    may_be_imported.then(|| LongIntegers::in_json(call)).filter(|it| !it.is_empty()).map(Arc::new)
}
