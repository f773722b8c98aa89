//! Fitting a result within the limits, and saving what does not fit.

use std::{path::PathBuf, sync::Arc};

use super::call_state::{CallState, on_a_thread};
use crate::{
    Content, Limits, Output, Result,
    convert::image,
    wording::{clip, count, size},
};

/// The note about a cut is longer than that for no text at all by fewer bytes than this.
const NOTE_SLACK: usize = 40;

/// No error has more. Other lines in brackets are a command's own.
const MAX_ERROR_NOTES: usize = 16;

/// Masks a result and cuts it to size.
pub(super) async fn bound(call: &CallState, mut result: Result<Output>) -> Result<Output> {
    let mask = &call.shared().mask;
    match &mut result {
        Ok(output) => {
            for data in output.data.iter_mut().chain(&mut output.links) {
                mask.value(data);
            }
            for part in &mut output.content {
                part.edit_text(|text| mask.text(text));
            }
            Box::pin(fit_images(call, output)).await;
            let limit = call.limits().media_bytes;
            for part in output.content.extract_if(.., |part| part.bytes().len() > limit) {
                output.notes.push(format!(
                    "An attachment of {} was left out: the limit is {}.",
                    size(part.bytes().len()),
                    size(limit)
                ));
            }
            bound_text(call, output).await;
        }
        Err(error) => {
            let (message, data) = error.parts_mut();
            if let Some(data) = data {
                mask.value(data);
            }
            let mut output = with_notes_apart(std::mem::take(message));
            bound_text(call, &mut output).await;
            *message = output.text;
        }
    }
    result
}

/// Gives each picture its true type and a size that providers accept, or else leaves it out.
async fn fit_images(call: &CallState, output: &mut Output) {
    for part in std::mem::take(&mut output.content) {
        let bytes = match part {
            Content::Image { bytes, .. } if image::mime_type(&bytes).is_some() => bytes,
            other => {
                output.content.push(other);
                continue;
            }
        };
        let limits = call.limits().clone();
        let cancel = call.cancel.clone();
        match call.work(move || image::fit(bytes, None, &limits, &cancel)).await {
            Ok(image::Fitted { mime_type, bytes, note, .. }) => {
                output.content.push(Content::Image { mime_type, bytes });
                output.notes.extend(note);
            }
            Err(error) => output.notes.push(format!("An image was left out. {}", error.message())),
        }
    }
}

/// An error has its notes at the end of its message, where a cut would take them first.
fn with_notes_apart(mut text: String) -> Output {
    let mut notes = Vec::new();
    while let Some((rest, last)) = text.rsplit_once('\n')
        && let Some(note) = last.strip_prefix('[').and_then(|it| it.strip_suffix(']'))
        && note.ends_with('.')
        && notes.len() < MAX_ERROR_NOTES
    {
        notes.insert(0, note.to_owned());
        text.truncate(rest.len());
    }
    if !notes.is_empty() {
        text.push('\n');
    }
    Output::text(text).with_notes(notes)
}

async fn bound_text(call: &CallState, output: &mut Output) {
    let mask = &call.shared().mask;
    let limits = call.limits();
    mask.text(&mut output.text);
    for note in &mut output.notes {
        mask.text(note);
    }
    if Output::size_of_notes(&output.notes) > limits.output_bytes / 2 {
        // A character takes at most four bytes, so this leaves three quarters for the text.
        output.notes = vec![clip(&output.notes.join(" "), limits.output_bytes / 16).into_owned()];
    }
    let room = limits.output_bytes - Output::size_of_notes(&output.notes);
    if cut(&output.text, room, limits.output_lines) < output.text.len() {
        let mut body = std::mem::take(&mut output.text);
        let head_end = body.find("\n\n").filter(|_| call.state.lock().has_head);
        let head_end =
            head_end.filter(|&end| cut(&body[..end], room / 2, limits.output_lines / 2 + 1) == end);
        let head: String = body.drain(..head_end.map_or(0, |end| end + 2)).collect();
        let whole = Arc::new(body);
        let saved = save(call, whole.clone()).await;
        let note = |end| announce(&whole, end, &saved, limits);
        let room = room.saturating_sub(head.len() + note(0).len() + NOTE_SLACK);
        let end =
            cut(&whole, room, limits.output_lines.saturating_sub(head.lines().count()).max(1));
        output.text = head + &whole[..end];
        output.notes.insert(0, note(end));
    }
    output.fold_notes();
}

pub(super) async fn save(call: &CallState, text: Arc<String>) -> Result<PathBuf> {
    let saved = call.shared().saved.clone();
    let folder = call.caller.files.saved.clone();
    let quota = call.limits().saved_bytes;
    let save = move || saved.save(&folder, &text[..text.floor_char_boundary(quota)], quota);
    on_a_thread("Saving the output", save).await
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
    let query =
        if whole.trim_start().starts_with(['{', '[']) { " query it with json," } else { "" };
    format!(
        "Cut from {total}. {what} in {path}:{query} grep it, or read it with offset={line}{column}."
    )
}
