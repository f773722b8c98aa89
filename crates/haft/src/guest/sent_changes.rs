//! The journal's data, as it goes from a guest to its host.

use serde::{Deserialize, Serialize};

use super::connection::WirePath;
use crate::{
    call::path::normalize,
    journal::{Change, Event, Loss, Move, MoveKind, Omission, State, Unsaved, transfer::Export},
};

#[derive(Serialize, Deserialize)]
pub(super) struct SentExport {
    events: Vec<(i64, SentEvent)>,
    is_unsure: bool,
    is_compared: bool,
}

#[derive(Serialize, Deserialize)]
enum SentEvent {
    Change { path: WirePath, before: State, after: State },
    Move { from: WirePath, to: WirePath, is_folder: bool },
}

#[derive(Serialize, Deserialize)]
pub(super) struct SentLoss {
    scope: WirePath,
    files: Vec<(WirePath, u64, Omission)>,
}

impl From<Export> for SentExport {
    fn from(Export { events, is_unsure, is_compared }: Export) -> SentExport {
        let send = |event| match event {
            Event::Change(Change { path, before, after }) => {
                SentEvent::Change { path: WirePath::of(path), before, after }
            }
            Event::Move(Move { from, to, kind }) => SentEvent::Move {
                from: WirePath::of(from),
                to: WirePath::of(to),
                is_folder: kind != MoveKind::File,
            },
        };
        let events = events.into_iter().map(|(delay, event)| (delay, send(event))).collect();
        SentExport { events, is_unsure, is_compared }
    }
}

impl From<SentExport> for Export {
    fn from(SentExport { events, is_unsure, is_compared }: SentExport) -> Export {
        let receive = |event| match event {
            SentEvent::Change { path, before, after } => {
                Event::Change(Change { path: normal(path), before, after })
            }
            SentEvent::Move { from, to, is_folder } => {
                let kind = if is_folder { MoveKind::Folder } else { MoveKind::File };
                Event::Move(Move { from: normal(from), to: normal(to), kind })
            }
        };
        let events = events.into_iter().map(|(delay, event)| (delay, receive(event))).collect();
        Export { events, is_unsure, is_compared }
    }
}

impl From<&Loss> for SentLoss {
    fn from(loss: &Loss) -> SentLoss {
        let files = loss.files.iter().map(|it| (WirePath::of(&it.path), it.size, it.why));
        SentLoss { scope: WirePath::of(&loss.scope), files: files.collect() }
    }
}

impl From<SentLoss> for Loss {
    fn from(SentLoss { scope, files }: SentLoss) -> Loss {
        let files =
            files.into_iter().map(|(path, size, why)| Unsaved { path: normal(path), size, why });
        Loss { scope: normal(scope), files: files.collect() }
    }
}

fn normal(path: WirePath) -> std::path::PathBuf {
    normalize(&path.into_path())
}
