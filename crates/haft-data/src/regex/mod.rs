//! Regular expressions, as Python and JavaScript write them.

mod dialect;
mod interrupt;
mod pattern;
mod template;

use std::ops::Range;

use serde_json::json;

pub use self::pattern::Search;
pub(crate) use self::pattern::{Anchor, Compiled, Pattern};
use self::{pattern::MAX_PATTERN, template::Template};
use crate::{
    answer::Answer,
    error::Result,
    text::{check_length, check_result},
};

const NO_MATCHES: &str = "No matches found.";

impl Search<'_> {
    /// Says whether the pattern matches the text from its start to its end.
    pub fn matches_whole_text(&self) -> Result<Answer> {
        let is_match = Pattern::new(self, Anchor::WholeText)?.is_match()?;
        Ok(Answer::text(is_match.to_string()).with_data(is_match.into()))
    }

    /// Lists the matches.
    pub fn find_all(&self) -> Result<Answer> {
        let pattern = Pattern::new(self, Anchor::Anywhere)?;
        let text = pattern.text();
        let mut matches = Vec::new();
        pattern.each(|span, _| {
            matches.push(&text[span]);
            Ok(())
        })?;
        let shown = match matches.len() {
            0 => NO_MATCHES.to_owned(),
            n => numbered(format!("Found {n} match(es):"), &matches)?,
        };
        Ok(Answer::text(shown).with_data(json!({"matches": matches})).with_notes(pattern.note()))
    }

    /// Lists the groups of each match.
    pub fn extract(&self) -> Result<Answer> {
        let pattern = Pattern::new(self, Anchor::Anywhere)?;
        let text = pattern.text();
        let mut rows = String::new();
        let mut matches = Vec::new();
        pattern.each(|_, groups| {
            let group = |span: &Option<Range<usize>>| span.clone().map(|span| &text[span]);
            let groups: Vec<_> = groups.iter().map(group).collect();
            rows += &format!("\nMatch {}: [", matches.len() + 1);
            for (number, group) in groups.iter().enumerate() {
                let comma = if number == 0 { "" } else { ", " };
                rows += &format!("{comma}Group {number}: {}", group.unwrap_or("(unmatched)"));
                check_result(&rows)?;
            }
            rows.push(']');
            matches.push(groups);
            Ok(())
        })?;
        let shown = match matches.len() {
            0 => NO_MATCHES.to_owned(),
            n => format!("Found {n} match(es) with groups:{rows}"),
        };
        Ok(Answer::text(shown).with_data(json!({"matches": matches})).with_notes(pattern.note()))
    }

    /// The text with each match replaced. `$1` and `${name}` in `replacement` are groups.
    pub fn replace(&self, replacement: &str) -> Result<Answer> {
        let pattern = Pattern::new(self, Anchor::Anywhere)?;
        let text = pattern.text();
        check_length("replacement", replacement, MAX_PATTERN)?;
        let template = Template::parse(replacement, &pattern.group_names())?;
        let mut replaced = String::new();
        let mut done = 0;
        let mut count = 0;
        pattern.each(|span, groups| {
            replaced += &text[done..span.start];
            done = span.end;
            count += 1;
            for piece in template.pieces(text, groups) {
                replaced += piece;
                check_result(&replaced)?;
            }
            Ok(())
        })?;
        replaced += &text[done..];
        check_result(&replaced)?;
        let shown = format!("Replaced {count} occurrence(s):\n{replaced}");
        Ok(Answer::text(shown)
            .with_data(json!({"count": count, "text": replaced}))
            .with_notes(pattern.note()))
    }

    /// Lists the parts of the text between the matches.
    pub fn split(&self) -> Result<Answer> {
        let pattern = Pattern::new(self, Anchor::Anywhere)?;
        let text = pattern.text();
        let mut parts = Vec::new();
        let mut done = 0;
        pattern.each(|span, _| {
            // An empty match at either end has nothing on its other side to separate.
            if span.end > 0 && span.start < text.len() {
                parts.push(&text[done..span.start]);
                done = span.end;
            }
            Ok(())
        })?;
        parts.push(&text[done..]);
        let shown = numbered(format!("Split into {} part(s):", parts.len()), &parts)?;
        Ok(Answer::text(shown).with_data(json!({"parts": parts})).with_notes(pattern.note()))
    }
}

/// `heading`, and then each item on a line with its number.
fn numbered(heading: String, items: &[&str]) -> Result<String> {
    let mut text = heading;
    for (number, item) in (1..).zip(items) {
        text += &format!("\n{number}. {item}");
        check_result(&text)?;
    }
    Ok(text)
}
