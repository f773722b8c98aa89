//! The environment variables that a command gets.

use std::ffi::OsString;

use super::Settings;

/// What says who the user is and where their tools are. Nothing else of ours is passed on.
const KEPT: &str = "PATH HOME USER LOGNAME LANG LANGUAGE TZ EMAIL XDG_CONFIG_HOME \
    GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL \
    CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN JAVA_HOME GOROOT GOPATH GOTOOLCHAIN DOTNET_ROOT \
    VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT PYENV_VERSION NVM_DIR VOLTA_HOME CC CXX PKG_CONFIG_PATH \
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT";

/// So that nothing waits for a person, or draws for one.
const UNATTENDED: [(&str, &str); 11] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("PYTHONUNBUFFERED", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("npm_config_update_notifier", "false"),
];

pub(crate) fn environment(settings: &Settings, inherit_all: bool) -> Vec<(OsString, OsString)> {
    let is_kept = |name: &str| name.starts_with("LC_") || KEPT.split(' ').any(|kept| kept == name);
    let mut env = vec![("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into())];
    env.extend(
        std::env::vars_os().filter(|(name, _)| inherit_all || name.to_str().is_some_and(is_kept)),
    );
    env.extend(UNATTENDED.map(|(name, value)| (name.into(), value.into())));
    env.extend(settings.env.iter().filter_map(|(name, value)| {
        Some((name.into(), value.as_ref().map(OsString::from).or_else(|| std::env::var_os(name))?))
    }));
    env
}

pub(crate) fn value<'a>(env: &'a [(OsString, OsString)], name: &str) -> Option<&'a OsString> {
    env.iter()
        .rev()
        .find(|(own, _)| own == name)
        .map(|(_, value)| value)
        .filter(|value| !value.is_empty())
}
