//! The environment variables that a command gets.

use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

use super::Settings;
use crate::{
    call::{path::within, secrets::without_credentials},
    policy::machine::{Environment, value},
};

/// What says who the user is and where their tools are.
const KEPT: &str = "PATH HOME USER LOGNAME LANG LANGUAGE TZ EMAIL \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL \
    GIT_SSL_CAINFO SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME \
    AR CC CFLAGS CPATH CPPFLAGS CXX CXXFLAGS LDFLAGS LD_LIBRARY_PATH LIBRARY_PATH MAKEFLAGS \
    DJANGO_SETTINGS_MODULE FLASK_APP RACK_ENV RAILS_ENV \
    CLASSPATH M2_HOME PKG_CONFIG_PATH VIRTUAL_ENV WORKON_HOME \
    GOBIN GOCACHE GOENV GOFLAGS GOINSECURE GOMODCACHE GONOPROXY GONOSUMDB GOPATH GOPRIVATE GOPROXY \
    GOROOT GOSUMDB GOTOOLCHAIN";

/// How the names of the variables of toolchains begin. Nothing else of ours is passed on.
const KEPT_FAMILIES: &str = "LC_ ASDF_ BUN_ BUNDLE_ CARGO_ CCACHE_ CGO_ CMAKE_ CONDA_ COREPACK_ DENO_ \
    DOTNET_ FNM_ GEM_ GRADLE_ JAVA_ MAVEN_ MISE_ NODE_ NPM_CONFIG_ NVM_ PDM_ PIP_ PIPX_ PNPM_ POETRY_ \
    PRE_COMMIT_ PYENV_ PYTHON RBENV_ RUST SDKMAN_ UV_ VOLTA_ YARN_";

/// One of those is left out if its name has one of these in it: it is a secret, it is about a proxy,
/// of which the sandbox has its own, or it tells of whatever has started haft.
const LEFT_OUT: &str = "AUTH CREDENTIAL KEY OTP PASS SECRET TOKEN PROXY CHANNEL_FD MANIFEST _PKG_";

/// So that nothing waits for a person, or draws for one.
const UNATTENDED: [(&str, &str); 13] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("NODE_REPL_HISTORY", ""),
    ("PYTHON_HISTORY", "/dev/null"),
    ("PYTHONUNBUFFERED", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
];

/// Where a project has programs of its own.
const PROJECT_PROGRAMS: [&str; 3] = [".venv/bin", "venv/bin", "node_modules/.bin"];

pub(crate) fn environment(settings: &Settings, inherit_all: bool) -> Environment {
    let mut env = vec![("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())];
    for (name, value) in std::env::vars_os() {
        let value = if inherit_all { Some(value) } else { passed_on(&name, value) };
        env.extend(value.map(|value| (name, value)));
    }
    env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    env.extend(settings.env.iter().filter_map(|(name, value)| {
        Some((name.into(), value.as_ref().map(OsString::from).or_else(|| std::env::var_os(name))?))
    }));
    env
}

/// The names of our variables that `env` lacks, but for those that the sandbox or a shell sets itself.
pub(super) fn left_out_of(env: &Environment) -> Vec<String> {
    let names = std::env::vars_os().filter(|(name, _)| !env.iter().any(|(own, _)| own == name));
    let is_replaced =
        |name: &str| ["SHELL", "TMPDIR"].contains(&name) || name.to_uppercase().ends_with("_PROXY");
    names.filter_map(|(name, _)| name.into_string().ok()).filter(|it| !is_replaced(it)).collect()
}

/// What a sandboxed command gets of one of our variables.
fn passed_on(name: &OsStr, value: OsString) -> Option<OsString> {
    let name = name.to_str()?;
    let upper = name.to_ascii_uppercase();
    let is_of_a_family = || {
        KEPT_FAMILIES.split(' ').any(|start| upper.starts_with(start))
            && !LEFT_OUT.split(' ').any(|word| upper.contains(word))
    };
    if !KEPT.split(' ').any(|kept| kept == name) && !is_of_a_family() {
        return None;
    }
    // A mirror's address, or a list of options, can have a password in it.
    let text = value.to_str().filter(|text| text.contains("://") || text.contains('='));
    Some(text.and_then(without_credentials).map_or(value.clone(), OsString::from))
}

/// Puts the project's own programs last on the path: those of `cwd`, and of each folder from there up
/// to `root`.
pub(super) fn add_project_programs(env: &mut Environment, cwd: &Path, root: &Path) {
    let folders = cwd.ancestors().take_while(|folder| within(root, folder));
    let own = folders.flat_map(|folder| PROJECT_PROGRAMS.map(|name| folder.join(name)));
    let given = value(env, "PATH").into_iter().flat_map(std::env::split_paths);
    // It fails if a folder has a colon in its name, and then cannot be on any path.
    if let Ok(path) = std::env::join_paths(given.chain(own)) {
        env.push(("PATH".into(), path));
    }
}
