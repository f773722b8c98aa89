//! Which programs may run as local servers.

use std::path::{Path, PathBuf};

use super::{Upstream, lookup::find_program};
use crate::{Error, Result, call::path};

/// Variables that make an allowed program run other code, and beginnings of such names.
const LOADERS: &str = "LD_* DYLD_* PATH HOME BASH_ENV ENV NODE_OPTIONS NODE_PATH NPM_CONFIG_* \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP RUBYOPT RUBYLIB PERL5OPT PERL5LIB JAVA_TOOL_OPTIONS";

/// The programs that may run as local MCP servers. By default, none.
///
/// A local server runs with all of your rights, so a file that names one is as good as code.
///
/// ```
/// use haft::mcp::client::ProcessPolicy;
///
/// let policy = ProcessPolicy::allow_paths(["/bin/cat"])?.allow_command(["sh", "/opt/serve.sh"])?;
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ProcessPolicy {
    allows_all: bool,
    programs: Vec<AllowedProgram>,
    /// The names among [`LOADERS`] that a server's settings may set.
    variables: Vec<String>,
}

#[derive(Clone, Debug)]
struct AllowedProgram {
    real_path: PathBuf,
    /// The only arguments that it may have, if those are fixed.
    arguments: Option<Vec<String>>,
}

impl ProcessPolicy {
    /// Allows whatever the settings name. It is for settings that you wrote yourself.
    pub fn allow_all() -> ProcessPolicy {
        ProcessPolicy { allows_all: true, ..ProcessPolicy::default() }
    }

    /// Allows these programs, which must exist, with any arguments. For an interpreter that would
    /// allow everything: use [`allow_command`](ProcessPolicy::allow_command).
    pub fn allow_paths(programs: impl IntoIterator<Item: AsRef<Path>>) -> Result<ProcessPolicy> {
        let mut policy = ProcessPolicy::default();
        for program in programs {
            let program = program.as_ref();
            let real = program.canonicalize().map_err(|e| Error::from(e).about(program.display()));
            policy.programs.push(AllowedProgram { real_path: real?, arguments: None });
        }
        Ok(policy)
    }

    /// Also allows one program, which is looked for on the `PATH`, with exactly these arguments.
    pub fn allow_command(
        mut self,
        command: impl IntoIterator<Item: Into<String>>,
    ) -> Result<ProcessPolicy> {
        let mut words = command.into_iter().map(Into::into);
        let program: String =
            words.next().ok_or_else(|| Error::invalid("The command is empty."))?;
        let real = path::real(&find_program(&program, None, None)?);
        self.programs.push(AllowedProgram { real_path: real, arguments: Some(words.collect()) });
        Ok(self)
    }

    /// Lets a server's settings set a variable that chooses what code a program loads, such as
    /// `PATH`, `LD_PRELOAD` or `NODE_OPTIONS`. Other variables need no permission.
    pub fn allow_env(mut self, name: impl Into<String>) -> ProcessPolicy {
        self.variables.push(name.into());
        self
    }

    /// Refuses a server that is not allowed.
    pub(super) fn check(&self, server: &Upstream, command: &[String]) -> Result<()> {
        if self.allows_all {
            return Ok(());
        }
        let denied = |what: String, remedy: &str| {
            Err(Error::denied(format!("the process policy does not allow {what}. {remedy}")))
        };
        let real = program(server, command).map(|program| path::real(&program)).ok();
        let allows = |allowed: &AllowedProgram| {
            real.as_ref() == Some(&allowed.real_path)
                && allowed.arguments.as_ref().is_none_or(|fixed| *fixed == command[1..])
        };
        if !self.programs.iter().any(allows) {
            let what = format!("`{}` with these arguments", command[0]);
            return denied(what, "Add it with `allow_paths` or `allow_command`.");
        }
        let mut names = server.env.iter().map(|(name, _)| name);
        match names.find(|name| loads_code(name) && !self.variables.contains(name)) {
            Some(name) => denied(format!("setting {name}"), "Add it with `allow_env`."),
            None => Ok(()),
        }
    }
}

fn loads_code(variable: &str) -> bool {
    let variable = variable.to_uppercase();
    LOADERS.split(' ').any(|name| {
        name.strip_suffix('*').map_or(name == variable, |start| variable.starts_with(start))
    })
}

/// The file that a server's command runs. Links stay, since a program can go by its name.
pub(super) fn program(server: &Upstream, command: &[String]) -> Result<PathBuf> {
    let search = server.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path.into());
    find_program(&command[0], server.cwd.as_deref(), search)
}
