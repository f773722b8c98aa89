//! `[[pipeline]]`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{
    template::{Scope, Template, Use},
    values::{Schema, Seconds},
};
use crate::{
    Builder, Error, Result,
    tools::{self, Flow},
    wording::same_name,
};

#[derive(Deserialize)]
#[serde(try_from = "Keys")]
pub(super) struct Pipeline(tools::Pipeline);

pub(super) fn add(builder: Builder, Pipeline(pipeline): Pipeline) -> Builder {
    builder.tool(pipeline)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    name: String,
    description: String,
    schema: Option<Schema>,
    steps: Vec<Step>,
    output: Option<Value>,
    #[serde(default)]
    continue_on_error: bool,
    timeout: Option<Seconds>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    tool: String,
    id: Option<String>,
    arguments: Option<Value>,
}

impl TryFrom<Keys> for Pipeline {
    type Error = Error;

    fn try_from(keys: Keys) -> Result<Pipeline> {
        let schema = keys.schema.map(|schema| schema.0);
        let mut pipeline = tools::Pipeline::new(keys.name, keys.description)
            .continue_on_error(keys.continue_on_error);
        let mut ids = Vec::new();
        for Step { tool, id, arguments } in keys.steps {
            let scope = Scope { schema: schema.as_ref(), earlier: &ids };
            let template =
                arguments.map(|arguments| ValueTemplate::arguments(&tool, arguments, &scope));
            let about = |error: Error| error.about(format_args!("step {}", ids.len() + 1));
            pipeline = match template.transpose().map_err(about)? {
                Some(template) => pipeline.step_with(&tool, move |flow| template.adapt(flow)),
                None => pipeline.step(&tool),
            };
            ids.push(id.unwrap_or(tool));
        }
        if let Some(output) = keys.output {
            let scope = Scope { schema: schema.as_ref(), earlier: &ids };
            let template =
                ValueTemplate::new(output, Use::Text, &scope).map_err(|e| e.about("output"))?;
            pipeline = pipeline.with_output(move |flow| template.adapt(flow));
        }
        if let Some(schema) = schema {
            pipeline = pipeline.with_schema(schema);
        }
        if let Some(Seconds(timeout)) = keys.timeout {
            pipeline = pipeline.with_timeout(timeout);
        }
        Ok(Pipeline(pipeline))
    }
}

/// A JSON value whose strings are templates. Its shape is the host's, whatever fills it.
enum ValueTemplate {
    Fixed(Value),
    Text(Template),
    List(Vec<ValueTemplate>),
    Table(Vec<(String, ValueTemplate)>),
}

impl ValueTemplate {
    fn arguments(tool: &str, arguments: Value, scope: &Scope<'_>) -> Result<ValueTemplate> {
        let table = match arguments {
            Value::Object(table) => table,
            Value::String(text) => {
                let template = Template::parse(&text, usage(tool, None), scope)?;
                return template.into_text().map(ValueTemplate::Text);
            }
            _ => {
                return Err(Error::invalid("`arguments` is a table, or the main one as a string."));
            }
        };
        let entry = |(name, value): (String, Value)| {
            let template = ValueTemplate::new(value, usage(tool, Some(&name)), scope)?;
            Ok((name, template))
        };
        table.into_iter().map(entry).collect::<Result<_>>().map(ValueTemplate::Table)
    }

    fn new(value: Value, usage: Use, scope: &Scope<'_>) -> Result<ValueTemplate> {
        let inner = |value| ValueTemplate::new(value, Use::Text, scope);
        Ok(match value {
            Value::String(text) => ValueTemplate::Text(Template::parse(&text, usage, scope)?),
            Value::Array(items) => {
                ValueTemplate::List(items.into_iter().map(inner).collect::<Result<_>>()?)
            }
            Value::Object(table) => {
                let entries = table.into_iter().map(|(key, value)| Ok((key, inner(value)?)));
                ValueTemplate::Table(entries.collect::<Result<_>>()?)
            }
            other => ValueTemplate::Fixed(other),
        })
    }

    fn adapt(&self, flow: &Flow) -> Result<Value> {
        self.fill(flow).map(|value| value.unwrap_or_else(|| Map::new().into()))
    }

    fn fill(&self, flow: &Flow) -> Result<Option<Value>> {
        match self {
            ValueTemplate::Fixed(value) => Ok(Some(value.clone())),
            ValueTemplate::Text(template) => template.fill(flow),
            ValueTemplate::List(items) => {
                let items = items.iter().filter_map(|item| item.fill(flow).transpose());
                items.collect::<Result<Value>>().map(Some)
            }
            ValueTemplate::Table(entries) => {
                let mut table = Map::new();
                for (key, template) in entries {
                    if let Some(value) = template.fill(flow)? {
                        table.insert(key.clone(), value);
                    }
                }
                Ok(Some(table.into()))
            }
        }
    }
}

/// What a built-in tool makes of one argument, or of its main one.
fn usage(tool: &str, argument: Option<&str>) -> Use {
    let is =
        |names: &[&str]| argument.is_none_or(|it| names.iter().any(|name| same_name(name, it)));
    match tool {
        "bash" | "build" | "test" if is(&["command", "cmd", "script"]) => Use::Command,
        "git" if is(&["command", "subcommand", "operation", "args", "arguments"]) => Use::Command,
        "fetch" | "http" if is(&["url"]) => Use::Url,
        _ => Use::Text,
    }
}
