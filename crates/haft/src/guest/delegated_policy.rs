//! What the guest is lent of the policy, so that it can act for one call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Error, Extent, Files, Limits, Result,
    guest::connection::{WirePath, protocol_error},
    net::Endpoint,
    policy::{
        Access, Cause, Evaluator, Maker, Question, ResolvedEffect, Rule, Rules, Subject, Topic,
        Verdict,
    },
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
    mode: String,
    rules: Vec<(Verdict, SentRule)>,
    defaults: Vec<(String, Verdict)>,
    granted: Vec<Granted>,
    spellings: Vec<WirePath>,
    settled: Vec<SentQuestion>,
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
            mode: mode.as_str().to_owned(),
            rules: list.iter().map(|(verdict, rule)| (*verdict, SentRule::of(rule))).collect(),
            defaults: defaults.iter().map(|(topic, it)| (topic.as_str().into(), *it)).collect(),
            granted: files.grant.iter().filter_map(Granted::of).collect(),
            spellings: files.grant.given_paths().map(WirePath::of).collect(),
            settled: files.grant.approved.iter().filter_map(SentQuestion::of).collect(),
            is_the_hosts: files.grant.is_the_hosts,
        })
    }

    pub(super) fn rules(&self) -> Result<Rules> {
        let topic =
            |name| Topic::ALL.into_iter().find(|it| it.as_str() == name).ok_or_else(protocol_error);
        let defaults = self.defaults.iter().map(|(name, it)| Ok((topic(name.as_str())?, *it)));
        Ok(Rules {
            list: self
                .rules
                .iter()
                .map(|(verdict, rule)| (*verdict, rule.clone().into()))
                .collect(),
            defaults: defaults.collect::<Result<_>>()?,
            ..Rules::new(self.mode.parse()?)
        })
    }

    pub(super) fn grant(self, rules: &Rules) -> Grant {
        let effects =
            self.granted.into_iter().map(|granted| ResolvedEffect::as_it_is(granted.into()));
        Grant {
            effects: effects.collect(),
            spellings: self.spellings.into_iter().map(WirePath::into_path).collect(),
            approved: self.settled.into_iter().map(|it| it.into_question(rules)).collect(),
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

/// A question about a path or a host.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum SentQuestion {
    Path(Access, WirePath, Why),
    Host(String, Option<u16>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Why {
    Secret,
    Outside,
    Rule(SentRule),
    Default,
    Mode,
    StartsPrograms,
    GitUnreadable(String),
}

impl SentQuestion {
    pub(super) fn of(Question { subject, cause }: &Question) -> Option<SentQuestion> {
        let why = || match cause {
            Cause::Rule(_, rule) => Some(Why::Rule(SentRule::of(rule))),
            Cause::Default(..) => Some(Why::Default),
            Cause::Inside(_) => Some(Why::Mode),
            Cause::Outside(_) => Some(Why::Outside),
            Cause::Secret => Some(Why::Secret),
            Cause::StartsPrograms => Some(Why::StartsPrograms),
            Cause::GitUnreadable(why) => Some(Why::GitUnreadable(why.clone())),
            _ => None,
        };
        match subject {
            Subject::Path(access, path) => {
                Some(SentQuestion::Path(*access, WirePath::of(path), why()?))
            }
            Subject::Host(Endpoint { host, port }) => Some(SentQuestion::Host(host.clone(), *port)),
            _ => None,
        }
    }

    pub(super) fn into_question(self, rules: &Rules) -> Question {
        match self {
            SentQuestion::Host(host, port) => {
                Question { subject: Subject::Host(Endpoint { host, port }), cause: Cause::Network }
            }
            SentQuestion::Path(access, path, why) => {
                let cause = match why {
                    Why::Rule(rule) => Cause::Rule(Verdict::Ask, Arc::new(rule.into())),
                    Why::Default => Cause::Default(access.topic(), Verdict::Ask),
                    Why::Secret => Cause::Secret,
                    Why::Outside => Cause::Outside(rules.mode),
                    Why::Mode => Cause::Inside(rules.mode),
                    Why::StartsPrograms => Cause::StartsPrograms,
                    Why::GitUnreadable(why) => Cause::GitUnreadable(why),
                };
                Question { subject: Subject::Path(access, path.into_path()), cause }
            }
        }
    }
}
