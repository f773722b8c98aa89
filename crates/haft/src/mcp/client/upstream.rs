use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use futures_util::future::BoxFuture;

use super::{lookup::find_program, oauth::OAuth};
use crate::Result;

const FILESYSTEM_PROGRAM: &str = "mcp-server-filesystem";
const FILESYSTEM_PACKAGE: &str = "@modelcontextprotocol/server-filesystem@2026.8.31";

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// The timeout of a server that `npx` may have to download first.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) type FreshHeaders =
    dyn Fn() -> BoxFuture<'static, Result<Vec<(String, String)>>> + Send + Sync;

/// An MCP server to import tools from.
///
/// ```
/// use haft::mcp::client::Upstream;
///
/// let notes = Upstream::local("notes", ["python3", "notes.py"]).with_env("NOTES", "/srv/notes");
/// let docs = Upstream::remote("docs", "https://example.com/mcp").exclude(["delete_*"]);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Upstream {
    pub(super) name: String,
    pub(super) place: Place,
    pub(super) env: Vec<(String, String)>,
    pub(super) cwd: Option<PathBuf>,
    pub(super) sandboxed: bool,
    pub(super) headers: Vec<(String, String)>,
    pub(super) fresh_headers: Option<Arc<FreshHeaders>>,
    pub(super) oauth: Option<OAuth>,
    pub(super) timeout: Duration,
    pub(super) include: Option<Vec<String>>,
    pub(super) exclude: Vec<String>,
    pub(super) trusted: bool,
    pub(super) legacy: bool,
    /// The file that it was read from.
    pub(crate) file: Option<PathBuf>,
}

#[derive(Clone)]
pub(super) enum Place {
    Command(Vec<String>),
    Url(String),
}

impl Upstream {
    fn new(name: String, place: Place) -> Upstream {
        Upstream {
            name,
            place,
            env: Vec::new(),
            cwd: None,
            sandboxed: false,
            headers: Vec::new(),
            fresh_headers: None,
            oauth: None,
            timeout: DEFAULT_TIMEOUT,
            include: None,
            exclude: Vec::new(),
            trusted: false,
            legacy: false,
            file: None,
        }
    }

    /// A server on standard input and output: a program and its arguments. It starts only if the
    /// [process policy](super::ProcessPolicy) allows that.
    pub fn local(
        name: impl Into<String>,
        command: impl IntoIterator<Item: Into<String>>,
    ) -> Upstream {
        Upstream::new(name.into(), Place::Command(command.into_iter().map(Into::into).collect()))
    }

    /// A server on Streamable HTTP.
    pub fn remote(name: impl Into<String>, url: impl Into<String>) -> Upstream {
        Upstream::new(name.into(), Place::Url(url.into()))
    }

    /// The reference filesystem server on `folder`, named `filesystem`. It is
    /// `mcp-server-filesystem` if that is on the `PATH`, and otherwise `npx` fetches it.
    pub fn filesystem(folder: impl AsRef<Path>) -> Upstream {
        let folder = crate::call::path::real(folder.as_ref());
        let folder = folder.to_string_lossy();
        match find_program(FILESYSTEM_PROGRAM, None, None) {
            Ok(_) => Upstream::local("filesystem", [FILESYSTEM_PROGRAM, &folder]),
            // In a project's folder, npx would prefer that project's packages and settings.
            Err(_) => Upstream::local("filesystem", ["npx", "--yes", FILESYSTEM_PACKAGE, &folder])
                .with_cwd("/")
                .with_timeout(DOWNLOAD_TIMEOUT),
        }
    }

    /// The name, as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds a variable to a local server's environment, which otherwise has only what a sandboxed
    /// command gets: `PATH`, `HOME`, the locale and the places of toolchains.
    pub fn with_env(mut self, name: impl Into<String>, value: impl Into<String>) -> Upstream {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Sets a local server's working directory. By default it is ours, or for a sandboxed server,
    /// the workspace.
    pub fn with_cwd(mut self, folder: impl Into<PathBuf>) -> Upstream {
        self.cwd = Some(folder.into());
        self
    }

    /// Runs a local server in the sandbox, or not at all: see
    /// [`Client::confine_to`](super::Client::confine_to).
    pub fn sandboxed(mut self) -> Upstream {
        self.sandboxed = true;
        self
    }

    /// Adds a header to every request to a remote server.
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Upstream {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Has `headers` called before every request to a remote server, as a token that expires
    /// needs. They replace fixed headers of the same names. If it fails, nothing is sent.
    pub fn with_fresh_headers<F>(
        mut self,
        headers: impl Fn() -> F + Send + Sync + 'static,
    ) -> Upstream
    where
        F: Future<Output = Result<Vec<(String, String)>>> + Send + 'static,
    {
        self.fresh_headers = Some(Arc::new(move || Box::pin(headers())));
        self
    }

    /// Sets how to [log in](super::Client::login) to a remote server.
    pub fn with_oauth(mut self, oauth: OAuth) -> Upstream {
        self.oauth = Some(oauth);
        self
    }

    /// Sets how long it may take to start and list its tools, and how long each call may take: 30
    /// seconds by default. Time spent waiting for a person does not count, and progress starts a
    /// call's time afresh, for up to an hour.
    pub fn with_timeout(mut self, timeout: Duration) -> Upstream {
        self.timeout = timeout;
        self
    }

    /// Imports only the tools that match these globs, by the server's own names for them.
    ///
    /// Letter case and the way of joining words do not count, unless a glob is a tool's exact name.
    /// One that matches no tool is [reported](super::Status::unmatched).
    pub fn include(mut self, globs: impl IntoIterator<Item: Into<String>>) -> Upstream {
        self.include.get_or_insert_default().extend(globs.into_iter().map(Into::into));
        self
    }

    /// Leaves out the tools that match these globs, which are read as for
    /// [`include`](Upstream::include).
    pub fn exclude(mut self, globs: impl IntoIterator<Item: Into<String>>) -> Upstream {
        self.exclude.extend(globs.into_iter().map(Into::into));
        self
    }

    /// Believes the server when it marks a tool as read-only or idempotent. A read-only tool then
    /// runs unasked in every mode, and beside other readers.
    pub fn trust_annotations(mut self) -> Upstream {
        self.trusted = true;
        self
    }

    /// Begins with `initialize`, without first asking whether the server speaks 2026-07-28.
    pub fn legacy(mut self) -> Upstream {
        self.legacy = true;
        self
    }
}

impl fmt::Debug for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Any of the rest can hold a key.
        f.debug_struct("Upstream").field("name", &self.name).finish_non_exhaustive()
    }
}
