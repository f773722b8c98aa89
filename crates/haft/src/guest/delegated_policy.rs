//! What the guest is lent of the policy, so that it can act for one call.

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Error, Extent, Files, Limits, Result,
    guest::connection::WirePath,
    policy::{Evaluator, Maker, Mode, Question, ResolvedEffect, Rule, Rules, Topic, Verdict},
    workspace::Grant,
};

/// A call's [`Files`], as they cross the wire.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct DelegatedPolicy {
    pub(super) maker: Maker,
    pub(super) bounds: Bounds,
    pub(super) confined: Vec<WirePath>,
    /// Secrets that a command once had git claim. The guest forgets them with the connection.
    pub(super) sticky_secrets: Vec<WirePath>,
    mode: Mode,
    rules: Vec<(Verdict, SentRule)>,
    defaults: Vec<(Topic, Verdict)>,
    granted: Vec<Granted>,
    spellings: Vec<WirePath>,
    settled: Vec<Question>,
    is_the_hosts: bool,
}

impl DelegatedPolicy {
    pub(super) fn of(files: &Files) -> Result<DelegatedPolicy> {
        let Evaluator { paths, rules, confined, maker, .. } = &*files.evaluator;
        let Rules { mode, list, defaults, .. } = &rules.source;
        // Without this list, the guest would open secrets that have to stay closed.
        let sticky_secrets = paths.sticky_secrets.persisted();
        let sticky_secrets =
            sticky_secrets.map_err(|error| Error::from(error).about("haft's state folder"))?;
        Ok(DelegatedPolicy {
            maker: maker.clone(),
            bounds: Bounds::of(&files.limits),
            confined: confined.iter().map(WirePath::of).collect(),
            sticky_secrets: sticky_secrets.iter().map(WirePath::of).collect(),
            mode: *mode,
            rules: list.iter().map(|(verdict, rule)| (*verdict, SentRule::of(rule))).collect(),
            defaults: defaults.iter().map(|(topic, it)| (*topic, *it)).collect(),
            granted: files.grant.iter().filter_map(Granted::of).collect(),
            spellings: files.grant.given_paths().map(WirePath::of).collect(),
            settled: files
                .grant
                .approved
                .iter()
                .filter(|it| it.is_for_a_sandbox())
                .cloned()
                .collect(),
            is_the_hosts: files.grant.is_the_hosts,
        })
    }

    pub(super) fn rules(&self) -> Rules {
        let list = self.rules.iter().map(|(verdict, rule)| (*verdict, rule.clone().into()));
        let defaults = self.defaults.iter().copied().collect();
        Rules { list: list.collect(), defaults, ..Rules::new(self.mode) }
    }

    pub(super) fn grant(self) -> Grant {
        let effects =
            self.granted.into_iter().map(|granted| ResolvedEffect::as_it_is(granted.into()));
        Grant {
            effects: effects.collect(),
            spellings: self.spellings.into_iter().map(WirePath::into_path).collect(),
            approved: self.settled,
            is_the_hosts: self.is_the_hosts,
            ..Grant::default()
        }
    }
}

macro_rules! bounds {
    ($($limit:ident),*) => {
        /// The limits that the guest has a use for.
        #[derive(Clone, Copy, Serialize, Deserialize)]
        pub(super) struct Bounds {
            $($limit: usize,)*
        }

        impl Bounds {
            pub(super) fn of(limits: &Limits) -> Bounds {
                Bounds { $($limit: limits.$limit,)* }
            }

            pub(super) fn limits(self) -> Limits {
                Limits { $($limit: self.$limit,)* ..Limits::default() }
            }
        }
    };
}

bounds! {
    output_bytes, output_lines, file_bytes, entries, index_bytes, journal_bytes, undo_file_bytes,
    command_memory_bytes, command_processes
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SentRule {
    text: String,
    say: Option<String>,
    instead: Option<String>,
    base: Option<WirePath>,
}

impl SentRule {
    fn of(rule: &Rule) -> SentRule {
        let Rule { text, say, instead, base, origin: _ } = rule.clone();
        SentRule { text, say, instead, base: base.map(WirePath::of) }
    }
}

impl From<SentRule> for Rule {
    fn from(SentRule { text, say, instead, base }: SentRule) -> Rule {
        Rule { text, say, instead, base: base.map(WirePath::into_path), origin: None }
    }
}

/// The effects that a search or a sandbox goes by.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Granted {
    Read { path: WirePath, is_tree: bool },
    Run { command: String, sandboxed: bool, configured: bool },
    SandboxRead(WirePath),
    SandboxWrite(WirePath),
    Net(String, Option<u16>),
    Expose(u16),
    Credentials(WirePath),
}

impl Granted {
    pub(super) fn of(effect: &Effect) -> Option<Granted> {
        Some(match effect.clone() {
            Effect::Read { path, extent } => {
                Granted::Read { path: WirePath::of(path), is_tree: extent != Extent::File }
            }
            Effect::Run { command, sandboxed, configured } => {
                Granted::Run { command, sandboxed, configured }
            }
            Effect::SandboxRead { path } => Granted::SandboxRead(WirePath::of(path)),
            Effect::SandboxWrite { path } => Granted::SandboxWrite(WirePath::of(path)),
            Effect::Net { host, port } => Granted::Net(host, port),
            Effect::Expose { port } => Granted::Expose(port),
            Effect::Credentials { path } => Granted::Credentials(WirePath::of(path)),
            _ => return None,
        })
    }
}

impl From<Granted> for Effect {
    fn from(granted: Granted) -> Effect {
        match granted {
            Granted::Read { path, is_tree } => {
                let extent = if is_tree { Extent::Tree } else { Extent::File };
                Effect::Read { path: path.into_path(), extent }
            }
            Granted::Run { command, sandboxed, configured } => {
                Effect::Run { command, sandboxed, configured }
            }
            Granted::SandboxRead(path) => Effect::SandboxRead { path: path.into_path() },
            Granted::SandboxWrite(path) => Effect::SandboxWrite { path: path.into_path() },
            Granted::Net(host, port) => Effect::Net { host, port },
            Granted::Expose(port) => Effect::Expose { port },
            Granted::Credentials(path) => Effect::Credentials { path: path.into_path() },
        }
    }
}
