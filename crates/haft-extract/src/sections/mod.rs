//! Finding one's way in a long text: its headings, its anchors, an outline and a search.
//!
//! Places are kept as lines, which count from 1, and their words are read from the text only when
//! they are needed. So the text can be masked in between.

mod outline;
mod query;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use self::{
    outline::outline,
    query::{Found, Passage, break_point, search},
};

/// The level of a term that has an anchor, as each function in a manual has. It is below `h6`.
pub(crate) const TERM: u8 = 7;

/// The level of a line such as `--- Page 1 of 9 ---`. It starts a passage, but is no heading.
const MARKER: u8 = u8::MAX;

/// The places in a text that can be named.
#[derive(Clone, Debug, Default)]
pub struct Landmarks {
    /// In order.
    pub(crate) headings: Vec<Heading>,
    /// In order. `None` is a place that the page has, but that was left out of the text.
    pub(crate) anchors: Vec<(String, Option<u64>)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Heading {
    pub(crate) line: u64,
    pub(crate) level: u8,
}

/// Where a URL's fragment leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// To this line.
    Line(u64),
    /// To a part of the page that is not main content.
    LeftOut,
}

impl Landmarks {
    /// The headings of a Markdown text.
    pub fn of_markdown(text: &str) -> Landmarks {
        let mut landmarks = Landmarks::default();
        landmarks.add_markdown((1..).zip(text.lines()));
        landmarks
    }

    /// Adds a line that starts a passage, and is no heading.
    pub(crate) fn add_marker(&mut self, line: u64) {
        self.headings.push(Heading { line, level: MARKER });
    }

    /// Adds the headings among `lines`, which come with their numbers.
    pub(crate) fn add_markdown<'a>(&mut self, lines: impl Iterator<Item = (u64, &'a str)>) {
        let mut fence: Option<&str> = None;
        for (line, content) in lines {
            let start = content.trim_start();
            let run = &start[..start.len() - start.trim_start_matches(['`', '~']).len()];
            let hashes = content.len() - content.trim_start_matches('#').len();
            match fence {
                Some(open) if start.trim_end() == run && run.starts_with(open) => fence = None,
                Some(_) => {}
                None if run.len() >= 3 && !start[run.len()..].contains('`') => fence = Some(run),
                None if (1..=6).contains(&hashes) && content[hashes..].starts_with(' ') => {
                    self.headings.push(Heading { line, level: hashes as u8 });
                }
                None if content.starts_with("--- ") && content.ends_with(" ---") => {
                    self.add_marker(line);
                }
                None => {}
            }
        }
    }

    /// About how many bytes they take.
    pub fn size(&self) -> usize {
        let names: usize = self.anchors.iter().map(|(name, _)| name.len()).sum();
        names + size_of_val(&self.anchors[..]) + size_of_val(&self.headings[..])
    }

    /// Where `fragment`, which has been percent-decoded, leads in `text`.
    pub fn find(&self, text: &str, fragment: &str) -> Option<Target> {
        let anchor = |is_it: &dyn Fn(&str) -> bool| {
            let mut named = self.anchors.iter().filter(|(name, _)| is_it(name)).peekable();
            named.peek()?;
            Some(named.find_map(|(_, line)| *line).map_or(Target::LeftOut, Target::Line))
        };
        // Sites that show their users' Markdown put this before each name, and a script finds it.
        let bare = |name: &str| {
            name.strip_prefix("user-content-").unwrap_or(name).eq_ignore_ascii_case(fragment)
        };
        anchor(&|name| name == fragment).or_else(|| anchor(&bare)).or_else(|| {
            let wanted = slug(fragment);
            let mut titles = self.titles(text);
            let (heading, _) = titles.find(|(_, title)| slug(title) == wanted)?;
            Some(Target::Line(heading.line)).filter(|_| !wanted.is_empty())
        })
    }

    /// Each heading with its words.
    fn titles<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (Heading, String)> + 'a {
        let mut lines = (1..).zip(text.lines());
        self.headings.iter().filter(|heading| heading.level != MARKER).filter_map(move |heading| {
            let (_, line) = lines.find(|(number, _)| *number >= heading.line)?;
            Some((*heading, title(line)))
        })
    }
}

/// A heading's line without its Markdown.
fn title(line: &str) -> String {
    let words = without_addresses(line.trim_start_matches(['#', '>', '-', ' ']));
    words.replace(['*', '`', '[', ']'], "").trim().to_owned()
}

/// What is left of a name when the ways to spell it in a URL are taken away.
fn slug(name: &str) -> String {
    name.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// Markdown without the targets of its links, whose words no reader sees.
fn without_addresses(markdown: &str) -> Cow<'_, str> {
    let mut pieces = markdown.split("](http");
    let mut text = Cow::Borrowed(pieces.next().unwrap_or_default());
    for piece in pieces {
        let rest = piece.split_once(')').map_or(piece, |(_, rest)| rest);
        text.to_mut().extend(["]", rest]);
    }
    text
}

/// The byte at which `line` starts, or the end.
pub fn start_of_line(text: &str, line: u64) -> usize {
    let Some(before) = (line as usize).checked_sub(2) else { return 0 };
    memchr::memchr_iter(b'\n', text.as_bytes()).nth(before).map_or(text.len(), |end| end + 1)
}
