//! `save_to`: a response's body as a file.

use std::{path::PathBuf, sync::Arc};

use serde_json::json;

use crate::{
    Cx, Effects, Output, Plan, Result,
    net::{Request, Response},
    wording::{clip, size},
};

/// Where a call wants the body written.
#[derive(Clone)]
pub(super) struct Download(PathBuf);

impl Download {
    /// For a model, the empty string means the same as none.
    pub(super) fn to(path: &Option<String>) -> Option<Download> {
        path.as_ref().filter(|path| !path.is_empty()).map(|path| Download(path.into()))
    }

    /// The effects of sending `request`, and of any download.
    pub(super) fn effects(download: Option<Download>, request: &Request) -> Effects {
        let effects = Effects::none().send(request);
        match download {
            Some(Download(path)) => effects.write(path),
            None => effects,
        }
    }

    /// What a reviewer sees of the same.
    pub(super) async fn preview(
        download: Option<Download>,
        request: &Request,
        cx: &Cx,
    ) -> Result<Output> {
        let Some(download) = download else { return Ok(request.preview().into()) };
        let path = download.0.clone();
        let exists = cx.files(move |files| files.stat(path)).await?.is_some();
        let verb = if exists { "replaces" } else { "is saved as" };
        download.check(cx).await?;
        Ok(format!(
            "{}\n\nThe reply {verb} {}.",
            request.preview().trim_end(),
            download.0.display()
        )
        .into())
    }

    /// Gives `request` the limits of a file, once it is known that the file can be written.
    pub(super) async fn prepare(&self, mut request: Request, cx: &Cx) -> Result<Request> {
        self.check(cx).await?;
        let limits = cx.limits();
        request.body_limit = Some(limits.file_bytes.max(limits.response_bytes));
        Ok(request.with_timeout(limits.timeout.max(limits.request_timeout)))
    }

    async fn check(&self, cx: &Cx) -> Result<()> {
        let download = self.clone();
        cx.preview(move |plan| download.plan(plan, Arc::default())).await.map(drop)
    }

    fn plan(&self, plan: &mut Plan<'_>, body: Arc<Vec<u8>>) -> Result<()> {
        plan.require_unchanged(&self.0)?;
        plan.put(&self.0, body, false)
    }

    /// Writes the body, and says so.
    pub(super) async fn save(self, response: Response, cx: &Cx) -> Result<Output> {
        let kind = response.header("content-type").and_then(|kind| kind.split(';').next());
        let kind = kind.map_or(String::new(), |kind| format!(" of {}", clip(kind, 100)));
        let url = response.url().to_owned();
        let status = response.status();
        let (body, _share) = response.into_body();
        let bytes = body.len();
        let body = Arc::new(body);
        let saved = cx.change(move |plan| {
            let existed = plan.peek(&self.0)?.is_some();
            self.plan(plan, body.clone())?;
            Ok((plan.name(&self.0), existed))
        });
        let (path, existed) = saved.await?;
        let place = if existed { "in place of" } else { "as" };
        let text = format!("Saved {}{kind} {place} {path}.", size(bytes));
        Ok(Output::text(text)
            .with_data(json!({"url": url, "status": status, "path": path, "bytes": bytes})))
    }
}
