//! The MCP servers that the configuration names. They start only for a command that needs them.

use std::{io, path::PathBuf, sync::OnceLock, time::Duration};

use haft::{
    Runtime,
    mcp::client::{Client, ProcessPolicy, Status, Upstream},
};

use crate::{Failure, Result, show, usage};

/// How long a server of ours waits for the others, since its own client will not wait for ever.
const STARTUP_WAIT: Duration = Duration::from_secs(10);

/// The one client of this process, which all of its runtimes share.
pub(crate) struct Imports {
    files: Vec<PathBuf>,
    client: OnceLock<Client>,
}

impl Imports {
    pub(crate) fn new(files: Vec<PathBuf>) -> Imports {
        Imports { files, client: OnceLock::new() }
    }

    /// The client for the servers of the config file and of `--mcp-config`.
    pub(crate) fn client(&self, configured: Vec<Upstream>) -> Result<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        // Naming a file is the permission to run what it names.
        let mut builder =
            Client::builder().processes(ProcessPolicy::allow_all()).servers(configured);
        for file in &self.files {
            builder = builder.servers(Upstream::load(file).map_err(usage)?);
        }
        let client = builder.build().map_err(usage)?;
        Ok(self.client.get_or_init(|| client))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.client.get().is_none_or(|client| client.status().is_empty())
    }

    fn confined(&self, runtime: &Runtime) -> Option<&Client> {
        self.client.get().inspect(|client| client.confine_to(runtime))
    }

    /// Starts every server, and waits for each. Sandboxed ones get the reach of `runtime`.
    pub(crate) async fn start(&self, runtime: &Runtime) -> Vec<Status> {
        let Some(client) = self.confined(runtime) else { return Vec::new() };
        client.start().await;
        client.status()
    }

    /// Starts every server, but leaves a slow one to join later.
    pub(crate) async fn start_briefly(&self, runtime: &Runtime) {
        _ = tokio::time::timeout(STARTUP_WAIT, self.start(runtime)).await;
        self.warn();
    }

    /// Starts what a call to `tool` needs, which for one of the runtime's own is nothing.
    pub(crate) async fn start_for(&self, runtime: &Runtime, tool: &str) -> Result {
        let Some(client) = self.confined(runtime).filter(|_| runtime.tool(tool).is_none()) else {
            return Ok(());
        };
        client.start_for(tool).await;
        match client.status().into_iter().find_map(|status| status.problem) {
            Some(problem) if runtime.tool(tool).is_none() => Err(Failure::from(problem)),
            _ => Ok(()),
        }
    }

    /// Says on standard error what could not be imported.
    pub(crate) fn warn(&self) {
        for problem in self.client.get().into_iter().flat_map(Client::status).flat_map(problems) {
            _ = show(io::stderr(), &format!("haft: {problem}"));
        }
    }

    /// Says which servers would let one caller reach the files of another.
    pub(crate) fn warn_of_sharing(&self) {
        let servers = self.client.get().into_iter().flat_map(Client::status);
        for Status { name, .. } in servers.filter(|it| it.is_local && !it.is_sandboxed) {
            let warning = format!(
                "haft: warning: every caller shares the MCP server `{name}`, which can reach all \
                 their roots and the config file. Set `sandbox = true`, or deny `tool({name})`."
            );
            _ = show(io::stderr(), &warning);
        }
    }

    pub(crate) async fn shutdown(&self) {
        if let Some(client) = self.client.get() {
            client.shutdown().await;
        }
    }
}

fn problems(status: Status) -> Vec<String> {
    let name = &status.name;
    let set_aside = status.set_aside.iter();
    let set_aside = set_aside.map(|why| format!("A tool of `{name}` is set aside. {why}"));
    status.problem.iter().map(ToString::to_string).chain(set_aside).collect()
}

/// A server's line in `haft doctor`.
pub(crate) fn summary(status: &Status) -> String {
    let Status { name, place, .. } = status;
    let kind = match (status.is_local, status.is_sandboxed) {
        (false, _) => "remote",
        (true, false) => "local",
        (true, true) => "sandboxed",
    };
    let state = match (&status.revision, status.tools.len()) {
        (None, _) => "not connected".to_owned(),
        (Some(revision), 1) => format!("1 tool, revision {revision}"),
        (Some(revision), tools) => format!("{tools} tools, revision {revision}"),
    };
    let trust = if status.is_trusted { ", annotations trusted" } else { "" };
    format!("{name} ({kind}, {place}): {state}{trust}")
}

/// What `haft doctor` has to say about a server.
pub(crate) fn warnings(status: Status) -> Vec<String> {
    let name = &status.name;
    let unless = if status.is_local { ", unless it has `sandbox = true`" } else { "" };
    let blind = (!status.is_sandboxed).then(|| {
        format!(
            "Path and host rules cannot see inside the MCP server `{name}`{unless}. \
             Rules such as `tool({name}__*)` do apply."
        )
    });
    blind.into_iter().chain(problems(status)).collect()
}
