use std::{
    fmt,
    net::IpAddr,
    path::{Path, PathBuf},
};

use serde::{Serialize, Serializer};

use super::path::within;
use crate::wording::one_line;

/// How much of the file system a path in an [`Effect`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Extent {
    /// One file. A link stands for its target.
    File,
    /// The path and everything below it. A link stands for its target.
    Tree,
    /// The path and everything below it. A link stands for itself, as when it is moved or deleted.
    Entry,
}

/// One thing that a call may do.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "effect", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Reads files.
    #[non_exhaustive]
    Read {
        /// As the tool gave it, or absolute and free of links once the runtime has resolved it.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        /// How much the path stands for.
        extent: Extent,
    },
    /// Creates, changes or deletes files, and may read them too.
    #[non_exhaustive]
    Write {
        /// As the tool gave it, or absolute and free of links once the runtime has resolved it.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
        /// How much the path stands for.
        extent: Extent,
    },
    /// Uses something that haft knows only by name, such as a database.
    #[non_exhaustive]
    Resource {
        /// Calls that give the same name mean the same thing.
        name: String,
        /// Whether the call changes it.
        write: bool,
    },
    /// Runs a command. In a sandbox, it can read and write whatever the policy allows.
    #[non_exhaustive]
    Run {
        /// The command, as a shell would be given it.
        command: String,
        /// Whether it is confined.
        sandboxed: bool,
        /// Whether the host chose the program, and not the model.
        configured: bool,
    },
    /// Lets a command read a secret file, or a path outside the workspace and all that is below it.
    #[non_exhaustive]
    SandboxRead {
        /// As the tool gave it, or absolute and free of links once the runtime has resolved it.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
    },
    /// Lets a command write a path and all that is below it.
    #[non_exhaustive]
    SandboxWrite {
        /// As the tool gave it, or absolute and free of links once the runtime has resolved it.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
    },
    /// Lets a command connect to a host.
    #[non_exhaustive]
    Net {
        /// A name in lower case, or an address.
        host: String,
        /// The port, unless any is meant.
        port: Option<u16>,
    },
    /// Sends HTTP requests.
    #[non_exhaustive]
    Http {
        /// In capitals.
        method: String,
        /// A name in lower case, or an address.
        host: String,
        /// The port.
        port: u16,
        /// One address of the name. Each is requested once the name has been allowed and looked up.
        #[serde(skip_serializing_if = "Option::is_none")]
        address: Option<IpAddr>,
        /// Whether it can change anything. A GET, a HEAD and a web search cannot.
        write: bool,
        /// Whether the host chose the server, and not the model.
        configured: bool,
    },
    /// Publishes a port of the sandbox on this machine's loopback.
    #[non_exhaustive]
    Expose {
        /// The port.
        port: u16,
    },
    /// Lets a command use some of the user's credentials.
    #[non_exhaustive]
    Credentials {
        /// Where they are.
        #[serde(serialize_with = "lossy")]
        path: PathBuf,
    },
    /// What git needs, which the runtime resolves into the effects above.
    #[doc(hidden)]
    #[non_exhaustive]
    #[serde(skip)]
    Git { cwd: PathBuf, need: GitNeed },
    /// Calls other tools, each of which is decided by itself.
    #[non_exhaustive]
    Delegate,
    /// Could read anything, and changes nothing.
    #[non_exhaustive]
    Observe,
    /// Could do anything.
    #[non_exhaustive]
    Unknown,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(unnameable_types, reason = "only a hidden variant has it")]
pub enum GitNeed {
    Config,
    /// Without a name, the branch's own remote.
    Remote {
        name: Option<String>,
        push: bool,
    },
}

fn lossy<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

impl Effect {
    /// The path that the effect reads or writes, if it is about files.
    pub fn path(&self) -> Option<&Path> {
        self.files().map(|(path, _)| path)
    }

    /// Whether the effect can change anything.
    pub fn writes(&self) -> bool {
        !matches!(
            self,
            Effect::Read { .. }
                | Effect::Resource { write: false, .. }
                | Effect::Http { write: false, .. }
                | Effect::Credentials { .. }
                | Effect::Delegate
                | Effect::Observe
        )
    }

    pub(crate) fn files(&self) -> Option<(&Path, Extent)> {
        match self {
            Effect::Read { path, extent } | Effect::Write { path, extent } => Some((path, *extent)),
            Effect::SandboxRead { path } | Effect::SandboxWrite { path } => {
                Some((path, Extent::Tree))
            }
            _ => None,
        }
    }

    fn host(&self) -> Option<&str> {
        match self {
            Effect::Net { host, .. } | Effect::Http { host, .. } => Some(host),
            Effect::Expose { .. } => Some("localhost"),
            _ => None,
        }
    }

    /// The same effect on another path.
    pub(crate) fn at(&self, path: PathBuf) -> Effect {
        match *self {
            Effect::Read { extent, .. } => Effect::Read { path, extent },
            Effect::Write { extent, .. } => Effect::Write { path, extent },
            Effect::SandboxRead { .. } => Effect::SandboxRead { path },
            Effect::SandboxWrite { .. } => Effect::SandboxWrite { path },
            _ => self.clone(),
        }
    }

    /// Whether two resolved effects can touch the same thing.
    pub(crate) fn overlaps(&self, other: &Effect) -> bool {
        match (self, other) {
            (Effect::Unknown, _)
            | (_, Effect::Unknown)
            | (Effect::Run { .. }, Effect::Run { .. }) => true,
            (Effect::Observe, other) | (other, Effect::Observe) => {
                other.path().is_some() || matches!(other, Effect::Run { .. })
            }
            (Effect::Run { sandboxed, .. }, other) | (other, Effect::Run { sandboxed, .. }) => {
                !sandboxed || other.path().is_some()
            }
            (Effect::Resource { name: a, .. }, Effect::Resource { name: b, .. }) => a == b,
            _ if self.host().is_some() => self.host() == other.host(),
            // Extents do not matter: writing the file `a/b` makes the folder `a`.
            _ => self.path().zip(other.path()).is_some_and(|(a, b)| within(a, b) || within(b, a)),
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = if self.writes() { "write" } else { "read" };
        match self {
            Effect::Read { path, .. } | Effect::Write { path, .. } => {
                write!(f, "{verb} {}", one_line(&path.to_string_lossy()))
            }
            Effect::Resource { name, .. } => write!(f, "{verb} the resource {}", one_line(name)),
            Effect::Run { command, sandboxed, .. } => {
                write!(
                    f,
                    "run {} the sandbox: {}",
                    if *sandboxed { "in" } else { "outside" },
                    one_line(command)
                )
            }
            Effect::SandboxRead { path } => {
                write!(f, "let the command read {}", one_line(&path.to_string_lossy()))
            }
            Effect::SandboxWrite { path } => {
                write!(f, "let the command write {}", one_line(&path.to_string_lossy()))
            }
            Effect::Net { host, port: Some(port) } => write!(f, "connect to {host}:{port}"),
            Effect::Net { host, port: None } => write!(f, "connect to {host}"),
            Effect::Http { method, host, port, address, .. } => {
                write!(f, "send {method} to {host}:{port}")?;
                address.map_or(Ok(()), |address| write!(f, " at {address}"))
            }
            Effect::Expose { port } => write!(f, "publish port {port}"),
            Effect::Credentials { path } => {
                write!(f, "use the credentials in {}", one_line(&path.to_string_lossy()))
            }
            Effect::Git { .. } => f.write_str("what git needs"),
            Effect::Delegate => f.write_str("call other tools"),
            Effect::Observe => f.write_str("read anything, and change nothing"),
            Effect::Unknown => f.write_str("unknown effects"),
        }
    }
}

/// Everything that a call may do, declared before it runs.
///
/// The policy decision, the run order and what [`Cx`](crate::Cx) allows all follow from it.
///
/// ```
/// let effects = haft::Effects::none().read("in.csv").write_tree("reports");
/// assert!(effects.iter().any(haft::Effect::writes));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Effects(Vec<Effect>);

impl Effects {
    /// No effects: the call only computes. Add to it with the other methods.
    pub fn none() -> Effects {
        Effects(Vec::new())
    }

    /// The call could do anything. In a batch it runs alone.
    pub fn unknown() -> Effects {
        Effects(vec![Effect::Unknown])
    }

    /// Adds reading one file.
    pub fn read(self, path: impl Into<PathBuf>) -> Effects {
        self.with(Effect::Read { path: path.into(), extent: Extent::File })
    }

    /// Adds reading a path and everything below it.
    pub fn read_tree(self, path: impl Into<PathBuf>) -> Effects {
        self.with(Effect::Read { path: path.into(), extent: Extent::Tree })
    }

    /// Adds creating or changing one file.
    pub fn write(self, path: impl Into<PathBuf>) -> Effects {
        self.with(Effect::Write { path: path.into(), extent: Extent::File })
    }

    /// Adds changing a path and everything below it.
    pub fn write_tree(self, path: impl Into<PathBuf>) -> Effects {
        self.with(Effect::Write { path: path.into(), extent: Extent::Tree })
    }

    /// Adds deleting or moving a path. If it is a link, the link is meant and not its target.
    pub fn remove(self, path: impl Into<PathBuf>) -> Effects {
        self.with(Effect::Write { path: path.into(), extent: Extent::Entry })
    }

    /// Adds reading a named resource. Readers run together, and never beside a writer.
    pub fn read_resource(self, name: impl Into<String>) -> Effects {
        self.with(Effect::Resource { name: name.into(), write: false })
    }

    /// Adds changing a named resource, which no other call uses meanwhile.
    pub fn write_resource(self, name: impl Into<String>) -> Effects {
        self.with(Effect::Resource { name: name.into(), write: true })
    }

    /// Adds calling other tools through [`Cx::call`](crate::Cx::call).
    pub fn delegate(self) -> Effects {
        self.with(Effect::Delegate)
    }

    /// The effects, in the order declared.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Effect> + Clone {
        self.0.iter()
    }

    pub(crate) fn with(mut self, effect: Effect) -> Effects {
        self.0.push(effect);
        self
    }

    pub(crate) fn with_all(mut self, effects: impl IntoIterator<Item = Effect>) -> Effects {
        self.0.extend(effects);
        self
    }

    #[allow(dead_code, reason = "for the file tools")]
    pub(crate) fn contains(&self, effect: &Effect) -> bool {
        self.0.contains(effect)
    }
}
