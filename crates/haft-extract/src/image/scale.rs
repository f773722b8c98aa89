//! Making a picture smaller.

use std::io::Cursor;

use haft_wording as wording;
use image::{
    DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage,
    codecs::jpeg::JpegEncoder, imageops::FilterType,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The most pixels that are decoded. A phone's largest photograph has 108 million.
const MAX_PIXELS: u64 = 128_000_000;

/// High enough that small print survives.
const JPEG_QUALITY: u8 = 85;

/// A picture that fits only with a shorter side than this is of no use.
const MIN_SIDE: u32 = 64;

/// A picture is also offered in slices if it is this many times as long as it is wide.
const SLICED_FROM: u32 = 3;

/// What [`scale`] made.
#[derive(Debug, Serialize, Deserialize)]
pub struct Scaled {
    /// `image/png` or `image/jpeg`.
    pub mime_type: String,
    /// In pixels.
    pub width: u32,
    /// In pixels.
    pub height: u32,
    /// How many slices the original can be shown in, each larger than it is in the whole.
    pub slices: u32,
}

/// Encodes a picture anew, upright, in at most `max_side` pixels each way and `max_bytes`. With
/// `slice`, which counts from 1, it keeps only that part of a long one.
pub fn scale(
    bytes: &[u8],
    max_side: u32,
    max_bytes: usize,
    slice: Option<u32>,
) -> Result<(Scaled, Vec<u8>)> {
    let (mut picture, is_photo) = decode(bytes)?;
    let step = slice_length(&picture, max_side);
    let slices = picture.width().max(picture.height()).div_ceil(step);
    if let Some(slice) = slice {
        if !(1..=slices).contains(&slice) {
            let slices = wording::count(slices, "slice");
            return Err(Error::invalid(format!("`pages` is past the end: it has {slices}.")));
        }
        let start = (slice - 1) * step;
        picture = if picture.height() > picture.width() {
            picture.crop_imm(0, start, picture.width(), step)
        } else {
            picture.crop_imm(start, 0, step, picture.height())
        };
    }

    let mut side = max_side;
    while side >= MIN_SIDE {
        if picture.width().max(picture.height()) > side {
            picture = picture.resize(side, side, FilterType::Triangle);
        }
        if let Some((format, encoded)) = encode(&picture, is_photo, max_bytes)? {
            let mime_type = format.to_mime_type().to_owned();
            let scaled =
                Scaled { mime_type, width: picture.width(), height: picture.height(), slices };
            return Ok((scaled, encoded));
        }
        side = picture.width().max(picture.height()) * 3 / 4;
    }
    Err(Error::limit(format!("The image cannot be made to fit in {}.", wording::size(max_bytes))))
}

/// The picture the right way up, and whether it was a JPEG.
fn decode(bytes: &[u8]) -> Result<(DynamicImage, bool)> {
    let format = image::guess_format(bytes).map_err(unreadable)?;
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        return Err(Error::limit(format!(
            "The image is {width}×{height}, and the limit is {} million pixels.",
            MAX_PIXELS / 1_000_000
        )));
    }
    let orientation = decoder.orientation().map_err(unreadable)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
    picture.apply_orientation(orientation);
    Ok((picture, format == ImageFormat::Jpeg))
}

/// How much of the long side one slice covers: all of it, unless the picture is long.
fn slice_length(picture: &DynamicImage, max_side: u32) -> u32 {
    let long = picture.width().max(picture.height());
    let short = picture.width().min(picture.height());
    if long / SLICED_FROM >= short { short.max(max_side) } else { long }
}

/// The picture in at most `max_bytes`, if it fits. A drawing stays lossless where it can.
fn encode(
    picture: &DynamicImage,
    is_photo: bool,
    max_bytes: usize,
) -> Result<Option<(ImageFormat, Vec<u8>)>> {
    let mut encoded = Vec::new();
    if !is_photo {
        picture.write_to(Cursor::new(&mut encoded), ImageFormat::Png).map_err(unreadable)?;
        if encoded.len() <= max_bytes {
            return Ok(Some((ImageFormat::Png, encoded)));
        }
        encoded.clear();
    }
    let mut encoder = JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY);
    encoder.encode_image(&on_white(picture)).map_err(unreadable)?;
    Ok((encoded.len() <= max_bytes).then_some((ImageFormat::Jpeg, encoded)))
}

/// JPEG has no transparency, and what is transparent is often black underneath.
fn on_white(picture: &DynamicImage) -> RgbImage {
    let pixels = picture.to_rgba8();
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0;
        let blend = |value: u8| 255 - (u16::from(255 - value) * u16::from(alpha) / 255) as u8;
        Rgb([red, green, blue].map(blend))
    })
}

fn unreadable(error: ImageError) -> Error {
    Error::unreadable(format!("The image is damaged, so it cannot be shown: {error}"))
}
