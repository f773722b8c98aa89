//! Rules as the user writes them, and compiled for matching.

mod compiled;
mod hosts;
mod matched;
mod paths;

use std::{fmt, str::FromStr};

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

pub(crate) use self::{
    compiled::{CompiledRules, tool_glob},
    matched::Matched,
    paths::{PathRules, escape},
};
use crate::{Error, Result, wording};

/// What is allowed where no rule matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Reads the workspace and changes nothing.
    ReadOnly,
    /// Reads the workspace and asks before every change.
    Ask,
    /// Reads and changes the workspace, and asks before going outside it.
    #[default]
    Workspace,
    /// Allows everything, secret files included. Rules still apply.
    Unrestricted,
}

impl Mode {
    const ALL: [Mode; 4] = [Mode::ReadOnly, Mode::Ask, Mode::Workspace, Mode::Unrestricted];

    /// The name that the command line and the config file use, such as `read-only`.
    pub fn as_str(self) -> &'static str {
        match self {
            Mode::ReadOnly => "read-only",
            Mode::Ask => "ask",
            Mode::Workspace => "workspace",
            Mode::Unrestricted => "unrestricted",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(text: &str) -> Result<Mode> {
        wording::choose("mode", text, &Mode::ALL, Mode::as_str).map_err(Error::invalid)
    }
}

/// An answer of the policy. They are ordered, and the strictest is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Go ahead.
    Allow,
    /// Go ahead if a person approves.
    Ask,
    /// Refuse.
    Deny,
}

impl Verdict {
    /// `allow`, `ask` or `deny`.
    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Allow => "allow",
            Verdict::Ask => "ask",
            Verdict::Deny => "deny",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Verdict {
    type Err = Error;

    fn from_str(text: &str) -> Result<Verdict> {
        let all = [Verdict::Allow, Verdict::Ask, Verdict::Deny];
        wording::choose("answer", text, &all, Verdict::as_str).map_err(Error::invalid)
    }
}

/// What a rule is about: the word before its parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// `read(GLOB)`
    Read,
    /// `write(GLOB)`
    Write,
    /// `run(PATTERN)`
    Run,
    /// `unsandboxed(PATTERN)`
    Unsandboxed,
    /// `net([METHOD ]HOST[:PORT])`
    Net,
    /// `tool(GLOB)`
    Tool,
}

impl Topic {
    pub(crate) const ALL: [Topic; 6] =
        [Topic::Read, Topic::Write, Topic::Run, Topic::Unsandboxed, Topic::Net, Topic::Tool];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Topic::Read => "read",
            Topic::Write => "write",
            Topic::Run => "run",
            Topic::Unsandboxed => "unsandboxed",
            Topic::Net => "net",
            Topic::Tool => "tool",
        }
    }
}

/// One rule, such as `write(docs/**)`, and what the model is told when it refuses a call.
///
/// A string converts into one. Its syntax is checked when a runtime takes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub(crate) text: String,
    pub(crate) say: Option<String>,
    pub(crate) instead: Option<String>,
    /// Where its relative paths start, if not at the working directory.
    pub(crate) base: Option<std::path::PathBuf>,
    /// The file and line that it was read from, if it was.
    pub(crate) origin: Option<String>,
}

impl Rule {
    /// A rule with no advice.
    pub fn new(text: impl Into<String>) -> Rule {
        let text = text.into().trim().to_owned();
        Rule { text, say: None, instead: None, base: None, origin: None }
    }

    /// Adds advice for the model.
    pub fn say(mut self, advice: impl Into<String>) -> Rule {
        self.say = Some(advice.into());
        self
    }

    /// Names a tool that the model should use instead.
    pub fn instead(mut self, tool: impl Into<String>) -> Rule {
        self.instead = Some(tool.into());
        self
    }

    /// Splits the rule into its topic and its pattern.
    fn parts(&self) -> Result<(Topic, &str)> {
        let parts = self.text.strip_suffix(')').and_then(|text| text.split_once('('));
        let (topic, pattern) = parts.ok_or_else(|| {
            Error::invalid("A rule looks like `read(docs/**)`, `run(git push *)` or `tool(move)`.")
        })?;
        let topic = wording::choose("kind of rule", topic, &Topic::ALL, Topic::as_str)
            .map_err(Error::invalid)?;
        let joined = |topic: &Topic| {
            pattern.split(')').skip(1).any(|rest| {
                rest.trim_start_matches([',', ';', ' '])
                    .starts_with(&format!("{}(", topic.as_str()))
            })
        };
        let listed = !pattern.contains('{')
            && (pattern.contains(", ") || (topic == Topic::Tool && pattern.contains(',')));
        let is_command = matches!(topic, Topic::Run | Topic::Unsandboxed);
        let quoted = ['"', '\'']
            .iter()
            .find_map(|&quote| pattern.trim().strip_prefix(quote)?.strip_suffix(quote));
        match quoted
            .filter(|inner| !is_command || !inner.contains(['"', '\'']))
            .unwrap_or(pattern.trim())
        {
            _ if Topic::ALL.iter().any(joined) => Err(Error::invalid("Give each rule by itself.")),
            _ if listed && !is_command => {
                Err(Error::invalid("For several names, write `{a,b}`, or a rule for each."))
            }
            "" => Err(Error::invalid("The pattern is empty. Use `*` to match everything.")),
            pattern => Ok((topic, pattern)),
        }
    }
}

impl<T: Into<String>> From<T> for Rule {
    fn from(text: T) -> Rule {
        Rule::new(text)
    }
}

/// For `serde(with)`, where all that matters of a rule is which one it is.
pub(super) mod as_text {
    use std::sync::Arc;

    use serde::{Deserialize, Deserializer, Serializer};

    use super::Rule;

    pub(crate) fn serialize<S: Serializer>(rule: &Rule, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&rule.text)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Arc<Rule>, D::Error> {
        String::deserialize(from).map(|text| Arc::new(Rule::new(text)))
    }
}

/// A mode, and the rules that refine it.
///
/// Each effect of a call is decided by itself, and the strictest answer wins. Among rules, deny
/// beats ask and ask beats allow. Where no rule matches, the mode decides.
///
/// ```
/// use haft::policy::{Mode, Rule, Rules};
///
/// let rules = Rules::new(Mode::Ask)
///     .allow("write(docs/**)")
///     .deny(Rule::new("write(*.lock)").say("Lock files are generated."));
/// let runtime = haft::Runtime::builder().workspace(".").rules(rules).build()?;
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    pub(crate) mode: Mode,
    pub(crate) list: Vec<(Verdict, Rule)>,
    pub(crate) defaults: std::collections::BTreeMap<Topic, Verdict>,
    pub(crate) need_approval: Vec<String>,
}

impl Rules {
    /// The defaults of `mode`, with no rules yet.
    pub fn new(mode: Mode) -> Rules {
        Rules { mode, ..Rules::default() }
    }

    /// Changes the mode and keeps the rules.
    pub fn with_mode(mut self, mode: Mode) -> Rules {
        self.mode = mode;
        self
    }

    /// Allows what `rule` matches.
    pub fn allow(self, rule: impl Into<Rule>) -> Rules {
        self.with(Verdict::Allow, rule.into())
    }

    /// Asks a person about what `rule` matches. It never loosens a default that denies.
    pub fn ask(self, rule: impl Into<Rule>) -> Rules {
        self.with(Verdict::Ask, rule.into())
    }

    /// Refuses what `rule` matches.
    pub fn deny(self, rule: impl Into<Rule>) -> Rules {
        self.with(Verdict::Deny, rule.into())
    }

    /// Replaces the mode's default for a topic. Secret and protected files stay closed.
    pub fn with_default(mut self, topic: Topic, verdict: Verdict) -> Rules {
        self.defaults.insert(topic, verdict);
        self
    }

    /// Makes every call to a tool need approval, whatever else allows it. `tool` may also be a
    /// category or a glob.
    pub fn require_approval(mut self, tool: impl Into<String>) -> Rules {
        self.need_approval.push(tool.into());
        self
    }

    /// The mode.
    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Each rule's answer and text, in the order given.
    pub fn iter(&self) -> impl Iterator<Item = (Verdict, &str)> {
        self.list.iter().map(|(verdict, rule)| (*verdict, rule.text.as_str()))
    }

    /// For each of [`iter`](Rules::iter)'s rules, the file and line that it was read from, if it was.
    #[doc(hidden)]
    pub fn origins(&self) -> impl Iterator<Item = Option<&str>> {
        let origins = self.list.iter().map(|(_, rule)| rule.origin.as_deref());
        // It ends with the rule itself.
        origins.map(|origin| origin?.split(", `").next())
    }

    pub(crate) fn with(mut self, verdict: Verdict, rule: Rule) -> Rules {
        self.list.push((verdict, rule));
        self
    }
}

/// A line for each rule, replaced default and tool that requires approval.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|(verdict, rule)| writeln!(f, "{verdict} {rule}"))?;
        for (topic, verdict) in &self.defaults {
            writeln!(f, "{verdict} by default for {}", topic.as_str())?;
        }
        self.need_approval.iter().try_for_each(|tool| writeln!(f, "require approval for {tool}"))
    }
}

fn glob_set(globs: Vec<Glob>) -> Result<GlobSet> {
    GlobSet::new(globs).map_err(bad_glob)
}

fn bad_glob(error: globset::Error) -> Error {
    Error::invalid(format!("The pattern is not a valid glob: {}.", error.kind()))
}
