//! What a git command needs beyond the ordinary sandbox, which only its repository can tell.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::Evaluator;
use crate::{
    Effect, Result,
    call::GitNeed,
    net::Endpoint,
    store::git::{git, query},
};

const HTTP_CREDENTIALS: [&str; 6] = [
    ".git-credentials",
    ".config/git/credentials",
    ".netrc",
    ".config/gh",
    ".config/glab-cli",
    ".git-credential-cache",
];

impl Evaluator {
    /// The effects that `need` comes to, for a command that runs in `cwd`.
    pub(crate) fn git_effects(&self, cwd: &Path, need: &GitNeed) -> Result<Vec<Effect>> {
        let cwd = self.resolve(cwd, true)?.path;
        #[cfg(feature = "guest")]
        if let Some(guest) = &self.paths.guest {
            return guest.git_needs(self, &cwd, need);
        }
        let Some(checkout) = self.checkout_at(&cwd) else { return Ok(Vec::new()) };
        let GitNeed::Remote { name, push } = need else {
            return Ok(vec![Effect::SandboxWrite { path: checkout.git_dir.common.join("config") }]);
        };
        let mut effects = Vec::new();
        for url in urls(&cwd, name.as_deref(), *push) {
            let Some((endpoint, ssh)) = endpoint(&url) else {
                let path = cwd.join(url.trim_start_matches("file://"));
                effects.push(if *push {
                    Effect::SandboxWrite { path }
                } else {
                    Effect::Read { path, extent: crate::Extent::Tree }
                });
                continue;
            };
            let Endpoint { host, port } = endpoint?;
            effects.push(Effect::Net { host, port });
            effects.extend(credentials(ssh).map(|path| Effect::Credentials { path }));
        }
        Ok(effects)
    }
}

fn urls(cwd: &Path, remote: Option<&str>, push: bool) -> Vec<String> {
    let lines = |arguments: &[&str]| -> Vec<String> {
        git(cwd, arguments)
            .lines()
            .filter(|line| !line.is_empty())
            .map(|line| line.to_str_lossy().into_owned())
            .collect()
    };
    let known = lines(&["remote"]);
    let remotes = match remote {
        Some("--all") => known.clone(),
        Some(name) => vec![name.to_owned()],
        None => {
            let format = if push {
                "--format=%(push:remotename)"
            } else {
                "--format=%(upstream:remotename)"
            };
            let own = lines(&["symbolic-ref", "HEAD"])
                .pop()
                .and_then(|branch| lines(&["for-each-ref", format, &branch]).pop());
            let usual = known.iter().find(|name| *name == "origin").or(known.first());
            Vec::from_iter(own.or(usual.cloned()))
        }
    };
    let urls = remotes.iter().flat_map(|remote| {
        if push && known.contains(remote) {
            lines(&["remote", "get-url", "--push", "--all", "--", remote])
        } else {
            lines(&["ls-remote", "--get-url", "--", remote])
        }
    });
    urls.collect()
}

/// Where a URL leads and whether it is by SSH, or `None` for a local path.
fn endpoint(url: &str) -> Option<(Result<Endpoint>, bool)> {
    let (scheme, rest) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some(parts) => parts,
        None => ("ssh", url.split_once(':').filter(|(host, _)| !host.contains('/'))?.0),
    };
    let ssh = scheme.contains("ssh");
    let mut endpoint = Endpoint::parse(rest);
    if let Ok(endpoint) = &mut endpoint {
        if ssh && endpoint.host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
            // The name may be an alias in the user's SSH config.
            let config =
                query(std::process::Command::new("ssh").args(["-G", "--", &endpoint.host]));
            let value = |key: &str| {
                config.lines().find_map(|line| line.strip_prefix(key.as_bytes())?.to_str().ok())
            };
            endpoint.port = endpoint.port.or(value("port ").and_then(|port| port.parse().ok()));
            endpoint.host = value("hostname ")
                .and_then(|host| Endpoint::parse(host).ok())
                .map_or(endpoint.host.clone(), |real| real.host);
        }
        let usual = [("https", 443), ("http", 80), ("git", 9418)]
            .into_iter()
            .find(|(name, _)| *name == scheme);
        endpoint.port.get_or_insert(usual.map_or(22, |(_, port)| port));
    }
    Some((endpoint, ssh))
}

/// The user's credentials that exist, for one kind of remote.
fn credentials(ssh: bool) -> impl Iterator<Item = PathBuf> {
    let names: &[&str] = if ssh { &[".ssh"] } else { &HTTP_CREDENTIALS };
    let files = std::env::home_dir()
        .into_iter()
        .flat_map(move |home| names.iter().map(move |name| home.join(name)));
    let agent = std::env::var_os("SSH_AUTH_SOCK").filter(|_| ssh).map(PathBuf::from);
    files.chain(agent).filter_map(|path| path.canonicalize().ok())
}
