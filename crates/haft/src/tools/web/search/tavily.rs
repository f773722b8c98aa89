//! Tavily's search API.

use serde_json::{Value, json};

use super::{
    Query, SearchResult,
    service::{Api, Failure, ResultPage, Service, items, text},
};
use crate::{
    Error, Result,
    net::{Method, Request, Response},
};

/// Tavily has no pages, so they are cut from this many results.
const MAX_RESULTS: usize = 20;

/// The categories that Tavily has. It takes one at a time.
const TOPICS: [&str; 3] = ["general", "news", "finance"];

pub(super) const API: Api = Api {
    name: "Tavily",
    url: Some("https://api.tavily.com"),
    variables: &["TAVILY_API_KEY"],
    unsupported: &["language", "safesearch", "engines"],
    request,
    read,
};

/// How many results belong to earlier pages.
fn skipped(query: &Query) -> usize {
    (query.page() - 1) * query.max_results
}

fn topic(query: &Query) -> Option<&str> {
    query.categories().into_iter().find(|name| TOPICS.contains(name))
}

fn request(service: &Service, query: &Query) -> Result<Request> {
    if skipped(query) >= MAX_RESULTS {
        return Err(Error::invalid(format!(
            "Tavily gives {MAX_RESULTS} results. Try another query."
        )));
    }
    let wanted = (skipped(query) + query.max_results).min(MAX_RESULTS);
    // The other depth costs twice as much.
    let mut body = json!({"query": query.text(), "max_results": wanted, "search_depth": "basic"});
    if let Some(range) = query.time_range {
        body["time_range"] = range.as_str().into();
    }
    if let Some(topic) = topic(query) {
        body["topic"] = topic.into();
    }
    let request = service.at(Method::Post, "/search")?.with_body(body.to_string());
    request.with_header("authorization", &format!("Bearer {}", service.key))
}

fn read(query: &Query, response: &Response, json: &Value) -> Result<ResultPage, Failure> {
    match response.status() {
        200 if json["results"].is_array() => {}
        // The limit of the plan, and that of paying as you go.
        432 | 433 => return Err(Failure::Quota),
        _ => {
            return Err(Failure::of(
                response,
                json["detail"].get("error").unwrap_or(&json["detail"]),
            ));
        }
    }
    let results = items(&json["results"]).skip(skipped(query)).map(|item| {
        let mut result = SearchResult::new(text(&item["title"]), text(&item["url"]));
        result.score = item["score"].as_f64();
        result.with_snippet(text(&item["content"])).with_published(text(&item["published_date"]))
    });
    let capped = skipped(query) + query.max_results > MAX_RESULTS;
    let unused = query.categories().iter().any(|name| Some(*name) != topic(query));
    Ok(ResultPage::from(Vec::from_iter(results))
        .with_note(capped.then(|| format!("Tavily gives {MAX_RESULTS} results in all.")))
        .with_note(unused.then(|| format!("Tavily takes one category of {}.", TOPICS.join(", ")))))
}
