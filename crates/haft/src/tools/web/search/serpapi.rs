//! Google, through SerpAPI.

use serde_json::Value;

use super::{
    Query, SearchResult,
    service::{Api, Failure, ResultPage, Service, items, text},
};
use crate::{
    Result,
    net::{Method, Request, Response},
};

/// The results in one of Google's pages, which cannot be changed.
const PAGE: usize = 10;

pub(super) const API: Api = Api {
    name: "SerpAPI",
    url: Some("https://serpapi.com"),
    variables: &["SERPAPI_KEY"],
    unsupported: &["categories", "engines"],
    request,
    read,
};

fn request(service: &Service, query: &Query) -> Result<Request> {
    let request = service
        .at(Method::Get, "/search.json")?
        .with_query("engine", "google")
        .with_query("q", query.text())
        .with_query("start", (query.page() - 1) * PAGE)
        .with_query("api_key", &service.key);
    let language = query.language_parts().map(|(first, whole)| match &*whole {
        "pt-br" | "pt-pt" | "zh-cn" | "zh-tw" => whole,
        _ => first,
    });
    // There is no moderate level, and the default is the nearest to one.
    let safe = query.safesearch.filter(|&level| level != 1);
    Ok(request.with_options([
        ("hl", language),
        ("tbs", query.time_range.map(|range| format!("qdr:{}", range.initial()))),
        ("safe", safe.map(|level| if level == 0 { "off" } else { "active" }.into())),
    ]))
}

fn read(query: &Query, response: &Response, json: &Value) -> Result<ResultPage, Failure> {
    // A search that finds nothing succeeds, and has an `error` all the same.
    let succeeded = json["search_metadata"]["status"] == "Success";
    match response.status() {
        200 if succeeded || json["organic_results"].is_array() => {}
        403 => return Err(Failure::Key),
        // Only the words tell a spent quota from the hourly rate.
        429 if text(&json["error"]).contains("run out") => return Err(Failure::Quota),
        _ => return Err(Failure::of(response, &json["error"])),
    }
    let results = items(&json["organic_results"]).map(|item| {
        SearchResult::new(text(&item["title"]), text(&item["link"]))
            .with_snippet(text(&item["snippet"]))
            .with_published(text(&item["date"]))
    });
    let note =
        (query.max_results > PAGE).then(|| format!("SerpAPI gives {PAGE} results to a page."));
    Ok(ResultPage::from(Vec::from_iter(results)).with_note(note))
}
