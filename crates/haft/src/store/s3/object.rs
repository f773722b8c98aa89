//! What the headers of an answer say about an object, and what a new version of it inherits.

use std::{collections::BTreeMap, time::SystemTime};

use chrono::DateTime;
use percent_encoding::utf8_percent_encode;
use reqwest::{
    Method, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use serde::Deserialize;

use super::{
    bucket::{Bucket, QUERY, Request, not_s3},
    keys::Key,
};
use crate::{
    Result,
    store::{Kind, Metadata, Put, Version},
};

/// The permission bits, in octal.
const MODE: HeaderName = HeaderName::from_static("x-amz-meta-haft-mode");

/// The ids of the latest writes, newest first. A writer whose answer was lost looks for its own.
const WRITES: HeaderName = HeaderName::from_static("x-amz-meta-haft-writes");

/// Marks an object that only serves to try out the server. No write of a file can add it.
pub(super) const PROBE: HeaderName = HeaderName::from_static("x-amz-meta-haft-probe");

/// These take a quarter of the 2 KiB that S3 allows for all of an object's metadata.
const MAX_WRITES: usize = 40;

/// How the names of our own metadata begin.
const OWN: &str = "x-amz-meta-haft-";

const TAGS: HeaderName = HeaderName::from_static("x-amz-tagging");
const ENCRYPTION: &str = "x-amz-server-side-encryption";

/// The attribute that says where an object is. It is no header.
const REGION: &str = "s3-region";

/// Besides the user's own metadata and its encryption, these are an object's attributes.
const KEPT: [&str; 9] = [
    "cache-control",
    "content-disposition",
    "content-encoding",
    "content-language",
    "content-type",
    "expires",
    "x-amz-storage-class",
    "x-amz-tagging",
    "x-amz-website-redirect-location",
];

/// One version of an object.
pub(super) struct Object {
    pub(super) size: u64,
    pub(super) etag: HeaderValue,
    headers: HeaderMap,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tagging {
    tag_set: TagSet,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct TagSet {
    #[serde(default)]
    tag: Vec<Tag>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

impl Object {
    pub(super) fn head(bucket: &Bucket, key: &Key) -> Result<Option<Object>> {
        let reply = bucket.send(&Request::new(Method::HEAD, key.as_str()))?;
        if reply.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        Object::of(reply.success()?.headers())?.with_tags(bucket, key).map(Some)
    }

    /// Tags take a request of their own. Only a client that may read them is told that there are any.
    pub(super) fn with_tags(mut self, bucket: &Bucket, key: &Key) -> Result<Object> {
        if self.headers.get("x-amz-tagging-count").is_some_and(|count| count != "0") {
            let request = Request::new(Method::GET, key.as_str()).query("tagging", "");
            let Tagging { tag_set } = bucket.ask(&request)?;
            let encode = |text| utf8_percent_encode(text, QUERY);
            let pairs =
                tag_set.tag.iter().map(|it| format!("{}={}", encode(&it.key), encode(&it.value)));
            let pairs = pairs.collect::<Vec<_>>().join("&");
            self.headers.insert(TAGS, pairs.try_into().map_err(|_| not_s3())?);
        }
        Ok(self)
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

    pub(super) fn metadata(&self, bucket: &Bucket) -> Metadata {
        let modified = text(&self.headers, &header::LAST_MODIFIED);
        let modified = modified.and_then(|time| DateTime::parse_from_rfc2822(time).ok());
        let mut attributes = self.attributes();
        attributes.insert(REGION.to_owned(), bucket.region.clone());
        Metadata {
            modified: modified.map(SystemTime::from),
            mode: self.mode(),
            version: Some(self.version()),
            attributes: Some(attributes.into()),
            ..Metadata::new(Kind::File, self.size)
        }
    }

    /// Whoever can write to the bucket must not get a set-user-id file onto a disk.
    pub(super) fn mode(&self) -> Option<u32> {
        Some(u32::from_str_radix(text(&self.headers, &MODE)?, 8).ok()? & 0o777)
    }

    fn attributes(&self) -> BTreeMap<String, String> {
        let is_kept = |name: &str| {
            KEPT.contains(&name)
                || name.starts_with(ENCRYPTION)
                || (name.starts_with("x-amz-meta-") && !name.starts_with(OWN))
        };
        let kept = self.headers.iter().filter(|(name, _)| is_kept(name.as_str()));
        kept.filter_map(|(name, value)| {
            Some((name.to_string(), str::from_utf8(value.as_bytes()).ok()?.to_owned()))
        })
        .collect()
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

/// The attributes of the object that `put` makes at `key`, whose content begins with `start`.
pub(super) fn attributes(
    put: &Put<'_>,
    old: Option<&Object>,
    key: &Key,
    start: &[u8],
    region: &str,
) -> BTreeMap<String, String> {
    let Some(mut attributes) =
        put.attributes.as_deref().cloned().or_else(|| old.map(Object::attributes))
    else {
        let is_text =
            !start.contains(&0) && !str::from_utf8(start).is_err_and(|it| it.error_len().is_some());
        let unknown = if is_text { "text/plain" } else { "application/octet-stream" };
        let by_name = mime_guess::from_path(key.as_str()).first_raw();
        // A `.ts` file is far more often TypeScript than video.
        let by_name = by_name.filter(|kind| !(is_text && kind.starts_with("video/")));
        return [("content-type".to_owned(), by_name.unwrap_or(unknown).to_owned())].into();
    };
    // A key serves only in its own region. Elsewhere, the bucket's own encryption applies.
    if attributes.remove(REGION).is_some_and(|theirs| theirs != region) {
        attributes.retain(|name, _| !name.starts_with(ENCRYPTION));
    }
    attributes
}

/// The headers of the write `id`, which puts an object in the place of `old`.
pub(super) fn successor(
    attributes: BTreeMap<String, String>,
    old: Option<&Object>,
    id: &str,
    mode: Option<u32>,
) -> HeaderMap {
    let header = |(name, value): (String, String)| {
        Some((name.try_into().ok()?, value.into_bytes().try_into().ok()?))
    };
    let mut headers: HeaderMap = attributes.into_iter().filter_map(header).collect();
    let mode = mode.or_else(|| old?.mode());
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
