//! Starting a local server: in the sandbox or not, but always under a supervisor.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use super::{ProcessPolicy, Upstream, processes};
use crate::{
    Command, Error, Files, Result,
    call::path,
    exec::{self, Invocation, Launch, Launched, Launching, Settings, environment::environment},
    policy::Evaluator,
};

/// The variable that tells a haft which servers it is running inside.
const LINEAGE: &str = "HAFT_MCP_LINEAGE";

/// What starts the local servers of one client.
pub(super) struct Launcher {
    pub(super) policy: ProcessPolicy,
    /// What each sandboxed server may reach, and what confines it, by its name.
    pub(super) sandbox: OnceLock<HashMap<String, (Files, Arc<exec::Launcher>)>>,
}

impl Launcher {
    /// It blocks.
    pub(super) fn launch(
        &self,
        name: &str,
        server: &Upstream,
        command: &[String],
    ) -> Result<Launched> {
        // Again, since the name may lead to another file by now.
        self.policy.check(server, command)?;
        let server = &server.clone().with_env(LINEAGE, lineage(name, command)?);
        let mut words = command.to_vec();
        words[0] = processes::program(server, command)?.to_string_lossy().into_owned();
        if server.sandboxed {
            return self.launch_confined(name, server, words);
        }
        let ours = std::env::current_dir()?;
        let cwd = path::absolute(&ours, server.cwd.as_deref().unwrap_or(&ours))?;
        if !cwd.is_dir() {
            return Err(Error::not_found(format!("its `cwd`, {}, is no folder.", cwd.display())));
        }
        let mut env = environment(&Settings::new(), false);
        env.extend(server.env.iter().map(|(name, value)| (name.into(), value.into())));
        // Even unconfined, this puts it under a supervisor that outlives us just to end it.
        let process = exec::default().spawn(Launch {
            caller: name.into(),
            arguments: words.into_iter().map(Into::into).collect(),
            cwd,
            env,
            has_input: true,
            has_terminal: false,
            merges_output: false,
            confinement: None,
            recording: None,
            limits: Arc::default(),
        })?;
        Ok(Launched { process, sandbox: None })
    }

    /// A sandboxed server has one reach. Through it, a runtime that has less would get more.
    pub(super) fn check_reach(&self, name: &str, caller: &Evaluator) -> Result<()> {
        let Some((own, _)) = self.sandbox.get().and_then(|all| all.get(name)) else {
            return Ok(());
        };
        let place = |evaluator: &Evaluator| evaluator.paths.mounts.identity(&evaluator.paths.cwd);
        if Arc::ptr_eq(&own.evaluator.paths, &caller.paths)
            || (place(&own.evaluator) == place(caller)
                && own.evaluator.rules.reaches_as_far_as(&caller.rules))
        {
            return Ok(());
        }
        Err(Error::denied(format!(
            "The MCP server `{name}` runs in the sandbox of a caller with another root, mode or \
             path and host rules. The user has to serve this caller from a haft of its own."
        )))
    }

    fn launch_confined(
        &self,
        name: &str,
        server: &Upstream,
        words: Vec<String>,
    ) -> Result<Launched> {
        let (files, launcher) =
            self.sandbox.get().and_then(|all| all.get(name)).ok_or_else(|| {
                Error::invalid("it is sandboxed, so call `Client::confine_to` before it starts.")
            })?;
        let guarantees = launcher.executor.guarantees();
        let command = Command {
            env: server.env.clone(),
            cwd: server.cwd.clone(),
            configured: words.len(),
            ..Command::new(words)
        };
        let invocation = Invocation::with_streams_apart(command, true);
        match guarantees
            .confines
            .then(|| launcher.launch(files, &invocation, &Default::default(), None))
            .transpose()?
        {
            Some(Launching::Started(launched)) => Ok(launched),
            _ => Err(Error::denied(format!(
                "it is to run in the sandbox, but {}. See `haft doctor`.",
                guarantees.reason.as_deref().unwrap_or("that is incomplete here")
            ))),
        }
    }
}

/// The lineage to give a server. A file that names haft among its servers, and is then given to
/// that haft, would otherwise start processes without end.
fn lineage(name: &str, command: &[String]) -> Result<String> {
    let digest = blake3::hash(format!("{name} {command:?}").as_bytes()).to_hex();
    let own = &digest[..16];
    let above = std::env::var(LINEAGE).unwrap_or_default();
    if above.contains(own) {
        return Err(Error::invalid("it is this very haft. Take it out of the file."));
    }
    Ok(format!("{above}/{own}"))
}
