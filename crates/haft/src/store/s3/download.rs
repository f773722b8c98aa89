//! Reading an object by ranges, all of them from one version.

use std::{
    io::{self, Read, Seek, SeekFrom},
    sync::Arc,
};

use bytes::{Buf, Bytes};
use reqwest::{
    Method, StatusCode,
    header::{self, HeaderValue},
};

use super::{
    Shared,
    bucket::{Fault, Reply, Request, not_s3, retry},
    keys::Key,
    object::Object,
};
use crate::{Error, Result, store::changed};

/// How much is asked for at the start and after a seek. Most files come whole in that.
const FIRST_RANGE: u64 = 256 << 10;

/// While the reader goes straight on, each range is this many times the one before.
const GROWTH: u64 = 8;

pub(super) struct Download {
    store: Arc<Shared>,
    key: Key,
    etag: HeaderValue,
    size: u64,
    position: u64,
    /// What has arrived from `position` on, and the answer that brings more.
    arrived: Bytes,
    reply: Option<Reply>,
    next_range: u64,
}

impl Download {
    /// Learns about an object from the very request that starts to read it. Gives `None` if the
    /// answer has no content to show for it.
    pub(super) fn start(
        store: Arc<Shared>,
        key: Key,
        whole: bool,
    ) -> Result<Option<(Object, Download)>> {
        if store.prefix.is_root(&key) {
            return Ok(None);
        }
        let mut request = Request::new(Method::GET, key.as_str());
        if !whole {
            request = request.header(header::RANGE, range(0, FIRST_RANGE));
        }
        let reply = store.bucket.send(&request)?;
        if matches!(reply.status(), StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE) {
            return Ok(None);
        }
        let reply = reply.success()?;
        let object = Object::of(reply.headers())?;
        let download = Download {
            reply: Some(reply),
            next_range: FIRST_RANGE * GROWTH,
            ..Download::later(store, key, &object)
        };
        Ok((object.size > 0).then_some((object, download)))
    }

    /// A download of `object` that sends nothing until it is read.
    pub(super) fn later(store: Arc<Shared>, key: Key, object: &Object) -> Download {
        Download {
            store,
            key,
            etag: object.etag.clone(),
            size: object.size,
            position: 0,
            arrived: Bytes::new(),
            reply: None,
            next_range: FIRST_RANGE,
        }
    }

    /// Gets the bytes at `position`. After a fault, the next try resumes from there.
    fn fetch(&mut self) -> Result<Bytes, Fault> {
        if let Some(mut reply) = self.reply.take()
            && let Some(chunk) = reply.chunk()?
        {
            self.reply = Some(reply);
            return Ok(chunk);
        }
        let mut reply = self.request()?;
        let chunk = reply.chunk()?.ok_or_else(|| Fault::Permanent(not_s3()))?;
        self.reply = Some(reply);
        Ok(chunk)
    }

    fn request(&mut self) -> Result<Reply, Fault> {
        let length = self.next_range.min(self.size - self.position);
        self.next_range = self.next_range.saturating_mul(GROWTH);
        let request = Request::new(Method::GET, self.key.as_str())
            .header(header::RANGE, range(self.position, length))
            .header(header::IF_MATCH, self.etag.clone());
        let reply = self.store.bucket.send_once(&request)?;
        let is_same = reply.headers().get(header::ETAG) == Some(&self.etag);
        Err(Fault::Permanent(match reply.status().as_u16() {
            206 if is_same => return Ok(reply),
            200 if is_same && self.position == 0 => return Ok(reply),
            200 if is_same => Error::failed("the S3 server cannot send a part of a file."),
            200 | 206 | 404 | 412 | 416 => changed(),
            _ => reply.refusal(),
        }))
    }
}

fn range(start: u64, length: u64) -> HeaderValue {
    format!("bytes={start}-{}", start + length - 1)
        .try_into()
        .expect("digits are valid in a header")
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.arrived.is_empty() && self.position < self.size {
            self.arrived = retry(|| self.fetch()).map_err(io::Error::other)?;
        }
        let length = buffer.len().min(self.arrived.len());
        self.arrived.copy_to_slice(&mut buffer[..length]);
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Download {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
        };
        let position = position.ok_or(io::ErrorKind::InvalidInput)?;
        if position != self.position {
            self.position = position;
            self.next_range = FIRST_RANGE;
            self.arrived = Bytes::new();
            self.reply = None;
        }
        Ok(position)
    }
}
