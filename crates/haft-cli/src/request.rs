//! A tool call, as it is written on a command line.

use std::io::Read;

use haft::{Call, Runtime, Spec};
use serde_json::{Map, Value};

use crate::{Result, usage};

#[derive(clap::Args)]
pub(crate) struct Request {
    /// The tool, which need not be one that is listed
    pub(crate) tool: String,
    /// A JSON object, KEY=VALUE pairs, a bare value for the main argument, or - for JSON on standard input
    #[arg(value_name = "JSON | KEY=VALUE")]
    arguments: Vec<String>,
    /// The conversation that the call belongs to [default: one that all unnamed calls share]
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
    /// Its turn in that, which can be undone in one step
    #[arg(long, value_name = "NAME")]
    turn: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

impl Request {
    pub(crate) fn call(&self, runtime: &Runtime) -> Result<Call> {
        let spec = runtime.tool(&self.tool);
        let arguments = match &self.arguments[..] {
            [dash] if dash == "-" => {
                // Past this, the runtime refuses the call whatever the rest is.
                let most = runtime.limits().argument_bytes as u64 + 1;
                let mut bytes = Vec::new();
                std::io::stdin().take(most).read_to_end(&mut bytes)?;
                match String::from_utf8(bytes) {
                    Ok(text) => text.into(),
                    Err(error) if error.as_bytes().len() as u64 == most => {
                        String::from_utf8_lossy(error.as_bytes()).into()
                    }
                    Err(_) => return Err(usage("Standard input is not UTF-8.")),
                }
            }
            [only] if pair(only, spec).is_none() => only.as_str().into(),
            words => pairs(words, spec)?,
        };
        let mut call = Call::new(&self.tool, arguments);
        if let Some(name) = &self.conversation {
            call = call.with_conversation(name);
        }
        if let Some(name) = &self.turn {
            call = call.with_turn(name);
        }
        Ok(call)
    }
}

fn pair<'a>(word: &'a str, spec: Option<&Spec>) -> Option<(&'a str, &'a str)> {
    let is_name = |key: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    };
    // As in `CI=1 make`.
    let is_variable = |key: &str| {
        let known = spec.and_then(|spec| spec.schema()["properties"].as_object());
        !key.contains(char::is_lowercase)
            && known.is_some_and(|known| !known.keys().any(|name| name.eq_ignore_ascii_case(key)))
    };
    word.split_once('=').filter(|(key, _)| is_name(key) && !is_variable(key))
}

/// Every value is a string. The runtime makes numbers and the like of those that should be.
fn pairs(words: &[String], spec: Option<&Spec>) -> Result<Value> {
    let mut arguments = Map::new();
    let Some(spec) = spec else { return Ok(arguments.into()) };
    for word in words {
        let bare = || {
            Some((
                spec.main_argument().filter(|main| !arguments.contains_key(*main))?,
                word.as_str(),
            ))
        };
        let (key, value) = pair(word, Some(spec))
            .or_else(bare)
            .ok_or_else(|| usage(format!("`{word}` is not KEY=VALUE.")))?;
        if arguments.insert(key.to_owned(), value.into()).is_some() {
            return Err(usage(format!("`{key}` is given twice.")));
        }
    }
    Ok(arguments.into())
}
