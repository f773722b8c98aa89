//! What the built-in providers share: their settings, retrying, and the words for their failures.

use std::time::Duration;

use serde_json::Value;

use super::{Query, SearchResult};
use crate::{
    Cx, Error, Result,
    net::{Credentials, Method, Purpose, Request, Response, parse_url},
    wording::{self, clip},
};

/// How often a search is tried again under a rate limit, and the longest wait for one try. Plans
/// of one search a second are common, and models search several times at once.
const MAX_RETRIES: usize = 3;
const MAX_WAIT: Duration = Duration::from_secs(3);

/// How to talk to one search service. Neither function does any I/O.
pub(super) struct Api {
    pub(super) name: &'static str,
    /// The base URL, unless everybody runs their own server.
    pub(super) url: Option<&'static str>,
    /// The variables that may hold the key, or else the URL of such a server.
    pub(super) variables: &'static [&'static str],
    /// The arguments that it has nothing for.
    pub(super) unsupported: &'static [&'static str],
    pub(super) request: fn(&Service, &Query) -> Result<Request>,
    /// Is also given the body as JSON, which is null if it is anything else.
    pub(super) read: fn(&Query, &Response, &Value) -> Result<ResultPage, Failure>,
}

impl Api {
    /// The value of the first of its variables that is set.
    pub(super) fn variable(&self) -> Option<String> {
        let mut values = self.variables.iter().filter_map(|name| std::env::var(name).ok());
        values.find(|value| !value.trim().is_empty())
    }
}

/// One page of results, with remarks for the model.
#[derive(Default)]
pub(super) struct ResultPage {
    pub(super) results: Vec<SearchResult>,
    pub(super) notes: Vec<String>,
}

impl From<Vec<SearchResult>> for ResultPage {
    fn from(results: Vec<SearchResult>) -> ResultPage {
        ResultPage { results, notes: Vec::new() }
    }
}

impl ResultPage {
    pub(super) fn with_note(mut self, note: Option<String>) -> ResultPage {
        if let Some(note) = note {
            self.notes.push(note);
        }
        self
    }
}

/// Why a service gave no results, by what the model should do about it.
pub(super) enum Failure {
    Key,
    Quota,
    /// Too many searches for now, with the seconds to wait if the service says.
    Rate(Option<u64>),
    /// The service's own words about the arguments.
    Arguments(String),
    Other(String),
}

impl Failure {
    /// What a reply without results means, going by HTTP alone. `said` is the service's message.
    pub(super) fn of(response: &Response, said: &Value) -> Failure {
        let said = clip(said.as_str().unwrap_or_default().trim(), 300);
        let status = response.status_line();
        match response.status() {
            400 | 422 if !said.is_empty() => Failure::Arguments(said.into_owned()),
            401 => Failure::Key,
            429 => Failure::Rate(retry_after(response)),
            500.. => Failure::Other(format!("it answered {status}. Try again later. {said}")),
            200..300 if !said.is_empty() => Failure::Other(said.into_owned()),
            _ => Failure::Other(format!(
                "it answered {status} without results. The user should check its URL. {said}"
            )),
        }
    }

    fn into_error(self, name: &str) -> Error {
        match self {
            Failure::Key => Error::failed(format!(
                "{name} refused the key. Searching cannot work until the user sets a valid one."
            )),
            Failure::Quota => Error::limit(format!(
                "The quota for {name} is spent. Do not search again, and tell the user."
            )),
            Failure::Rate(wait) => {
                let wait = wait.map_or("a minute".into(), |n| wording::count(n.max(1), "second"));
                Error::limit(format!("{name} has had too many searches. Try again in {wait}."))
            }
            Failure::Arguments(said) => {
                Error::invalid(format!("{name} refused the search: {said}"))
            }
            Failure::Other(why) => Error::failed(format!("{name} failed: {}", why.trim_end())),
        }
    }
}

pub(super) fn retry_after(response: &Response) -> Option<u64> {
    response.header("retry-after")?.trim().parse().ok()
}

/// A string in a reply, or nothing if it is missing.
pub(super) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The items of a list in a reply, of which there are none if it is missing.
pub(super) fn items(value: &Value) -> std::slice::Iter<'_, Value> {
    value.as_array().map(Vec::as_slice).unwrap_or_default().iter()
}

/// A service, with where it is and the key for it.
#[derive(Clone)]
pub(super) struct Service {
    pub(super) api: &'static Api,
    pub(super) url: String,
    pub(super) key: String,
}

impl Service {
    /// `setting` is what the service's variables would hold.
    pub(super) fn new(api: &'static Api, setting: String) -> Service {
        match api.url {
            Some(url) => Service { api, url: url.to_owned(), key: setting.trim().to_owned() },
            None => Service { api, url: setting, key: String::new() },
        }
    }

    pub(super) fn configured(
        api: &'static Api,
        key: Option<String>,
        url: Option<String>,
    ) -> Result<Service> {
        let takes_key = api.url.is_some() && !api.variables.is_empty();
        if key.is_some() && !takes_key {
            return Err(Error::invalid(format!("{} takes no `key`", api.name)));
        }
        let (field, given) = if takes_key { ("key", key) } else { ("url", url.clone()) };
        let setting = given.filter(|given| !given.trim().is_empty()).or_else(|| api.variable());
        if let (None, Some(variable)) = (&setting, api.variables.first()) {
            return Err(Error::invalid(format!("{} needs `{field}`, or {variable}", api.name)));
        }
        let service = Service::new(api, setting.unwrap_or_default());
        let service = Service { url: url.unwrap_or(service.url), ..service };
        parse_url(&service.url)?;
        Ok(service)
    }

    /// A request for `path` below the base URL, which may already end with some or all of it.
    pub(super) fn at(&self, method: Method, path: &str) -> Result<Request> {
        let about = |error: Error| Error::failed(format!("The URL of {}: {error}", self.api.name));
        let mut url = parse_url(&self.url).map_err(about)?;
        let base = url.path().trim_end_matches('/');
        let mut ends = path.match_indices('/').map(|(end, _)| end).chain([path.len()]).rev();
        let shared = ends.find(|&end| base.ends_with(&path[..end])).unwrap_or(0);
        url.set_path(&format!("{base}{}", &path[shared..]));
        Request::to(method, url)?
            .with_purpose(Purpose::Search)
            .with_header("accept", "application/json")
    }

    pub(super) fn request(&self, query: &Query) -> Result<Request> {
        (self.api.request)(self, query)
    }

    pub(super) async fn search(&self, query: &Query, cx: &Cx) -> Result<ResultPage> {
        let Api { name, unsupported, .. } = self.api;
        let request = self.request(query)?;
        let mut retries = 0;
        let mut found = loop {
            match self.send(&request, query, cx).await? {
                Ok(found) => break found,
                Err(Failure::Rate(Some(wait)))
                    if retries < MAX_RETRIES && wait <= MAX_WAIT.as_secs() =>
                {
                    retries += 1;
                    // Searches that were refused together should not come back together.
                    let wait = Duration::from_secs(wait).mul_f64(1.0 + fastrand::f64() / 2.0);
                    tokio::time::sleep(wait).await;
                }
                Err(failure) => return Err(failure.into_error(name)),
            }
        };
        let ignored = wording::list(unsupported.iter().filter(|name| query.uses(name)), 10);
        if !ignored.is_empty() {
            found.notes.push(format!("{name} ignores {ignored}."));
        }
        Ok(found)
    }

    /// Tries once. The outer error is that no reply came, and the inner one is what a reply said.
    async fn send(
        &self,
        request: &Request,
        query: &Query,
        cx: &Cx,
    ) -> Result<Result<ResultPage, Failure>> {
        let api = self.api;
        let credentials = Credentials::of(request)?;
        let response = cx.send(request.clone()).await.map_err(|error| error.about(api.name))?;
        let query = query.clone();
        cx.files(move |_| {
            // A body that is not JSON has no results in it, which each `read` reports as a failure.
            let mut json = serde_json::from_slice(response.body()).unwrap_or(Value::Null);
            credentials.hide_in_value(&mut json);
            Ok((api.read)(&query, &response, &json))
        })
        .await
    }
}
