//! SearXNG, and searx before it.

use serde_json::Value;

use super::{
    Query, SearchResult,
    service::{Api, Failure, ResultPage, Service, items, text},
};
use crate::{
    Result,
    net::{Method, Request, Response},
    wording::{self, clip},
};

/// How many direct answers are kept, and how many characters of each.
const MAX_ANSWERS: usize = 5;
const MAX_ANSWER: usize = 1000;

pub(super) const API: Api = Api {
    name: "SearXNG",
    url: None,
    variables: &["SEARXNG_URL"],
    unsupported: &[],
    request,
    read,
};

fn request(service: &Service, query: &Query) -> Result<Request> {
    let request = service.at(Method::Get, "/search")?;
    let list = |names: Vec<&str>| (!names.is_empty()).then(|| names.join(","));
    // It takes a region only in capitals.
    let language = query.language_parts().map(|(first, whole)| match whole.rsplit_once('-') {
        Some((_, region)) if region.len() == 2 => format!("{first}-{}", region.to_uppercase()),
        _ => first,
    });
    Ok(request.with_query("q", query.text()).with_query("format", "json").with_options([
        ("pageno", Some(query.page().to_string())),
        ("language", language),
        ("time_range", query.time_range.map(|range| range.as_str().into())),
        ("safesearch", query.safesearch.map(|level| level.to_string())),
        ("categories", list(query.categories())),
        ("engines", list(query.engines())),
    ]))
}

fn read(query: &Query, response: &Response, json: &Value) -> Result<ResultPage, Failure> {
    match response.status() {
        200 if json["results"].is_array() => {}
        300..400 if query.text().contains("!!") => {
            return Err(Failure::Arguments("`!!` makes it redirect. Leave that out.".into()));
        }
        403 => {
            let remedy = "it refuses JSON. The user has to add `json` to `search.formats` in its settings.yml.";
            return Err(Failure::Other(remedy.into()));
        }
        _ => return Err(Failure::of(response, &json["error"])),
    }
    let results = items(&json["results"]).map(|item| {
        let mut result = SearchResult::new(text(&item["title"]), text(&item["url"]));
        result.score = item["score"].as_f64();
        result
            .with_snippet(text(&item["content"]))
            .with_engine(text(&item["engine"]))
            .with_published(text(&item["publishedDate"]))
    });
    let results = Vec::from_iter(results);

    // An answer is a string in searx, and an object in SearXNG.
    let answers = items(&json["answers"]).map(|item| text(item.get("answer").unwrap_or(item)));
    let answers = answers.filter(|answer| !answer.is_empty()).take(MAX_ANSWERS);
    let answers =
        Vec::from_iter(answers.map(|answer| format!("Answer: {}", clip(answer, MAX_ANSWER))));

    let failed = items(&json["unresponsive_engines"])
        .map(|pair| format!("{} ({})", clip(text(&pair[0]), 40), clip(text(&pair[1]), 80)));
    let failed = wording::list(failed, 8);
    // It reports success even if every engine failed, and that must not pass for no match.
    if results.is_empty() && answers.is_empty() && !failed.is_empty() {
        return Err(Failure::Other(format!(
            "there are no results, and these engines did not answer: {failed}. Try again, or try other `engines`."
        )));
    }
    let note = (!failed.is_empty()).then(|| format!("These engines did not answer: {failed}."));
    Ok(ResultPage { results, notes: answers }.with_note(note))
}
