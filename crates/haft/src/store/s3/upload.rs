//! Changing an object, on condition that it is still the one that we saw.
//!
//! Every change is conditional, so a request that arrives late or twice does no harm. That leaves
//! the question of what to report when its answer is lost: a second try is refused whether it was
//! our own first one or somebody else's write that got there before it. So each version of an
//! object lists the ids of the writes that led to it, and we look for ours.

use std::{fmt::Write, io::Read};

use bytes::Bytes;
use quick_xml::escape::escape;
use reqwest::{
    Method, StatusCode,
    header::{self, HeaderMap, HeaderValue},
};
use serde::Deserialize;

use super::{
    bucket::{Bucket, Fault, Request, Retries, error_code, not_s3},
    keys::Key,
    object::{Object, PROBE, attributes, successor},
};
use crate::{
    Error, Result,
    call::random_id,
    store::{Put, changed},
};

/// How much of a file is in memory, and in one request. Above 80 GiB, the parts have to be larger.
const PART: u64 = 8 << 20;

/// S3's own limit on the parts of an object.
const MAX_PARTS: u64 = 10_000;

/// One write of one object.
struct Upload<'a> {
    bucket: &'a Bucket,
    key: &'a Key,
    old: Option<&'a Object>,
    id: String,
}

/// What an object shows of a write that went unanswered.
enum Trace {
    Made,
    /// The object is as it was, so the write can be sent again.
    NotYet,
    /// Another write got there first, so ours can no longer be made.
    Beaten,
    /// Someone has been there who kept no record, or too many writes have followed.
    Lost,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Begun {
    upload_id: String,
}

/// Puts new content in the place of `old`, or where nothing is.
pub(super) fn replace(
    bucket: &Bucket,
    key: &Key,
    old: Option<&Object>,
    mut put: Put<'_>,
) -> Result<()> {
    let upload = Upload { bucket, key, old, id: random_id() };
    let part_size = PART.max(put.size().div_ceil(MAX_PARTS - 1));
    let first = read_part(&mut put, part_size)?;
    let attributes = attributes(&put, old, key, &first, &bucket.region);
    let headers = successor(attributes, old, &upload.id, put.mode());
    if (first.len() as u64) < part_size {
        let mut request = Request::new(Method::PUT, key.as_str());
        request.headers = headers;
        request.body = first;
        return upload.commit(request);
    }

    let parts = upload.begin(headers)?;
    let rest = std::iter::repeat_with(|| read_part(&mut put, part_size));
    let rest = rest.take_while(|part| !part.as_ref().is_ok_and(Bytes::is_empty));
    let sent = upload.send_parts(&parts, [Ok(first)].into_iter().chain(rest));
    let result = sent.and_then(|completion| upload.commit(completion));
    if result.is_err() {
        // Parts are invisible, but they are paid for.
        _ = bucket.send_once(&Request::new(Method::DELETE, key.as_str()).query("uploadId", &parts));
    }
    result
}

fn read_part(put: &mut Put<'_>, size: u64) -> Result<Bytes> {
    let mut part = Vec::with_capacity(size.min(put.size()) as usize);
    put.take(size).read_to_end(&mut part)?;
    Ok(part.into())
}

impl Upload<'_> {
    /// Starts an upload in parts, and gives its id.
    fn begin(&self, headers: HeaderMap) -> Result<String> {
        let mut request = Request::new(Method::POST, self.key.as_str()).query("uploads", "");
        request.headers = headers;
        Ok(self.bucket.ask::<Begun>(&request)?.upload_id)
    }

    /// Gives the request that makes an object of the parts.
    fn send_parts(&self, id: &str, parts: impl Iterator<Item = Result<Bytes>>) -> Result<Request> {
        let request = |method| Request::new(method, self.key.as_str()).query("uploadId", id);
        let mut list = String::new();
        for (part, number) in parts.zip(1u64..) {
            let mut request = request(Method::PUT).query("partNumber", &number.to_string());
            request.body = part?;
            let reply = self.bucket.send(&request)?.success()?;
            let etag = reply.headers().get(header::ETAG).and_then(|etag| etag.to_str().ok());
            let etag = escape(etag.ok_or_else(not_s3)?);
            _ = write!(list, "<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>");
        }
        let mut request = request(Method::POST);
        request.body = format!("<CompleteMultipartUpload>{list}</CompleteMultipartUpload>").into();
        Ok(request)
    }

    /// Sends the request that makes the change, so that it is made once or not at all.
    fn commit(&self, request: Request) -> Result<()> {
        let request = match self.old {
            Some(old) => request.header(header::IF_MATCH, old.etag.clone()),
            None => request.header(header::IF_NONE_MATCH, HeaderValue::from_static("*")),
        };
        // Once a try has gone unanswered, it can take effect at any time, and only the object knows.
        let mut retries = Retries::new();
        let mut in_doubt = false;
        loop {
            let fault = match self.try_once(&request) {
                Ok(()) => return Ok(()),
                Err(fault) => fault,
            };
            in_doubt |= matches!(fault, Fault::MaybeApplied(_));
            let again = retries.after(fault);
            if !in_doubt {
                again?;
                continue;
            }
            match (self.trace().map_err(undecided)?, again) {
                (Trace::Made, _) => return Ok(()),
                (Trace::Beaten, _) => return Err(changed()),
                (Trace::NotYet, Ok(())) => {}
                (Trace::NotYet, Err(error)) => return Err(undecided(error)),
                (Trace::Lost, _) => return Err(undecided(overtaken())),
            }
        }
    }

    fn try_once(&self, request: &Request) -> Result<(), Fault> {
        let reply = self.bucket.send_once(request)?;
        if is_unmet(reply.status()) {
            return Err(Fault::Permanent(changed()));
        }
        // Joining parts takes time, so a server says 200 first and may then report an error.
        match error_code(&reply.success().map_err(Fault::Permanent)?.text()?).as_deref() {
            None => Ok(()),
            Some("PreconditionFailed" | "ConditionalRequestConflict") => {
                Err(Fault::Permanent(changed()))
            }
            Some(code) => Err(Fault::MaybeApplied(Error::failed(format!(
                "the S3 server could not finish the upload ({code})."
            )))),
        }
    }

    fn trace(&self) -> Result<Trace> {
        let Some(now) = Object::head(self.bucket, self.key)? else {
            return Ok(if self.old.is_none() { Trace::NotYet } else { Trace::Lost });
        };
        let writes = now.writes();
        let parent = self.old.and_then(|old| old.writes().into_iter().next());
        Ok(if writes.contains(&self.id) {
            Trace::Made
        } else if self.old.is_some_and(|old| old.etag == now.etag)
            && parent.as_ref() == writes.first()
        {
            Trace::NotYet
        } else if parent.is_some_and(|parent| writes.contains(&parent)) {
            // The record reaches back past the place where our write would be.
            Trace::Beaten
        } else {
            Trace::Lost
        })
    }
}

/// Deletes `old`, unless it has changed.
pub(super) fn delete(bucket: &Bucket, key: &Key, old: &Object) -> Result<()> {
    let plain = Request::new(Method::DELETE, key.as_str());
    let request = plain.clone().header(header::IF_MATCH, old.etag.clone());
    let mut retries = Retries::new();
    let mut in_doubt = false;
    let reply = loop {
        match bucket.send_once(&request) {
            Ok(reply) => break reply,
            Err(fault) => {
                in_doubt |= matches!(fault, Fault::MaybeApplied(_));
                retries
                    .after(fault)
                    .map_err(|error| if in_doubt { undecided(error) } else { error })?;
            }
        }
    };
    match reply.status() {
        // Many servers have conditions only on writes. The caller has just compared the versions.
        StatusCode::NOT_IMPLEMENTED => bucket.send(&plain)?.success().map(drop),
        status if !is_unmet(status) => reply.success().map(drop),
        _ if !in_doubt => Err(changed()),
        _ => match Object::head(bucket, key).map_err(undecided)? {
            None => Ok(()),
            Some(_) => Err(undecided(overtaken())),
        },
    }
}

/// Tries out both conditions on an object of its own. Some servers ignore them without a word.
pub(super) fn honours_conditions(bucket: &Bucket, probe: &Key) -> Result<bool> {
    let mut put =
        Request::new(Method::PUT, probe.as_str()).header(PROBE, HeaderValue::from_static("1"));
    put.body = Bytes::from_static(b"haft is checking for conditional writes.\n");
    bucket.send(&put)?.success()?;
    let is_refused = |name, value| {
        let reply = bucket.send(&put.clone().header(name, HeaderValue::from_static(value)))?;
        match reply.status() {
            StatusCode::PRECONDITION_FAILED => Ok(true),
            StatusCode::NOT_IMPLEMENTED => Ok(false),
            _ => reply.success().map(|_| false),
        }
    };
    let verdict = is_refused(header::IF_NONE_MATCH, "*").and_then(|refused| {
        Ok(refused && is_refused(header::IF_MATCH, "\"00000000000000000000000000000000\"")?)
    });
    _ = bucket.send(&Request::new(Method::DELETE, probe.as_str()));
    verdict
}

/// Whether an answer means that the object is gone, has changed or is being changed.
fn is_unmet(status: StatusCode) -> bool {
    matches!(status, StatusCode::NOT_FOUND | StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED)
}

fn overtaken() -> Error {
    Error::failed("the S3 server's answer was lost, and someone else has changed the file since.")
}

/// Never a conflict, since that would have the change planned and made again.
fn undecided(error: Error) -> Error {
    Error::failed(error.message())
        .with_hint("The change may or may not have been made: read the file before you repeat it.")
}
