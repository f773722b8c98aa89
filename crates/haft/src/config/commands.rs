//! `[sandbox]` and `[[process]]`.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::values::{Schema, Seconds};
use crate::{Builder, tools::ProcessTool};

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
    /// Each name, with its value unless that is to be passed on from our own environment.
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

pub(super) fn add_sandbox(mut builder: Builder, keys: Sandbox) -> Builder {
    let settings = &mut builder.sandbox;
    if keys.shell.is_some() {
        settings.shell = keys.shell;
    }
    if let Some(env) = keys.env {
        settings.env.extend(env.into_pairs());
    }
    settings.read.extend(keys.read);
    settings.write.extend(keys.write);
    builder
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

pub(super) fn add_process(builder: Builder, keys: Process) -> Builder {
    let expand = |word: String| match word.strip_prefix("~/").zip(std::env::home_dir()) {
        Some((rest, home)) => home.join(rest).to_string_lossy().into_owned(),
        None => word,
    };
    let Words(command) = keys.command;
    let mut tool = ProcessTool::new(keys.name, keys.description, command.into_iter().map(expand));
    if let Some(Seconds(timeout)) = keys.timeout {
        tool = tool.with_timeout(timeout);
    }
    if let Some(Schema(schema)) = keys.schema {
        tool = tool.with_schema(schema);
    }
    for (name, value) in keys.env.map(Env::into_pairs).unwrap_or_default() {
        if let Some(value) = value.or_else(|| std::env::var(&name).ok()) {
            tool = tool.with_env(&name, value);
        }
    }
    if keys.input == Some(Input::Argument) {
        tool = tool.input_as_argument();
    }
    if keys.sandbox {
        tool = tool.sandboxed();
    }
    builder.tool(tool)
}
