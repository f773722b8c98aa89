//! Turns a downloaded body into text.
//!
//! For HTML, `parse` builds a `dom`, `stats` measures and `labels` its parts, `locate` finds the
//! heart of the page, `select` decides how much around it to keep, and `render` writes that out.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod cancel;
mod charset;
mod code;
mod content_type;
mod document;
mod dom;
mod error;
mod grid;
mod html;
mod labels;
mod links;
mod locate;
mod math;
mod media;
pub mod office;
mod page;
mod parse;
#[cfg(target_os = "linux")]
pub mod pdf;
mod render;
mod select;
mod stats;
mod supplement;
mod table;
#[cfg(test)]
mod tests;
mod writer;
mod xhtml;

use haft_wording as wording;
use url::Url;

use crate::{cancel::Cancel, media::Media};
pub use crate::{
    charset::decode,
    document::{Document, Part, Unit},
    error::{Error, ErrorKind, Result},
    page::{Format, Page},
};

/// What a body turned out to be.
#[derive(Debug)]
pub enum Body {
    /// A web page or a text, which has been read.
    Page(Page),
    /// A PDF, which is not safe to parse in this process. The `pdf` module reads it in another.
    Pdf,
}

/// Reads `body`, which came from `url`. Of a web page it keeps only the main content, unless
/// `full_page` is set.
///
/// This blocks until it is done, or until `is_cancelled` returns true.
pub fn read(
    body: &[u8],
    content_type: Option<&str>,
    url: &Url,
    format: Format,
    full_page: bool,
    is_cancelled: &dyn Fn() -> bool,
) -> Result<Body> {
    match Media::of(body, content_type) {
        Media::Html if format != Format::Raw => {
            let source = charset::decode_to_page(body, content_type);
            let markup = xhtml::as_html(&source.content, content_type);
            let mut page = html::read(&markup, url, format, full_page, Cancel::new(is_cancelled))?;
            page.notes.extend(source.notes);
            Ok(Body::Page(page))
        }
        Media::Html | Media::Text => Ok(Body::Page(charset::decode_to_page(body, content_type))),
        Media::Pdf => Ok(Body::Pdf),
        Media::Binary(name) => Err(Error::unreadable(format!(
            "The response is {} ({}), which is not text. Only web pages, PDFs and text can be read.",
            wording::clip(&name, 100),
            wording::size(body.len()),
        ))),
    }
}
