//! `[search]` and `[[http]]`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::values::{Schema, Seconds, Word};
use crate::{
    Builder, Error, Result, SharedTool,
    net::Method,
    tools::{HttpTool, WebSearch},
};

/// It takes the place of any `web_search` that is there.
pub(super) fn add_search(mut builder: Builder, Search(search): Search) -> Builder {
    let search = SharedTool::new(search);
    builder.tools.retain(|tool| tool.spec().name() != search.spec().name());
    builder.tool(search)
}

pub(super) fn add_http(builder: Builder, Http(tool): Http) -> Builder {
    builder.tool(tool)
}

#[derive(Deserialize)]
#[serde(try_from = "SearchKeys")]
pub(super) struct Search(WebSearch);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SearchKeys {
    provider: String,
    #[serde(alias = "api_key")]
    key: Option<String>,
    #[serde(alias = "base_url")]
    url: Option<String>,
}

impl TryFrom<SearchKeys> for Search {
    type Error = Error;

    fn try_from(keys: SearchKeys) -> Result<Search> {
        WebSearch::named(&keys.provider, keys.key, keys.url).map(Search)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "HttpKeys")]
pub(super) struct Http(HttpTool);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpKeys {
    name: String,
    description: String,
    url: String,
    method: Option<Word<Method>>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    timeout: Option<Seconds>,
    schema: Option<Schema>,
}

impl TryFrom<HttpKeys> for Http {
    type Error = Error;

    fn try_from(keys: HttpKeys) -> Result<Http> {
        let mut tool = HttpTool::new(keys.name, keys.description, &keys.url)?;
        if let Some(Word(method)) = keys.method {
            tool = tool.with_method(method);
        }
        if let Some(Seconds(timeout)) = keys.timeout {
            tool = tool.with_timeout(timeout);
        }
        if let Some(Schema(schema)) = keys.schema {
            tool = tool.with_schema(schema);
        }
        for (name, value) in &keys.headers {
            tool = tool.with_header(name, value)?;
        }
        Ok(Http(tool))
    }
}
