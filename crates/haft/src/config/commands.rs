//! `[sandbox]` and `[[process]]`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::section::{Schema, Seconds};
use crate::{exec::Settings, tools::ProcessTool};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sandbox {
    shell: Option<PathBuf>,
    env: Option<Env>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "expected a list of names to pass on, or a table of names and values"
)]
enum Env {
    Names(Vec<String>),
    Values(BTreeMap<String, String>),
}

impl Env {
    fn into_pairs(self) -> Vec<(String, Option<String>)> {
        match self {
            Env::Values(values) => {
                values.into_iter().map(|(name, value)| (name, Some(value))).collect()
            }
            Env::Names(names) => {
                let pair = |name: String| {
                    name.split_once('=').map_or((name.clone(), None), |(name, value)| {
                        (name.into(), Some(value.into()))
                    })
                };
                names.into_iter().map(pair).collect()
            }
        }
    }
}

impl Sandbox {
    pub(super) fn apply(self, settings: &mut Settings) {
        settings.shell = self.shell.or(settings.shell.take());
        settings.env.extend(self.env.into_iter().flat_map(Env::into_pairs));
        settings.read.extend(self.read);
        settings.write.extend(self.write);
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Process {
    name: String,
    description: String,
    command: Words,
    timeout: Option<Seconds>,
    schema: Option<Schema>,
    env: Option<Env>,
    input: Option<Input>,
    #[serde(default)]
    sandbox: bool,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Input {
    Stdin,
    Argument,
}

/// A list, or a string that is split as a shell would.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Words(pub(super) Vec<String>);

impl TryFrom<Value> for Words {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Words, &'static str> {
        let words = value.as_str().map_or_else(|| Vec::deserialize(&value).ok(), shlex::split);
        words
            .filter(|words| !words.is_empty())
            .map(Words)
            .ok_or("expected a program and its arguments, as a list or a string")
    }
}

impl Process {
    pub(super) fn into_tool(self) -> ProcessTool {
        let expand = |word: String| match word.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest).to_string_lossy().into_owned(),
            None => word,
        };
        let command = self.command.0.into_iter().map(expand);
        let mut tool = ProcessTool::new(self.name, self.description, command);
        tool = self.timeout.into_iter().fold(tool, |tool, timeout| tool.with_timeout(timeout.0));
        tool = self.schema.into_iter().fold(tool, |tool, schema| tool.with_schema(schema.0));
        for (name, value) in self.env.into_iter().flat_map(Env::into_pairs) {
            tool = value
                .or_else(|| std::env::var(&name).ok())
                .into_iter()
                .fold(tool, |tool, value| tool.with_env(&name, value));
        }
        if self.input == Some(Input::Argument) {
            tool = tool.input_as_argument();
        }
        if self.sandbox { tool.sandboxed() } else { tool }
    }
}
