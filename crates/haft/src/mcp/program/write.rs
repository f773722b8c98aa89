//! `haft/write` and `haft/mkdir`

use std::{path::Path, sync::Arc};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    message::{Bytes, parse},
    operation::{Fields, Operation, spec},
    peer::Peer,
    pieces::{INPUT, Piece},
};
use crate::{
    Cx, Effects, Files, Output, Plan, Result, Spec, Tool, call::secrets::Mask,
    runtime::on_a_thread, wording::size, workspace::upload::Upload,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WriteParams {
    path: String,
    data: Option<Bytes>,
    more: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MkdirParams {
    path: String,
}

#[derive(Deserialize)]
struct Args {
    path: String,
    /// A short text is an argument as a model's is, so that a policy sees it and a reviewer can edit it.
    content: Option<String>,
}

#[derive(Clone)]
struct Write {
    /// `None` to make a folder.
    content: Option<Arc<Upload>>,
}

/// Fetches the content first, since what is approved has to be known.
pub(super) async fn write(params: Value, peer: &Peer, files: Files) -> Result<Operation> {
    let WriteParams { path, data, more } = parse(params)?;
    let limit = files.limits.approval_timeout;
    let mut upload = on_a_thread("The upload", move || Upload::new(&files)).await?;
    let mut piece = data.unwrap_or_default().0;
    loop {
        upload = on_a_thread("The upload", move || upload.push(&piece).map(|()| upload)).await?;
        if more != Some(true) {
            break;
        }
        piece = peer.ask_within::<Piece>(limit, INPUT, json!({})).await?.data.0;
        if piece.is_empty() {
            break;
        }
    }
    let text = upload.small()?.and_then(|bytes| String::from_utf8(bytes).ok());
    let arguments = match text {
        Some(text) => json!({"path": path, "content": text}),
        None => json!({"path": path, "size": upload.size(), "hash": upload.hash().to_string()}),
    };
    Ok(Operation::new(
        Write { content: Some(Arc::new(upload)) },
        arguments,
        Some(Fields::default()),
    ))
}

pub(super) fn mkdir(params: Value) -> Result<Operation> {
    let MkdirParams { path } = parse(params)?;
    let arguments = json!({"path": path, "folder": true});
    Ok(Operation::new(Write { content: None }, arguments, Some(Fields::default())))
}

impl Tool for Write {
    type Args = Arc<Args>;

    fn spec(&self) -> Spec {
        spec("write", "files")
    }

    fn effects(&self, args: &Arc<Args>) -> Result<Effects> {
        Ok(Effects::none().write(&args.path))
    }

    async fn preview(&self, args: &Arc<Args>, cx: &Cx) -> Result<Output> {
        let write = self.clone();
        let args = args.clone();
        cx.preview(move |plan| write.plan(&args, plan)).await
    }

    async fn run(&self, args: Arc<Args>, cx: &Cx) -> Result<Output> {
        let write = self.clone();
        match self.content {
            Some(_) => {
                cx.replace(args.path.clone().into(), move |plan| write.plan(&args, plan)).await
            }
            None => cx.change(move |plan| write.plan(&args, plan)).await,
        }
    }
}

impl Write {
    fn plan(&self, args: &Args, plan: &mut Plan<'_>) -> Result<Output> {
        let path = Path::new(&args.path);
        let name = plan.name(path);
        let Some(upload) = &self.content else {
            plan.make_folder(path)?;
            return Ok(format!("Made the folder {name}.").into());
        };
        let edited =
            args.content.as_ref().filter(|text| blake3::hash(text.as_bytes()) != upload.hash());
        if let Some(text) = edited {
            plan.write(path, text.as_bytes())?;
            return Ok(format!("Wrote {name} ({}).", size(text.len())).into());
        }
        if let Some(mask) = upload.read(|content| plan.files.mask.found_in_stream(content))? {
            return Err(Mask::refusal(&mask));
        }
        plan.upload(path, upload)?;
        Ok(format!("Wrote {name} ({}).", size(upload.size() as usize)).into())
    }
}
