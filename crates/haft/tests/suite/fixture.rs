//! A workspace in a temporary folder.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use haft::{Builder, Call, ErrorKind, Outcome, Runtime};
use serde_json::Value;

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

/// Calls that are expected to go one way.
pub trait Expect {
    /// The text of a call that must succeed.
    async fn ok(&self, tool: &str, arguments: Value) -> String;
    /// The message of a call that must fail in this way.
    async fn fails(&self, kind: ErrorKind, tool: &str, arguments: Value) -> String;
}

impl Expect for Runtime {
    async fn ok(&self, tool: &str, arguments: Value) -> String {
        let outcome = self.call(Call::new(tool, arguments.clone())).await;
        assert!(outcome.is_ok(), "{tool} {:.300}: {}", arguments.to_string(), outcome.text());
        outcome.text().to_owned()
    }

    async fn fails(&self, kind: ErrorKind, tool: &str, arguments: Value) -> String {
        let outcome = self.call(Call::new(tool, arguments.clone())).await;
        assert_eq!(
            kind_of(&outcome),
            Some(kind),
            "{tool} {:.300}: {}",
            arguments.to_string(),
            outcome.text()
        );
        outcome.text().to_owned()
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

/// A runtime with every tool, or `None` on a machine that forbids namespaces.
pub fn sandboxed(builder: Builder) -> Option<Runtime> {
    let runtime = builder.tools(haft::tools::commands()).build().unwrap();
    let Some(reason) = runtime.guarantees().reason else { return Some(runtime) };
    assert!(std::env::var_os("HAFT_TEST_SANDBOX").is_none(), "{reason}");
    eprintln!("skipped: {reason}");
    None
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
