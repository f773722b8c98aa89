//! Starting a command under exactly what its call was granted.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use super::{
    Command, cleanup, confine::confine, environment::environment, hints::hints, path_scan::PathScan,
};
use crate::{
    Effects, Error, Files, Result,
    exec::{Launch, Process},
    net::HostFilter,
    policy::{Mode, Topic},
    store::Kind,
};

pub(crate) enum Launching {
    Started(Launched),
    /// The sandbox cannot do all that the command needs, and the call must ask to go on anyway.
    Wants(Effects),
}

pub(crate) struct Launched {
    pub(crate) process: Process,
    /// What the command can reach, if it is confined.
    pub(crate) view: Option<Arc<dyn SandboxReport>>,
}

/// What there is to say about where a command ran. Its methods may block.
pub(crate) trait SandboxReport: Send + Sync {
    /// Explains the parts of some output that the sandbox caused.
    fn hints(&self, output: &str) -> Vec<String>;

    /// To be called when every process has ended. It gives notes for the model.
    fn close(&self) -> Vec<String>;
}

/// A sandbox as it was when its command started.
pub(crate) struct View {
    pub(super) files: Files,
    pub(super) cwd: PathBuf,
    pub(super) roots: Vec<PathBuf>,
    pub(super) scan: PathScan,
    pub(super) host_filter: Arc<HostFilter>,
}

impl SandboxReport for View {
    fn hints(&self, output: &str) -> Vec<String> {
        hints(self, output)
    }

    fn close(&self) -> Vec<String> {
        cleanup::settle(self)
    }
}

/// `script` is what the shell is given, which may have more in it than the command's own line.
pub(crate) fn launch(
    files: &Files,
    command: &Command,
    script: &str,
    has_input: bool,
    merges_output: bool,
) -> Result<Launching> {
    let workspace = &files.evaluator.paths;
    let configured = command.configured > 0;
    let confined = is_confined(files, command);
    let cwd = working_directory(files, command)?;
    let mut env = environment(&workspace.sandbox, !confined && !configured);
    env.extend(command.env.iter().map(|(name, value)| (name.into(), value.into())));
    let shell = workspace.sandbox.shell.as_deref().map_or("bash".into(), OsString::from);
    let arguments = match &command.words {
        Some(words) => words.iter().map(OsString::from).collect(),
        None => vec![shell, "-c".into(), script.into()],
    };

    let mut confinement = None;
    let mut view = None;
    let guarantees = if confined { workspace.executor.guarantees() } else { Default::default() };
    if guarantees.confines {
        let (own, seen) = confine(files, command, &cwd, &mut env)?;
        let enforced = (guarantees.hides || seen.scan.exceptions.is_empty())
            && (guarantees.routes || (!own.needs_network && own.expose.is_empty()));
        if !enforced && !files.grant.has(&command.run_effect(false)) {
            return Ok(Launching::Wants(Effects::none().with(command.run_effect(false))));
        }
        confinement = Some(own);
        view = Some(Arc::new(seen) as Arc<dyn SandboxReport>);
    }
    env.push(("PWD".into(), cwd.clone().into()));
    files.cancel.check()?;
    let launch = Launch {
        caller: files.caller.name.clone(),
        arguments,
        cwd,
        env,
        has_input,
        merges_output,
        confinement,
    };
    Ok(Launching::Started(Launched { process: workspace.executor.spawn(launch)?, view }))
}

fn is_confined(files: &Files, command: &Command) -> bool {
    command.sandboxed
        && (command.configured > 0 || files.evaluator.rules.mode() != Mode::Unrestricted)
}

impl Files {
    /// Whether the sandbox is sure to keep a command from changing the workspace.
    pub(crate) fn bars_commands(&self, command: &Command) -> bool {
        let rules = &self.evaluator.rules;
        rules.mode() == Mode::ReadOnly
            && rules.write.is_empty()
            && rules.default(Topic::Write).is_none()
            && is_confined(self, command)
            && self.evaluator.paths.guarantees().confines
    }
}

fn working_directory(files: &Files, command: &Command) -> Result<PathBuf> {
    let cwd = command
        .cwd
        .as_deref()
        .map_or_else(|| Ok(files.evaluator.cwd().to_owned()), |cwd| files.readable(cwd))?;
    if !files.mounts().find(&cwd).is_some_and(|mount| mount.on_disk) {
        return if command.configured > 0 && !command.sandboxed {
            Ok(std::env::current_dir()?)
        } else {
            Err(files
                .with_path(&cwd, Error::invalid("commands run only in a folder on this machine.")))
        };
    }
    match files.mounts().stat(&cwd)?.ok_or_else(|| files.missing(&cwd))?.kind() {
        Kind::Folder => Ok(cwd),
        _ => {
            Err(files
                .with_path(&cwd, Error::invalid("this is a file, and `cwd` must be a folder.")))
        }
    }
}
