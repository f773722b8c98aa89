//! Decoding a stream that may be split inside a character.

use bstr::ByteSlice;
use memchr::memchr;

/// The length of `bytes` without a last character that more bytes could complete.
pub(super) fn whole_len(bytes: &[u8]) -> usize {
    let end = &bytes[bytes.len().saturating_sub(3)..];
    let last = ByteSlice::utf8_chunks(end).last().filter(|chunk| chunk.incomplete());
    bytes.len() - last.map_or(0, |chunk| chunk.invalid().len())
}

/// Appends `bytes` as text, without the control characters U+0080 to U+009F.
pub(super) fn decode(bytes: &[u8], out: &mut String) {
    // `from_utf8` is several times faster on valid text than the lossy decoder.
    let text = str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into);
    // In UTF-8 they all begin with this byte.
    if memchr(0xc2, bytes).is_some() {
        out.extend(text.chars().filter(|c| !matches!(c, '\u{80}'..='\u{9f}')));
    } else {
        out.push_str(&text);
    }
}
