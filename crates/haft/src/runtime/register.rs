//! Checking a tool, and making it ready for calls.

use std::{path::Path, sync::Arc};

use super::{Registered, Validator};
use crate::{Error, Limits, Result, SharedTool, call::path, policy::WorkspacePaths};

/// The longest name that every provider accepts.
const MAX_NAME: usize = 64;

pub(super) fn register(
    tool: SharedTool,
    paths: &WorkspacePaths,
    limits: &Arc<Limits>,
) -> Result<Registered> {
    let name = tool.spec().name();
    let portable = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_' || c == b'-');
    if !portable || name.len() > MAX_NAME {
        return Err(Error::invalid(format!(
            "a name has at most {MAX_NAME} letters, digits, `_` and `-`, and starts with a letter or `_`."
        )));
    }
    tool.limits.as_ref().map_or(Ok(()), Limits::check)?;
    let locate = |folder: &Path| {
        let folder = paths.mounts.resolve(&path::absolute(&paths.cwd, folder)?, true)?.path;
        match paths.mounts.find(&folder) {
            Some(_) => Ok(folder),
            None => {
                Err(Error::invalid("its folder is in no mount. Set a workspace that holds it."))
            }
        }
    };
    Ok(Registered {
        name: name.into(),
        validator: Validator::new(tool.spec())?,
        limits: tool.limits.clone().map_or_else(|| limits.clone(), Arc::new),
        folder: tool.folder.as_deref().map(locate).transpose()?,
        steps: Vec::new(),
        tool,
    })
}
