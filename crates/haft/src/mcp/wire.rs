//! haft's types as the protocol has them.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::model::{
    CallToolResult, ContentBlock, JsonObject, MetaObject, ResourceContents, Tool, ToolAnnotations,
};
use serde_json::{Value, value::RawValue};

use crate::{
    Content, Limits, Outcome, Spec,
    call::LongIntegers,
    dialect::without_root_union,
    runtime::{IMPORTED, META_TOOLS},
    wording::size,
};

/// How many messages one batch may have.
const MAX_BATCH: usize = 256;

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

pub(super) fn result(mut outcome: Outcome, spec: &Spec, limits: &Limits) -> CallToolResult {
    let data = structured(&mut outcome, spec, limits);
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
    result.structured_content = data;
    result.meta = Some(MetaObject(meta));
    result
}

/// The data that goes to the client. Many show it to the model in place of the text, so our own
/// tools give it only if they have a schema for it.
fn structured(outcome: &mut Outcome, spec: &Spec, limits: &Limits) -> Option<Value> {
    let data = outcome.data()?;
    if spec.output_schema().is_some() {
        return Some(data.clone());
    }
    let [_, forward] = META_TOOLS;
    if spec.category() != IMPORTED && spec.name() != forward {
        return None;
    }
    let bytes = data.to_string().len();
    let why = if bytes > limits.output_bytes {
        format!("it has {}, and the limit is {}", size(bytes), size(limits.output_bytes))
    } else if LongIntegers::may_be_in(data) {
        "it has a number that may have lost digits".to_owned()
    } else {
        return Some(data.clone());
    };
    outcome.add_note(&format!("The structured result was left out: {why}."));
    None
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

/// The messages of a batch, if that is what `json` is, and it has from 1 to [`MAX_BATCH`].
pub(super) fn split_batch(json: &[u8]) -> Option<Vec<&[u8]>> {
    let is_list = json.trim_ascii_start().starts_with(b"[");
    let parts: Vec<&RawValue> = is_list.then(|| serde_json::from_slice(json).ok())??;
    let is_within_limits = (1..=MAX_BATCH).contains(&parts.len());
    is_within_limits.then(|| parts.into_iter().map(|part| part.get().as_bytes()).collect())
}

/// The digits that the arguments of a call lose when they are parsed, if any.
pub(super) fn long_integers(call: &[u8]) -> Option<Arc<LongIntegers>> {
    // Only imported tools have a use for them.
    let may_be_imported = memchr::memmem::find(call, b"__").is_some();
    let has_long_run = || call.split(|c| !c.is_ascii_digit()).any(|digits| digits.len() >= 19);
    (may_be_imported && has_long_run()).then(|| LongIntegers::in_json(call).into())
}
