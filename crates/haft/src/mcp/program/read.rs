//! `haft/read`

use std::io::{Read, Seek, SeekFrom};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    message::parse,
    operation::{Fields, Operation, spec},
    peer::Peer,
    pieces::{Last, Outflow, PIECE},
};
use crate::{Cx, Effects, Output, Result, Spec, Tool, store::Reader, wording::size};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    path: String,
    offset: Option<u64>,
    length: Option<u64>,
}

#[derive(Deserialize)]
struct Args {
    path: String,
}

struct ReadBytes {
    offset: u64,
    length: u64,
    peer: Peer,
    fields: Fields,
    /// Whether the call is over once this is, and not a running tool's.
    is_the_whole_call: bool,
}

pub(super) fn read(params: Value, peer: &Peer, is_the_whole_call: bool) -> Result<Operation> {
    let Params { path, offset, length } = parse(params)?;
    let fields = Fields::default();
    let tool = ReadBytes {
        offset: offset.unwrap_or(0),
        length: length.unwrap_or(u64::MAX),
        peer: peer.clone(),
        fields: fields.clone(),
        is_the_whole_call,
    };
    Ok(Operation::new(tool, json!({"path": path}), Some(fields)))
}

impl Tool for ReadBytes {
    type Args = Args;

    fn spec(&self) -> Spec {
        spec("read", "files").with_read_only(true)
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().read(&args.path))
    }

    async fn run(&self, Args { path }: Args, cx: &Cx) -> Result<Output> {
        let offset = self.offset;
        let running = (!self.is_the_whole_call).then(|| cx.clone());
        let name = cx.show(&path);
        let opened = cx.files(move |files| {
            if let Some(tool) = running {
                let path = files.readable(path.as_ref())?;
                tool.note_read(path.clone(), files.look_at(&path));
            }
            let mut file = files.open(path)?;
            files.look_for_secrets_if_stale();
            let start = if offset > 0 && files.mask.is_empty() {
                file.seek(SeekFrom::Start(offset))?
            } else {
                0
            };
            Ok((next_piece(&mut file)?, file, offset - start))
        });
        let (mut piece, mut file, to_skip) = opened.await?;
        let total = file.metadata().size();
        // The program may write this file as it reads, which replaces it and leaves ours whole.
        if self.is_the_whole_call {
            cx.release();
        }
        let mut outflow =
            Outflow::new("data", &self.peer, cx).only(to_skip..to_skip.saturating_add(self.length));
        if piece.contains(&0) {
            outflow = outflow.unaltered();
        }
        loop {
            let is_last = piece.len() < PIECE;
            outflow.push(piece).await.map_err(|error| error.about(&name))?;
            if is_last || !outflow.wants_more() {
                break;
            }
            (piece, file) = cx.files(move |_| Ok((next_piece(&mut file)?, file))).await?;
        }
        let Last { data, is_masked } =
            outflow.finish().await.map_err(|error| error.about(&name))?;
        self.fields.set("data", data);
        self.fields.set("masked", is_masked);
        Ok(format!("Read from a file of {}.", size(total as usize)).into())
    }
}

fn next_piece(file: &mut Reader) -> Result<Vec<u8>> {
    let mut piece = Vec::with_capacity(PIECE.min(file.metadata().size() as usize + 1));
    file.take(PIECE as u64).read_to_end(&mut piece)?;
    Ok(piece)
}
