//! Hides the base64 of `data:` URIs behind short marks, and brings it back.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hasher},
};

/// What comes just before a payload.
const LEAD: &str = ";base64,";

/// How a mark begins. Eight hexadecimal digits and `]` follow.
const OPENING: &str = "[…";
const MARK_BYTES: usize = OPENING.len() + 9;

/// A shorter payload is no image, and costs little more than its mark.
const MIN_PAYLOAD: usize = 32;

/// Encoders that wrap their lines do so at 60, 64 or 76 characters.
const MIN_WRAPPED: usize = 60;

/// `text` with a mark for each payload. `hidden` is told of each mark and its payload.
pub(super) fn hide(text: &str, mut hidden: impl FnMut(&str, &str)) -> String {
    let mut shown = String::new();
    let mut rest = text;
    while let Some((at, _)) = rest.match_indices(';').find(|(at, _)| rest[*at..].starts_with(LEAD))
    {
        let (before, after) = rest.split_at(at + LEAD.len());
        let (payload, after) = after.split_at(payload_len(after.as_bytes()));
        shown.push_str(before);
        if payload.len() < MIN_PAYLOAD {
            shown.push_str(payload);
        } else {
            // By content, so that a mark means the same after other cells have changed.
            let mark = format!("{OPENING}{}]", short_hash(payload.as_bytes()));
            hidden(&mark, payload);
            shown.push_str(&mark);
        }
        rest = after;
    }
    shown + rest
}

/// `text` with the payload for each mark that is known.
pub(super) fn restore(text: &str, payloads: &HashMap<String, String>) -> String {
    let mut whole = String::new();
    let mut done = 0;
    for (at, _) in text.match_indices(OPENING) {
        if let Some(payload) = text.get(at..at + MARK_BYTES).and_then(|mark| payloads.get(mark)) {
            whole.push_str(&text[done..at]);
            whole.push_str(payload);
            done = at + MARK_BYTES;
        }
    }
    whole + &text[done..]
}

/// Whether `text` has something like a mark where a payload belongs.
pub(super) fn has_mark(text: &str) -> bool {
    text.split(LEAD).skip(1).any(|rest| rest.starts_with(OPENING))
}

/// Eight hexadecimal digits that depend only on `bytes`.
pub(super) fn short_hash(bytes: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:08x}", hasher.finish() as u32)
}

fn payload_len(text: &[u8]) -> usize {
    let is_base64 = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+/=%".contains(byte);
    let run = |from: usize| text[from..].iter().take_while(is_base64).count();
    let mut end = run(0);
    while end >= MIN_WRAPPED && text.get(end) == Some(&b'\n') {
        let next = run(end + 1);
        let closes = next > 0 && matches!(text.get(end + 1 + next), Some(b')' | b'"' | b'\''));
        if next < MIN_WRAPPED && !closes {
            break;
        }
        end += 1 + next;
    }
    end
}
