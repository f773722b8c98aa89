//! What the guest is lent of the policy, so that it can act for one call.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Effect, Extent, Files, Limits, Result,
    link::{Name, nonsense},
    policy::{Access, Cause, Claim, Judge, Question, Rule, Rules, Subject, Topic, Verdict},
    rules::Endpoint,
    workspace::Grant,
};

/// A call's [`Files`], as they cross the wire.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mandate {
    pub(super) caller: String,
    pub(super) bounds: Bounds,
    pub(super) confined: Vec<Name>,
    /// Secrets that a command once had git claim. The guest forgets them with the connection.
    pub(super) held: Vec<Name>,
    mode: String,
    rules: Vec<(Verdict, SentRule)>,
    defaults: Vec<(String, Verdict)>,
    granted: Vec<Granted>,
    settled: Vec<Settled>,
    is_the_hosts: bool,
}

impl Mandate {
    pub(super) fn of(files: &Files) -> Mandate {
        let Grant { claims, settled, is_the_hosts, .. } = &*files.grant;
        Mandate {
            caller: files.caller.name.to_string(),
            bounds: Bounds::of(&files.limits),
            granted: claims.iter().filter_map(|claim| Granted::of(&claim.effect)).collect(),
            settled: settled.iter().filter_map(Settled::of).collect(),
            is_the_hosts: *is_the_hosts,
            ..Mandate::of_rules(&files.judge)
        }
    }

    /// One that grants nothing.
    pub(super) fn of_rules(judge: &Judge) -> Mandate {
        let Rules { mode, list, defaults, .. } = &judge.book.source;
        Mandate {
            caller: crate::call::DEFAULT_CALLER.to_owned(),
            bounds: Bounds::of(&Limits::default()),
            confined: judge.confined.iter().map(Name::of).collect(),
            held: judge.site.marked_held().map(Name::of).collect(),
            mode: mode.as_str().to_owned(),
            rules: list.iter().map(|(verdict, rule)| (*verdict, SentRule::of(rule))).collect(),
            defaults: defaults.iter().map(|(topic, it)| (topic.as_str().into(), *it)).collect(),
            granted: Vec::new(),
            settled: Vec::new(),
            is_the_hosts: false,
        }
    }

    pub(super) fn rules(&self) -> Result<Rules> {
        let topic =
            |name| Topic::ALL.into_iter().find(|it| it.as_str() == name).ok_or_else(nonsense);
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
        let claim = |granted: Granted| Claim { effect: granted.into(), route: None };
        Grant {
            claims: self.granted.into_iter().map(claim).collect(),
            settled: self.settled.into_iter().map(|it| it.into_question(rules)).collect(),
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
    output_bytes, output_lines, file_bytes, entries, index_bytes, journal_bytes, undo_file_bytes
}

#[derive(Clone, Serialize, Deserialize)]
struct SentRule {
    text: String,
    say: Option<String>,
    instead: Option<String>,
    base: Option<Name>,
}

impl SentRule {
    fn of(rule: &Rule) -> SentRule {
        let Rule { text, say, instead, base } = rule.clone();
        SentRule { text, say, instead, base: base.map(Name::of) }
    }
}

impl From<SentRule> for Rule {
    fn from(SentRule { text, say, instead, base }: SentRule) -> Rule {
        Rule { text, say, instead, base: base.map(Name::into_path) }
    }
}

/// The effects that a search or a sandbox goes by.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Granted {
    Read { path: Name, is_tree: bool },
    Run { command: String, sandboxed: bool, configured: bool },
    SandboxWrite(Name),
    Net(String, Option<u16>),
    Expose(u16),
    Credentials(Name),
}

impl Granted {
    pub(super) fn of(effect: &Effect) -> Option<Granted> {
        Some(match effect.clone() {
            Effect::Read { path, extent } => {
                Granted::Read { path: Name::of(path), is_tree: extent != Extent::File }
            }
            Effect::Run { command, sandboxed, configured } => {
                Granted::Run { command, sandboxed, configured }
            }
            Effect::SandboxWrite { path } => Granted::SandboxWrite(Name::of(path)),
            Effect::Net { host, port } => Granted::Net(host, port),
            Effect::Expose { port } => Granted::Expose(port),
            Effect::Credentials { path } => Granted::Credentials(Name::of(path)),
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
            Granted::SandboxWrite(path) => Effect::SandboxWrite { path: path.into_path() },
            Granted::Net(host, port) => Effect::Net { host, port },
            Granted::Expose(port) => Effect::Expose { port },
            Granted::Credentials(path) => Effect::Credentials { path: path.into_path() },
        }
    }
}

/// A question about a path or a host that was answered with a yes.
#[derive(Clone, Serialize, Deserialize)]
enum Settled {
    Path(Access, Name, Why),
    Host(String, Option<u16>),
}

#[derive(Clone, Serialize, Deserialize)]
enum Why {
    Rule(SentRule),
    Default,
    Mode,
    StartsPrograms,
}

impl Settled {
    fn of(Question { subject, cause }: &Question) -> Option<Settled> {
        let why = || match cause {
            Cause::Rule(_, rule) => Some(Why::Rule(SentRule::of(rule))),
            Cause::Default(..) => Some(Why::Default),
            Cause::Inside(_) => Some(Why::Mode),
            Cause::StartsPrograms => Some(Why::StartsPrograms),
            _ => None,
        };
        match subject {
            Subject::Path(access, path) => Some(Settled::Path(*access, Name::of(path), why()?)),
            Subject::Host(Endpoint { host, port }) => Some(Settled::Host(host.clone(), *port)),
            _ => None,
        }
    }

    fn into_question(self, rules: &Rules) -> Question {
        match self {
            Settled::Host(host, port) => {
                Question { subject: Subject::Host(Endpoint { host, port }), cause: Cause::Network }
            }
            Settled::Path(access, path, why) => {
                let cause = match why {
                    Why::Rule(rule) => Cause::Rule(Verdict::Ask, Arc::new(rule.into())),
                    Why::Default => Cause::Default(access.topic(), Verdict::Ask),
                    Why::Mode => Cause::Inside(rules.mode),
                    Why::StartsPrograms => Cause::StartsPrograms,
                };
                Question { subject: Subject::Path(access, path.into_path()), cause }
            }
        }
    }
}
