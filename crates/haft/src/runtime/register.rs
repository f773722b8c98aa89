//! Checking a tool, and making it ready for calls.

use std::{collections::HashSet, path::Path, sync::Arc};

use super::{Registered, Validator, pipeline_resolver::PipelineResolver};
use crate::{Error, Limits, Result, SharedTool, call::path, policy::WorkspacePaths};

/// The longest name that every provider accepts.
const MAX_NAME: usize = 64;

/// Each tool comes with whether it is listed.
pub(super) fn register_all(
    tools: Vec<(SharedTool, bool)>,
    paths: &WorkspacePaths,
    limits: &Arc<Limits>,
) -> Result<Vec<(Arc<Registered>, bool)>> {
    let (tools, listed): (Vec<_>, Vec<_>) = tools.into_iter().unzip();
    let mut resolver = PipelineResolver::new(&tools, paths, limits);
    let mut registered = Vec::new();
    let mut names = HashSet::new();
    for (tool, is_listed) in tools.iter().zip(listed) {
        let about = format!("The tool `{}`", tool.spec().name());
        let tool = resolver.register(tool).map_err(|error| error.about(&about))?;
        if !names.insert(tool.name.clone()) {
            return Err(Error::invalid("there are two of that name. Rename one.").about(about));
        }
        registered.push((tool, is_listed));
    }
    Ok(registered)
}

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
