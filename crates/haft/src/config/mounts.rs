//! `[[mount]]` and `cwd`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::{
    Error, Result,
    call::path,
    store::{MemoryStore, Mount},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MountKeys {
    path: Option<PathBuf>,
    url: Option<String>,
    #[serde(default)]
    read_only: bool,
    endpoint: Option<String>,
    region: Option<String>,
    path_style: Option<bool>,
    access_key_id: Option<String>,
    secret_access_key: Option<String>,
    session_token: Option<String>,
}

impl MountKeys {
    /// Opens the mount. Relative paths start at `base`.
    pub(super) fn open(&self, base: &Path) -> Result<Mount> {
        let path = self.path.as_deref().map(|path| path::absolute(base, path)).transpose()?;
        let chosen = || {
            path.as_ref()
                .ok_or_else(|| Error::invalid("add `path`, to say where its files appear."))
        };
        let url = self.url.as_deref();
        let mount = match url.map(|url| url.split_once("://").unwrap_or(("", url))) {
            Some(("s3", _)) => self.bucket(chosen()?)?,
            _ if self.has_s3_keys() => {
                return Err(Error::invalid(
                    "only an `s3://` mount takes keys other than `path`, `url` and `read_only`.",
                ));
            }
            Some(("memory", "" | "/") | ("", "memory" | "memory:")) => {
                Mount::new(chosen()?, MemoryStore::new())
            }
            Some(("file", folder)) if folder.starts_with(['/', '~']) => local(base, folder, &path)?,
            Some(("", folder)) if !folder.contains(':') => local(base, folder, &path)?,
            None => Mount::local(chosen()?)?,
            // The message leaves the URL out, in case it holds a password.
            Some(_) => {
                return Err(Error::invalid(
                    "`url` must be `s3://bucket/prefix`, `memory://` or `file:///a/folder`.",
                ));
            }
        };
        Ok(if self.read_only { mount.read_only() } else { mount })
    }

    fn has_s3_keys(&self) -> bool {
        let MountKeys { endpoint, region, access_key_id, secret_access_key, session_token, .. } =
            self;
        self.path_style.is_some()
            || [endpoint, region, access_key_id, secret_access_key, session_token]
                .iter()
                .any(|key| key.is_some())
    }

    #[cfg(feature = "s3")]
    fn bucket(&self, path: &Path) -> Result<Mount> {
        let mut store = crate::store::S3Store::builder(self.url.as_deref().unwrap_or_default());
        if let Some(endpoint) = &self.endpoint {
            store = store.endpoint(endpoint);
        }
        if let Some(region) = &self.region {
            store = store.region(region);
        }
        if let Some(path_style) = self.path_style {
            store = store.path_style(path_style);
        }
        store = match (&self.access_key_id, &self.secret_access_key, &self.session_token) {
            (Some(id), Some(secret), None) => store.credentials(id, secret),
            (Some(id), Some(secret), Some(token)) => {
                store.credentials(id, secret).session_token(token)
            }
            (None, None, None) => store,
            _ => return Err(Error::invalid("give both `access_key_id` and `secret_access_key`.")),
        };
        Ok(Mount::new(path, store.build()?))
    }

    #[cfg(not(feature = "s3"))]
    fn bucket(&self, _: &Path) -> Result<Mount> {
        Err(Error::invalid("this program was built without haft's `s3` feature."))
    }
}

fn local(base: &Path, folder: &str, path: &Option<PathBuf>) -> Result<Mount> {
    let mount = Mount::local(path::absolute(base, folder.as_ref())?)?;
    if path.as_deref().map(path::real).is_none_or(|path| path == mount.path) {
        Ok(mount)
    } else {
        Err(Error::invalid(format!(
            "a local folder appears at its real path, {}, where commands and rules find it too. Leave out `path`.",
            mount.path.display()
        )))
    }
}

/// The mounts and the working directory that a config file gives.
#[derive(Default)]
pub(super) struct Layout {
    pub(super) mounts: Vec<Mount>,
    pub(super) cwd: Option<PathBuf>,
    /// The workspace's folder in the guest, if there is a guest.
    pub(super) guest_root: Option<PathBuf>,
}

impl Layout {
    /// Adds a mount, in place of any that an outer section has at the same path.
    pub(super) fn add(&mut self, mounts: Vec<Mount>) {
        self.mounts.retain(|old| mounts.iter().all(|new| new.path != old.path));
        self.mounts.extend(mounts);
    }

    /// Whether the working directory lies in one of the mounts, or leads to one.
    pub(super) fn is_whole(&self) -> bool {
        self.cwd.as_deref().is_some_and(|cwd| {
            let meets = |mount: &Mount| {
                let cwd = if mount.on_disk { path::real(cwd) } else { path::normalize(cwd) };
                path::within(&mount.path, &cwd) || path::within(&cwd, &mount.path)
            };
            self.mounts.iter().any(meets)
        })
    }
}
