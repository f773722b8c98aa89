//! Where a fetch or a push would go, and with whose credentials.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use bstr::ByteSlice;

use super::process::{TIMEOUT, current_branch, git_lines, run};
use crate::{Result, net::Endpoint};

/// Where git's credential helpers keep passwords, in the home folder.
const HTTP_CREDENTIALS: [&str; 6] = [
    ".git-credentials",
    ".config/git/credentials",
    ".netrc",
    ".config/gh",
    ".config/glab-cli",
    ".git-credential-cache",
];

/// One place that a remote leads to.
pub(crate) enum Remote {
    Folder(PathBuf),
    Server {
        endpoint: Endpoint,
        /// The real paths of those of the user's credentials that git may use there.
        credentials: Vec<PathBuf>,
    },
}

impl Remote {
    /// Where git would go from `cwd`. `name` is a remote, a URL or `--all`, and by default the
    /// current branch's remote.
    pub(crate) fn find(cwd: &Path, name: Option<&str>, push: bool) -> Result<Vec<Remote>> {
        let known = git_lines(cwd, &["remote"])?;
        let names = match name {
            Some("--all") => known.clone(),
            Some(name) => vec![name.to_owned()],
            None => Vec::from_iter(default_remote(cwd, &known, push)?),
        };
        let mut remotes = Vec::new();
        for name in &names {
            let urls = if push && known.contains(name) {
                git_lines(cwd, &["remote", "get-url", "--push", "--all", "--", name])?
            } else {
                git_lines(cwd, &["ls-remote", "--get-url", "--", name])?
            };
            for url in urls {
                remotes.push(Remote::at(cwd, &url)?);
            }
        }
        Ok(remotes)
    }

    fn at(cwd: &Path, url: &str) -> Result<Remote> {
        let (scheme, rest) = match (url.split_once("://"), url.split_once(':')) {
            (Some(("file", path)), _) => return Ok(Remote::Folder(cwd.join(path))),
            (Some(parts), _) => parts,
            (None, Some((host, _))) if !host.contains('/') => ("ssh", host),
            (None, _) => return Ok(Remote::Folder(cwd.join(url))),
        };
        let is_ssh = scheme.contains("ssh");
        let mut endpoint = Endpoint::parse(rest)?;
        if is_ssh {
            endpoint = resolve_ssh_alias(endpoint)?;
        }
        endpoint.port.get_or_insert(match scheme {
            "https" => 443,
            "http" => 80,
            "git" => 9418,
            _ => 22,
        });
        Ok(Remote::Server { endpoint, credentials: credentials(is_ssh) })
    }
}

fn default_remote(cwd: &Path, known: &[String], push: bool) -> Result<Option<String>> {
    let format =
        if push { "--format=%(push:remotename)" } else { "--format=%(upstream:remotename)" };
    if let Some(branch) = current_branch(cwd)?
        && let Some(own) = git_lines(cwd, &["for-each-ref", format, &branch])?.pop()
    {
        return Ok(Some(own));
    }
    Ok(known.iter().find(|name| *name == "origin").or(known.first()).cloned())
}

/// The host may be an alias in the user's SSH config.
fn resolve_ssh_alias(alias: Endpoint) -> Result<Endpoint> {
    if !alias.host.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        return Ok(alias);
    }
    let mut ssh = Command::new("ssh");
    ssh.args(["-G", "--", &alias.host]);
    let config = run(ssh, Vec::new(), TIMEOUT)?;
    let value = |key: &str| {
        config.lines().find_map(|line| line.strip_prefix(key.as_bytes())?.to_str().ok())
    };
    let real = value("hostname ").and_then(|host| Endpoint::parse(host).ok());
    Ok(Endpoint {
        port: alias.port.or(value("port ").and_then(|port| port.parse().ok())),
        host: real.map_or(alias.host, |real| real.host),
    })
}

/// The user's credentials that exist, for one kind of remote.
fn credentials(is_ssh: bool) -> Vec<PathBuf> {
    let names: &[&str] = if is_ssh { &[".ssh"] } else { &HTTP_CREDENTIALS };
    let mut paths = Vec::new();
    if let Some(home) = std::env::home_dir() {
        paths.extend(names.iter().map(|name| home.join(name)));
    }
    if is_ssh && let Some(agent) = std::env::var_os("SSH_AUTH_SOCK") {
        paths.push(agent.into());
    }
    paths.iter().filter_map(|path| path.canonicalize().ok()).collect()
}
