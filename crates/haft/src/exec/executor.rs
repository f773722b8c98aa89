//! The [`Executor`] trait: what is to be started, what it may reach, and the process that results.

use std::{
    ffi::OsString,
    fs::File,
    io::{Read, Write},
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use serde::{Deserialize, Serialize};

use super::{Gate, HostFilter, Monitor, Reach};
use crate::{
    Error, Limits, Result,
    journal::Recording,
    policy::machine::{Links, Store, Toolchains},
    store::PrivateFolders,
};

/// Something that starts programs.
///
/// The runtime asks what it can enforce, and has a person approve any command that needs more.
/// One that confines commands itself says so in its [`Guarantees`], and obeys each [`Confinement`].
///
/// ```
/// use std::io::Cursor;
/// use haft::exec::{Executor, Exit, Guarantees, Handle, Launch, Process};
/// use haft::{Call, Result, Runtime, policy::Mode};
///
/// /// Starts nothing, and prints what it would have started.
/// struct DryRun;
///
/// impl Executor for DryRun {
///     fn guarantees(&self) -> Guarantees {
///         Guarantees::default()
///     }
///
///     fn spawn(&self, launch: Launch) -> Result<Process> {
///         let said = format!("would run {:?} in {:?}", launch.arguments(), launch.cwd());
///         Ok(Process::new(DryRun, Cursor::new(said)))
///     }
/// }
///
/// impl Handle for DryRun {
///     fn wait(&self) -> Exit {
///         Exit::new(0)
///     }
///
///     fn kill(&self) {}
/// }
///
/// # #[tokio::main]
/// # async fn main() -> Result<()> {
/// let builder = Runtime::builder().workspace(".").tool(haft::tools::bash()).executor(DryRun);
/// let runtime = builder.mode(Mode::Unrestricted).build()?;
/// assert!(runtime.call(Call::new("bash", "make")).await.text().starts_with("would run"));
/// # Ok(()) }
/// ```
pub trait Executor: Send + Sync + 'static {
    /// What holds for a launch that has a [`Confinement`].
    fn guarantees(&self) -> Guarantees;

    /// Starts a program. It runs on a thread where it may block.
    fn spawn(&self, launch: Launch) -> Result<Process>;

    /// Drops whatever it keeps for a caller.
    fn forget(&self, caller: &str) {
        let _ = caller;
    }
}

/// What an [`Executor`] can enforce. By default, nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Guarantees {
    /// A command reads and writes only the folders that it is granted, and has no other network.
    pub confines: bool,
    /// Paths within a granted folder can be hidden or made read-only.
    pub hides: bool,
    /// Commands have a loopback of their own, and reach allowed hosts through a proxy.
    pub routes: bool,
    /// No process outlives its command, whatever it does.
    pub reaps: bool,
    /// Why any of these is missing.
    pub reason: Option<String>,
    /// What this machine keeps it from doing, each with its cause and its remedy.
    pub gaps: Vec<String>,
    /// Only haft's own sandbox can do this, so no other executor can claim it.
    pub(crate) listens: bool,
    /// Whether commands' servers are on this machine's loopback, although it `routes`.
    pub(crate) shares_loopback: bool,
    /// Whether commands get the caller's own `/tmp`, and its layer over the package stores.
    pub(crate) has_private_folders: bool,
}

impl Guarantees {
    /// Whether each change that a confined command makes is heard of beforehand, so that undo has
    /// just what it did. If not, haft compares the workspace before and after.
    pub fn listens(&self) -> bool {
        self.confines && self.listens
    }
}

/// A program to start.
pub struct Launch {
    pub(crate) caller: Arc<str>,
    pub(crate) arguments: Vec<OsString>,
    pub(crate) cwd: PathBuf,
    pub(crate) env: Vec<(OsString, OsString)>,
    pub(crate) has_input: bool,
    pub(crate) has_terminal: bool,
    pub(crate) merges_output: bool,
    pub(crate) confinement: Option<Confinement>,
    /// What is to be told of each change to a file, before it is made.
    #[allow(dead_code, reason = "for the Linux sandbox")]
    pub(crate) recording: Option<Arc<Recording>>,
    pub(crate) limits: Arc<Limits>,
}

opaque!(Launch);

impl Launch {
    /// Who it runs for. One caller's commands share a temporary folder and a loopback.
    pub fn caller(&self) -> &str {
        &self.caller
    }

    /// The program, and then its arguments.
    pub fn arguments(&self) -> &[OsString] {
        &self.arguments
    }

    /// The working directory.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// The whole environment. Of two entries with one name, the later counts.
    pub fn env(&self) -> &[(OsString, OsString)] {
        &self.env
    }

    /// Whether it needs a standard input. If not, that is empty.
    pub fn has_input(&self) -> bool {
        self.has_input
    }

    /// Whether its three streams are to be a terminal, of 40 rows and 160 columns.
    pub fn has_terminal(&self) -> bool {
        self.has_terminal
    }

    /// Whether standard error goes to standard output.
    pub fn merges_output(&self) -> bool {
        self.merges_output
    }

    /// The limits of its call, such as [`command_memory_bytes`](Limits::command_memory_bytes).
    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// What it may reach, unless it is to run unconfined.
    pub fn confinement(&self) -> Option<&Confinement> {
        self.confinement.as_ref()
    }
}

/// All that a command may reach.
#[allow(dead_code, reason = "for the Linux sandbox")]
pub struct Confinement {
    pub(crate) paths: Vec<(PathBuf, Reach)>,
    /// The same less the exceptions within the workspace, which the `gate` decides by name.
    pub(crate) grants: Vec<(PathBuf, Reach)>,
    pub(crate) links: Links,
    pub(crate) gate: Option<Arc<Gate>>,
    /// Folders that must not be renamed, since rules about what is in them go by path.
    pub(crate) pinned: Vec<PathBuf>,
    pub(crate) private: Option<Arc<PrivateFolders>>,
    /// The stores that it has under the caller's layer, unless it has no layer.
    pub(crate) stores: Option<(Vec<Store>, Arc<Toolchains>)>,
    /// What git should ignore, because it is hidden.
    pub(crate) git_excludes: Option<Vec<u8>>,
    pub(crate) host_filter: Arc<HostFilter>,
    /// Ports of the host's loopback to let in, and ports of the sandbox's to publish.
    pub(crate) forward: Vec<u16>,
    pub(crate) expose: Vec<u16>,
    /// Whether it was granted a network by name, and so needs one even where there is no proxy.
    pub(crate) needs_network: bool,
    /// Whether a rule hides a folder. If that looked empty, git would take its files for deleted.
    pub(crate) hides_folders: bool,
}

opaque!(Confinement);

impl Confinement {
    /// Real paths, each after any that holds it. The deepest that holds a file decides, and a file
    /// that none holds is out of reach.
    pub fn paths(&self) -> impl Iterator<Item = (&Path, Reach)> {
        self.paths.iter().map(|(path, reach)| (path.as_path(), *reach))
    }
}

/// A program that has started.
pub struct Process {
    pub(crate) input: Option<Box<dyn Write + Send>>,
    pub(crate) output: Box<dyn Read + Send>,
    pub(crate) errors: Option<Box<dyn Read + Send>>,
    pub(crate) handle: Arc<dyn Handle>,
    pub(crate) monitor: Option<Arc<dyn Monitor>>,
    /// What `input` and `output` are, if they are pipes, for use without a thread.
    #[allow(dead_code, reason = "for the MCP client")]
    pub(crate) pipes: Option<(Weak<File>, Weak<File>)>,
}

opaque!(Process);

impl Process {
    /// A process with this standard output.
    pub fn new(handle: impl Handle, output: impl Read + Send + 'static) -> Process {
        Process::sharing(Arc::new(handle), output)
    }

    /// Has its output wait until the credentials that it may show are known.
    pub(crate) fn surveyed(self, files: &crate::Files) -> Process {
        let errors = self.errors.map(|errors| files.surveyed(errors));
        Process { output: files.surveyed(self.output), errors, ..self }
    }

    pub(crate) fn sharing(handle: Arc<dyn Handle>, output: impl Read + Send + 'static) -> Process {
        let output = Box::new(output);
        Process { input: None, output, errors: None, handle, monitor: None, pipes: None }
    }

    /// Sets its standard input.
    pub fn with_input(mut self, input: impl Write + Send + 'static) -> Process {
        self.input = Some(Box::new(input));
        self
    }

    /// Sets its standard error.
    pub fn with_errors(mut self, errors: impl Read + Send + 'static) -> Process {
        self.errors = Some(Box::new(errors));
        self
    }
}

/// Control over a [`Process`] and all that it starts. Its methods may block.
pub trait Handle: Send + Sync + 'static {
    /// Waits for the first process to end. It is called once.
    fn wait(&self) -> Exit;

    /// Waits until no process is left. It is called once, after [`wait`](Handle::wait).
    fn wait_all(&self) {}

    /// Ends every process soon, and returns at once.
    fn kill(&self);

    /// Why the executor has stopped it, if it has, as for a limit. The call then fails with this.
    fn failure(&self) -> Option<Error> {
        None
    }
}

/// How the first process of a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exit {
    pub(crate) code: i32,
    pub(crate) lingering: bool,
}

impl Exit {
    /// An exit code, which for a signal is 128 and its number, as in a shell.
    pub fn new(code: i32) -> Exit {
        Exit { code, lingering: false }
    }

    /// Says that processes which it started are still running.
    pub fn lingering(self) -> Exit {
        Exit { lingering: true, ..self }
    }

    pub(super) fn of(status: std::process::ExitStatus) -> Exit {
        use std::os::unix::process::ExitStatusExt;

        Exit::new(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1))
    }
}
