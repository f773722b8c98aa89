//! The part of a page that one call shows.

use std::ops::Range;

use haft_extract::sections::{self, Passage, Target, break_point, start_of_line};

use super::fragment::Fragment;
use crate::{
    Error, Limits, Output, Result,
    convert::Pages,
    net::{Fetched, Origin},
    wording::{clip, count, list},
};

/// The bytes that a call for one place gets, unless it names a number of characters.
const SECTION_BYTES: usize = 3600;

/// How many of the matches that did not fit a note gives the offsets of.
const MAX_LISTED: usize = 8;

/// Less room than this is not worth another match.
const MIN_MATCH: usize = 300;

/// A page, and how much of it a call may see.
pub(super) struct View<'a> {
    pub(super) fetched: &'a Fetched,
    pub(super) pages: Option<&'a Pages>,
    pub(super) max_chars: Option<usize>,
    /// The arguments that the next call needs beside `offset`, each with a comma and a space after it.
    pub(super) scope: String,
    pub(super) notes: Vec<String>,
    pub(super) limits: &'a Limits,
}

impl View<'_> {
    /// The text from `offset`, which counts from the start of any `pages`. With neither, it starts
    /// where `fragment` leads.
    pub(super) fn part(mut self, mut offset: usize, fragment: Option<&Fragment>) -> Result<Output> {
        let fetched = self.fetched;
        let selected;
        let mut text = &fetched.page.content;
        let mut is_section = false;
        if let Some(pages) = self.pages {
            selected = fetched.parts.select(text, pages)?;
            text = &selected;
            self.scope += &format!("pages={pages}, ");
        } else if let Some(fragment) = fragment.filter(|_| offset == 0) {
            match fragment.find(fetched) {
                Some(Target::Line(line)) => {
                    offset = text[..start_of_line(text, line)].chars().count();
                    is_section = true;
                }
                _ => self.notes.push(format!(
                    "The page has no #{}, so this is its start. Look for it with `query`.",
                    clip(fragment.as_str(), 100)
                )),
            }
        }
        let total = text.chars().count();
        if offset > 0 && offset >= total {
            return Err(Error::invalid(format!(
                "`offset` is past the end. The page has {total} characters."
            )));
        }

        let rest = &text[after(text, offset)..];
        let mut part = self.fitting(rest, is_section);
        if part.len() < rest.len() && offset == 0 && self.pages.is_none() && !is_section {
            self.add_overview();
            part = self.fitting(rest, is_section);
        }
        let end = offset + part.chars().count();
        let scope = &self.scope;
        if end < total {
            self.notes.push(format!(
                "Characters {offset} to {end} of {total}. For more, call again with {scope}offset={end}."
            ));
        } else if offset > 0 {
            self.notes.push(format!("Characters {offset} to {end} of {total}, which is the end."));
        }
        Ok(Output::text(part).with_notes(self.notes))
    }

    /// The sections that match `query`, the best first, each with its offset in the whole text.
    pub(super) fn matches(mut self, query: &str) -> Result<Output> {
        let page = &self.fetched.page;
        let text = &page.content;
        let runs = self.pages.map(|pages| self.fetched.parts.lines_of(pages)).transpose()?;
        let is_wanted =
            |line| runs.as_ref().is_none_or(|runs| runs.iter().any(|it| it.contains(&line)));
        let found = sections::search(text, &page.landmarks, query, is_wanted);
        let Some(best) = found.passages.first() else {
            let hint =
                if self.fetched.origin == Origin::MainContent { ", or full_page=true" } else { "" };
            self.add_overview();
            let message =
                format!("No section matches {:?}. Try other words{hint}.", clip(query, 100));
            return Ok(Output::text(message).with_notes(self.notes));
        };
        if !found.missing.is_empty() {
            self.notes.push(format!("Not found anywhere: {}.", list(&found.missing, MAX_LISTED)));
        }

        let mut room = self.room(true);
        let mut shown: Vec<Range<usize>> = Vec::new();
        let mut others = Vec::new();
        let mut result = String::new();
        for passage in &found.passages {
            let start = passage.range.start;
            if shown.iter().any(|range| range.contains(&start)) {
                continue;
            }
            let is_best = start == best.range.start;
            if !is_best && room < passage.range.len().max(MIN_MATCH) {
                others.push(start);
                continue;
            }
            // The best match goes on to the end of its section, as far as that fits.
            let end = if is_best { passage.section_end } else { passage.range.end };
            let share = if found.passages.len() > 1 && is_best { room * 2 / 3 } else { room };
            let share = share.max(passage.range.len().min(room));
            let range = start..start + break_point(&text[start..end], share);
            let label = self.label(passage, &range);
            room = room.saturating_sub(label.len() + range.len());
            result += &format!("{label}\n{}\n\n", text[range.clone()].trim_end());
            shown.push(range);
        }
        result.truncate(result.trim_end().len());

        let scope = &self.scope;
        let mut note = format!("To read on, call again with {scope}an offset and no query.");
        if !others.is_empty() {
            let offsets = others.iter().take(MAX_LISTED).map(|&at| text[..at].chars().count());
            let best = list(offsets, MAX_LISTED);
            note = format!(
                "{} also match, the best at {best}. {note}",
                count(others.len(), "other section")
            );
        }
        Ok(Output::text(result).with_notes(self.notes).with_note(note))
    }

    /// The line above a match, which says where it is.
    fn label(&self, passage: &Passage, shown: &Range<usize>) -> String {
        let text = &self.fetched.page.content;
        let offset = text[..shown.start].chars().count();
        let mut label = format!("[offset={offset}");
        if let Some(place) = self.fetched.parts.place_of_line(passage.line) {
            label += &format!(", {place}");
        }
        if let Some(heading) = &passage.under {
            label += &format!(", under {:?}", clip(heading, 80));
        }
        if shown.end < passage.section_end {
            label += &format!("; it goes on at {}", offset + text[shown.clone()].chars().count());
        }
        label + "]"
    }

    /// The most bytes of text. The runtime would cut more again, and the next offset would skip that.
    fn room(&self, is_section: bool) -> usize {
        let limits = self.limits;
        let free = limits.body_bytes().saturating_sub(Output::size_of_notes(&self.notes));
        let wanted = match self.max_chars {
            None if is_section => SECTION_BYTES,
            Some(chars) if is_section => chars,
            _ => usize::MAX,
        };
        free.max(limits.output_bytes / 4).min(wanted)
    }

    /// As much of the start of `rest` as the call and the limits allow.
    fn fitting<'t>(&self, rest: &'t str, is_section: bool) -> &'t str {
        let part = if is_section && self.max_chars.is_none() {
            &rest[..break_point(rest, self.room(true))]
        } else {
            let part = &rest[..after(rest, self.max_chars.unwrap_or(self.limits.page_chars))];
            &part[..part.floor_char_boundary(self.room(false))]
        };
        let mut ends = memchr::memchr_iter(b'\n', part.as_bytes());
        ends.nth(self.limits.output_lines - 1).map_or(part, |end| &part[..=end])
    }

    /// Notes what a long page holds, and how to get at a part of it.
    fn add_overview(&mut self) {
        let Fetched { page, parts, .. } = self.fetched;
        if parts.len() > 1 {
            self.notes.push(format!("It has {}. Choose with `pages`.", parts.summary()));
        }
        let mut lines = (1..).zip(page.content.split_inclusive('\n')).peekable();
        let mut offset = 0;
        let mut entries = Vec::new();
        for (line, title) in sections::outline(&page.content, &page.landmarks, 1) {
            while let Some((_, before)) = lines.next_if(|(number, _)| *number < line) {
                offset += before.chars().count();
            }
            entries.push(format!("{title} ({offset})"));
        }
        if !entries.is_empty() {
            let entries = entries.join("; ");
            self.notes.push(format!("Outline, with offsets: {entries}. `query` finds a section."));
        }
    }
}

/// The index after the first `chars` characters, or the end.
pub(super) fn after(text: &str, chars: usize) -> usize {
    text.char_indices().nth(chars).map_or(text.len(), |(index, _)| index)
}
