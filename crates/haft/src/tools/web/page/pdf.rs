//! The text of a PDF.
//!
//! On a bad file pdf-extract may panic, overflow its stack, loop or allocate without end. Only a
//! process can be stopped in all of those cases, so each file gets one.

use std::{
    ffi::OsStr,
    fmt::Write as _,
    io::{
        Read, Write, {self},
    },
    net::Shutdown,
    os::{fd::AsFd, unix::net::UnixStream},
    panic::{
        AssertUnwindSafe, {self},
    },
    sync::mpsc::{
        RecvTimeoutError, {self},
    },
    thread,
    time::{Duration, Instant},
};

use pdf_extract::{Document, PlainTextOutput};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use super::Page;
use crate::{
    Cancel, Error, ErrorKind, Result,
    role::{Role, role},
    wording,
};

role!(static READER = ("haft-pdf", "HAFT_PDF_READER", serve));

/// What reading one file may take.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Budget {
    pub time: Duration,
    pub memory: u64,
    pub pages: usize,
    pub text: usize,
}

pub(super) const BUDGET: Budget =
    Budget { time: Duration::from_secs(30), memory: 1 << 30, pages: 5000, text: 16 << 20 };

const ADVICE: &str = "Look for an HTML version or another copy.";

/// What the child found.
#[derive(Serialize, Deserialize)]
enum Reply {
    /// A page that could not be read is `None`.
    Text {
        title: Option<String>,
        pages: Vec<Option<String>>,
    },
    TooManyPages(usize),
    Encrypted,
    Broken,
}

pub(super) fn read(body: &[u8], cancel: &Cancel) -> Result<Page> {
    read_within(body, BUDGET, cancel)
}

pub(super) fn read_within(body: &[u8], budget: Budget, cancel: &Cancel) -> Result<Page> {
    let error = match ask(body, budget, cancel)? {
        Reply::Text { title, pages } if pages.iter().any(Option::is_some) => {
            return assemble(title, &pages);
        }
        Reply::Text { .. } | Reply::Broken => Error::failed(format!(
            "The PDF ({}) is damaged, or uses a feature that cannot be read.",
            wording::size(body.len())
        )),
        Reply::TooManyPages(pages) => {
            Error::limit(format!("The PDF has {pages} pages, and the limit is {}.", budget.pages))
        }
        Reply::Encrypted => Error::failed("The PDF needs a password."),
    };
    Err(error.with_hint(ADVICE))
}

fn assemble(title: Option<String>, pages: &[Option<String>]) -> Result<Page> {
    let mut content = String::new();
    let mut blank = Vec::new();
    let mut broken = Vec::new();
    for (number, text) in (1..).zip(pages) {
        _ = write!(content, "--- Page {number} of {} ---\n\n", pages.len());
        match text.as_deref() {
            None => broken.push(number),
            Some("") => blank.push(number),
            Some(text) => content.extend([text, "\n\n"]),
        }
    }
    if blank.len() + broken.len() == pages.len() {
        return Err(Error::failed(format!(
            "The PDF ({}) has no text layer. It may be a scan, and there is no OCR. {ADVICE}",
            wording::count(pages.len(), "page")
        )));
    }
    content.truncate(content.trim_end().len());
    let notes =
        [("Pages with no text layer (there is no OCR)", blank), ("Unreadable pages", broken)]
            .into_iter()
            .filter(|(_, numbers)| !numbers.is_empty())
            .map(|(what, numbers)| format!("{what}: {}.", wording::list(numbers, 10)));
    Ok(Page { title, content, notes: notes.collect() })
}

/// Has a child read `body`. The child is gone by the time that this returns.
fn ask(body: &[u8], budget: Budget, cancel: &Cancel) -> Result<Reply> {
    cancel.check()?;
    let (mut ours, theirs) = UnixStream::pair()?;
    let mut child =
        READER.start(&serde_json::to_string(&budget)?, theirs.into()).map_err(|error| {
            Error::from(error).about("The PDF reader did not start").with_hint(ADVICE)
        })?;
    let reply = thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        scope.spawn(move || {
            let mut reply = Vec::new();
            // These fail when the child has died, which the incomplete reply then shows.
            _ = ours.write_all(body).and_then(|()| ours.shutdown(Shutdown::Write));
            _ = ours.take(budget.text as u64 + 1).read_to_end(&mut reply);
            _ = sender.send(reply);
        });
        let reply = wait(&receiver, budget.time, cancel);
        _ = child.kill();
        _ = child.wait();
        reply
    })?;
    if reply.len() > budget.text {
        let limit = wording::size(budget.text);
        return Err(Error::limit(format!("The PDF has more than {limit} of text. {ADVICE}")));
    }
    serde_json::from_slice(&reply).map_err(|_| {
        let limit = wording::size(budget.memory);
        Error::failed(format!("The PDF is damaged, or needs over {limit} of memory. {ADVICE}"))
    })
}

fn wait(reply: &mpsc::Receiver<Vec<u8>>, time: Duration, cancel: &Cancel) -> Result<Vec<u8>> {
    let deadline = Instant::now() + time;
    while Instant::now() < deadline {
        match reply.recv_timeout(Duration::from_millis(20)) {
            Err(RecvTimeoutError::Timeout) => cancel.check()?,
            reply => return Ok(reply.unwrap_or_default()),
        }
    }
    Err(Error::new(ErrorKind::Timeout, format!("The PDF was not read within {time:?}. {ADVICE}")))
}

/// The child's whole life. Its stdin is a socket, which carries the reply too, so that nothing
/// that a parser prints can get mixed into it.
fn serve(budget: &OsStr) -> io::Result<()> {
    let budget: Budget = serde_json::from_slice(budget.as_encoded_bytes())?;
    // The limit on processor time ends a child whose parent was killed.
    let seconds = budget.time.as_secs() + 2;
    for (resource, most) in
        [(Resource::Data, budget.memory), (Resource::Cpu, seconds), (Resource::Core, 0)]
    {
        let most = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut body = Vec::new();
    socket.read_to_end(&mut body)?;
    let reply = panic::catch_unwind(|| extract(&body, budget)).unwrap_or(Reply::Broken);
    socket.write_all(&serde_json::to_vec(&reply)?)
}

fn extract(body: &[u8], budget: Budget) -> Reply {
    let Ok(mut document) = Document::load_mem(body) else { return Reply::Broken };
    // Many files are encrypted only to forbid editing, and open with the empty password.
    if document.is_encrypted() && document.decrypt("").is_err() {
        return Reply::Encrypted;
    }
    let numbers = document.get_pages();
    if numbers.len() > budget.pages {
        return Reply::TooManyPages(numbers.len());
    }
    let pages = numbers.into_keys().map(|number| page_text(&document, number)).collect();
    Reply::Text { title: title(&document), pages }
}

fn page_text(document: &Document, number: u32) -> Option<String> {
    let mut text = String::new();
    let mut output = PlainTextOutput::new(&mut text);
    let print = AssertUnwindSafe(|| pdf_extract::output_doc_page(document, &mut output, number));
    panic::catch_unwind(print).ok()?.ok()?;
    text.retain(|c| !c.is_control() || c.is_whitespace());
    // A model that searches for "file" must find "ﬁle".
    let ligatures = [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl")];
    Some(ligatures.iter().fold(text.trim().to_owned(), |text, &(from, to)| text.replace(from, to)))
}

fn title(document: &Document) -> Option<String> {
    let info = document.trailer.get_deref(b"Info", document).ok()?.as_dict().ok()?;
    pdf_extract::decode_text_string(info.get_deref(b"Title", document).ok()?).ok()
}
