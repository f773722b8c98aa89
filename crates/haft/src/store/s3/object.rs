//! What the headers of an answer say about an object, and what a new version of it inherits.

use std::time::SystemTime;

use chrono::DateTime;
use reqwest::{
    Method, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};

use super::{
    bucket::{Bucket, Request, not_s3},
    keys::Key,
};
use crate::{
    Result,
    store::{Kind, Metadata, Version},
};

/// The permission bits, in octal.
const MODE: HeaderName = HeaderName::from_static("x-amz-meta-haft-mode");

/// The ids of the latest writes, newest first. A writer whose answer was lost looks for its own.
const WRITES: HeaderName = HeaderName::from_static("x-amz-meta-haft-writes");

/// Marks an object that only serves to try out the server. No write of a file can add it.
pub(super) const PROBE: HeaderName = HeaderName::from_static("x-amz-meta-haft-probe");

/// These take a quarter of the 2 KiB that S3 allows for all of an object's metadata.
const MAX_WRITES: usize = 40;

/// Besides the user's own metadata, an edit leaves these as they were.
const INHERITED: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "x-amz-server-side-encryption",
    "x-amz-server-side-encryption-aws-kms-key-id",
    "x-amz-storage-class",
    "x-amz-website-redirect-location",
];

/// One version of an object.
pub(super) struct Object {
    pub(super) size: u64,
    pub(super) etag: HeaderValue,
    headers: HeaderMap,
}

impl Object {
    pub(super) fn head(bucket: &Bucket, key: &Key) -> Result<Option<Object>> {
        let reply = bucket.send(&Request::new(Method::HEAD, key.as_str()))?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        Object::of(reply.success()?.headers()).map(Some)
    }

    pub(super) fn of(headers: &HeaderMap) -> Result<Object> {
        let size = match text(headers, &header::CONTENT_RANGE) {
            Some(range) => range.rsplit('/').next(),
            None => text(headers, &header::CONTENT_LENGTH),
        };
        let size = size.and_then(|size| size.parse().ok()).ok_or_else(not_s3)?;
        let etag = headers.get(header::ETAG).filter(|etag| etag.to_str().is_ok());
        Ok(Object { size, etag: etag.ok_or_else(not_s3)?.clone(), headers: headers.clone() })
    }

    pub(super) fn version(&self) -> Version {
        Version::tag(self.etag.to_str().unwrap_or_default())
    }

    pub(super) fn metadata(&self) -> Metadata {
        let modified = text(&self.headers, &header::LAST_MODIFIED);
        let modified = modified.and_then(|time| DateTime::parse_from_rfc2822(time).ok());
        let mode = text(&self.headers, &MODE).and_then(|mode| u32::from_str_radix(mode, 8).ok());
        Metadata {
            modified: modified.map(SystemTime::from),
            // Whoever can write to the bucket must not get a set-user-id file onto a disk.
            mode: mode.map(|mode| mode & 0o777),
            version: Some(self.version()),
            ..Metadata::new(Kind::File, self.size)
        }
    }

    /// Whether it is still the object that a process made to try out the server.
    pub(super) fn is_probe(&self) -> bool {
        self.headers.contains_key(PROBE) && !self.headers.contains_key(WRITES)
    }

    /// The ids of the writes that led to this version, newest first, as far back as it remembers.
    /// Another program's write left no id, so its entity tag stands for one.
    pub(super) fn writes(&self) -> Vec<String> {
        match text(&self.headers, &WRITES) {
            Some(ids) => ids.split(' ').map(str::to_owned).collect(),
            None => vec![blake3::hash(self.etag.as_bytes()).to_hex()[..12].to_owned()],
        }
    }
}

/// The headers of the write `id`, which puts an object in the place of `old`.
pub(super) fn successor(old: Option<&Object>, id: &str, mode: Option<u32>) -> HeaderMap {
    let inherited = old.into_iter().flat_map(|old| &old.headers).filter(|(name, value)| {
        (INHERITED.contains(&name.as_str()) || name.as_str().starts_with("x-amz-meta-"))
            && str::from_utf8(value.as_bytes()).is_ok()
    });
    let mut headers: HeaderMap =
        inherited.map(|(name, value)| (name.clone(), value.clone())).collect();
    let writes = [id.to_owned()].into_iter().chain(old.into_iter().flat_map(Object::writes));
    let writes = writes.take(MAX_WRITES).collect::<Vec<_>>().join(" ");
    for (name, value) in [(WRITES, Some(writes)), (MODE, mode.map(|mode| format!("{mode:o}")))] {
        if let Some(value) = value.and_then(|value| value.try_into().ok()) {
            headers.insert(name, value);
        }
    }
    headers
}

fn text<'a>(headers: &'a HeaderMap, name: &HeaderName) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
