//! Writes JSON the way that the rest of a file has it.

use std::{fmt::Write, ops::Range};

use super::json::Object;

/// The widest indentation that is copied, since every new line repeats it.
const MAX_INDENT: usize = 16;

/// How the program that saved a notebook lays it out.
pub(super) struct Style {
    /// Empty in a file that is all on one line.
    newline: &'static str,
    indent: String,
    /// Between a key and its value.
    colon: &'static str,
    /// Whether characters outside ASCII are escaped.
    escapes: bool,
}

impl Style {
    /// The style of `json`, whose outermost object is `root`.
    pub(super) fn of(json: &str, root: &Object<'_>) -> Style {
        let (lead, colon) = root.members.first().map_or(("", ""), |(key, value)| {
            let key = key.range_in(json);
            let lead = json[..key.start].rsplit('{').next().unwrap_or_default();
            (lead, &json[key.end..value.range_in(json).start])
        });
        let newline = ["\r\n", "\n", "\r"].into_iter().find(|newline| lead.contains(newline));
        let indent = newline.and_then(|newline| lead.rsplit(newline).next()).unwrap_or_default();
        let mut codes = json.split("\\u").skip(1).filter_map(|rest| rest.get(..4));
        let escapes = json.trim_start_matches('\u{feff}').is_ascii()
            && codes.any(|code| u16::from_str_radix(code, 16).is_ok_and(|code| code > 0x7f));
        Style {
            newline: newline.unwrap_or_default(),
            indent: indent[..indent.len().min(MAX_INDENT)].to_owned(),
            colon: if colon.ends_with(' ') { ": " } else { ":" },
            escapes,
        }
    }

    pub(super) fn string(&self, text: &str) -> String {
        let quoted = serde_json::Value::from(text).to_string();
        if !self.escapes {
            return quoted;
        }
        let mut escaped = String::new();
        for unit in quoted.encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte) if byte.is_ascii() => escaped.push(byte.into()),
                _ => _ = write!(escaped, "\\u{unit:04x}"),
            }
        }
        escaped
    }

    pub(super) fn member(&self, key: &str, value: &str) -> String {
        format!("\"{key}\"{}{value}", self.colon)
    }

    /// Puts `items` between the brackets of `old`, an array or object whose own items are at
    /// `places` in it. The space between them stays. `depth` is how many brackets are around it.
    pub(super) fn refill(
        &self,
        old: &str,
        places: &[Range<usize>],
        items: &[impl AsRef<str>],
        depth: usize,
    ) -> String {
        let opening = &old[..1];
        let closing = &old[old.len() - 1..];
        if items.is_empty() {
            return [opening, closing].concat();
        }
        let line = |depth| [self.newline, &self.indent.repeat(depth)].concat();
        let is_spaced = self.newline.is_empty() && self.colon.ends_with(' ');
        let comma = if is_spaced { ", ".to_owned() } else { format!(",{}", line(depth + 1)) };

        let mut text = match places.first() {
            Some(first) => old[..first.start].to_owned(),
            None => [opening, &line(depth + 1)].concat(),
        };
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                let gap = places.get(index).map(|place| &old[places[index - 1].end..place.start]);
                text += gap.unwrap_or(&comma);
            }
            text += item.as_ref();
        }
        match places.last() {
            Some(last) => text + &old[last.end..],
            None => text + &line(depth) + closing,
        }
    }
}
