//! What the host and the guest say to each other. Any change here needs a new [`PROTOCOL`].

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::delegated_policy::{Bounds, DelegatedPolicy};
use crate::{
    Find,
    exec::Guarantees,
    link::WirePath,
    search::Grep,
    store::{Expect, Stamp, Version},
};

const PROTOCOL: u32 = 2;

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
    /// What git says about a path.
    GitFacts(WirePath),
    /// What a git command in a folder needs: its config, or else a remote, and whether to push.
    GitNeeds(DelegatedPolicy, WirePath, Option<(Option<String>, bool)>),
    /// Answered with [`Enforced`].
    Guarantees,
    /// Answered with [`Started`]. The command is killed when this conversation ends.
    Launch(DelegatedPolicy, Launch),
    /// Something about the command that the conversation of this number launched.
    Process(u64, ProcessWork),
    /// Takes a baseline, and says whether it may trust git. It lasts as long as the conversation.
    Track(Value, bool),
    Forget(String),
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

#[derive(Serialize, Deserialize)]
pub(super) struct Launch {
    pub(super) line: String,
    pub(super) words: Option<Vec<String>>,
    pub(super) cwd: Option<WirePath>,
    pub(super) env: Vec<(String, String)>,
    pub(super) sandboxed: bool,
    pub(super) configured: usize,
    pub(super) script: String,
    pub(super) has_input: bool,
    pub(super) merges_output: bool,
}

#[derive(Serialize, Deserialize, PartialEq)]
pub(super) enum Started {
    Yes,
    /// The guest's sandbox cannot do all that it needs.
    NotWithoutLeave,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum ProcessWork {
    ReadOutput,
    ReadErrors,
    Write,
    CloseInput,
    Wait,
    WaitAll,
    Kill,
    Hints(String),
    /// Answered with notes, and the secrets that are now held.
    Close,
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

    use crate::{journal::State, policy::rules::CompiledRules, store::Metadata};

    let request = from_slice(message).map(|request| {
        if let Request::Find(policy, _) | Request::Grep(policy, _) | Request::Launch(policy, _) =
            request
            && let Ok(book) =
                policy.rules().and_then(|rules| CompiledRules::new(rules, "/".as_ref()))
        {
            policy.grant(&book.source);
        }
    });
    let described = from_slice::<Described>(message)
        .map(|(stamp, target)| Metadata::stamped(stamp, target.map(WirePath::into_path)));
    request.is_ok()
        || described.is_ok()
        || from_slice::<Hello>(message).is_ok()
        || from_slice::<FoundPaths>(message).is_ok()
        || from_slice::<FoundLines>(message).is_ok()
        || from_slice::<Vec<(WirePath, State, State)>>(message).is_ok()
}
