//! Wikipedia's own search, through MediaWiki's action API.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use serde_json::Value;

use super::{
    Query, SearchResult,
    service::{Api, Failure, ResultPage, Service, items, retry_after, text},
};
use crate::{
    Result,
    net::{Method, Request, Response},
};

const ENGLISH: &str = "https://en.wikipedia.org";

/// What would change the meaning of a URL, if a title brought it along.
const SPECIAL: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#').add(b'\\');

pub(super) const API: Api = Api {
    name: "Wikipedia",
    url: Some(ENGLISH),
    variables: &[],
    unsupported: &["time_range", "safesearch", "categories", "engines"],
    request,
    read,
};

fn request(service: &Service, query: &Query) -> Result<Request> {
    let mut service = service.clone();
    if let Some((language, _)) = query.language_parts().filter(|_| service.url == ENGLISH) {
        service.url = format!("https://{language}.wikipedia.org");
    }
    Ok(service
        .at(Method::Get, "/w/api.php")?
        .with_query("action", "query")
        .with_query("list", "search")
        .with_query("format", "json")
        .with_query("formatversion", 2)
        .with_query("srsearch", query.text())
        .with_query("srlimit", query.max_results)
        .with_query("sroffset", (query.page() - 1) * query.max_results))
}

fn read(_: &Query, response: &Response, json: &Value) -> Result<ResultPage, Failure> {
    // Errors come with the status 200.
    match text(&json["error"]["code"]) {
        "" if json["query"]["search"].is_array() => {}
        "ratelimited" | "maxlag" | "cirrussearch-too-busy-error" => {
            return Err(Failure::Rate(retry_after(response)));
        }
        _ => return Err(Failure::of(response, &json["error"]["info"])),
    }
    let results = items(&json["query"]["search"]).filter_map(|item| {
        let title = text(&item["title"]);
        let name = utf8_percent_encode(&title.replace(' ', "_"), SPECIAL).to_string();
        let url = response.url.join(&format!("/wiki/{name}")).ok()?;
        Some(SearchResult::new(title, url).with_snippet(plain(text(&item["snippet"]))))
    });
    let suggestion = json["query"]["searchinfo"]["suggestion"].as_str();
    let note = suggestion.map(|words| format!("Wikipedia suggests searching for: {words:.300}"));
    Ok(ResultPage::from(Vec::from_iter(results)).with_note(note))
}

/// A snippet is escaped text, with tags around the words that matched.
fn plain(html: &str) -> String {
    let mut parts = html.split('<');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text.push_str(part.split_once('>').map_or(part, |(_tag, after)| after));
    }
    html_escape::decode_html_entities(&text).into_owned()
}
