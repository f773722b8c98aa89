//! Telling whole images from broken ones, which make a model's provider refuse the whole request.

use imagesize::ImageType;

use crate::{Error, Output, Result, wording::size};

/// No provider takes a picture with a longer side.
const MAX_SIDE: usize = 8000;

/// The media type of the image that starts with `head`, if it is one that models can see.
pub(super) fn mime_type(head: &[u8]) -> Option<&'static str> {
    // Text can start with `GIF8` too, but has no NUL.
    if !head.contains(&0) {
        return None;
    }
    match imagesize::image_type(head).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        _ => None,
    }
}

pub(super) fn show(mime_type: &str, bytes: Vec<u8>) -> Result<Output> {
    let broken = || Error::invalid("the image is damaged or cut short, so it cannot be shown.");
    let imagesize::ImageSize { width, height } =
        imagesize::blob_size(&bytes).map_err(|_| broken())?;
    if width == 0 || height == 0 || !is_whole(mime_type, &bytes) {
        return Err(broken());
    }
    if width.max(height) > MAX_SIDE {
        return Err(Error::limit(format!(
            "the image is {width}×{height}, and a side can be {MAX_SIDE} at most."
        )));
    }
    let text = format!("An image of {width}×{height} pixels ({mime_type}, {}).", size(bytes.len()));
    Ok(Output::text(text).with_image(mime_type, bytes))
}

/// Whether the file reaches the mark that ends its format. Some programs add more after it.
fn is_whole(mime_type: &str, bytes: &[u8]) -> bool {
    let last = |mark: &[u8]| memchr::memmem::rfind(bytes, mark);
    match mime_type {
        "image/png" => last(b"IDAT").is_some() && last(b"IEND\xAE\x42\x60\x82").is_some(),
        // A thumbnail has an end of its own, so the end must follow the last scan.
        "image/jpeg" => {
            last(b"\xFF\xD9").is_some()
                && (last(b"\xFF\xD9") > last(b"\xFF\xDA") || last(b"ftyp").is_some())
        }
        "image/gif" => {
            last(b"\0\x3B").is_some_and(|at| bytes[at + 2..].iter().all(|&byte| byte <= b' '))
        }
        _ => bytes[4..]
            .first_chunk()
            .is_some_and(|&length| u32::from_le_bytes(length) as usize + 8 <= bytes.len()),
    }
}
