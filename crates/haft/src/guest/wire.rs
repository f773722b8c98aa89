//! What the host and the guest say to each other. Any change here needs a new [`PROTOCOL`].

use std::{net::SocketAddr, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    delegated_policy::{Bounds, DelegatedPolicy},
    sent_changes::SentLoss,
};
use crate::{
    Command, Find,
    call::GitNeed,
    exec::{Guarantees, Invocation},
    guest::connection::WirePath,
    policy::Maker,
    search::Grep,
    store::{Expect, Stamp, Version},
    workspace::{Oversight, Secrets},
};

const PROTOCOL: u32 = 8;

/// The guest's first line starts with this, and ends with its [`edition`].
pub(super) const GREETING: &str = "haft guest ";

/// How much of a file goes in one message.
pub(super) const CHUNK: usize = 1 << 20;

/// The two ends must be the same, since both apply the policy.
pub(super) fn edition() -> String {
    format!("{} (protocol {PROTOCOL})", env!("CARGO_PKG_VERSION"))
}

/// The first message of a connection. The answer is the guest's home folder.
#[derive(Serialize, Deserialize)]
pub(super) struct Hello {
    pub(super) root: WirePath,
    pub(super) cwd: WirePath,
    pub(super) bounds: Bounds,
    pub(super) shell: Option<WirePath>,
    pub(super) env: Vec<(String, Option<String>)>,
    pub(super) read: Vec<WirePath>,
    pub(super) write: Vec<WirePath>,
}

/// The first message of every later conversation.
#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Something for the store, at a path relative to the root.
    File(WirePath, FileWork),
    /// Answered with [`FoundPaths`].
    Find(DelegatedPolicy, Find),
    /// Answered with [`FoundLines`].
    Grep(DelegatedPolicy, Grep),
    /// Answered with [`GitFacts`].
    GitFacts(WirePath),
    /// Whether a conversation made a secret file what it is now.
    HasClaim(Maker, WirePath),
    /// Notes that it has.
    AddClaim(Maker, WirePath),
    /// What a git command in a folder needs beyond the ordinary sandbox.
    GitEffects(WirePath, SentGitNeed),
    /// Whether the repository around a folder can be read.
    CheckGit(WirePath),
    /// Answered with [`Enforced`].
    Guarantees,
    /// Answered with [`FoundSecrets`].
    Secrets,
    /// Answered with [`Started`]. The command is killed when this conversation ends. The number is
    /// the serial of its watch.
    Launch(DelegatedPolicy, Launch, Option<i64>),
    /// Something about the command that the conversation of this number launched.
    Process(u64, ProcessWork),
    /// Begins a watch. [`WatchNews`] and [`WatchReply`] follow.
    Watch { policy: DelegatedPolicy, serial: i64, oversight: Oversight },
    /// Answered with the [`SentExport`](super::sent_changes::SentExport) of a watch, if the guest knows of it.
    Export { serial: i64, has_ended: bool },
    /// Hashes and sizes. Answered with chunks of the contents, each of which is acknowledged.
    Contents(Vec<([u8; 32], u64)>),
    /// Drops what the guest has of the watch with this serial.
    Release(i64),
    /// Drops what is kept for the caller of this name.
    Forget(String),
}

/// What git says about a path, or why it cannot.
#[derive(Serialize, Deserialize)]
pub(super) struct GitFacts {
    /// It looks secret, but is tracked, and not by a command's doing.
    pub(super) is_committed_key: Result<bool, String>,
    pub(super) is_runnable: Result<bool, String>,
    pub(super) is_internal: Result<bool, String>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SentGitNeed {
    Config,
    Remote { name: Option<String>, push: bool },
}

impl From<&GitNeed> for SentGitNeed {
    fn from(need: &GitNeed) -> SentGitNeed {
        match need.clone() {
            GitNeed::Config => SentGitNeed::Config,
            GitNeed::Remote { name, push } => SentGitNeed::Remote { name, push },
        }
    }
}

impl From<SentGitNeed> for GitNeed {
    fn from(need: SentGitNeed) -> GitNeed {
        match need {
            SentGitNeed::Config => GitNeed::Config,
            SentGitNeed::Remote { name, push } => GitNeed::Remote { name, push },
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum WatchNews {
    Ready,
    Question(SentLoss),
}

#[derive(Serialize, Deserialize)]
pub(super) enum WatchReply {
    Answer(bool),
    Done,
}

#[derive(Serialize, Deserialize)]
pub(super) enum FileWork {
    Stat,
    List,
    /// Answered with its description and its first chunk, and then with one for each offset.
    Open,
    /// The content follows in chunks, each saying whether it is the last and each answered.
    Write {
        size: u64,
        expect: Expected,
        mode: Option<u32>,
        durable: bool,
    },
    Append,
    Remove(Expected),
    MakeDir,
    MakeLink(WirePath),
    SetMode(u32),
    Rename(WirePath, Expected),
}

/// An [`Invocation`], less what the host has turned into effects.
#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    line: String,
    words: Option<Vec<String>>,
    cwd: Option<WirePath>,
    env: Vec<(String, String)>,
    sandboxed: bool,
    configured: usize,
    has_input: bool,
    has_terminal: bool,
    merges_output: bool,
    reports_stages: bool,
}

impl Launch {
    /// `cwd` is where the command's own folder leads.
    pub(super) fn new(invocation: &Invocation, cwd: Option<PathBuf>) -> Launch {
        let Invocation { command, has_input, merges_output, reports_stages } = invocation.clone();
        let Command { line, words, env, sandboxed, configured, has_terminal, .. } = command;
        let cwd = cwd.map(WirePath::of);
        Launch {
            line,
            words,
            cwd,
            env,
            sandboxed,
            configured,
            has_input,
            has_terminal,
            merges_output,
            reports_stages,
        }
    }
}

impl From<Launch> for Invocation {
    fn from(launch: Launch) -> Invocation {
        let Launch {
            line,
            words,
            cwd,
            env,
            sandboxed,
            configured,
            has_input,
            has_terminal,
            merges_output,
            reports_stages,
        } = launch;
        let cwd = cwd.map(WirePath::into_path);
        let command = Command {
            words,
            cwd,
            env,
            sandboxed,
            configured,
            has_terminal,
            ..Command::shell(line)
        };
        Invocation { command, has_input, merges_output, reports_stages }
    }
}

#[derive(Serialize, Deserialize, PartialEq)]
pub(super) enum Started {
    Yes,
    /// The guest's sandbox cannot do all that it needs.
    NeedsMoreSandbox,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum ProcessWork {
    /// Answered with the version of the [`FoundSecrets`] that the bytes may show.
    ReadOutput,
    ReadErrors,
    Write,
    CloseInput,
    Wait,
    /// Answered with why the sandbox stopped it, if it did.
    WaitAll,
    /// Answered with each thing that it asks for, to which the host gives an outcome.
    Questions,
    Kill,
    /// These four are a [`Monitor`](crate::exec::Monitor)'s.
    CpuTime,
    Freeze(bool),
    Servers,
    Publish(u16),
    /// Connects to one of its servers. The two sockets are then [joined](super::connection::Channel::relay).
    Connect(SocketAddr),
    /// With whether the command has failed.
    Hints(String, bool),
    /// Answered with notes, and the secrets that have to stay closed.
    Close,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FoundSecrets {
    links: Vec<(WirePath, WirePath)>,
    credentials: Vec<(String, String)>,
    version: u64,
}

impl From<Secrets> for FoundSecrets {
    fn from(Secrets { links, credentials, version }: Secrets) -> FoundSecrets {
        let links = links.iter().map(|(link, to)| (WirePath::of(link), WirePath::of(to)));
        FoundSecrets { links: links.collect(), credentials, version }
    }
}

impl From<FoundSecrets> for Secrets {
    fn from(FoundSecrets { links, credentials, version }: FoundSecrets) -> Secrets {
        let links = links.into_iter().map(|(link, to)| (link.into_path(), to.into_path()));
        Secrets { links: links.collect(), credentials, version }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct FoundPaths {
    pub(super) paths: Vec<WirePath>,
    pub(super) total: usize,
    pub(super) notes: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct FoundLines {
    pub(super) text: String,
    pub(super) notes: Vec<String>,
    pub(super) data: Option<Value>,
}

/// A file's stamp, and its target if it is a link.
pub(super) type Described = (Stamp, Option<WirePath>);

#[derive(Serialize, Deserialize)]
pub(super) struct Enforced(#[serde(with = "GuaranteesAsSent")] pub(super) Guarantees);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Guarantees")]
struct GuaranteesAsSent {
    confines: bool,
    hides: bool,
    routes: bool,
    reaps: bool,
    reason: Option<String>,
    gaps: Vec<String>,
    listens: bool,
    shares_loopback: bool,
    has_private_folders: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Expected {
    Any,
    Absent,
    Version(String),
    Folder,
}

impl From<&Expect> for Expected {
    fn from(expect: &Expect) -> Expected {
        match expect {
            Expect::Any => Expected::Any,
            Expect::Absent => Expected::Absent,
            Expect::Version(version) => Expected::Version(version.as_str().to_owned()),
            Expect::Folder => Expected::Folder,
        }
    }
}

impl From<Expected> for Expect {
    fn from(expected: Expected) -> Expect {
        match expected {
            Expected::Any => Expect::Any,
            Expected::Absent => Expect::Absent,
            Expected::Version(tag) => Expect::Version(Version::tag(tag)),
            Expected::Folder => Expect::Folder,
        }
    }
}

/// Reads a message as each thing that either side may expect, and says whether it was any.
#[cfg(any(test, fuzzing))]
pub(crate) fn decode(message: &[u8]) -> bool {
    use serde_json::from_slice;

    use crate::{policy::rules::CompiledRules, store::Metadata};

    let request = from_slice(message).map(|request| {
        if let Request::Find(policy, _) | Request::Grep(policy, _) | Request::Launch(policy, ..) =
            request
            && CompiledRules::new(policy.rules(), "/".as_ref()).is_ok()
        {
            policy.grant();
        }
    });
    let described = from_slice::<Described>(message)
        .map(|(stamp, target)| Metadata::stamped(stamp, target.map(WirePath::into_path)));
    request.is_ok()
        || described.is_ok()
        || from_slice::<Hello>(message).is_ok()
        || from_slice::<FoundPaths>(message).is_ok()
        || from_slice::<FoundLines>(message).is_ok()
        || from_slice::<GitFacts>(message).is_ok()
        || from_slice::<WatchNews>(message).is_ok()
        || from_slice::<WatchReply>(message).is_ok()
        || from_slice::<super::sent_changes::SentExport>(message).is_ok()
}
