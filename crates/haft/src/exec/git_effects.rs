//! What a git command needs beyond the ordinary sandbox, which only its repository can tell.

use std::path::Path;

use crate::{
    Effect, Extent, Result,
    call::GitNeed,
    git::{Checkout, Remote},
    net::Endpoint,
};

pub(super) fn git_effects(checkout: &Checkout, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>> {
    let GitNeed::Remote { name, push } = need else {
        return Ok(vec![Effect::SandboxWrite { path: checkout.git_dir.common.join("config") }]);
    };
    let remotes = Remote::find(cwd, name.as_deref(), *push)
        .map_err(|error| error.about("Where the remote leads could not be found out"))?;
    let mut effects = Vec::new();
    for remote in remotes {
        match remote {
            Remote::Folder(path) if *push => effects.push(Effect::SandboxWrite { path }),
            Remote::Folder(path) => effects.push(Effect::Read { path, extent: Extent::Tree }),
            Remote::Server { endpoint: Endpoint { host, port }, credentials } => {
                effects.push(Effect::Net { host, port });
                effects.extend(credentials.into_iter().map(|path| Effect::Credentials { path }));
            }
        }
    }
    Ok(effects)
}
