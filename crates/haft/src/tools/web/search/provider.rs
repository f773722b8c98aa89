//! What a host needs to bring a search provider of its own.

use futures_util::future::BoxFuture;

use super::query::{Query, TimeRange};
use crate::{
    Cx, Result,
    net::{Purpose, Request, Response},
    wording::clip,
};

/// How many characters of each part of a result are kept. A result with a longer URL is left out.
const MAX_TITLE: usize = 200;
const MAX_SNIPPET: usize = 600;
const MAX_LABEL: usize = 100;
const MAX_URL: usize = 2000;

/// A source of results for [`WebSearch`](super::WebSearch).
///
/// ```
/// use haft::tools::{SearchProvider, SearchRequest, SearchResult, WebSearch};
///
/// struct Handbook(Vec<(String, String)>);
///
/// impl SearchProvider for Handbook {
///     async fn search(&self, request: &SearchRequest<'_>) -> haft::Result<Vec<SearchResult>> {
///         let pages = self.0.iter().filter(|(title, _)| title.contains(request.query()));
///         Ok(pages.map(|(title, url)| SearchResult::new(title, url)).collect())
///     }
/// }
///
/// let builder = haft::Runtime::builder().tool(WebSearch::new(Handbook(Vec::new())));
/// ```
pub trait SearchProvider: Send + Sync + 'static {
    /// Gives one page of results, the best first. No match is an empty list, and not an error.
    fn search(
        &self,
        request: &SearchRequest<'_>,
    ) -> impl Future<Output = Result<Vec<SearchResult>>> + Send;
}

/// A [`SearchProvider`] behind a pointer.
pub(super) trait AnyProvider: Send + Sync {
    fn search<'a>(&'a self, request: &'a SearchRequest)
    -> BoxFuture<'a, Result<Vec<SearchResult>>>;
}

impl<T: SearchProvider> AnyProvider for T {
    fn search<'a>(
        &'a self,
        request: &'a SearchRequest,
    ) -> BoxFuture<'a, Result<Vec<SearchResult>>> {
        Box::pin(SearchProvider::search(self, request))
    }
}

/// One search, as the model asked for it.
pub struct SearchRequest<'a> {
    pub(super) query: &'a Query,
    pub(super) cx: &'a Cx,
}

opaque!(SearchRequest<'_>);

impl SearchRequest<'_> {
    /// The words to search for.
    pub fn query(&self) -> &str {
        self.query.text()
    }

    /// How many results are wanted. Any more are cut.
    pub fn max_results(&self) -> usize {
        self.query.max_results
    }

    /// The page, counting from 1.
    pub fn page(&self) -> usize {
        self.query.page()
    }

    /// A code such as `en` or `pt-BR`.
    pub fn language(&self) -> Option<&str> {
        self.query.language()
    }

    /// `day`, `week`, `month` or `year`.
    pub fn time_range(&self) -> Option<&str> {
        self.query.time_range.map(TimeRange::as_str)
    }

    /// 0 for off, 1 for moderate and 2 for strict.
    pub fn safesearch(&self) -> Option<u8> {
        self.query.safesearch
    }

    /// The kinds of result to search among, such as `news`.
    pub fn categories(&self) -> Vec<&str> {
        self.query.categories()
    }

    /// The engines to ask, for a provider that has several.
    pub fn engines(&self) -> Vec<&str> {
        self.query.engines()
    }

    /// Sends a request to the provider's server, which needs no allow rule. So the model must have
    /// no say in its host. Redirects are not followed.
    pub async fn send(&self, request: Request) -> Result<Response> {
        self.cx.send(request.with_purpose(Purpose::Search)).await
    }
}

/// One page that a search found.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[must_use]
pub struct SearchResult {
    title: String,
    url: String,
    snippet: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) engine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) published: Option<String>,
}

impl SearchResult {
    /// A result with no snippet.
    pub fn new(title: impl Into<String>, url: impl Into<String>) -> SearchResult {
        SearchResult {
            title: title.into(),
            url: url.into(),
            snippet: String::new(),
            engine: None,
            score: None,
            published: None,
        }
    }

    /// Sets a short extract, as plain text.
    pub fn with_snippet(self, snippet: impl Into<String>) -> SearchResult {
        SearchResult { snippet: snippet.into(), ..self }
    }

    /// Names the engine that found it.
    pub fn with_engine(self, engine: impl Into<String>) -> SearchResult {
        SearchResult { engine: Some(engine.into()), ..self }
    }

    /// Sets how well it matches, on the provider's own scale.
    pub fn with_score(self, score: f64) -> SearchResult {
        SearchResult { score: Some(score), ..self }
    }

    /// Sets when it was published.
    pub fn with_published(self, date: impl Into<String>) -> SearchResult {
        SearchResult { published: Some(date.into()), ..self }
    }

    /// The result with each part on one short line, unless it leads nowhere.
    pub(super) fn tidied(self) -> Option<SearchResult> {
        if self.url.is_empty() || self.url.len() > MAX_URL {
            return None;
        }
        let line = |text: &str, chars| {
            clip(&Vec::from_iter(text.split_whitespace()).join(" "), chars).into_owned()
        };
        let label =
            |text: Option<String>| Some(line(&text?, MAX_LABEL)).filter(|text| !text.is_empty());
        Some(SearchResult {
            title: line(&self.title, MAX_TITLE),
            snippet: line(&self.snippet, MAX_SNIPPET),
            engine: label(self.engine),
            published: label(self.published),
            ..self
        })
    }
}
