//! Fitting a result within the limits, and saving what does not fit.

use std::{path::PathBuf, sync::Arc};

use super::{Host, call_state::CallState};
use crate::{
    Limits, Output, Result,
    wording::{clip, count, size},
};

impl CallState {
    /// Masks a result and cuts it to size.
    pub(super) async fn bound(&self, mut result: Result<Output>) -> Result<Output> {
        let mask = &self.runtime.0.mask;
        let limits = self.limits();
        match &mut result {
            Ok(output) => {
                for data in output.data.iter_mut() {
                    mask.value(data);
                }
                for part in output.content.iter_mut() {
                    part.edit_text(|text| mask.text(text));
                }
                let too_large =
                    output.content.extract_if(.., |part| part.bytes().len() > limits.media_bytes);
                output.notes.extend(too_large.map(|part| {
                    let bytes = size(part.bytes().len());
                    let limit = size(limits.media_bytes);
                    format!("An attachment of {bytes} was left out: the limit is {limit}.")
                }));
                self.bound_text(output).await;
            }
            Err(error) => {
                let (message, data) = error.parts_mut();
                for data in data.iter_mut() {
                    mask.value(data);
                }
                let mut output = Output::text(std::mem::take(message));
                self.bound_text(&mut output).await;
                *message = output.text;
            }
        }
        result
    }

    async fn bound_text(&self, output: &mut Output) {
        let mask = &self.runtime.0.mask;
        let limits = self.limits();
        mask.text(&mut output.text);
        for note in output.notes.iter_mut() {
            mask.text(note);
        }
        let weigh = |notes: &[String]| notes.iter().map(|note| note.len() + 3).sum::<usize>();
        if weigh(&output.notes) > limits.output_bytes / 2 {
            let all = output.notes.join(" ");
            output.notes = vec![clip(&all, limits.output_bytes / 16).into_owned()];
        }
        let room = limits.output_bytes - weigh(&output.notes);
        if cut(&output.text, room, limits.output_lines) < output.text.len() {
            let whole = Arc::new(std::mem::take(&mut output.text));
            let saved = self.save(whole.clone(), limits).await;
            let note = |end| announce(&whole, end, &saved, limits);
            // The note for no text at all is as long as any, but for a few digits.
            let end = cut(&whole, room.saturating_sub(note(0).len() + 40), limits.output_lines);
            output.text = whole[..end].to_owned();
            output.notes.insert(0, note(end));
        }
        output.fold_notes();
    }

    async fn save(&self, text: Arc<String>, limits: &Limits) -> Result<PathBuf> {
        let runtime = self.runtime.clone();
        let folder = self.caller.saved.clone();
        let quota = limits.saved_bytes;
        let save =
            move || runtime.0.saved.save(&folder, &text[..text.floor_char_boundary(quota)], quota);
        tokio::task::spawn_blocking(save).await.unwrap_or_else(|_| Err(crate::Error::cancelled()))
    }
}

/// Where to end `text` so that it fits: after a whole line, unless that would waste most of the room.
fn cut(text: &str, bytes: usize, lines: usize) -> usize {
    // Counting is several times quicker than finding each.
    if text.len() <= bytes && memchr::memchr_iter(b'\n', text.as_bytes()).count() < lines {
        return text.len();
    }
    let head = &text[..text.floor_char_boundary(bytes)];
    match memchr::memchr_iter(b'\n', head.as_bytes()).nth(lines - 1) {
        Some(end) => end + 1,
        None if head.len() == text.len() => text.len(),
        None => head.rfind('\n').filter(|&end| end >= bytes / 2).map_or(head.len(), |end| end + 1),
    }
}

fn announce(whole: &str, end: usize, saved: &Result<PathBuf>, limits: &Limits) -> String {
    let total = format!("{} ({})", count(whole.lines().count(), "line"), size(whole.len()));
    let path = match saved {
        Ok(path) => path.display(),
        Err(error) => {
            return format!("Cut from {total}. Ask for less. The rest could not be saved: {error}");
        }
    };
    let line = memchr::memchr_iter(b'\n', &whole.as_bytes()[..end]).count() + 1;
    let column = match whole[..end].rsplit('\n').next().map_or(0, |last| last.chars().count()) {
        0 => String::new(),
        shown => format!(", column={}", shown + 1),
    };
    let what = match limits.saved_bytes {
        quota if whole.len() > quota => format!("The first {} are", size(quota)),
        _ => "All of it is".to_owned(),
    };
    format!("Cut from {total}. {what} in {path}: grep it, or read it with offset={line}{column}.")
}
