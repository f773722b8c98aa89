//! The child process in which files are parsed.

use std::time::Duration;

use haft_extract::{Document, image::Scaled};
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use crate::child::{
    self, Ended,
    role::{Role, role},
};
use crate::{Cancel, Error, ErrorKind, Result, child::Budget, wording::size};

#[cfg(target_os = "linux")]
role!(static READER = ("haft-reader", "HAFT_READER", serve));

/// The largest document or image.
pub(crate) const MAX_BYTES: u64 = 256 << 20;

pub(super) const BUDGET: Budget =
    Budget { time: Duration::from_secs(30), memory: 1 << 30, reply: 80 << 20 };

#[derive(Serialize, Deserialize)]
enum Request {
    Pdf,
    Office,
    Image { max_bytes: usize, slice: Option<u32> },
}

#[derive(Serialize, Deserialize)]
enum Reply {
    Document(Document),
    Image(Scaled),
}

pub(crate) fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        let limit = size(MAX_BYTES);
        return Err(Error::limit(format!(
            "The file is {}, and the limit is {limit}.",
            size(bytes)
        )));
    }
    Ok(())
}

pub(super) fn pdf(bytes: &[u8], budget: Budget, cancel: &Cancel) -> Result<Document> {
    ask(Request::Pdf, bytes, budget, cancel)?.0.into_document()
}

pub(super) fn office(bytes: &[u8], cancel: &Cancel) -> Result<Document> {
    ask(Request::Office, bytes, BUDGET, cancel)?.0.into_document()
}

pub(super) fn image(
    bytes: &[u8],
    max_bytes: usize,
    slice: Option<u32>,
    cancel: &Cancel,
) -> Result<(Scaled, Vec<u8>)> {
    match ask(Request::Image { max_bytes, slice }, bytes, BUDGET, cancel)? {
        (Reply::Image(scaled), bytes) => Ok((scaled, bytes)),
        (Reply::Document(_), _) => Err(wrong_reply()),
    }
}

impl Reply {
    fn into_document(self) -> Result<Document> {
        match self {
            Reply::Document(document) => Ok(document),
            Reply::Image(_) => Err(wrong_reply()),
        }
    }
}

fn wrong_reply() -> Error {
    Error::failed("The reader answered another question.")
}

fn ask(
    request: Request,
    bytes: &[u8],
    budget: Budget,
    cancel: &Cancel,
) -> Result<(Reply, Vec<u8>)> {
    #[cfg(target_os = "linux")]
    if READER.can_start() {
        return ask_child(&request, bytes, budget, cancel);
    }
    _ = budget;
    cancel.check()?;
    // The other readers keep to limits of their own.
    if matches!(request, Request::Pdf) {
        return Err(Error::failed(
            "PDFs are read only on Linux, with haft linked into the executable. Try pdftotext.",
        ));
    }
    work(request, bytes).map_err(translate)
}

#[cfg(target_os = "linux")]
fn ask_child(
    request: &Request,
    bytes: &[u8],
    budget: Budget,
    cancel: &Cancel,
) -> Result<(Reply, Vec<u8>)> {
    const ADVICE: &str = "Look for another copy, or split it with a command.";

    match child::run::<haft_extract::Result<Reply>>(&READER, request, bytes, budget, cancel)? {
        Ended::Replied(reply, bytes) => Ok((reply.map_err(translate)?, bytes)),
        Ended::TimedOut => Err(Error::new(
            ErrorKind::Timeout,
            format!("The file was not read within {:?}. {ADVICE}", budget.time),
        )),
        Ended::TooLong => Err(Error::limit(format!(
            "The file has more than {} of text. {ADVICE}",
            size(budget.reply)
        ))),
        Ended::Died => Err(Error::failed(format!(
            "The file is damaged, or needs over {} of memory. {ADVICE}",
            size(budget.memory)
        ))),
    }
}

#[cfg(target_os = "linux")]
fn serve(budget: &std::ffi::OsStr) -> std::io::Result<()> {
    child::serve(budget, |request, bytes| match work(request, &bytes) {
        Ok((reply, bytes)) => (Ok(reply), bytes),
        Err(error) => (Err(error), Vec::new()),
    })
}

fn work(request: Request, bytes: &[u8]) -> haft_extract::Result<(Reply, Vec<u8>)> {
    use haft_extract::{image, office, pdf};

    match request {
        Request::Pdf => Ok((Reply::Document(pdf::read(bytes)?), Vec::new())),
        Request::Office => Ok((Reply::Document(office::read(bytes)?), Vec::new())),
        Request::Image { max_bytes, slice } => {
            let (scaled, bytes) = image::scale(bytes, image::MAX_SIDE, max_bytes, slice)?;
            Ok((Reply::Image(scaled), bytes))
        }
    }
}

/// Not a `From`, which would put the other crate's type in our public API.
pub(crate) fn translate(error: haft_extract::Error) -> Error {
    let kind = match error.kind {
        haft_extract::ErrorKind::Unreadable => ErrorKind::Failed,
        haft_extract::ErrorKind::Invalid => ErrorKind::InvalidArguments,
        haft_extract::ErrorKind::Limit => ErrorKind::Limit,
        haft_extract::ErrorKind::Cancelled => ErrorKind::Cancelled,
    };
    Error::new(kind, error.message)
}
