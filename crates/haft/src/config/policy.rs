//! `[policy]`, and the keys beside it that say what a caller may do.

use std::{fmt, ops::Range};

use serde::{
    Deserialize, Deserializer,
    de::{self, MapAccess, Visitor, value::MapAccessDeserializer},
};
use toml::Spanned;

use super::values::Word;
use crate::{
    Builder,
    policy::{Mode, Rule, Rules, Topic, Verdict, rules::CompiledRules},
};

/// The keys that a section and a `[[serve.token]]` both have.
pub(super) struct Access {
    pub(super) mode: Option<Word<Mode>>,
    pub(super) tools: Option<Vec<Spanned<String>>>,
    pub(super) exclude_tools: Vec<Spanned<String>>,
    pub(super) policy: Policy,
}

impl Access {
    pub(super) fn apply(self, mut builder: Builder) -> Builder {
        if let Some(Word(mode)) = self.mode {
            builder = builder.mode(mode);
        }
        if let Some(tools) = self.tools {
            builder = builder.include(tools.into_iter().map(Spanned::into_inner));
        }
        builder = builder.exclude(self.exclude_tools.into_iter().map(Spanned::into_inner));

        let Policy { allow, ask, deny, require_approval, default } = self.policy;
        let mut rules = std::mem::take(&mut builder.rules);
        rules.defaults.extend(default.iter());
        rules.need_approval.extend(require_approval.into_iter().map(Spanned::into_inner));
        for (verdict, list) in [(Verdict::Allow, allow), (Verdict::Ask, ask), (Verdict::Deny, deny)]
        {
            rules.list.extend(list.into_iter().map(|entry| (verdict, entry.into_inner().0)));
        }
        builder.rules(rules)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Policy {
    allow: Vec<Spanned<RuleEntry>>,
    ask: Vec<Spanned<RuleEntry>>,
    deny: Vec<Spanned<RuleEntry>>,
    pub(super) require_approval: Vec<Spanned<String>>,
    default: Defaults,
}

impl Policy {
    /// Each rule, with where it is in the file.
    pub(super) fn rules_mut(&mut self) -> impl Iterator<Item = (Range<usize>, &mut Rule)> {
        let entries = self.allow.iter_mut().chain(&mut self.ask).chain(&mut self.deny);
        entries.map(|entry| (entry.span(), &mut entry.get_mut().0))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Defaults {
    read: Option<Word<Verdict>>,
    write: Option<Word<Verdict>>,
    run: Option<Word<Verdict>>,
    net: Option<Word<Verdict>>,
    tool: Option<Word<Verdict>>,
}

impl Defaults {
    fn iter(&self) -> impl Iterator<Item = (Topic, Verdict)> {
        let Defaults { read, write, run, net, tool } = self;
        let all = [
            (Topic::Read, read),
            (Topic::Write, write),
            (Topic::Run, run),
            (Topic::Net, net),
            (Topic::Tool, tool),
        ];
        all.into_iter().filter_map(|(topic, verdict)| Some((topic, verdict.as_ref()?.0)))
    }
}

/// A rule, alone or in a table with advice.
struct RuleEntry(Rule);

impl<'de> Deserialize<'de> for RuleEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<RuleEntry, D::Error> {
        deserializer.deserialize_any(RuleVisitor)
    }
}

struct RuleVisitor;

impl<'de> Visitor<'de> for RuleVisitor {
    type Value = RuleEntry;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a rule such as \"read(docs/**)\", or a table with `rule`, `say` and `instead`")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<RuleEntry, E> {
        CompiledRules::new(Rules::default().deny(text), "/".as_ref()).map_err(E::custom)?;
        Ok(RuleEntry(Rule::new(text)))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<RuleEntry, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Advised {
            rule: String,
            say: Option<String>,
            instead: Option<String>,
        }

        let Advised { rule, say, instead } = Advised::deserialize(MapAccessDeserializer::new(map))?;
        self.visit_str(&rule).map(|entry| RuleEntry(Rule { say, instead, ..entry.0 }))
    }
}
