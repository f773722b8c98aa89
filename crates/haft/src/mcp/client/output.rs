//! A server's result as an output or an error of ours.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use serde_json::Value;

use super::inbox::MAX_URI;
use crate::{
    Cancel, Content, Error, ErrorKind, Output, Result,
    call::secrets::rotating::Secrets,
    convert::{self, Kind, image},
    wording::{clip, count},
};

/// How many images, sounds and files one result may have.
const MAX_ATTACHMENTS: usize = 64;

pub(super) fn read(mut result: Value, secrets: &Secrets) -> Result<Output> {
    let data = result.get_mut("structuredContent").map(Value::take).filter(|data| !data.is_null());
    let mut texts = Vec::new();
    let mut content = Vec::new();
    let mut left_out = 0;
    for block in result["content"].as_array().into_iter().flatten() {
        match part(block) {
            Some(Part::Text(text)) => texts.push(text),
            Some(Part::Attachment(part)) if content.len() < MAX_ATTACHMENTS => content.push(part),
            _ => left_out += 1,
        }
    }
    let text = match (&data, texts.is_empty()) {
        (_, false) => texts.join("\n"),
        (Some(data), true) => data.to_string(),
        (None, true) if content.is_empty() => "The tool returned nothing.".to_owned(),
        (None, true) => format!("The tool returned {}.", count(content.len(), "attachment")),
    };
    if result["isError"] == true {
        // If the server is another haft, it says which kind.
        let kind = ErrorKind::deserialize(&result["_meta"]["haft/error"]);
        let error = Error::new(kind.unwrap_or(ErrorKind::Failed), secrets.hide(&text));
        return Err(match data {
            Some(data) => error.with_data(data),
            None => error,
        });
    }
    let mut notes = Vec::new();
    if left_out > 0 {
        let parts = count(left_out, "part");
        notes.push(format!(
            "Left out, as malformed or past {MAX_ATTACHMENTS} attachments: {parts}."
        ));
    }
    let mut output = Output::text(text).with_notes(notes);
    output.content = content;
    output.data = data;
    let blocks = result["content"].as_array().into_iter().flatten();
    let is_link = |it: &&Value| it["type"] == "resource_link" && it.to_string().len() <= MAX_URI;
    output.links = blocks.filter(is_link).take(MAX_ATTACHMENTS).cloned().collect();
    Ok(output)
}

/// Adds the text of each document, and turns whatever is a picture into one. This blocks.
pub(super) fn convert_attachments(mut output: Output, cancel: &Cancel) -> Output {
    for part in std::mem::take(&mut output.content) {
        let is_picture = image::mime_type(part.bytes()).is_some();
        match part {
            Content::Resource { mime_type, bytes, .. } if is_picture => {
                output.content.push(Content::Image { mime_type, bytes });
            }
            Content::Image { mime_type, .. } if !is_picture => output.notes.push(format!(
                "An image ({}) was left out: it is damaged, or not PNG, JPEG, GIF, WebP or BMP.",
                clip(&mime_type, 60)
            )),
            Content::Resource { ref uri, ref bytes, .. } => {
                let kind = Kind::of(uri.as_ref(), bytes);
                match kind.map(|kind| convert::document(kind, bytes, cancel)) {
                    Some(Ok(document)) => {
                        output.text += &format!("\n\n{uri}:\n{}", document.text);
                        output.notes.extend(document.notes.iter().cloned());
                        // As an attachment, a notebook's JSON would be shown to the model too.
                        if document.kind == Kind::Notebook {
                            continue;
                        }
                    }
                    Some(Err(error)) => {
                        output.notes.push(format!("{}: {}", clip(uri, 200), error.message()));
                    }
                    None => {}
                }
                output.content.push(part);
            }
            _ => output.content.push(part),
        }
    }
    output
}

enum Part {
    Text(String),
    Attachment(Content),
}

fn part(block: &Value) -> Option<Part> {
    let decode = |data: &Value| BASE64_STANDARD.decode(data.as_str()?.trim()).ok();
    let mime_type = |of: &Value| of["mimeType"].as_str().map(str::to_owned);
    Some(match block["type"].as_str()? {
        "text" => Part::Text(block["text"].as_str()?.to_owned()),
        "image" => Part::Attachment(Content::Image {
            mime_type: mime_type(block)?,
            bytes: decode(&block["data"])?,
        }),
        "audio" => Part::Attachment(Content::Audio {
            mime_type: mime_type(block)?,
            bytes: decode(&block["data"])?,
        }),
        "resource_link" => {
            let about = ["name", "description"].iter().filter_map(|key| block[key].as_str());
            let words: Vec<&str> = [block["uri"].as_str()?].into_iter().chain(about).collect();
            Part::Text(format!("Link: {}", words.join(" - ")))
        }
        "resource" => {
            let resource = &block["resource"];
            let uri = resource["uri"].as_str()?.to_owned();
            match resource["text"].as_str() {
                Some(text) if Kind::by_name(uri.as_ref()) == Some(Kind::Notebook) => {
                    let mime_type = "application/x-ipynb+json".to_owned();
                    Part::Attachment(Content::Resource { uri, mime_type, bytes: text.into() })
                }
                // As text, it is under the limits on text, and every model can read it.
                Some(text) => Part::Text(format!("{uri}:\n{text}")),
                None => Part::Attachment(Content::Resource {
                    uri,
                    mime_type: mime_type(resource).unwrap_or("application/octet-stream".into()),
                    bytes: decode(&resource["blob"])?,
                }),
            }
        }
        _ => return None,
    })
}
