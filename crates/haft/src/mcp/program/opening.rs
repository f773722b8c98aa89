//! What the host brings to the runtime that is built for it.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;

use super::{
    peer::Peer,
    store::RemoteStore,
    tool::{Definition, RunningTools},
};
use crate::{Builder, Error, Result, store::Mount};

/// The parameters of the host's `haft/open`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Params {
    tools: Option<Vec<Definition>>,
    mounts: Option<Vec<Place>>,
    secrets: Option<BTreeMap<String, String>>,
    /// It makes no call, so they have no bearing.
    #[serde(rename = "options")]
    _options: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Place {
    folder: Option<PathBuf>,
    path: Option<PathBuf>,
    store: Option<String>,
    location: Option<String>,
    read_only: Option<bool>,
}

/// The tools, mounts and secrets of a program that embeds haft.
#[doc(hidden)]
pub struct Opening {
    pub(super) params: Params,
    pub(super) peer: Peer,
    pub(super) running: RunningTools,
}

opaque!(Opening);

impl Opening {
    /// Whether there are mounts, which can be the whole workspace.
    pub fn has_mounts(&self) -> bool {
        self.mounts().next().is_some()
    }

    /// Whether any of them outlasts the runtime, so that its history is worth keeping.
    pub fn has_lasting_mounts(&self) -> bool {
        self.mounts().any(|place| place.folder.is_some() || place.location.is_some())
    }

    fn mounts(&self) -> impl Iterator<Item = &Place> {
        self.params.mounts.iter().flatten()
    }

    /// Adds them all to `builder`.
    pub fn apply(self, mut builder: Builder) -> Result<Builder> {
        let Params { tools, mounts, secrets, .. } = self.params;
        builder.has_host_commands = true;
        let tools = tools.unwrap_or_default();
        // `build` or `fetch` is a likely name for one of the host's, which then takes our place.
        builder.tools.retain(|ours| tools.iter().all(|its| its.name != ours.spec().name()));
        for definition in tools {
            builder = builder.tool(definition.into_tool(&self.peer, &self.running, true)?);
        }
        for Place { folder, path, store, location, read_only } in mounts.into_iter().flatten() {
            let mount = match (folder, path, store) {
                (Some(folder), None, None) => Mount::local(folder)?,
                (None, Some(path), Some(name)) => {
                    let peer = self.peer.clone();
                    let timeout = builder.limits.callback_timeout;
                    Mount::new(
                        path,
                        RemoteStore { name, location, peer, timeout, changing: ().into() },
                    )
                }
                _ => {
                    return Err(Error::invalid(
                        "A mount has a `folder`, or a `path` and a `store`.",
                    ));
                }
            };
            builder =
                builder.mount(if read_only == Some(true) { mount.read_only() } else { mount });
        }
        for (name, value) in secrets.into_iter().flatten() {
            builder = builder.secret(name, value);
        }
        Ok(builder)
    }
}
