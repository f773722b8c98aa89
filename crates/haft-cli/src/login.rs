//! `haft login` and `haft logout`

use std::{
    env,
    io::{self, BufRead},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::Duration,
};

use haft::{ErrorKind, mcp::client};
use tokio::sync::mpsc;

use crate::{Failure, Result, Setup, show, usage};

/// How long the user has. The code that a server gives out lasts no longer.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub(crate) struct Login {
    /// The name of a remote MCP server in the config file or in --mcp-config
    server: String,
    /// Also ask for this scope (repeatable)
    #[arg(long)]
    scope: Vec<String>,
    /// Only print the address, and do not open a browser
    #[arg(long)]
    no_browser: bool,
}

#[derive(clap::Args)]
pub(crate) struct Logout {
    /// The name of the server
    server: String,
}

impl Login {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        let client = client(setup)?;
        let server = &self.server;
        let scopes: Vec<&str> = self.scope.iter().map(String::as_str).collect();
        setup.block_on(async {
            // Its refusal says where to log in, and for which scopes.
            client.start_for(&format!("{server}__")).await;
            let login = client.login(server, &scopes).await.map_err(failure)?;
            show(io::stderr(), &format!("To log in to `{server}`, open this address:\n"))?;
            show(io::stdout(), login.url())?;
            let advice = "\nIf the browser is on another machine, it ends on a page that fails to \
                          load. Paste the address of that page here.";
            show(io::stderr(), advice)?;
            if !self.no_browser {
                open_browser(login.url())?;
            }
            let late = |_| Failure::Failed("The login was not finished in 10 minutes.".into());
            tokio::time::timeout(TIMEOUT, finish(&login)).await.map_err(late)?
        })?;
        show(io::stderr(), &format!("Logged in to `{server}`."))?;
        let mut servers = client.status().into_iter();
        servers.find_map(|status| status.problem).map_or(Ok(()), |problem| Err(failure(problem)))
    }
}

impl Logout {
    pub(crate) fn run(&self, setup: &Setup) -> Result {
        let server = &self.server;
        let message = if setup.block_on(client(setup)?.logout(server)).map_err(failure)? {
            format!("Logged out of `{server}`.")
        } else {
            format!("There was no login to `{server}`.")
        };
        show(io::stderr(), &message)
    }
}

fn client(setup: &Setup) -> Result<&client::Client> {
    if setup.state_dir.is_none() {
        return Err(usage("There is no home folder to keep a login in. Pass --state-dir DIR."));
    }
    let config = setup.load_config(&setup.root())?;
    let client = setup.imports.client(config.iter().flat_map(|it| it.mcp_servers()).collect())?;
    if client.status().is_empty() {
        return Err(usage("No MCP server is configured. Name their file with --mcp-config FILE."));
    }
    Ok(client)
}

/// Takes the answer from the browser or from standard input, whichever has it first.
async fn finish(login: &client::Login) -> Result {
    let (sender, mut pasted) = mpsc::channel(1);
    thread::spawn(move || {
        let lines = io::stdin().lock().lines().map_while(io::Result::ok);
        lines.filter(|line| !line.trim().is_empty()).try_for_each(|line| sender.blocking_send(line))
    });
    loop {
        let redirect = tokio::select! {
            redirect = login.redirect() => redirect,
            Some(line) = pasted.recv() => line,
        };
        match login.finish(&redirect).await {
            Err(error) if error.kind() == ErrorKind::InvalidArguments => {
                show(io::stderr(), error.message())?;
            }
            finished => return finished.map_err(failure),
        }
    }
}

/// `BROWSER` is a list of commands with `:` between them, in which `%s` stands for the address.
fn open_browser(url: &str) -> Result {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    let commands = match env::var("BROWSER").ok().filter(|commands| !commands.is_empty()) {
        Some(commands) => commands,
        None if cfg!(target_os = "macos") => "open".to_owned(),
        // With no display, it would start a text browser on this very terminal.
        None if is_set("DISPLAY") || is_set("WAYLAND_DISPLAY") => "xdg-open".to_owned(),
        None => return Ok(()),
    };
    let start = |command: &str| {
        let is_a_file = Path::new(command).is_file();
        let mut words = if is_a_file { vec![command.to_owned()] } else { shlex::split(command)? };
        if !command.contains("%s") {
            words.push("%s".to_owned());
        }
        let mut browser = Command::new(&words[0]);
        browser.args(words[1..].iter().map(|word| word.replace("%s", url)));
        browser.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()
    };
    match commands.split(':').find_map(start) {
        Some(_) => Ok(()),
        None => show(
            io::stderr(),
            &format!("`{commands}` could not be started. Open the address yourself."),
        ),
    }
}

fn failure(error: haft::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::InvalidArguments => usage(error),
        _ => Failure::Failed(error.to_string()),
    }
}
