//! A result, reduced to what a provider can be sent.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::turn::RawCall;
use crate::{
    Content, Error, ErrorKind, Output,
    wording::{clip, size},
};

/// How many characters of an attached document are put into the text.
const MAX_DOCUMENT: usize = 50_000;

/// How a call went.
pub(crate) struct Outcome<'a> {
    pub(crate) is_ok: bool,
    /// The kind of its error, if that is known.
    pub(crate) kind: Option<ErrorKind>,
    /// The output, or the error's message.
    pub(crate) text: &'a str,
    pub(crate) content: &'a [Content],
}

impl<'a> From<Result<&'a Output, &'a Error>> for Outcome<'a> {
    fn from(result: Result<&'a Output, &'a Error>) -> Outcome<'a> {
        Outcome {
            is_ok: result.is_ok(),
            kind: result.err().map(Error::kind),
            text: result.map_or_else(Error::message, Output::as_text),
            content: result.map_or(&[], Output::content),
        }
    }
}

pub(super) struct Answer<'a> {
    pub(super) call: &'a RawCall,
    /// Never empty, which Anthropic would refuse.
    pub(super) text: String,
    pub(super) is_ok: bool,
    kind: Option<ErrorKind>,
    pub(super) images: Vec<Image<'a>>,
}

pub(super) struct Image<'a> {
    pub(super) mime_type: &'a str,
    pub(super) base64: String,
}

impl<'a> Answer<'a> {
    /// Keeps the images whose types are `shown`, and accounts in the text for every other part.
    pub(super) fn new(call: &'a RawCall, outcome: Outcome<'a>, shown: &[&str]) -> Answer<'a> {
        let mut text = outcome.text.to_owned();
        let mut images = Vec::new();
        for part in outcome.content {
            let mime_type = part.mime_type();
            let bytes = part.bytes();
            if shown.contains(&mime_type) {
                images.push(Image { mime_type, base64: STANDARD.encode(bytes) });
            } else if let (Content::Resource { uri, .. }, Ok(body)) = (part, str::from_utf8(bytes))
            {
                text += &format!("\n[{uri}]\n{}", clip(body, MAX_DOCUMENT));
            } else {
                let size = size(bytes.len());
                text += &format!("\n[An attachment ({mime_type}, {size}) cannot be shown to you.]");
            }
        }
        if text.trim().is_empty() {
            text = "[No text.]".to_owned();
        }
        Answer { call, text, is_ok: outcome.is_ok, kind: outcome.kind, images }
    }

    /// The text, for a format that has no flag for a failure.
    pub(super) fn marked(&self) -> String {
        match self.kind {
            _ if self.is_ok => self.text.clone(),
            Some(kind) => format!("Error ({kind}): {}", self.text),
            None => format!("Error: {}", self.text),
        }
    }

    /// Says whose images follow, for a format in which they cannot be part of the result.
    pub(super) fn caption(&self) -> Option<String> {
        let RawCall { name, id, shows_id, .. } = self.call;
        (!self.images.is_empty()).then(|| {
            if *shows_id {
                format!("From the result of `{name}` ({id}):")
            } else {
                format!("From the result of `{name}`:")
            }
        })
    }
}

impl Image<'_> {
    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.base64)
    }
}
