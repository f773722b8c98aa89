//! A request for a prompt or a resource, as a call.
//!
//! It is no tool that a model could list or call. But as a call it is decided by the policy,
//! masked, bounded and recorded like any other.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use url::Url;

use super::{
    request::Request,
    server::{Route, Server},
};
use crate::{
    Content, Cx, Effects, Error, Output, Result, Spec, Tool,
    call::path,
    policy::{Access, Cause, Evaluator, Verdict},
    wording::size,
};

/// How many messages or contents one result may have.
const MAX_PARTS: usize = 256;

/// All the text of one result may be this many times as long as one text in it.
const MAX_TEXTS: usize = 8;

pub(super) struct Relay {
    pub(super) server: Arc<Server>,
    /// `prompts` or `resources`.
    pub(super) capability: &'static str,
    /// With `None`, the call is only decided.
    pub(super) method: Option<&'static str>,
}

pub(super) fn spec(server: &Server, capability: &str) -> Spec {
    Spec::imported(format!("{}__{capability}", server.name)).with_timeout(server.settings.timeout)
}

impl Tool for Relay {
    type Args = Value;

    fn spec(&self) -> Spec {
        spec(&self.server, self.capability)
    }

    fn effects(&self, _: &Value) -> Result<Effects> {
        Ok(Effects::none().with(self.server.effect(true)))
    }

    /// The result is the output's data.
    async fn run(&self, params: Value, cx: &Cx) -> Result<Output> {
        if let Some(uri) = params["uri"].as_str().map(str::to_owned) {
            let server = self.server.clone();
            if cx.files(move |files| Ok(is_closed_file(&server, &files.evaluator, &uri))).await? {
                return Err(Error::denied("The resource is a file that the rules keep closed."));
            }
        }
        let Some(method) = self.method else { return Ok(Output::text("Allowed.")) };
        let request = Request { method, params, param_headers: Default::default() };
        let mut result = request.make(&self.server, cx).await?;
        let fields = result.as_object_mut();
        let fields = fields
            .ok_or_else(|| self.server.with_name(Error::failed("its result is no object.")))?;
        // What is cached, and for whom, depends on our rules too.
        fields.retain(|name, _| !matches!(name.as_str(), "_meta" | "cacheScope" | "ttlMs"));
        for parts in fields.values_mut().filter_map(Value::as_array_mut) {
            bound_all(parts, cx).await.map_err(|error| self.server.with_name(error))?;
        }
        Ok(Output::text(format!("Passed on the result of `{method}`.")).with_data(result))
    }
}

/// Whether a local server's resource is a file that a rule denies, or a secret one. It blocks.
pub(super) fn is_closed_file(server: &Server, evaluator: &Evaluator, uri: &str) -> bool {
    let url = Url::parse(uri).ok().filter(|url| url.scheme() == "file");
    let file = url.and_then(|url| url.to_file_path().ok());
    let Some(file) = file.filter(|_| matches!(server.route, Route::Local(_))) else { return false };
    let file = path::real(&file);
    evaluator.paths.state_dir.as_deref().is_some_and(|state| path::within(state, &file))
        || matches!(
            evaluator.real_path(&file, false, Access::Read),
            (Verdict::Deny, Cause::Rule(..)) | (Verdict::Ask | Verdict::Deny, Cause::Secret)
        )
}

/// `parts` are the messages of a prompt, or the contents of a resource.
async fn bound_all(parts: &mut [Value], cx: &Cx) -> Result<()> {
    if parts.len() > MAX_PARTS {
        return Err(Error::limit(format!("its result has over {MAX_PARTS} parts.")));
    }
    let most = cx.limits().output_bytes.saturating_mul(MAX_TEXTS);
    let mut bytes = 0;
    for part in parts {
        let mut part = part;
        for inner in ["content", "resource"] {
            if part[inner].is_object() {
                part = &mut part[inner];
            }
        }
        bound(part, cx).await?;
        bytes += part["text"].as_str().map_or(0, str::len);
        if bytes > most {
            return Err(Error::limit(format!("its result has over {} of text.", size(most))));
        }
    }
    Ok(())
}

async fn bound(part: &mut Value, cx: &Cx) -> Result<()> {
    if let Some(text) = part["text"].as_str() {
        let output = cx.bound(Output::text(text)).await?;
        // With a note at its end, it is no longer JSON or whatever it was.
        if output.has_notes() && part["mimeType"].is_string() {
            part["mimeType"] = "text/plain".into();
        }
        part["text"] = output.text.into();
    }
    let field = if part["blob"].is_string() { "blob" } else { "data" };
    let Some(encoded) = part[field].as_str() else { return Ok(()) };
    let bytes = BASE64_STANDARD.decode(encoded.trim());
    let bytes = bytes.map_err(|_| Error::failed("its result has data that is not Base64."))?;
    let mime_type = part["mimeType"].as_str().unwrap_or_default().to_owned();
    let is_image = part["type"] == "image";
    let mut output = Output::default();
    output.content.push(if is_image {
        Content::Image { mime_type, bytes }
    } else {
        Content::Resource { uri: String::new(), mime_type, bytes }
    });
    let mut output = cx.bound(output).await?;
    match output.content.pop() {
        Some(kept) => {
            part[field] = BASE64_STANDARD.encode(kept.bytes()).into();
            if is_image {
                part["mimeType"] = kept.mime_type().into();
            }
        }
        // The output's note says why it is gone.
        None if field == "data" => *part = json!({"type": "text", "text": output.text}),
        None => *part = json!({"uri": part["uri"], "mimeType": "text/plain", "text": output.text}),
    }
    Ok(())
}
