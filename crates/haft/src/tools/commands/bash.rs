use std::num::NonZero;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Command, Cx, Effects, Output, Result, Spec, Tool};

pub(super) struct Bash;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Args {
    command: String,
    /// By default, the working directory.
    cwd: Option<String>,
    /// In seconds: 120 by default, and none in the background.
    timeout: Option<f64>,
    /// Return at once with a job, for a server or a watcher.
    #[serde(default)]
    background: bool,
    /// Give it a terminal, for a REPL, a debugger or a prompt.
    #[serde(default)]
    tty: bool,
    #[serde(flatten)]
    wider: super::Wider,
    /// Ask to publish these ports on the user's localhost.
    expose: Option<Vec<NonZero<u16>>>,
    /// Ask to run with no sandbox. A last resort.
    #[serde(default)]
    unsandboxed: bool,
    /// Other agents' shells want a caption.
    #[serde(rename = "description")]
    _description: Option<String>,
}

impl Args {
    fn command(&self) -> Result<Command> {
        let timeout = self.timeout.or((!self.background).then_some(120.0));
        let command = Command {
            timeout: timeout.map(super::seconds).transpose()?,
            background: self.background,
            has_terminal: self.tty,
            sandboxed: !self.unsandboxed,
            ports: self.expose.iter().flatten().map(|port| port.get()).collect(),
            // A script from Windows would have a stray character at the end of every line.
            ..Command::shell(self.command.replace("\r\n", "\n"))
        };
        Ok(super::in_folder(self.wider.apply(command), self.cwd.as_deref()))
    }
}

impl Tool for Bash {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Runs a command in a fresh shell. Its sandbox can write the workspace and \
                           your /tmp, and asks the user for any host or secret file that it needs.";
        super::spec::<Args>("bash", description)
            .with_guidance("Nothing carries over between calls but files and jobs. Ask for a wider sandbox only when a note says that you need one.")
            .with_aliases("command", &["cmd", "script"])
            .with_aliases("background", &["run_in_background", "is_background"])
            .with_ignored(&["description"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        args.command()?.effects()
    }

    async fn preview(&self, args: &Args, _: &Cx) -> Result<Output> {
        Ok(super::preview(&args.command()?))
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        super::mention_milliseconds(cx, args.timeout);
        cx.run(&args.command()?).await
    }
}
