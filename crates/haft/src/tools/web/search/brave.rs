//! The Brave Search API.

use serde_json::Value;

use super::{
    Query, SearchResult,
    service::{Api, Failure, ResultPage, Service, items, retry_after, text},
};
use crate::{
    Error, Result,
    net::{Method, Request, Response},
};

/// Brave's own limits: on a query, on the results in a page, and on the pages.
const MAX_CHARS: usize = 400;
const MAX_WORDS: usize = 50;
const MAX_COUNT: usize = 20;
const MAX_PAGE: usize = 10;

pub(super) const API: Api = Api {
    name: "Brave",
    url: Some("https://api.search.brave.com"),
    variables: &["BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY"],
    unsupported: &["categories", "engines"],
    request,
    read,
};

fn request(service: &Service, query: &Query) -> Result<Request> {
    query.at_most(MAX_CHARS)?;
    if query.text().split_whitespace().count() > MAX_WORDS {
        return Err(Error::invalid(format!(
            "Brave takes {MAX_WORDS} words. Keep to the key ones."
        )));
    }
    if query.page() > MAX_PAGE {
        return Err(Error::invalid(format!("Brave gives {MAX_PAGE} pages. Narrow the query.")));
    }
    let request = service
        .at(Method::Get, "/res/v1/web/search")?
        .with_header("x-subscription-token", &service.key)?
        .with_query("q", query.text())
        .with_query("count", query.max_results.min(MAX_COUNT))
        .with_query("offset", query.page() - 1)
        .with_query("text_decorations", false);
    let levels = ["off", "moderate", "strict"];
    let options = [
        (
            "search_lang",
            query.language_parts().map(|(first, whole)| language(&first, &whole).into()),
        ),
        ("freshness", query.time_range.map(|range| format!("p{}", range.initial()))),
        ("safesearch", query.safesearch.map(|level| levels[usize::from(level.min(2))].into())),
    ];
    Ok(request.with_options(options))
}

/// Brave refuses any code that is not on its own list, which departs from the usual ones here.
fn language<'a>(first: &'a str, whole: &'a str) -> &'a str {
    match (first, whole) {
        (_, "en-gb" | "pt-pt") => whole,
        (_, "zh-hant" | "zh-tw" | "zh-hk") => "zh-hant",
        ("zh", _) => "zh-hans",
        ("pt", _) => "pt-br",
        ("ja", _) => "jp",
        ("no", _) => "nb",
        _ => first,
    }
}

fn read(query: &Query, response: &Response, json: &Value) -> Result<ResultPage, Failure> {
    let error = json.get("error").unwrap_or(&json["errors"][0]);
    let is_search =
        json["type"] == "search" || json["query"].is_object() || json["web"].is_object();
    if response.status() != 200 || !is_search || !error.is_null() {
        return Err(failure(response, error));
    }
    let plain = |html: &Value| {
        let html = text(html).replace("<strong>", "").replace("</strong>", "");
        html_escape::decode_html_entities(&html).into_owned()
    };
    // With no match, `web` is missing altogether.
    let results = items(&json["web"]["results"]).map(|item| {
        SearchResult::new(plain(&item["title"]), text(&item["url"]))
            .with_snippet(plain(&item["description"]))
            .with_published(text(item.get("page_age").unwrap_or(&item["age"])))
    });
    let capped = query.max_results > MAX_COUNT;
    let note = capped.then(|| format!("Brave gives {MAX_COUNT} results to a page."));
    Ok(ResultPage::from(Vec::from_iter(results)).with_note(note))
}

/// Each of Brave's rate-limit headers has a number for the second, and then one for the month.
const PER_SECOND: usize = 0;
const PER_MONTH: usize = 1;

fn failure(response: &Response, error: &Value) -> Failure {
    let window = |header: &str, index: usize| -> Option<u64> {
        let numbers = response.header(&format!("x-ratelimit-{header}"))?;
        numbers.split(',').nth(index)?.trim().parse().ok()
    };
    // A plan without a monthly quota has a limit of 0, and so always none remaining.
    let is_spent =
        window("remaining", PER_MONTH) == Some(0) && window("limit", PER_MONTH) != Some(0);
    match (response.status(), text(&error["code"])) {
        (_, "SUBSCRIPTION_TOKEN_INVALID") => Failure::Key,
        (402, _) | (_, "QUOTA_LIMITED") => Failure::Quota,
        (429, _) if is_spent => Failure::Quota,
        (429, _) => Failure::Rate(window("reset", PER_SECOND).or(retry_after(response))),
        _ => Failure::of(response, &error["detail"]),
    }
}
