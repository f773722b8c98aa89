//! What the policy found about one effect, and how to put that into words.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{Mode, Rule, Topic, Verdict, WorkspacePaths, names, rules};
use crate::{
    Error, ErrorKind,
    call::path,
    net::{Endpoint, Range},
    store::Zone,
    wording,
};

/// A refusal gives no more causes than this.
const MAX_CAUSES: usize = 5;

/// What is to be done with a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Access {
    Read,
    Write,
    /// Writing, by a command. Unlike a file tool, that can work in `.git`.
    Command,
}

impl Access {
    pub(crate) fn topic(self) -> Topic {
        match self {
            Access::Read => Topic::Read,
            Access::Write | Access::Command => Topic::Write,
        }
    }
}

/// What a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Subject {
    Path(Access, #[serde(with = "path::stored")] PathBuf),
    Tool(Arc<str>),
    /// One command of a line, with the narrowest pattern for it if there is one.
    Command {
        topic: Topic,
        text: String,
        pattern: Option<String>,
    },
    Host(Endpoint),
    Request {
        method: String,
        endpoint: Endpoint,
        /// The name that was asked for, if `endpoint` is an address that it leads to.
        name: Option<String>,
    },
    Port(u16),
    /// By its work tree.
    Repository(#[serde(with = "path::stored")] PathBuf),
}

/// The rule or default behind a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Rule(Verdict, #[serde(with = "rules::as_text")] Arc<Rule>),
    Default(Topic, Verdict),
    Inside(Mode),
    Outside(Mode),
    UnknownEffects(Mode),
    Offered,
    OpenToCommands,
    Escaped,
    Secret,
    StartsPrograms,
    /// Why git could not say whether the path is a hook.
    GitUnreadable(String),
    /// A command changes these settings of git's, which are not known to be harmless.
    GitSettings(Vec<String>),
    /// The workspace is a folder of the repository.
    Enclosing,
    NeedsApproval,
    Unparsed(String),
    /// A rule that words which are only known at run time could match.
    MayMatch(#[serde(with = "rules::as_text")] Arc<Rule>),
    Destructive(String),
    /// The journal cannot save something that is about to be destroyed.
    Unrecoverable,
    Unsandboxed(String),
    Network,
    /// A server on this machine that is none of the caller's.
    Loopback,
    PublicWeb(Mode),
    Sends(Mode),
    NotPublic(Mode),
    LinkLocal,
    Publishes,
    Credentials,
    /// One of the host's own policies, with what it said.
    Policy(String),
    /// A bar that no rule lifts, with the reason.
    #[serde(skip)]
    Fixed(#[serde(skip)] &'static str),
    #[serde(skip)]
    Confined(PathBuf),
}

/// The policy's answer about one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Finding {
    pub(crate) verdict: Verdict,
    pub(crate) question: Question,
}

/// One thing that a reviewer is asked about, and why. Kept rules are stored in this form, so the
/// names in it must not change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) subject: Subject,
    pub(crate) cause: Cause,
}

impl Question {
    /// Whether a yes to this is a yes to `other`. A yes for a folder holds for what is in it, but
    /// not for anything there that is asked about for a reason of its own.
    pub(crate) fn settles(&self, other: &Question) -> bool {
        self.cause.is_like(&other.cause)
            && match (&self.subject, &other.subject) {
                (Subject::Path(access, path), Subject::Path(other_access, other_path)) => {
                    access == other_access && path::within(path, other_path)
                }
                (Subject::Host(host), Subject::Host(other_host)) => host.covers(other_host),
                (subject, other_subject) => subject == other_subject,
            }
    }

    /// Whether it is about something that a command can reach for.
    #[allow(dead_code, reason = "for a guest")]
    pub(crate) fn is_for_a_sandbox(&self) -> bool {
        matches!(self.subject, Subject::Path(..) | Subject::Host(_) | Subject::Repository(_))
    }

    /// Whether a yes would open more of this machine, or of its network, than the workspace.
    pub(crate) fn reaches_out(&self, paths: &WorkspacePaths) -> bool {
        match &self.subject {
            Subject::Path(_, path) => {
                self.cause == Cause::Credentials
                    || paths.mounts.find(path).is_none_or(|mount| mount.zone != Zone::Workspace)
            }
            Subject::Command { topic, .. } => *topic == Topic::Unsandboxed,
            // A command's host may turn out to be on the private network.
            Subject::Host(_) | Subject::Port(_) | Subject::Repository(_) => true,
            Subject::Request { endpoint, .. } => {
                matches!(self.cause, Cause::NotPublic(_))
                    || endpoint.address().is_some_and(|it| Range::of(it) != Range::Public)
            }
            Subject::Tool(_) => false,
        }
    }
}

impl Subject {
    /// The narrowest rule that matches it.
    pub(crate) fn rule(&self, cwd: &Path) -> String {
        match self {
            Subject::Tool(name) => format!("tool({name})"),
            Subject::Command { topic, text, pattern } => format!(
                "{}({})",
                topic.as_str(),
                wording::one_line(pattern.as_ref().unwrap_or(text))
            ),
            Subject::Host(endpoint) => format!("net({endpoint})"),
            Subject::Request { method, endpoint, .. } => format!("net({method} {endpoint})"),
            Subject::Port(port) => format!("publishing port {port}"),
            Subject::Repository(path) => format!("git in {}", path::show(cwd, path)),
            Subject::Path(access, path) => {
                let short = path::below(cwd, path).unwrap_or(path).to_string_lossy();
                // Without a slash, a name would match at any depth.
                let plain = short.contains('/') && !short.starts_with(['~', '!', ' ']);
                let anchor = if plain { "" } else { "./" };
                let pattern = rules::escape(&short);
                format!("{}({anchor}{})", access.topic().as_str(), wording::one_line(&pattern))
            }
        }
    }

    fn phrase(&self, cwd: &Path) -> String {
        match self {
            Subject::Path(Access::Read, path) => format!("Reading `{}`", path::show(cwd, path)),
            Subject::Path(Access::Write, path) => format!("Writing `{}`", path::show(cwd, path)),
            Subject::Path(Access::Command, path) => {
                format!("Letting a command write `{}`", path::show(cwd, path))
            }
            Subject::Tool(name) => format!("Calling `{name}`"),
            Subject::Command { text, .. } => {
                format!("Running `{}`", wording::one_line(&wording::clip(text, 200)))
            }
            Subject::Host(endpoint) => format!("Connecting to {endpoint}"),
            Subject::Request { method, endpoint, name } => {
                let name = name.iter().map(|name| format!(" (where {name} leads)"));
                format!("Sending {method} to {endpoint}{}", String::from_iter(name))
            }
            Subject::Port(port) => format!("Publishing port {port}"),
            Subject::Repository(path) => {
                format!("Using the repository `{}`", path::show(cwd, path))
            }
        }
    }
}

impl Cause {
    /// A rule is the same one wherever in its file it has come to be.
    fn is_like(&self, other: &Cause) -> bool {
        match (self, other) {
            (Cause::Rule(_, rule), Cause::Rule(_, other))
            | (Cause::MayMatch(rule), Cause::MayMatch(other)) => rule.text == other.text,
            _ => self == other,
        }
    }

    fn phrase(&self) -> String {
        match self {
            Cause::Rule(verdict, rule) => format!("the {verdict} rule `{}` matches", rule.text),
            Cause::Default(topic, verdict) => {
                format!("the policy's default for `{}` is {verdict}", topic.as_str())
            }
            Cause::Inside(mode) => format!("that is the default in {mode} mode"),
            Cause::Outside(mode) => format!("it is outside the workspace, in {mode} mode"),
            Cause::UnknownEffects(mode) => {
                format!("haft cannot see what it changes, in {mode} mode")
            }
            Cause::Offered => "the host offers it".into(),
            Cause::OpenToCommands => "every command may read it".into(),
            Cause::Escaped => "a link leads there, out of the workspace".into(),
            Cause::Secret => "it is a secret file, and those are closed by default".into(),
            Cause::StartsPrograms => "it makes the user's other programs run code".into(),
            Cause::GitUnreadable(why) => format!(
                "it could be one of git's hooks, for all that is known. {}",
                why.trim_end_matches('.')
            ),
            Cause::GitSettings(settings) => {
                let quote =
                    |it: &String| format!("`{}`", wording::one_line(&wording::clip(it, 500)));
                let settings = wording::list(settings.iter().map(quote), 20);
                format!("it changes what could make git run code, {settings}")
            }
            Cause::Enclosing => {
                "the workspace is only a folder of it, and commands could then read \
                                 its other files, and commit"
                    .into()
            }
            Cause::NeedsApproval => "the tool is set to require approval".into(),
            Cause::Unparsed(reason) => format!("it cannot be checked against the rules ({reason})"),
            Cause::MayMatch(rule) => format!("it could turn out to match the rule `{}`", rule.text),
            Cause::Destructive(danger) => danger.clone(),
            Cause::Unsandboxed(reason) => {
                format!("it would not be wholly in a sandbox, since {reason}")
            }
            Cause::Unrecoverable => "something there could be lost for good".into(),
            Cause::Network => "commands have no network by default".into(),
            Cause::Loopback => "it is a server on the user's machine".into(),
            Cause::PublicWeb(mode) => format!("that is the default for the web, in {mode} mode"),
            Cause::Sends(mode) => format!("it could change something there, in {mode} mode"),
            Cause::NotPublic(mode) => format!("it is not a public address, in {mode} mode"),
            Cause::LinkLocal => {
                "it is a link-local address, and those are closed by default".into()
            }
            Cause::Publishes => "every program on this machine could connect to it".into(),
            Cause::Credentials => "the command would get the user's git credentials".into(),
            Cause::Policy(said) => said.trim_end_matches('.').into(),
            Cause::Fixed(reason) => (*reason).into(),
            Cause::Confined(folder) => {
                format!("this tool is confined to its folder, {}", folder.display())
            }
        }
    }

    /// Whether an allow rule would get past it.
    fn yields_to_a_rule(&self) -> bool {
        !matches!(
            self,
            Cause::Rule(..)
                | Cause::NeedsApproval
                | Cause::Unparsed(_)
                | Cause::MayMatch(_)
                | Cause::Publishes
                | Cause::Enclosing
                | Cause::Unrecoverable
                | Cause::Policy(_)
                | Cause::Fixed(_)
                | Cause::Confined(_)
        )
    }
}

impl Finding {
    pub(crate) fn new(subject: Subject, (verdict, cause): (Verdict, Cause)) -> Finding {
        Finding { verdict, question: Question { subject, cause } }
    }

    /// One sentence: what, the verdict, and why.
    pub(crate) fn sentence(&self, cwd: &Path) -> String {
        let verdict = match self.verdict {
            Verdict::Allow => "is allowed",
            Verdict::Ask => "needs approval",
            Verdict::Deny => "is denied",
        };
        let Question { subject, cause } = &self.question;
        let reason = cause.phrase();
        let stop = if reason.ends_with(['?', '!']) { "" } else { "." };
        format!("{} {verdict}: {reason}{stop}", subject.phrase(cwd))
    }
}

/// The error for a call whose strictest findings stop it. The call's paths start at `cwd`, and
/// those of rules at `root`.
pub(super) fn refusal(findings: &[Finding], cwd: &Path, root: &Path) -> Error {
    let verdict = findings.iter().map(|finding| finding.verdict).max().unwrap_or(Verdict::Deny);
    let mut sentences = Vec::new();
    let mut told: Vec<&Cause> = Vec::new();
    for finding in findings.iter().filter(|finding| finding.verdict == verdict) {
        let cause = &finding.question.cause;
        if told.contains(&cause) || told.len() == MAX_CAUSES {
            continue;
        }
        told.push(cause);
        sentences.push(finding.sentence(cwd));
        if let Cause::Rule(_, rule) = cause {
            sentences.extend(rule.say.clone());
            sentences.extend(rule.instead.iter().map(|tool| format!("Use `{tool}` instead.")));
        }
    }
    if verdict == Verdict::Ask {
        sentences.push("Nobody has approved it.".into());
    }
    sentences.extend(remedy(findings, root));
    let kind =
        if verdict == Verdict::Ask { ErrorKind::ApprovalRequired } else { ErrorKind::Denied };
    Error::new(kind, sentences.join(" "))
}

/// What the user would have to change for the call to go ahead unasked.
pub(crate) fn remedy(findings: &[Finding], cwd: &Path) -> Option<String> {
    let mut add = Vec::new();
    let mut remove = Vec::new();
    for finding in findings.iter().filter(|finding| finding.verdict != Verdict::Allow) {
        let Question { subject, cause } = &finding.question;
        let (list, rule) = match cause {
            Cause::Rule(verdict, rule) => {
                (&mut remove, format!("the {verdict} rule `{}`", rule.text))
            }
            _ if matches!(subject, Subject::Command { pattern: None, .. }) => return None,
            // A rule for a `.git` would not open the hooks and the config in it, as an approval does.
            _ if matches!(subject, Subject::Path(Access::Command, path) if names::is_dot_git(path)) =>
            {
                return None;
            }
            _ if cause.yields_to_a_rule() => {
                (&mut add, format!("the allow rule `{}`", subject.rule(cwd)))
            }
            _ => return None,
        };
        if !list.contains(&rule) {
            list.push(rule);
        }
    }
    let step = |verb, rules: Vec<String>| {
        (!rules.is_empty()).then(|| format!("{verb} {}", wording::list(rules, 10)))
    };
    let steps: Vec<String> = step("remove", remove).into_iter().chain(step("add", add)).collect();
    Some(format!("To allow it, the user would have to {}.", steps.join(", and ")))
}
