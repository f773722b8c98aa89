//! Turns web pages and documents into text, and scales pictures.
//!
//! For HTML, `parse` builds a `dom`, `stats` measures and `labels` its parts, `locate` finds the
//! heart of the page, `select` decides how much around it to keep, and `render` writes that out.
//!
//! This crate is a part of `haft` and promises nothing to anyone else: any release may change it.

#![warn(unnameable_types, unreachable_pub)]

mod anchors;
mod article;
mod binary;
mod cancel;
mod charset;
mod code;
mod content_type;
mod document;
mod dom;
mod doubt;
mod error;
mod furniture;
mod grid;
mod headline;
mod html;
pub mod image;
mod labels;
mod lead;
mod links;
mod locate;
mod math;
mod media;
mod metadata;
pub mod notebook;
pub mod office;
mod omissions;
mod outline;
mod page;
mod paragraph;
mod parse;
pub mod pdf;
mod phrases;
mod render;
pub mod sections;
mod select;
mod selection;
mod stats;
mod supplement;
mod table;
#[cfg(test)]
mod tests;
mod vocabulary;
mod writer;
mod xhtml;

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
            let markup = xhtml::as_html(&source.content, content_type);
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
