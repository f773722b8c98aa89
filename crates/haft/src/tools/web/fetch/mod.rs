//! `fetch`

use std::sync::Arc;

use serde_json::json;

use super::page::{self, Format, Page};
use crate::{
    Cx, Effects, Error, Files, Limits, Output, Result, Spec, Tool,
    call::secrets::redact,
    net::{Credentials, Fetched, Method, PageKey, Request, Response, parse_url},
    wording::clip,
};

const ACCEPT: &str = "text/html, application/xhtml+xml, */*;q=0.8";

/// How much of an error page is converted, and how much of its text is shown.
const ERROR_BYTES: usize = 256 << 10;
const ERROR_CHARS: usize = 500;

/// A title that is among this many characters at the start of the text is not repeated in a note.
const TITLE_WITHIN: usize = 1000;

/// What a note takes beyond its text: two brackets and a line feed.
const NOTE_OVERHEAD: usize = 3;

pub(super) struct Fetch;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Args {
    url: String,
    /// markdown (default), text, or raw for the source.
    // A list in the schema would have to advertise every spelling.
    #[schemars(with = "Option<String>")]
    format: Option<Format>,
    /// Keep menus and footers.
    #[serde(default)]
    full_page: bool,
    /// Where to go on, in characters.
    #[serde(default)]
    offset: usize,
    /// 20000 by default.
    #[schemars(range(min = 1))]
    max_chars: Option<usize>,
    #[serde(default)]
    raw: bool,
    // Other agents' tools put this question to a model of their own. Here the caller reads the page.
    #[serde(rename = "prompt")]
    _prompt: Option<String>,
}

impl Tool for Fetch {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Gets a web page's main content as Markdown, or a PDF's or file's text.";
        super::spec::<Args>("fetch", description)
            .needing(crate::call::Need::Web)
            .with_aliases("offset", &["start_index", "start"])
            .with_aliases("max_chars", &["max_length", "max_content_length", "limit"])
            .with_unlisted(&["raw"])
            .with_ignored(&["prompt"])
            .with_read_only(true)
            .with_idempotent(true)
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().send(&args.request()?))
    }

    async fn preview(&self, args: &Args, _: &Cx) -> Result<Output> {
        Ok(args.request()?.preview().into())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let request = args.request()?;
        let format = args.format();
        let full_page = args.full_page;
        let asked = request.url.clone();
        let key = PageKey { url: parse_url(&args.url)?, format, full_page };
        let cache = &cx.caller_state().web.pages;
        // The start of a page is always fresh, since the model may just have changed it.
        let fetched = match cache.get(&key, cx.limits()).filter(|_| args.offset > 0) {
            Some(fetched) => {
                // The rules may have changed since, and an approval was for one call.
                cx.request_showing(fetched.trail.clone(), request.preview()).await?;
                fetched
            }
            None => {
                let credentials = Credentials::of(&request)?;
                let hide = |error| credentials.hide_in_error(error);
                let response =
                    cx.send_counted(request.with_header("accept", ACCEPT)?).await.map_err(hide)?;
                let fetched = cx.files(move |files| convert(response, format, full_page, files));
                let fetched = Arc::new(fetched.await.map_err(hide)?);
                cache.put(key, fetched.clone(), cx.limits());
                fetched
            }
        };
        cx.files(move |files| fetched.show(&args, &asked, &files.limits)).await
    }
}

impl Args {
    fn request(&self) -> Result<Request> {
        Request::new(Method::Get, &self.url)
    }

    fn format(&self) -> Format {
        if self.raw { Format::Raw } else { self.format.unwrap_or_default() }
    }
}

fn convert(response: Response, format: Format, full_page: bool, files: &Files) -> Result<Fetched> {
    let content_type = response.header("content-type");
    let status = response.status();
    let read = |body, format, full_page| {
        page::read(body, content_type, &response.url, format, full_page, &files.cancel)
    };
    if status >= 300 {
        let body = &response.body()[..response.body().len().min(ERROR_BYTES)];
        // The status is the answer. An error page that cannot be read only goes unquoted.
        let said = read(body, Format::Text, false).map(|page| page.content).unwrap_or_default();
        let data = json!({"url": redact(response.url()), "status": status});
        return Err(Error::failed(refusal(&response, &said)).with_data(data));
    }
    let mut page = read(response.body(), format, full_page)?;
    // Before it is cut, or else a secret could be read a few characters at a time.
    files.mask.text(&mut page.content);
    Ok(Fetched { url: response.url, status, page, trail: response.trail })
}

/// The message for a response that is not the page. `said` is the text of its body.
fn refusal(response: &Response, said: &str) -> String {
    let advice = match (response.status(), response.header("retry-after")) {
        (429 | 503, Some(wait)) => format!("Try again later (Retry-After: {wait:.40})."),
        (429 | 500.., _) => "Try again later, or try another source.".to_owned(),
        (401 | 403, _) => "It wants a login or turns programs away. Try another source.".to_owned(),
        _ => "Check the URL.".to_owned(),
    };
    let url = redact(response.url());
    let url = clip(&url, 300);
    let said = clip(said.trim(), ERROR_CHARS);
    format!("{url} answered {}. {advice}\n{said}", response.status_line()).trim_end().to_owned()
}

impl Fetched {
    /// The part of the page that `args` asks for, with notes on where it is from and how to go on.
    fn show(&self, args: &Args, asked: &url::Url, limits: &Limits) -> Result<Output> {
        let Page { title, content, notes } = &self.page;
        let offset = args.offset;
        let total = content.chars().count();
        if offset > 0 && offset >= total {
            return Err(Error::invalid(format!(
                "`offset` is past the end. The page has {total} characters."
            )));
        }
        let mut notes = notes.clone();
        let rest = &content[after(content, offset)..];
        if offset == 0 {
            let start = &rest[..after(rest, TITLE_WITHIN)];
            if let Some(title) = title
                && args.format() != Format::Raw
                && !start.contains(title.as_str())
            {
                notes.push(format!("Title: {}", clip(title, 200)));
            }
            if self.url != *asked {
                notes.push(format!("Redirected to {}", clip(self.url.as_str(), 500)));
            }
        }
        if content.trim().is_empty() && self.page.notes.is_empty() {
            notes.push("The page has no text.".to_owned());
        }

        // The runtime would cut a longer text again, and the next offset would skip what it cut.
        let noted: usize = notes.iter().map(|note| note.len() + NOTE_OVERHEAD).sum();
        let bytes = limits.body_bytes().saturating_sub(noted).max(limits.output_bytes / 4);
        let part = &rest[..after(rest, args.max_chars.unwrap_or(limits.page_chars))];
        let part = &part[..part.floor_char_boundary(bytes)];
        let last_line = memchr::memchr_iter(b'\n', part.as_bytes()).nth(limits.output_lines - 1);
        let part = last_line.map_or(part, |end| &part[..=end]);

        let end = offset + part.chars().count();
        if end < total {
            notes.push(format!(
                "Characters {offset} to {end} of {total}. For more, call again with offset={end}."
            ));
        } else if offset > 0 {
            notes.push(format!("Characters {offset} to {end} of {total}, which is the end."));
        }
        let url = self.url.as_str();
        let status = self.status;
        let data = json!({"url": url, "status": status, "title": title, "content": content});
        Ok(Output::text(part).with_notes(notes).with_data(data))
    }
}

/// The index after the first `chars` characters, or the end.
fn after(text: &str, chars: usize) -> usize {
    text.char_indices().nth(chars).map_or(text.len(), |(index, _)| index)
}
