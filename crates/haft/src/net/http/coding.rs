//! Undoing a `Content-Encoding`.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::{
    StreamingDecoder,
    errors::{FrameDecoderError, ReadFrameHeaderError},
};

use crate::{Error, Result, wording::size};

/// The codings that are asked for.
pub(super) const ACCEPTED: &str = "gzip, br, zstd";

/// How many may be applied on top of each other.
const MAX_CODINGS: usize = 4;

const BUFFER: usize = 32 << 10;

/// Undoes `codings`, a list in lower case, and stops as soon as the result is over `limit`.
pub(super) fn unpack(mut body: Vec<u8>, codings: &str, limit: usize) -> Result<Vec<u8>> {
    if codings.split(',').count() > MAX_CODINGS {
        return Err(Error::limit(format!("the body is compressed over {MAX_CODINGS} times.")));
    }
    for coding in codings.rsplit(',') {
        let mut plain = Vec::new();
        let most = (limit as u64).saturating_add(1);
        let mut drain =
            |decoder: &mut dyn Read| decoder.take(most).read_to_end(&mut plain).map(drop);
        let unpacked = match coding.trim() {
            "gzip" | "x-gzip" => drain(&mut MultiGzDecoder::new(&body[..])),
            "deflate" if has_zlib_header(&body) => drain(&mut ZlibDecoder::new(&body[..])),
            "deflate" => drain(&mut DeflateDecoder::new(&body[..])),
            "br" => drain(&mut brotli_decompressor::Decompressor::new(&body[..], BUFFER)),
            "zstd" => zstd(&body, most, &mut plain),
            "compress" => return Err(Error::failed("the body is packed as `compress`, unasked.")),
            // Servers put all sorts here that is no compression, such as `identity` and `utf-8`.
            _ => continue,
        };
        unpacked
            .map_err(|error| Error::failed(format!("the compressed body is broken ({error}).")))?;
        if plain.len() > limit {
            return Err(too_large(limit));
        }
        body = plain;
    }
    Ok(body)
}

pub(super) fn too_large(limit: usize) -> Error {
    Error::limit(format!("the body is over the limit of {}. Ask for less.", size(limit)))
}

/// RFC 1950: the method is 8, and the first two bytes are a multiple of 31.
fn has_zlib_header(packed: &[u8]) -> bool {
    matches!(*packed, [method, flags, ..]
        if method & 0x0f == 8 && u16::from_be_bytes([method, flags]) % 31 == 0)
}

/// Decodes up to `most` bytes. A server that streams sends many frames, and a decoder reads one.
fn zstd(mut packed: &[u8], most: u64, plain: &mut Vec<u8>) -> io::Result<()> {
    while !packed.is_empty() && (plain.len() as u64) < most {
        match StreamingDecoder::new(&mut packed) {
            Ok(frame) => _ = frame.take(most - plain.len() as u64).read_to_end(plain)?,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => packed = packed.get(length as usize..).ok_or(io::ErrorKind::UnexpectedEof)?,
            Err(error) => return Err(io::Error::other(error)),
        }
    }
    Ok(())
}
