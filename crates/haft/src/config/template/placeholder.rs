//! One placeholder: where its value comes from, and the filters that it goes through.

use std::fmt;

use serde_json::Value;

use super::quoting;
use crate::{
    Error, Result,
    tools::{Flow, pipeline::flow::step_text},
    wording::{self, clip},
};

/// What a template can refer to.
pub(in crate::config) struct Scope<'a> {
    /// The pipeline's own schema, if it has one.
    pub(in crate::config) schema: Option<&'a Value>,
    /// The id of each earlier step.
    pub(in crate::config) earlier: &'a [String],
}

pub(super) struct Placeholder {
    /// What was between the braces, for errors.
    written: String,
    source: Source,
    /// The keys and indexes that lead into the source.
    path: Vec<String>,
    pub(super) filters: Vec<Filter>,
}

/// A step is given by its position.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Arguments,
    Text(usize),
    Data(usize),
    Ok(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Filter {
    Trim,
    Json,
    Shell,
    Url,
    Raw,
    Value,
}

/// Enough for `trim`, `json` and one more.
const MAX_FILTERS: usize = 3;

const FILTERS: [(&str, Filter); 6] = [
    ("trim", Filter::Trim),
    ("json", Filter::Json),
    ("shell", Filter::Shell),
    ("url", Filter::Url),
    ("raw", Filter::Raw),
    ("value", Filter::Value),
];

impl Placeholder {
    pub(super) fn parse(inside: &str, scope: &Scope<'_>) -> Result<Placeholder> {
        let written = clip(inside.trim(), 200).into_owned();
        let about = |error: Error| error.about(format_args!("`{{{{ {written} }}}}`"));
        let mut parts = inside.split('|').map(str::trim);
        let place = parts.next().unwrap_or_default().replace('[', ".").replace(']', "");
        let (source, path) = scope.locate(&Vec::from_iter(place.split('.'))).map_err(about)?;

        let filter = |name| {
            wording::choose("filter", name, &FILTERS, |it| it.0)
                .map_err(Error::invalid)
                .map(|it| it.1)
        };
        let filters: Vec<Filter> = parts.map(filter).collect::<Result<_>>().map_err(about)?;
        let prepares = |filter: &Filter| matches!(filter, Filter::Trim | Filter::Json);
        if filters.len() > MAX_FILTERS || !filters.iter().rev().skip(1).all(prepares) {
            let message = "only `trim` and `json` can come before another filter, two at most.";
            return Err(about(Error::invalid(message)));
        }
        Ok(Placeholder { written, source, path, filters })
    }

    pub(super) fn is_absent_argument(&self, flow: &Flow) -> bool {
        self.source == Source::Arguments && self.find(flow).is_none()
    }

    pub(super) fn value(&self, flow: &Flow) -> Result<Value> {
        let found = self.find(flow).ok_or_else(|| {
            let message = match self.source {
                Source::Arguments => "the call has no such argument. Give it.",
                _ => "the step's data has nothing there. Try other input.",
            };
            Error::not_found(message)
        });
        let filtered = found.and_then(|value| self.filters.iter().try_fold(value, apply));
        filtered.map_err(|error| error.about(self))
    }

    pub(super) fn text(&self, flow: &Flow) -> Result<String> {
        self.value(flow).map(into_text)
    }

    fn find(&self, flow: &Flow) -> Option<Value> {
        let steps = flow.outcomes();
        let root = match self.source {
            Source::Arguments => flow.arguments(),
            Source::Data(step) => steps.get(step)?.data()?,
            Source::Text(step) => return Some(step_text(steps.get(step)?).into()),
            Source::Ok(step) => return Some(steps.get(step)?.is_ok().into()),
        };
        let found = self.path.iter().try_fold(root, |value, key| match value {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => value.get(key),
        });
        found.cloned()
    }
}

impl Scope<'_> {
    fn locate(&self, keys: &[&str]) -> Result<(Source, Vec<String>)> {
        let owned = |keys: &[&str]| keys.iter().map(|&key| key.to_owned()).collect();
        let (step, keys) = match keys {
            ["input", path @ ..] => {
                let path = self.argument(path)?;
                return Ok((Source::Arguments, owned(path)));
            }
            ["steps", id, keys @ ..] => (self.step(id)?, keys),
            ["text" | "data" | "ok", ..] => {
                let none = || Error::invalid("no step comes before the first. Use `input`.");
                (self.earlier.len().checked_sub(1).ok_or_else(none)?, keys)
            }
            _ => {
                let wrong = keys.join(".");
                let names = ["input", "text", "data", "ok", "steps.ID"];
                return Err(Error::invalid(wording::unknown("value", &wrong, &names)));
            }
        };
        match keys {
            ["text"] => Ok((Source::Text(step), Vec::new())),
            ["ok"] => Ok((Source::Ok(step), Vec::new())),
            ["data", path @ ..] if !path.contains(&"") => Ok((Source::Data(step), owned(path))),
            _ => Err(Error::invalid("a step has `text`, `ok`, and `data` or a path within that.")),
        }
    }

    /// The path within the arguments that `input` and then `path` stands for.
    fn argument<'p>(&self, path: &'p [&'p str]) -> Result<&'p [&'p str]> {
        let listed = self.schema.and_then(|schema| schema["properties"].as_object());
        match (self.schema, listed, path) {
            (None, _, []) => Ok(&["input"]),
            (None, ..) => Err(Error::invalid("without a `schema`, `input` is one string.")),
            (_, Some(listed), [name, ..]) if !listed.contains_key(*name) => {
                let names: Vec<&str> = listed.keys().map(String::as_str).collect();
                Err(Error::invalid(wording::unknown("argument", name, &names)))
            }
            _ => Ok(path),
        }
    }

    fn step(&self, id: &str) -> Result<usize> {
        let mut found = self.earlier.iter().enumerate().filter(|(_, own)| *own == id);
        match (found.next(), found.next()) {
            (Some((step, _)), None) => Ok(step),
            (Some(_), Some(_)) => Err(Error::invalid("two steps go by that. Give each an `id`.")),
            (None, _) => {
                let ids: Vec<&str> = self.earlier.iter().map(String::as_str).collect();
                Err(Error::invalid(wording::unknown("earlier step", id, &ids)))
            }
        }
    }
}

fn apply(value: Value, filter: &Filter) -> Result<Value> {
    Ok(match (filter, value) {
        (Filter::Raw | Filter::Value, value) => value,
        (Filter::Trim, value) => into_text(value).trim().into(),
        (Filter::Json, value) => value.to_string().into(),
        (Filter::Url, value) => quoting::url_part(&into_text(value)).into(),
        (Filter::Shell, Value::Array(items)) => {
            let words = items.into_iter().map(|item| quoting::shell_word(&into_text(item)));
            words.collect::<Result<Vec<_>>>()?.join(" ").into()
        }
        (Filter::Shell, value) => quoting::shell_word(&into_text(value))?.into(),
    })
}

fn into_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

impl fmt::Display for Placeholder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{{{{ {} }}}}`", self.written)
    }
}
