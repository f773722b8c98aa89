//! Encodings. Text is UTF-8 unless a byte-order mark or the caller says otherwise.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::Scope;
use crate::{
    Error, Result,
    search::text::{ENCODING_HINT, encoding_named},
};

/// How much of a file shows whether it is UTF-16.
const SAMPLE: usize = 8192;

/// How a file's bytes stand for text.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub encoding: &'static Encoding,
    /// The byte-order mark that the file starts with, if any.
    pub bom: &'static [u8],
}

impl Codec {
    /// The codec of a file that starts with `head`. Its own mark counts for more than `label`.
    pub(crate) fn of(head: &[u8], label: Option<&str>) -> Result<Codec> {
        let named = encoding_named(label)?;
        if head.starts_with(b"\xFF\xFE\0\0") || head.starts_with(b"\0\0\xFE\xFF") {
            return Err(Error::invalid("the file is UTF-32. Convert it first, with iconv."));
        }
        Ok(match Encoding::for_bom(head) {
            Some((encoding, _)) => Codec { encoding, bom: bom(encoding) },
            None => Codec { encoding: named, bom: b"" },
        })
    }

    /// The codec for new content that replaces `old`, where `label` has the last word.
    pub(crate) fn for_writing(old: &[u8], label: Option<&str>) -> Result<Codec> {
        let encoding = encoding_named(label)?;
        let marked = match Encoding::for_bom(old) {
            Some((found, _)) if found == encoding => true,
            // Nothing could read UTF-16 without its mark.
            _ => {
                (encoding != encoding.output_encoding() && old.is_empty())
                    || label.is_some_and(asks_for_mark)
            }
        };
        Ok(Codec { encoding, bom: if marked { bom(encoding) } else { b"" } })
    }

    pub(crate) fn without_bom(self) -> Codec {
        Codec { bom: b"", ..self }
    }

    pub(crate) fn is_utf8(self) -> bool {
        self.encoding == UTF_8
    }

    pub(crate) fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        self.encoding.decode_without_bom_handling(bytes).0
    }

    /// Refuses to put UTF-8 into a file that is evidently in some other encoding.
    pub(crate) fn check_mixing(self, bytes: &[u8], texts: &[&str]) -> Result<()> {
        if self.is_utf8()
            && !texts.iter().all(|text| text.is_ascii())
            && str::from_utf8(bytes).is_err()
        {
            return Err(Error::invalid(format!(
                "the file is not valid UTF-8, so only ASCII text can be matched or written. {ENCODING_HINT}"
            )));
        }
        Ok(())
    }

    pub(crate) fn encode(self, mut utf8: Vec<u8>) -> Result<Vec<u8>> {
        if self.is_utf8() {
            utf8.splice(..0, self.bom.iter().copied());
            return Ok(utf8);
        }
        let text = String::from_utf8_lossy(&utf8);
        let mut bytes = self.bom.to_vec();
        if self.encoding == UTF_16LE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
        } else if self.encoding == UTF_16BE {
            bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
        } else {
            let mut encoder = self.encoding.new_encoder();
            let room = encoder.max_buffer_length_from_utf8_without_replacement(text.len());
            bytes.reserve(room.unwrap_or_default());
            let (result, _) =
                encoder.encode_from_utf8_to_vec_without_replacement(&text, &mut bytes, true);
            if let EncoderResult::Unmappable(c) = result {
                let name = self.encoding.name();
                return Err(Error::invalid(format!(
                    "the encoding {name} has no `{c}`. Use another character."
                )));
            }
        }
        Ok(bytes)
    }
}

fn asks_for_mark(label: &str) -> bool {
    let label = label.to_ascii_lowercase();
    label.ends_with("sig") || label.ends_with("bom") || label.ends_with("16")
}

fn bom(encoding: &'static Encoding) -> &'static [u8] {
    let marks: [(_, &[u8]); 3] =
        [(UTF_8, b"\xEF\xBB\xBF"), (UTF_16LE, b"\xFF\xFE"), (UTF_16BE, b"\xFE\xFF")];
    marks.into_iter().find(|(marked, _)| *marked == encoding).map_or(b"", |(_, mark)| mark)
}

/// A text file, decoded in a way that can be undone exactly.
pub(crate) struct Document<'a> {
    pub codec: Codec,
    /// UTF-8, apart from any bytes that were not valid in a file that claims no other encoding.
    pub body: Cow<'a, [u8]>,
    /// Where in `body` text is looked for, if not everywhere.
    pub scope: Option<Scope>,
}

impl<'a> Document<'a> {
    pub(crate) fn decode(bytes: &'a [u8], label: Option<&str>) -> Result<Document<'a>> {
        let codec = Codec::of(bytes, label)?;
        let mut body = Cow::Borrowed(&bytes[codec.bom.len()..]);
        if !codec.is_utf8() {
            body = codec.decode_lossy(&body).into_owned().into_bytes().into();
            if codec.encode(body.to_vec()).ok().as_deref() != Some(bytes) {
                return Err(Error::invalid(format!(
                    "the file is not wholly valid {}, so an edit would change other bytes too. \
                     Check `encoding`.",
                    codec.encoding.name()
                )));
            }
        }
        Document::reject_binary(&body)?;
        Ok(Document { codec, body, scope: None })
    }

    /// A text that only stands for a file.
    pub(crate) fn rendered(text: &'a str, scope: Option<Scope>) -> Document<'a> {
        Document { codec: Codec { encoding: UTF_8, bom: b"" }, body: text.as_bytes().into(), scope }
    }

    /// Fails if the file that starts with `head` is not text.
    pub(crate) fn reject_binary(head: &[u8]) -> Result<()> {
        Document::reject_unmarked_utf16(head)?;
        if haft_extract::is_binary(head) {
            return Err(Error::invalid("this is a binary file, not text."));
        }
        Ok(())
    }

    /// Fails if `head` looks like UTF-16 with no byte-order mark.
    pub(crate) fn reject_unmarked_utf16(head: &[u8]) -> Result<()> {
        if !haft_extract::is_binary(head) {
            return Ok(());
        }
        let (units, _) = head[..head.len().min(SAMPLE)].as_chunks::<2>();
        // In any script, spaces and line endings have a NUL as their high byte.
        let nuls = |side: usize| units.iter().filter(|unit| unit[side] == 0).count();
        let (label, unit): (_, fn([u8; 2]) -> u16) = if nuls(1) > nuls(0) {
            ("utf-16le", u16::from_le_bytes)
        } else {
            ("utf-16be", u16::from_be_bytes)
        };
        // Fewer than the sample holds, since it may end within one.
        let mut characters = char::decode_utf16(units.iter().copied().map(unit)).take(SAMPLE / 4);
        let is_text = |c: char| !c.is_control() || c.is_whitespace() || c == '\x1b';
        if characters.all(|c| c.is_ok_and(is_text)) {
            return Err(Error::invalid(format!(
                "this looks like UTF-16 with no byte-order mark. Pass `encoding`: \"{label}\"."
            )));
        }
        Ok(())
    }
}
