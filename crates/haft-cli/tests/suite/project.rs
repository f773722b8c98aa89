//! A project whose work must not be lost, under each kind of user and with or without a listener.

use std::{collections::BTreeMap, fs, os::unix::fs::PermissionsExt, path::PathBuf, thread};

use serde_json::{Value, json};

use crate::fixture::{Client, Home, Ran, assert_has, error_of, run, text_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    /// As whoever runs the tests.
    Plain,
    /// As `nobody`, if that is root.
    Ordinary,
    /// As under another listener, where haft can only compare.
    Unheard,
    /// With namespaces refused, as in Docker.
    Bare,
}

pub const GUARDED: [Way; 2] = [Way::Plain, Way::Bare];

pub const HEARD: [Way; 2] = [Way::Plain, Way::Ordinary];
pub const ALL: [Way; 3] = [Way::Plain, Way::Ordinary, Way::Unheard];

pub const MIB: usize = 1 << 20;

pub struct Project {
    pub home: Home,
    pub way: Way,
}

/// Runs `test` once in each way, on a project that `script` has set up.
///
/// On Linux, a user id and a filter belong to a thread, and pass to the programs that it starts.
pub fn each(ways: &[Way], script: &str, test: impl Fn(&Project) + Sync) {
    let home = Home::with(&[]);
    home.require_sandbox();
    for &way in ways {
        let body = || {
            match way {
                Way::Ordinary if !become_nobody() => return,
                // With neither namespaces nor a listener, every command in a repository asks.
                Way::Unheard | Way::Bare if !home.has_namespaces() => return,
                Way::Unheard => refuse_listeners(),
                Way::Bare => fail_call(libc::SYS_unshare, Vec::new(), libc::EPERM),
                _ => {}
            }
            let project = Project { home: Home::with(&[]), way };
            project.home.put("../.gitconfig", "[user]\nname = test\nemail = test@example.com\n");
            project.sh(script);
            test(&project);
        };
        let name = format!("{} ({way:?})", thread::current().name().unwrap_or_default());
        thread::scope(|scope| {
            let ended = thread::Builder::new().name(name).spawn_scoped(scope, body).unwrap().join();
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        });
    }
}

/// Says `false` if there is no need, or `nobody` could not run haft from where it was built.
#[cfg(target_os = "linux")]
pub fn become_nobody() -> bool {
    use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};

    const NOBODY: u32 = 65534;
    set_thread_groups(&[]).is_ok()
        && set_thread_gid(Gid::from_raw(NOBODY)).is_ok()
        && set_thread_uid(Uid::from_raw(NOBODY)).is_ok()
        && fs::File::open(crate::fixture::HAFT).is_ok()
}

#[cfg(target_os = "linux")]
pub fn refuse_listeners() {
    use seccompiler::{SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompRule};

    let flag = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let listens =
        SeccompCondition::new(1, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(flag), flag);
    fail_call(
        libc::SYS_seccomp,
        vec![SeccompRule::new(vec![listens.unwrap()]).unwrap()],
        libc::EBUSY,
    );
}

/// Makes a system call fail, in this thread and in the programs that it starts.
#[cfg(target_os = "linux")]
pub fn fail_call(call: i64, when: Vec<seccompiler::SeccompRule>, errno: i32) {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

    let arch = std::env::consts::ARCH.try_into().unwrap();
    let fails = SeccompAction::Errno(errno as u32);
    let filter = SeccompFilter::new([(call, when)].into(), SeccompAction::Allow, fails, arch);
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

impl Project {
    /// Runs a script as the user would, outside haft.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let ran = run(self.home.command("bash").args(["-ec", script]), "");
        assert_eq!(ran.code, 0, "{script}: {ran:?}");
        ran.out
    }

    pub fn configure(&self, config: &str) {
        self.home.put("../.config/haft/haft.toml", config);
    }

    pub fn set_quota(&self, bytes: usize) {
        self.configure(&format!("limits.journal_bytes = {bytes}"));
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Ran {
        self.home.haft(&["call", tool, &arguments.to_string()])
    }

    /// The text of a call that must succeed.
    #[track_caller]
    pub fn ok(&self, tool: &str, arguments: Value) -> String {
        let ran = self.call(tool, arguments.clone());
        assert_eq!(ran.code, 0, "{arguments}: {ran:?}");
        ran.out
    }

    #[track_caller]
    pub fn bash(&self, command: &str) -> String {
        self.ok("bash", json!({"command": command}))
    }

    /// Runs a command that must fail, with this kind of error and for this reason.
    #[track_caller]
    pub fn refused(&self, command: &str, kind: &str, reason: &str) -> Ran {
        let ran = self.call("bash", json!({"command": command}));
        ran.assert_failed(1, &format!("haft: {kind}: "));
        ran.assert_failed(1, reason);
        ran
    }

    /// Approves what a call that has failed was waiting for.
    #[track_caller]
    pub fn approve(&self, asked: &Ran) {
        let (_, id) = asked.err.split_once("haft approve ").unwrap_or_else(|| panic!("{asked:?}"));
        assert_eq!(self.home.haft(&["approve", &id[..12]]).code, 0);
    }

    /// Takes back the last change. Where that was found by comparing, the list has to be seen first.
    #[track_caller]
    pub fn undo(&self) -> String {
        let mut ran = self.home.haft(&["undo"]);
        if self.way == Way::Unheard && ran.code != 0 {
            assert_has(&ran.err, "undo again");
            ran = self.home.haft(&["undo"]);
        }
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }

    /// The same, as a model would.
    #[track_caller]
    pub fn undo_through(&self, client: &mut Client) -> String {
        let mut result = client.call("undo", json!({}));
        if self.way == Way::Unheard && error_of(&result).is_some() {
            assert_has(text_of(&result), "undo again");
            result = client.call("undo", json!({}));
        }
        assert_eq!(error_of(&result), None, "{result}");
        text_of(&result).to_owned()
    }

    pub fn serve(&self) -> Client {
        Client::start(&self.home, "2025-11-25", json!({}), &[])
    }

    pub fn serve_with_forms(&self) -> Client {
        Client::start(&self.home, "2025-11-25", json!({"elicitation": {}}), &[])
    }

    /// Each path with its mode and a digest of its content. Undo leaves new objects in a repository,
    /// and git rewrites its index at will, so those two are left out.
    pub fn tree(&self) -> BTreeMap<PathBuf, String> {
        let mut tree = BTreeMap::new();
        let mut folders = vec![self.home.path("")];
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.ends_with(".git/objects") || path.ends_with(".git/index") {
                    continue;
                }
                let found = path.symlink_metadata().unwrap();
                let content = found.is_file().then(|| blake3::hash(&fs::read(&path).unwrap()));
                let mode = found.permissions().mode();
                tree.insert(
                    path.clone(),
                    format!("{mode:o} {:?} {content:?}", path.read_link().ok()),
                );
                folders.extend(found.is_dir().then_some(path));
            }
        }
        tree
    }

    /// Fails with just the paths that differ.
    #[track_caller]
    pub fn assert_tree(&self, expected: &BTreeMap<PathBuf, String>, after: &str) {
        let now = self.tree();
        let paths = now.keys().chain(expected.keys());
        let differing: Vec<_> =
            paths.filter(|path| now.get(*path) != expected.get(*path)).collect();
        assert!(differing.is_empty(), "after {after}: {differing:?}");
    }

    /// How many bytes the state folder holds.
    pub fn state_bytes(&self) -> usize {
        self.sh("du -sb ~/.local/state/haft | cut -f1").trim().parse().unwrap()
    }
}
