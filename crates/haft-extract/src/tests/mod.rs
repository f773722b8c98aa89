//! Every test enters through a public `read`, as the tools do.

mod articles;
mod bodies;
mod content;
mod limits;
mod markup;
#[cfg(feature = "documents")]
mod office;

use crate::{Format, Page, Result, read};

const URL: &str = "https://example.com/docs/page.html";

fn page(body: &[u8], content_type: Option<&str>, format: Format, full_page: bool) -> Result<Page> {
    read(body, content_type, &URL.parse().unwrap(), format, full_page, &|| false)
}

fn body(body: &[u8], content_type: Option<&str>) -> Result<Page> {
    page(body, content_type, Format::Markdown, false)
}

fn html(source: &str, format: Format, full_page: bool) -> Result<Page> {
    page(source.as_bytes(), Some("text/html"), format, full_page)
}
