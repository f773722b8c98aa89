//! A downloaded body as text. All of this blocks.

use std::path::Path;

use haft_extract::{Format, Page, sections::Landmarks};
use serde_json::json;

use crate::{
    Cancel, Error, ErrorKind, Files, Result,
    call::{budget, secrets::redact},
    convert::{self, Kind, Parts},
    net::{Fetched, Origin, Response},
    wording::clip,
};

/// About how much memory the tree of a page takes, for each byte of its source.
const MEMORY_PER_BYTE: usize = 12;

/// How much of an error page is converted, and how much of its text is shown.
const ERROR_BYTES: usize = 256 << 10;
const ERROR_CHARS: usize = 500;

/// The text of a response that succeeded, with the secrets masked.
pub(super) fn read(
    response: &Response,
    format: Format,
    full_page: bool,
    files: &Files,
) -> Result<Fetched> {
    let body = response.body();
    let is_html = haft_extract::is_html(body, response.header("content-type"));
    let mut fetched = Fetched {
        url: response.url.clone(),
        fragment: response.fragment.clone(),
        status: response.status(),
        page: Page::default(),
        parts: Parts::default(),
        origin: Origin::Document,
        trail: response.trail.clone(),
    };
    let kind = Kind::of(name(response), body);
    // Sites show a notebook as a web page under the file's own name.
    let kind = kind.filter(|&kind| kind != Kind::Notebook || !(is_html || format == Format::Raw));
    match kind.map(|kind| convert::document(kind, body, &files.cancel)) {
        Some(Ok(document)) => {
            fetched.parts = document.parts.clone();
            fetched.page = Page {
                title: document.title.clone(),
                content: document.text.clone(),
                notes: document.notes.clone(),
                landmarks: document.landmarks(),
            };
        }
        Some(Err(error)) if error.kind() == ErrorKind::Cancelled => return Err(error),
        Some(Err(error)) if kind != Some(Kind::Notebook) => {
            return Err(error.with_hint("To keep it as a file, pass `save_to`."));
        }
        Some(Err(_)) | None => {
            fetched.page = text(response, body, format, full_page, &files.cancel)?;
            fetched.origin = if !is_html || format == Format::Raw {
                Origin::Verbatim
            } else if full_page {
                Origin::FullPage
            } else {
                Origin::MainContent
            };
            if !is_html && is_markdown(response) {
                fetched.page.landmarks = Landmarks::of_markdown(&fetched.page.content);
            }
        }
    }
    // Before it is cut, or else a secret could be read a few characters at a time.
    files.mask.text(&mut fetched.page.content);
    Ok(fetched)
}

/// A name whose extension says what the server takes the body for.
fn name(response: &Response) -> &Path {
    let content_type = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
    if content_type.contains("pdf") {
        Path::new("body.pdf")
    } else if content_type.contains("ipynb") {
        Path::new("body.ipynb")
    } else {
        Path::new(response.url.path())
    }
}

fn is_markdown(response: &Response) -> bool {
    let path = response.url.path().to_ascii_lowercase();
    response.header("content-type").is_some_and(|kind| kind.contains("markdown"))
        || [".md", ".mdx", ".markdown", "llms.txt", "llms-full.txt"]
            .iter()
            .any(|end| path.ends_with(end))
}

fn text(
    response: &Response,
    body: &[u8],
    format: Format,
    full_page: bool,
    cancel: &Cancel,
) -> Result<Page> {
    budget::take(body.len().saturating_mul(MEMORY_PER_BYTE), cancel)?;
    let content_type = response.header("content-type");
    let is_cancelled = || cancel.is_cancelled();
    haft_extract::read(body, content_type, &response.url, format, full_page, &is_cancelled)
        .map_err(convert::translate)
}

/// The error for a response that is not the page.
pub(super) fn refusal(response: &Response, cancel: &Cancel) -> Error {
    let body = &response.body()[..response.body().len().min(ERROR_BYTES)];
    // The status is the answer. An error page that cannot be read only goes unquoted.
    let said = text(response, body, Format::Text, false, cancel).unwrap_or_default().content;
    let advice = match (response.status(), response.header("retry-after")) {
        (429 | 503, Some(wait)) => format!("Try again later (Retry-After: {wait:.40})."),
        (429 | 500.., _) => "Try again later, or try another source.".to_owned(),
        (401 | 403, _) => "It wants a login or turns programs away. Try another source.".to_owned(),
        _ => "Check the URL.".to_owned(),
    };
    let url = redact(response.url());
    let data = json!({"url": url, "status": response.status()});
    let url = clip(&url, 300);
    let said = clip(said.trim(), ERROR_CHARS);
    let message = format!("{url} answered {}. {advice}\n{said}", response.status_line());
    Error::failed(message.trim_end()).with_data(data)
}
