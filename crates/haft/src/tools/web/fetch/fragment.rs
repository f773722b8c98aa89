//! Where the fragment of a URL leads.

use haft_extract::sections::Target;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::{
    convert::Pages,
    net::{Fetched, Origin},
};

/// What a URL has after its `#`.
pub(super) struct Fragment(String);

impl Fragment {
    /// As in a browser, a redirect's own fragment comes before the one that was asked for.
    pub(super) fn of(asked: &Url, fetched: &Fetched) -> Option<Fragment> {
        let fragment = fetched
            .fragment
            .as_deref()
            .or(asked.fragment())
            .filter(|it| !matches!(*it, "" | "top"))?;
        Some(Fragment(fragment.to_owned()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    pub(super) fn find(&self, fetched: &Fetched) -> Option<Target> {
        let text = &fetched.page.content;
        let (name, directive) = self.0.split_once(":~:").unwrap_or((&self.0, ""));
        let named = |name: &str| fetched.page.landmarks.find(text, name);
        let by_name = || named(name).or_else(|| named(&decode(name)));
        let mut found = quoted(directive, text).or_else(|| page(name, fetched));
        if fetched.origin == Origin::Verbatim {
            found = found.or_else(|| line(name, text)).or_else(|| in_source(name, text));
        }
        found.map(Target::Line).or_else(by_name)
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// `page=200`, as PDF viewers take it, perhaps among other parameters.
fn page(fragment: &str, fetched: &Fetched) -> Option<u64> {
    let mut parameters = fragment.split('&').filter_map(|pair| pair.split_once('='));
    let (_, number) = parameters.find(|(name, _)| matches!(*name, "page" | "slide" | "sheet"))?;
    let lines = fetched.parts.lines_of(&Pages::from(number.parse::<usize>().ok()?)).ok()?;
    Some(lines.first()?.start)
}

/// `L120` or `L120-L140`, as sites that show source code take it.
fn line(fragment: &str, text: &str) -> Option<u64> {
    let number: u64 = fragment.strip_prefix('L')?.split('-').next()?.parse().ok()?;
    (1..=text.lines().count() as u64).contains(&number).then_some(number)
}

/// An id in the source of a page.
fn in_source(name: &str, source: &str) -> Option<u64> {
    let attributes = ["id", "name"].map(|key| format!(" {key}=\"{name}\""));
    let mut lines = (1..).zip(source.lines());
    lines.find(|(_, line)| attributes.iter().any(|it| line.contains(it))).map(|(number, _)| number)
}

/// `text=prefix-,start,end`, as a browser's "copy link to highlight" writes it.
fn quoted(directive: &str, text: &str) -> Option<u64> {
    let mut pieces = directive.strip_prefix("text=")?.split([',', '&']);
    let start = decode(pieces.find(|piece| !piece.ends_with('-'))?).to_lowercase();
    let mut lines = (1..).zip(text.lines());
    lines.find(|(_, line)| line.to_lowercase().contains(&start)).map(|(number, _)| number)
}
