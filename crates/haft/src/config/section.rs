//! The keys of a config file, which a `[project]` section has too.

use std::{fmt, str::FromStr, time::Duration};

use serde::{
    Deserialize, Deserializer,
    de::{
        MapAccess, Visitor,
        value::MapAccessDeserializer,
        {self},
    },
};
use serde_json::Value;
use toml::Spanned;

use super::document::variable;
use crate::{
    Error, Limits,
    call::secrets::Mask,
    policy::{Mode, Rule, Rules, Topic, Verdict, rules::CompiledRules},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Section {
    pub(super) mode: Option<Word<Mode>>,
    pub(super) strict_paths: Option<bool>,
    pub(super) cwd: Option<Spanned<std::path::PathBuf>>,
    pub(super) mount: Vec<Spanned<super::mounts::MountKeys>>,
    #[cfg(feature = "guest")]
    pub(super) guest: Option<super::mounts::Guest>,
    pub(super) tools: Option<Vec<Spanned<String>>>,
    pub(super) exclude_tools: Vec<Spanned<String>>,
    pub(super) secrets: Vec<Secret>,
    pub(super) policy: Policy,
    pub(super) limits: LimitKeys,
    pub(super) pipeline: Vec<super::pipeline::Pipeline>,
    #[cfg(feature = "skills")]
    pub(super) skills: Vec<std::path::PathBuf>,
    #[cfg(feature = "journal")]
    pub(super) journal: Option<Word<crate::journal::Storage>>,
    #[cfg(feature = "commands")]
    pub(super) sandbox: super::commands::Sandbox,
    #[cfg(feature = "commands")]
    pub(super) process: Vec<super::commands::Process>,
    #[cfg(feature = "providers")]
    pub(super) model: Option<super::model::Model>,
    #[cfg(feature = "mcp-client")]
    pub(super) mcp: super::mcp::Table,
    #[cfg(feature = "web")]
    pub(super) search: Option<super::web::Search>,
    #[cfg(feature = "web")]
    pub(super) http: Vec<super::web::Http>,
    #[cfg(feature = "mcp-http")]
    pub(super) serve: Option<super::serve::Serve>,
}

impl Section {
    /// The tools and groups that the section names, each with its key.
    pub(super) fn references(&self) -> impl Iterator<Item = (&'static str, &Spanned<String>)> {
        let lists = [
            ("tools", self.tools.as_deref().unwrap_or_default()),
            ("exclude_tools", &self.exclude_tools),
            ("policy.require_approval", &self.policy.require_approval),
        ];
        let names =
            lists.into_iter().flat_map(|(key, names)| names.iter().map(move |name| (key, name)));
        names.filter(|(key, name)| {
            !key.starts_with("policy") || !name.get_ref().contains(['*', '?', '[', '{'])
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Policy {
    pub(super) allow: Vec<RuleEntry>,
    pub(super) ask: Vec<RuleEntry>,
    pub(super) deny: Vec<RuleEntry>,
    pub(super) require_approval: Vec<Spanned<String>>,
    pub(super) default: Defaults,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Defaults {
    read: Option<Word<Verdict>>,
    write: Option<Word<Verdict>>,
    run: Option<Word<Verdict>>,
    net: Option<Word<Verdict>>,
    tool: Option<Word<Verdict>>,
}

impl Defaults {
    pub(super) fn iter(&self) -> impl Iterator<Item = (Topic, Verdict)> {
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

/// Declares a key for each of the [`Limits`]. A value is checked as it is read, so that an error
/// can name its line.
macro_rules! limit_keys {
    (counts: $($count:ident),*; times: $($time:ident),* $(;)?) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct LimitKeys {
            $($count: Option<count::$count>,)*
            $($time: Option<Seconds>,)*
        }

        #[allow(non_camel_case_types, reason = "each type is named after its key")]
        mod count {
            $(#[derive(serde::Deserialize)]
            #[serde(try_from = "i64")]
            pub(super) struct $count(pub(super) usize);

            impl TryFrom<i64> for $count {
                type Error = crate::Error;

                fn try_from(value: i64) -> crate::Result<$count> {
                    let value = value.try_into().map_err(|_| crate::Error::invalid("it cannot be negative"))?;
                    crate::Limits { $count: value, ..Default::default() }.check().map(|()| $count(value))
                }
            })*
        }

        impl LimitKeys {
            pub(super) fn apply(self, limits: &mut Limits) {
                // No `..`, so that a new limit cannot be left without a key.
                *limits = Limits {
                    $($count: self.$count.map_or(limits.$count, |value| value.0),)*
                    $($time: self.$time.map_or(limits.$time, |value| value.0),)*
                };
            }
        }
    };
}

limit_keys! {
    counts: command_bytes, log_bytes, jobs,
        imported_bytes,
        response_bytes, redirects, page_chars, page_cache_bytes,
        agent_turns, context_tokens, model_retries, helpers, helper_depth,
        output_bytes, output_lines, line_chars, media_bytes, argument_bytes, write_bytes,
        file_bytes, entries, index_bytes, saved_bytes, journal_bytes, undo_file_bytes,
        concurrent_calls, pending_calls, call_depth;
    times: timeout, approval_timeout, request_timeout, page_cache_time;
}

#[derive(Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(pub(super) Duration);

impl TryFrom<f64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: f64) -> Result<Seconds, &'static str> {
        let duration =
            Duration::try_from_secs_f64(seconds).ok().filter(|duration| !duration.is_zero());
        duration.map(Seconds).ok_or("it must be a number of seconds, above zero and within reason")
    }
}

/// A table, or a string of JSON.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Schema(pub(super) Value);

impl TryFrom<Value> for Schema {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> serde_json::Result<Schema> {
        value.as_str().map_or(Ok(value.clone()), serde_json::from_str).map(Schema)
    }
}

/// One of a few words.
pub(super) struct Word<T>(pub(super) T);

impl<'de, T: FromStr<Err = Error>> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Word<T>, D::Error> {
        String::deserialize(deserializer)?.parse().map(Word).map_err(de::Error::custom)
    }
}

/// An environment variable whose value is to be masked.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Secret {
    pub(super) name: String,
    pub(super) value: String,
}

impl TryFrom<String> for Secret {
    type Error = String;

    fn try_from(name: String) -> Result<Secret, String> {
        // The name is left out of the message, in case it is the secret itself.
        let value = variable(&name)
            .map_err(|_| "this must be the name of an environment variable that is set")?;
        Mask::new(&[(name.clone(), value.clone())]).map_err(|error| error.to_string())?;
        Ok(Secret { name, value })
    }
}

/// A rule, alone or in a table with advice.
pub(super) struct RuleEntry(pub(super) Rule);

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
