//! Pictures, as the providers of models accept them.
//!
//! A provider refuses a whole request for one picture that is broken, mislabelled or too large,
//! and goes on refusing for as long as the picture is in the conversation.

mod scale;

use std::io::Cursor;

use image::{ImageDecoder, codecs::jpeg::JpegDecoder, metadata::Orientation};
use imagesize::ImageType;

pub use self::scale::{Scaled, scale};
use crate::{Error, Result};

/// The longest side, in pixels. Anthropic takes more only in a request with at most 20 pictures.
pub const MAX_SIDE: u32 = 2000;

/// The largest file. Anthropic's limit of 5 MB counts the base64, which is a third longer.
pub const MAX_BYTES: usize = 3_750_000;

/// A bit of the flags in a WebP file's extended header.
const WEBP_ANIMATION: u8 = 1 << 1;

/// What the start of a picture says about it.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    /// Its true type.
    pub mime_type: &'static str,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// Whether it has several frames, which some providers refuse.
    pub is_animated: bool,
    /// Whether it is stored on its side or mirrored. A model may never see the tag that says so.
    is_turned: bool,
}

/// The media type of the file that starts with `head`, if it is a picture that can be read.
pub fn mime_type(head: &[u8]) -> Option<&'static str> {
    const SAMPLE: usize = 64 << 10;

    // Text can start with `GIF8` too, but has no NUL.
    if !head[..head.len().min(SAMPLE)].contains(&0) {
        return None;
    }
    match imagesize::image_type(head).ok()? {
        ImageType::Png => Some("image/png"),
        ImageType::Jpeg => Some("image/jpeg"),
        ImageType::Gif => Some("image/gif"),
        ImageType::Webp => Some("image/webp"),
        // `BM` is too short a mark by itself. The header's reserved bytes follow the file's size.
        ImageType::Bmp if head.get(6..10) == Some(&[0; 4]) => Some("image/bmp"),
        _ => None,
    }
}

impl Header {
    /// Reads the header of a whole file, and checks that the file is not cut short.
    pub fn read(bytes: &[u8]) -> Result<Header> {
        let mime_type = mime_type(bytes).ok_or_else(damaged)?;
        let size = imagesize::blob_size(bytes).map_err(|_| damaged())?;
        let width = u32::try_from(size.width).map_err(|_| damaged())?;
        let height = u32::try_from(size.height).map_err(|_| damaged())?;
        if width == 0 || height == 0 || !is_whole(mime_type, bytes) {
            return Err(damaged());
        }
        let is_animated = match mime_type {
            "image/gif" => memchr::memmem::find(bytes, b"\x21\xFF\x0BNETSCAPE2.0").is_some(),
            "image/webp" => {
                bytes.get(12..16) == Some(b"VP8X")
                    && bytes.get(20).is_some_and(|flags| flags & WEBP_ANIMATION != 0)
            }
            _ => false,
        };
        let is_turned = mime_type == "image/jpeg" && is_turned(bytes);
        Ok(Header { mime_type, width, height, is_animated, is_turned })
    }

    /// Whether every provider takes a picture of this type and shape.
    pub fn is_accepted(&self) -> bool {
        let is_plain = self.mime_type != "image/bmp" && !self.is_animated && !self.is_turned;
        is_plain && self.width.max(self.height) <= MAX_SIDE
    }
}

fn is_turned(jpeg: &[u8]) -> bool {
    let orientation = JpegDecoder::new(Cursor::new(jpeg)).and_then(|mut it| it.orientation());
    orientation.is_ok_and(|orientation| orientation != Orientation::NoTransforms)
}

fn damaged() -> Error {
    Error::unreadable("The image is damaged or cut short, so it cannot be shown.")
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
        "image/webp" => bytes[4..]
            .first_chunk()
            .is_some_and(|&length| u32::from_le_bytes(length) as usize + 8 <= bytes.len()),
        // Any other is decoded before it is shown.
        _ => true,
    }
}
