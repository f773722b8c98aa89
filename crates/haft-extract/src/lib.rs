//! Turns web pages and documents into text, and scales pictures.
//!
//! `html`, `pdf`, `office`, `notebook` and `image` each read their own formats, and `sections` finds
//! a place in any of the results.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod binary;
mod cancel;
mod charset;
mod content_type;
mod document;
mod error;
#[cfg(feature = "documents")]
mod grid;
mod html;
pub mod image;
mod media;
pub mod notebook;
mod numeral;
#[cfg(feature = "documents")]
pub mod office;
mod page;
#[cfg(feature = "documents")]
pub mod pdf;
mod script;
pub mod sections;
#[cfg(feature = "documents")]
mod symbols;
#[cfg(test)]
mod tests;

use haft_wording as wording;
use url::Url;

pub use crate::{
    binary::is_binary,
    charset::decode,
    document::{Document, Part, Unit},
    error::{Error, ErrorKind, Result},
    page::{Format, Page},
};
use crate::{cancel::Cancel, media::Media};

/// Stands in for the readers that were not built.
#[cfg(not(feature = "documents"))]
pub mod office {
    /// Always fails.
    pub fn read(_: &[u8]) -> crate::Result<crate::Document> {
        Err(crate::Error::unreadable("Documents are read only with the feature `files` or `web`."))
    }
}
#[cfg(not(feature = "documents"))]
pub use office as pdf;

/// Whether `body` is a web page.
pub fn is_html(body: &[u8], content_type: Option<&str>) -> bool {
    Media::of(body, content_type) == Media::Html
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
) -> Result<Page> {
    match Media::of(body, content_type) {
        Media::Html if format != Format::Raw => {
            let source = charset::decode_to_page(body, content_type);
            let markup = html::xhtml::as_html(&source.content, content_type);
            let mut page = html::read(&markup, url, format, full_page, Cancel::new(is_cancelled))?;
            page.notes.extend(source.notes);
            Ok(page)
        }
        Media::Html | Media::Text => Ok(charset::decode_to_page(body, content_type)),
        Media::Binary(name) => Err(Error::unreadable(format!(
            "The response is {} ({}), which is not text. To keep it as a file, pass `save_to`.",
            wording::clip(&name, 100),
            wording::size(body.len()),
        ))),
    }
}
