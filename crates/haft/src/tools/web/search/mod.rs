//! `web_search`, with a file for each service that it knows.

mod brave;
mod provider;
mod query;
mod searxng;
mod serpapi;
mod service;
mod tavily;
mod wikipedia;

use std::{fmt, sync::Arc};

use serde_json::json;

pub use self::provider::{SearchProvider, SearchRequest, SearchResult};
use self::{
    provider::AnyProvider,
    query::Query,
    service::{Api, ResultPage, Service},
};
use crate::{Cx, Effects, Error, Output, Result, Spec, Tool, wording};

/// In the order in which the environment is searched for one.
const APIS: [&Api; 5] = [&brave::API, &tavily::API, &serpapi::API, &searxng::API, &wikipedia::API];

/// The `web_search` tool, with its provider.
///
/// The provider needs no allow rule, and its key is masked in whatever comes back.
///
/// ```
/// let search = haft::tools::WebSearch::searxng("http://localhost:8888");
/// let runtime = haft::Runtime::builder().tool(search).tool(haft::tools::fetch()).build()?;
/// # Ok::<(), haft::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct WebSearch {
    provider: Provider,
}

#[derive(Clone)]
enum Provider {
    /// One of those built in.
    Service(Service),
    /// The host's own.
    Own(Arc<dyn AnyProvider>),
    /// The environment names none, so the tool is not listed.
    Missing,
}

impl WebSearch {
    /// Searches with a provider of your own.
    pub fn new(provider: impl SearchProvider) -> WebSearch {
        WebSearch { provider: Provider::Own(Arc::new(provider)) }
    }

    /// Searches with the Brave Search API.
    pub fn brave(key: impl Into<String>) -> WebSearch {
        Service::new(&brave::API, key.into()).into()
    }

    /// Searches with Tavily.
    pub fn tavily(key: impl Into<String>) -> WebSearch {
        Service::new(&tavily::API, key.into()).into()
    }

    /// Searches Google through SerpAPI.
    pub fn serpapi(key: impl Into<String>) -> WebSearch {
        Service::new(&serpapi::API, key.into()).into()
    }

    /// Searches with the SearXNG server at `url`, which must have its JSON format turned on.
    pub fn searxng(url: impl Into<String>) -> WebSearch {
        Service::new(&searxng::API, url.into()).into()
    }

    /// Searches Wikipedia, in the language of each call. It needs no key.
    pub fn wikipedia() -> WebSearch {
        Service::new(&wikipedia::API, String::new()).into()
    }

    /// Goes by the first that is set of `BRAVE_SEARCH_API_KEY`, `BRAVE_API_KEY`, `TAVILY_API_KEY`,
    /// `SERPAPI_KEY` and `SEARXNG_URL`. With none, a runtime does not list the tool.
    pub fn from_env() -> WebSearch {
        let service = APIS.into_iter().find_map(|api| Some(Service::new(api, api.variable()?)));
        WebSearch { provider: service.map_or(Provider::Missing, Provider::Service) }
    }

    /// Reaches a built-in provider at another base URL, such as that of a gateway.
    pub fn with_url(mut self, url: impl Into<String>) -> WebSearch {
        if let Provider::Service(service) = &mut self.provider {
            service.url = url.into();
        }
        self
    }

    /// The provider that a config file names. What the file leaves out comes from the environment.
    #[allow(dead_code, reason = "for the config file")]
    pub(crate) fn named(name: &str, key: Option<String>, url: Option<String>) -> Result<WebSearch> {
        let api =
            wording::choose("provider", name, &APIS, |api| api.name).map_err(Error::invalid)?;
        Service::configured(api, key, url).map(Into::into)
    }
}

impl From<Service> for WebSearch {
    fn from(service: Service) -> WebSearch {
        WebSearch { provider: Provider::Service(service) }
    }
}

impl fmt::Debug for WebSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WebSearch").field(&self.provider.name()).finish()
    }
}

impl Provider {
    fn name(&self) -> Option<&'static str> {
        match self {
            Provider::Service(service) => Some(service.api.name),
            Provider::Own(_) => Some("the host's provider"),
            Provider::Missing => None,
        }
    }
}

impl Tool for WebSearch {
    type Args = Query;

    fn spec(&self) -> Spec {
        let with = self.provider.name().map(|name| format!(" with {name}")).unwrap_or_default();
        let description = format!("Searches the web{with}.");
        // Every argument is accepted, but a model is told only of those that have an effect.
        let unsupported = match &self.provider {
            Provider::Service(service) => service.api.unsupported,
            Provider::Own(_) | Provider::Missing => &[],
        };
        let mut spec = super::spec::<Query>("web_search", &description)
            .with_aliases("query", &["q", "input", "search_query", "search_term"])
            .with_aliases("max_results", &["count", "limit", "num", "num_results"])
            .with_aliases("page", &["pageno", "page_number"])
            .with_aliases("language", &["lang"])
            .with_json_text("safesearch")
            .with_unlisted(unsupported)
            .with_read_only(true)
            .with_idempotent(true);
        spec.ready = self.provider.name().is_some();
        spec
    }

    fn effects(&self, query: &Query) -> Result<Effects> {
        query.check()?;
        match &self.provider {
            Provider::Service(service) => Ok(Effects::none().send(&service.request(query)?)),
            Provider::Own(_) => Ok(Effects::none()),
            Provider::Missing => Err(missing()),
        }
    }

    async fn run(&self, query: Query, cx: &Cx) -> Result<Output> {
        let found = match &self.provider {
            Provider::Service(service) => service.search(&query, cx).await?,
            Provider::Own(own) => own.search(&SearchRequest { query: &query, cx }).await?.into(),
            Provider::Missing => return Err(missing()),
        };
        // A provider's titles and snippets can be of any length until they are cut here.
        cx.files(move |_| show(found, &query)).await
    }
}

fn missing() -> Error {
    let variables = wording::list(APIS.iter().flat_map(|api| api.variables), 10);
    Error::failed(format!(
        "There is no search provider. The user has to add `[search]` to the config file, or set \
         one of {variables}."
    ))
}

/// The text is JSON, notes and all, so that it can be piped on and no snippet can pass for a
/// result of its own.
fn show(ResultPage { results, mut notes }: ResultPage, query: &Query) -> Result<Output> {
    let mut results = Vec::from_iter(results.into_iter().filter_map(SearchResult::tidied));
    if results.len() > query.max_results {
        notes.push(format!("This page has {} results. Raise max_results for all.", results.len()));
        results.truncate(query.max_results);
    } else if results.is_empty() {
        let none =
            if query.page() > 1 { "No more results." } else { "No results. Try other words." };
        notes.insert(0, none.to_owned());
    }
    let rows: Vec<_> = results.iter().map(serde_json::to_string).collect::<Result<_, _>>()?;
    let notes =
        if notes.is_empty() { String::new() } else { format!(",\n\"notes\":{}", json!(notes)) };
    let text = format!("{{\"results\":[{}]{notes}}}", rows.join(",\n"));
    Ok(Output::text(text).with_data(json!({"results": results})))
}
