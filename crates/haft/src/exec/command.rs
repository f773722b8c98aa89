//! What a tool asks to have run.

use std::{path::PathBuf, time::Duration};

use crate::{Effect, Effects, Error, Result, call::GitNeed, net::Endpoint, wording::size};

/// Linux takes no single argument of more than 128 KiB.
const MAX_LINE: usize = 120 << 10;

/// How many paths, hosts and ports one command may ask for.
const MAX_GRANTS: usize = 100;

/// Has bash report the exit code of each stage of its last pipeline, on what was standard error.
const REPORT_STAGES: &str =
    r#"exec 63>&2 2>&1; trap '{ echo "stages ${PIPESTATUS[*]}" >&63; } 2>/dev/null' EXIT; "#;

/// What that report begins with.
pub(super) const STAGES_MARK: &str = "stages ";

/// A command, and how its streams are to be connected.
#[derive(Clone)]
pub(crate) struct Invocation {
    pub(crate) command: Command,
    /// Whether it needs a standard input. If not, that is empty.
    pub(crate) has_input: bool,
    /// Whether standard error goes to standard output.
    pub(crate) merges_output: bool,
    /// Whether bash joins the two itself, and keeps the other stream for its pipeline's exit codes.
    pub(crate) reports_stages: bool,
}

impl Invocation {
    /// For a program that is talked to, so that its standard error has to be kept apart.
    pub(crate) fn with_streams_apart(command: Command, has_input: bool) -> Invocation {
        Invocation { command, has_input, merges_output: false, reports_stages: false }
    }

    /// What the shell is given.
    pub(super) fn script(&self) -> String {
        let prelude = if self.reports_stages { REPORT_STAGES } else { "" };
        format!("{prelude}{}", self.command.line)
    }
}

/// A command for [`Cx::run`](crate::Cx::run).
///
/// ```
/// use haft::{Command, Cx, Output};
///
/// /// Downloads the project's dependencies.
/// #[haft::tool(effects = none)]
/// async fn install(cx: &Cx) -> haft::Result<Output> {
///     let command = Command::new(["make", "deps"]).allow_host("example.com").allow_write("~/deps");
///     cx.request(command.effects()?).await?;
///     cx.run(&command).await
/// }
/// ```
///
/// ```
/// use haft::{Command, Cx, Output, Result};
///
/// /// Counts the lines of code.
/// #[haft::tool]
/// async fn count_code(cx: &Cx, folder: String) -> Result<Output> {
///     cx.run(&Command::new(["tokei", "--", &folder])).await
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Command {
    /// As a shell would be given it, which is how rules and reviewers see it.
    pub(crate) line: String,
    /// The program and its arguments, if no shell is to run.
    pub(crate) words: Option<Vec<String>>,
    pub(crate) cwd: Option<PathBuf>,
    pub(crate) timeout: Option<Duration>,
    /// Variables beyond those that every command gets. Only the host sets them.
    pub(crate) env: Vec<(String, String)>,
    /// The paths, hosts and published ports that it asks for.
    pub(crate) reads: Vec<PathBuf>,
    pub(crate) writes: Vec<PathBuf>,
    pub(crate) hosts: Vec<String>,
    pub(crate) ports: Vec<u16>,
    /// The remote that it fetches from or pushes to, if it is such a git command.
    pub(crate) remote: Option<GitNeed>,
    pub(crate) sandboxed: bool,
    /// How many of the words the host chose, and not the model.
    pub(crate) configured: usize,
    /// Whether it is a job from the start.
    pub(crate) background: bool,
    /// Whether it becomes one if it runs for longer than the client would wait.
    pub(crate) may_outlast_its_call: bool,
    pub(crate) has_terminal: bool,
}

impl Command {
    /// A line for the shell.
    pub fn shell(line: impl Into<String>) -> Command {
        Command {
            line: line.into(),
            words: None,
            cwd: None,
            timeout: None,
            env: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            hosts: Vec::new(),
            ports: Vec::new(),
            remote: None,
            sandboxed: true,
            configured: 0,
            background: false,
            may_outlast_its_call: false,
            has_terminal: false,
        }
    }

    /// A program and its arguments, which no shell interprets.
    pub fn new(words: impl IntoIterator<Item: Into<String>>) -> Command {
        let words: Vec<String> = words.into_iter().map(Into::into).collect();
        Command {
            words: Some(words.clone()),
            ..Command::shell(haft_shell::Simple::from_words(&words).text())
        }
    }

    /// Sets the working directory.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Command {
        self.cwd = Some(folder.into());
        self
    }

    /// Stops it after this long. Unlike with the call's own time limit, its output is kept.
    pub fn timeout(mut self, timeout: Duration) -> Command {
        self.timeout = Some(timeout);
        self
    }

    /// Asks for it to be able to read a secret file, or a path outside the workspace.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Command {
        self.reads.push(path.into());
        self
    }

    /// Asks for it to be able to write a path and all that is below it.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Command {
        self.writes.push(path.into());
        self
    }

    /// Asks for it to be able to reach `HOST` or `HOST:PORT`.
    pub fn allow_host(mut self, host: impl Into<String>) -> Command {
        self.hosts.push(host.into());
        self
    }

    /// What a tool that runs it should declare.
    pub fn effects(&self) -> Result<Effects> {
        self.check()?;
        let mut effects = Effects::none();
        if let Some(cwd) = &self.cwd {
            effects = effects.read(cwd);
        }
        effects = effects.with(self.run_effect(self.sandboxed));
        if !self.sandboxed {
            return Ok(effects);
        }
        let cwd = self.cwd.clone().unwrap_or(".".into());
        // Some commands cannot work without a grant, so they ask for it at once.
        let mut commands = Vec::new();
        if (self.line.contains("git") || self.line.contains("rm"))
            && let Ok(script) = haft_shell::parse(&self.line)
        {
            commands = script.commands;
        }
        let repositories =
            commands.iter().filter_map(haft_shell::Simple::removes_git).map(|path| cwd.join(path));
        for path in self.writes.iter().cloned().chain(repositories) {
            effects = effects.with(Effect::SandboxWrite { path });
        }
        effects =
            effects.with_all(self.reads.iter().cloned().map(|path| Effect::SandboxRead { path }));
        // Which config a later command means is not known. The sandbox will name it, if need be.
        let mut here = commands.iter().take_while(|it| !it.leaves_the_repository());
        let config = here.any(haft_shell::Simple::writes_git_config).then_some(GitNeed::Config);
        for need in self.remote.iter().cloned().chain(config) {
            effects = effects.with(Effect::Git { cwd: cwd.clone(), need });
        }
        for host in &self.hosts {
            let Endpoint { host, port } = Endpoint::parse(host)?;
            if host == Endpoint::LOCALHOST && port.is_none() {
                return Err(Error::invalid(
                    "Give the port of the host's server, as in `localhost:5432`.",
                ));
            }
            effects = effects.with(Effect::Net { host, port });
        }
        Ok(effects.with_all(self.ports.iter().map(|&port| Effect::Expose { port })))
    }

    pub(crate) fn run_effect(&self, sandboxed: bool) -> Effect {
        let configured = self.configured > 0 && sandboxed == self.sandboxed;
        Effect::Run { command: self.line.clone(), sandboxed, configured }
    }

    fn check(&self) -> Result<()> {
        if self.line.trim().is_empty() {
            Err(Error::invalid("The command is empty."))
        } else if self.line.contains('\0')
            || self.words.iter().flatten().any(|word| word.contains('\0'))
        {
            Err(Error::invalid("The command contains a NUL character."))
        } else if self.line.len() > MAX_LINE {
            Err(Error::limit(format!(
                "A command can be {} long. Put the text in a file with write.",
                size(MAX_LINE)
            )))
        } else if self.reads.len() + self.writes.len() + self.hosts.len() + self.ports.len()
            > MAX_GRANTS
        {
            Err(Error::limit(format!("A command can ask for {MAX_GRANTS} paths, hosts and ports.")))
        } else {
            Ok(())
        }
    }
}
