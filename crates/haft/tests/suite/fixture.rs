//! A workspace in a temporary folder.

use std::{
    collections::BTreeMap,
    fmt, fs,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use haft::{Builder, Call, ErrorKind, Outcome, Runtime};
use serde_json::Value;

use crate::harness::{TIMEOUT, no_sandbox};

/// The folder `w`, with room beside it for things outside the workspace.
pub struct Folder {
    base: tempfile::TempDir,
    pub root: PathBuf,
}

impl Folder {
    pub fn new() -> Folder {
        let base = tempfile::tempdir().unwrap();
        let root = base.path().canonicalize().unwrap().join("w");
        fs::create_dir(&root).unwrap();
        Folder { base, root }
    }

    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder::new();
        for (path, content) in files.iter() {
            folder.put(path, content);
        }
        folder
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.root.join(path)
    }

    /// The absolute name of something beside the workspace.
    pub fn beside(&self, path: &str) -> String {
        self.root.with_file_name(path).to_str().unwrap().to_owned()
    }

    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), content).unwrap();
    }

    pub fn link(&self, path: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(path)).unwrap();
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.path(path)).unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.path(path).symlink_metadata().is_ok()
    }

    pub fn mode(&self, path: &str) -> u32 {
        self.path(path).metadata().unwrap().permissions().mode() & 0o7777
    }

    pub fn set_mode(&self, path: &str, mode: u32) {
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]);
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&self.root);
        let output = git.args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// Everything in and beside the workspace.
    pub fn snapshot(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        snapshot(self.base.path())
    }

    /// All that undo has to put back: each path in the workspace but `.git`, its mode and its content.
    pub fn tree(&self) -> BTreeMap<PathBuf, String> {
        let paths = snapshot(&self.root).into_iter().filter(|(path, _)| !path.starts_with(".git"));
        let describe = |(path, content): (PathBuf, Vec<u8>)| {
            let found = self.root.join(&path).symlink_metadata().unwrap();
            let target = self.root.join(&path).read_link();
            let content = if content.len() < 200 {
                content.escape_ascii().to_string()
            } else {
                blake3::hash(&content).to_string()
            };
            (path, format!("{:o} {:?} {content}", found.permissions().mode(), target.ok()))
        };
        paths.map(describe).collect()
    }

    /// A builder with `undo`, whose state folder is beside the workspace.
    pub fn journaled(&self) -> Builder {
        self.builder().tool(haft::tools::undo()).state_dir(self.beside("state"))
    }

    /// The content of every file in that state folder, end to end.
    pub fn state(&self) -> Vec<u8> {
        snapshot(self.beside("state").as_ref()).into_values().flatten().collect()
    }

    pub fn builder(&self) -> Builder {
        Runtime::builder().workspace(&self.root).tools(haft::tools::files())
    }

    pub fn runtime(&self) -> Runtime {
        self.builder().build().unwrap()
    }
}

pub fn snapshot(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    let mut pending = vec![root.to_owned()];
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let path = entry.path();
            let kind = entry.file_type().unwrap();
            let content =
                if kind.is_file() { fs::read(&path).unwrap() } else { format!("{kind:?}").into() };
            found.insert(path.strip_prefix(root).unwrap().to_owned(), content);
            pending.extend(kind.is_dir().then_some(path));
        }
    }
    found
}

/// The message of a failure. Many causes share a kind, so a test has to look at this too.
#[derive(Debug)]
#[must_use = "check the reason, with `because`"]
pub struct Reason(String);

impl Reason {
    #[track_caller]
    pub fn because(&self, words: &str) {
        assert_has(self, words);
    }
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Reason {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl<T: AsRef<str>> PartialEq<T> for Reason {
    fn eq(&self, other: &T) -> bool {
        self.0 == other.as_ref()
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// The message of an outcome that must be a failure of this kind.
#[track_caller]
pub fn failed(kind: ErrorKind, outcome: &Outcome) -> Reason {
    assert_eq!(kind_of(outcome), Some(kind), "{:.2000}", outcome.text());
    Reason(outcome.text().to_owned())
}

/// For a table in which some calls succeed: `None`, or a kind of error and words of its message.
pub type Failure<'a> = Option<(ErrorKind, &'a str)>;

#[track_caller]
pub fn assert_outcome(outcome: &Outcome, expected: Failure<'_>) {
    match expected {
        Some((kind, words)) => failed(kind, outcome).because(words),
        None => assert!(outcome.is_ok(), "{:.2000}", outcome.text()),
    }
}

/// Checks each outcome of a batch.
#[track_caller]
pub fn assert_outcomes(outcomes: &[Outcome], expected: &[Failure<'_>]) {
    assert_eq!(outcomes.len(), expected.len());
    for (outcome, expected) in outcomes.iter().zip(expected) {
        assert_outcome(outcome, *expected);
    }
}

/// Calls that are expected to go one way.
pub trait Expect {
    /// The text of a call that must succeed.
    async fn ok(&self, tool: &str, arguments: Value) -> String;
    /// The message of a call that must fail in this way.
    async fn fails(&self, kind: ErrorKind, tool: &str, arguments: Value) -> Reason;

    /// Undoes a change that was found by comparing, which shows its list first.
    async fn undo_once_shown(&self) -> String {
        self.fails(ErrorKind::Conflict, "undo", serde_json::json!({})).await.because("undo again");
        self.ok("undo", serde_json::json!({})).await
    }
}

impl Expect for Runtime {
    async fn ok(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.call(Call::new(tool, arguments.clone())).await;
        assert!(outcome.is_ok(), "{tool} {:.300}: {}", arguments.to_string(), outcome.text());
        outcome.text().to_owned()
    }

    async fn fails(&self, kind: ErrorKind, tool: &str, arguments: Value) -> Reason {
        let outcome = self.call(Call::new(tool, arguments.clone())).await;
        assert_eq!(
            kind_of(&outcome),
            Some(kind),
            "{tool} {:.300}: {}",
            arguments.to_string(),
            outcome.text()
        );
        Reason(outcome.text().to_owned())
    }
}

pub fn kind_of(outcome: &Outcome) -> Option<ErrorKind> {
    outcome.error().map(haft::Error::kind)
}

#[track_caller]
pub fn assert_has(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "no {part:?} in {:.2000}", text.as_ref());
}

pub fn utf16le(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

/// A runtime with every tool. Skips the test on a machine whose sandbox is incomplete.
#[track_caller]
pub fn sandboxed(builder: Builder) -> Runtime {
    let runtime = builder.tools(haft::tools::commands()).build().unwrap();
    if let Some(reason) = runtime.guarantees().reason {
        no_sandbox(reason);
    }
    runtime
}

/// Waits until `holds` is true.
pub async fn eventually(holds: impl Fn() -> bool) {
    let poll = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(TIMEOUT, poll).await.expect("it never came true");
}

/// Whether any process has `mark` in its command line.
pub fn is_running(mark: &str) -> bool {
    let mut lines = fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.any(|line| String::from_utf8_lossy(&line).contains(mark))
}

/// Text that is like no other.
pub fn noise(seed: u64, bytes: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let line: String =
        std::iter::repeat_with(|| random.alphanumeric()).take(99).chain(['\n']).collect();
    line.repeat(bytes / 100)
}

/// An approver for what a call asks for beforehand, and for nothing that a command then waits for.
#[cfg(all(target_os = "linux", feature = "commands"))]
pub async fn approves_beforehand(ask: haft::policy::Ask) -> haft::policy::Answer {
    use haft::policy::Answer;

    if ask.effects().iter().next().is_some() { Answer::Approve } else { Answer::Unanswered }
}
