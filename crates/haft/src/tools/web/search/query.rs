//! The arguments of a search.

use serde::{Deserialize, Deserializer};

use crate::{Error, Result};

/// The longest query. Some services take less.
const MAX_CHARS: usize = 2000;

#[derive(Clone, serde::Deserialize, schemars::JsonSchema)]
#[expect(unnameable_types, reason = "it is public only as the `Args` of `WebSearch`")]
pub struct Query {
    query: String,
    #[serde(default = "default_max_results")]
    #[schemars(range(min = 1, max = 100))]
    pub(super) max_results: usize,
    #[schemars(range(min = 1, max = 1000))]
    page: Option<usize>,
    /// Such as en.
    language: Option<String>,
    pub(super) time_range: Option<TimeRange>,
    /// off, moderate or strict.
    #[serde(default, deserialize_with = "level")]
    #[schemars(with = "Option<String>")]
    pub(super) safesearch: Option<u8>,
    categories: Option<Vec<String>>,
    engines: Option<Vec<String>>,
}

opaque!(Query);

/// A level of `safesearch`, by its name or its number.
fn level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u8>, D::Error> {
    let name = String::deserialize(deserializer)?;
    match name.to_ascii_lowercase().trim_end_matches(".0") {
        "0" | "off" => Ok(Some(0)),
        "1" | "moderate" => Ok(Some(1)),
        "2" | "strict" => Ok(Some(2)),
        _ => Err(serde::de::Error::custom("expected off, moderate or strict")),
    }
}

fn default_max_results() -> usize {
    10
}

#[derive(Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum TimeRange {
    Day,
    Week,
    Month,
    Year,
}

impl TimeRange {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            TimeRange::Day => "day",
            TimeRange::Week => "week",
            TimeRange::Month => "month",
            TimeRange::Year => "year",
        }
    }

    pub(super) fn initial(self) -> &'static str {
        &self.as_str()[..1]
    }
}

impl Query {
    pub(super) fn check(&self) -> Result<()> {
        if self.text().is_empty() {
            return Err(Error::invalid("`query` is empty. Give the words to search for."));
        }
        if !self.language().is_none_or(is_language_code) {
            return Err(Error::invalid("`language` must be a code, such as `en` or `pt-BR`."));
        }
        self.at_most(MAX_CHARS)
    }

    pub(super) fn at_most(&self, chars: usize) -> Result<()> {
        let length = self.text().chars().count();
        if length > chars {
            return Err(Error::invalid(format!(
                "The query has {length} characters, and the limit is {chars}. Keep to the key words."
            )));
        }
        Ok(())
    }

    pub(super) fn text(&self) -> &str {
        self.query.trim()
    }

    pub(super) fn page(&self) -> usize {
        self.page.unwrap_or(1)
    }

    pub(super) fn language(&self) -> Option<&str> {
        self.language.as_deref().map(str::trim).filter(|code| !matches!(*code, "" | "all" | "auto"))
    }

    /// The language in lower case, as its first part and the whole: `pt` and `pt-br`.
    pub(super) fn language_parts(&self) -> Option<(String, String)> {
        let whole = self.language()?.to_ascii_lowercase().replace('_', "-");
        Some((whole.split('-').next()?.to_owned(), whole))
    }

    pub(super) fn categories(&self) -> Vec<&str> {
        names(&self.categories)
    }

    pub(super) fn engines(&self) -> Vec<&str> {
        names(&self.engines)
    }

    /// Whether the call narrows the search with the argument `name`.
    pub(super) fn uses(&self, name: &str) -> bool {
        match name {
            "language" => self.language().is_some(),
            "time_range" => self.time_range.is_some(),
            "safesearch" => self.safesearch.is_some_and(|level| level > 0),
            "categories" => self.categories().iter().any(|name| *name != "general"),
            "engines" => !self.engines().is_empty(),
            _ => false,
        }
    }
}

/// Whether `code` is like `en`, `pt-BR` or `simple`. It can become part of a host's name.
fn is_language_code(code: &str) -> bool {
    let is_part = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric());
    let first = code.split(['-', '_']).next().unwrap_or_default();
    code.len() <= 20
        && code.split(['-', '_']).all(is_part)
        && (matches!(first.len(), 2 | 3) || first == "simple")
}

/// A list may have come as one string, with commas.
fn names(list: &Option<Vec<String>>) -> Vec<&str> {
    let names = list.iter().flatten().flat_map(|item| item.split(','));
    names.map(str::trim).filter(|name| !name.is_empty()).collect()
}
