//! Fitting a picture to what providers accept.

pub(crate) use haft_extract::image::mime_type;
use haft_extract::image::{Header, MAX_BYTES};

use super::{pages::Pages, reader};
use crate::{Cancel, Error, ErrorKind, Limits, Output, Result, call::budget, wording::size};

/// A picture that every provider takes.
pub(crate) struct Fitted {
    pub(crate) mime_type: String,
    pub(crate) bytes: Vec<u8>,
    original: Header,
    /// What was done to it, if anything.
    pub(crate) note: Option<String>,
    /// How many slices a long one can be seen in.
    slices: u32,
}

/// Checks a whole file, and scales it if it is too large. `slice` chooses a part of a long one.
pub(crate) fn fit(
    bytes: Vec<u8>,
    slice: Option<u32>,
    limits: &Limits,
    cancel: &Cancel,
) -> Result<Fitted> {
    const BYTES_PER_PIXEL: usize = 4;

    let original = Header::read(&bytes)
        .map_err(|error| reader::translate(error).with_kind(ErrorKind::InvalidArguments))?;
    let max_bytes = limits.media_bytes.min(MAX_BYTES);
    if original.is_accepted() && bytes.len() <= max_bytes && slice.is_none_or(|slice| slice == 1) {
        let mime_type = original.mime_type.to_owned();
        return Ok(Fitted { mime_type, bytes, original, note: None, slices: 1 });
    }
    let pixels = (original.width as usize).saturating_mul(original.height as usize);
    budget::take(pixels.saturating_mul(BYTES_PER_PIXEL), cancel)?;
    let (scaled, bytes) = reader::image(&bytes, max_bytes, slice, cancel)?;
    let now =
        format!("{}×{} ({}, {})", scaled.width, scaled.height, scaled.mime_type, size(bytes.len()));
    let mut note = match slice {
        Some(slice) => format!("This is slice {slice} of {}, at {now}.", scaled.slices),
        None if scaled.width.max(scaled.height) == original.width.max(original.height) => {
            format!("The image is encoded anew as {now}, to fit what models accept.")
        }
        None => format!(
            "The image of {}×{} is scaled to {now}, to fit what models accept.",
            original.width, original.height
        ),
    };
    if original.is_animated {
        note += " It is animated, and this is its first frame.";
    }
    let note = Some(note);
    Ok(Fitted { mime_type: scaled.mime_type, bytes, original, note, slices: scaled.slices })
}

/// The result of a tool that was asked for this picture, and that has a `pages` argument.
pub(crate) fn show(
    bytes: Vec<u8>,
    pages: Option<&Pages>,
    limits: &Limits,
    cancel: &Cancel,
) -> Result<Output> {
    let slice = pages.map(one_slice).transpose()?;
    let length = size(bytes.len());
    let fitted = fit(bytes, slice, limits, cancel)?;
    let Header { mime_type, width, height, .. } = fitted.original;
    let text = format!("An image of {width}×{height} pixels ({mime_type}, {length}).");
    let mut output = Output::text(text).with_notes(fitted.note);
    if slice.is_none() && fitted.slices > 1 {
        output.notes.push(format!(
            "To see it larger, ask for one slice at a time: pages=\"1\" to \"{}\".",
            fitted.slices
        ));
    }
    Ok(output.with_image(fitted.mime_type, fitted.bytes))
}

fn one_slice(pages: &Pages) -> Result<u32> {
    match pages.ranges().as_deref() {
        Some([run]) if run.start() == run.end() => Ok(u32::try_from(*run.start()).unwrap_or(0)),
        _ => {
            Err(Error::invalid("For an image, `pages` is the number of one slice, such as \"2\"."))
        }
    }
}
