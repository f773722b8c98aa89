//! Requests to one bucket: signed, timed and tried again.

use std::{
    thread,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use md5::{Digest, Md5};
use object_store::{
    aws::{AwsAuthorizer, AwsCredentialProvider},
    client::HttpRequest,
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Method, Response, StatusCode,
    header::{self, HeaderMap, HeaderName, HeaderValue},
};
use serde::{Deserialize, de::DeserializeOwned};
use tokio::{sync::Semaphore, time::timeout};

use super::transport::{client, wait};
use crate::{Error, ErrorKind, Result};

/// How long a server may stay silent. A request gets another second for each [`SLOWEST`] bytes.
const SILENCE: Duration = Duration::from_secs(20);
const SLOWEST: usize = 128 << 10;

/// How often a request is sent, and for how long a new try may still begin.
const MAX_TRIES: u32 = 5;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The longest pause before the second try. Each later one doubles.
const PAUSE: Duration = Duration::from_millis(200);

/// How many requests of one store await their answer at once.
const MAX_IN_FLIGHT: usize = 64;

/// The largest XML answer. A page of the longest keys, all escaped, takes about 4 MiB.
const MAX_DOCUMENT: usize = 16 << 20;

/// What a signature needs escaped in a query, and in a path.
pub(super) const QUERY: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH: &AsciiSet = &QUERY.remove(b'/');

pub(super) struct Bucket {
    url: String,
    /// A name for the bucket that is the same by whichever URL it is reached.
    identity: String,
    pub(super) region: String,
    /// With none, requests go unsigned.
    credentials: Option<AwsCredentialProvider>,
    slots: Semaphore,
}

#[derive(Clone)]
pub(super) struct Request {
    method: Method,
    /// The escaped path and query, which follow the bucket's URL.
    target: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Request {
    pub(super) fn new(method: Method, key: &str) -> Request {
        let target = format!("/{}", utf8_percent_encode(key, PATH));
        Request { method, target, headers: HeaderMap::new(), body: Bytes::new() }
    }

    pub(super) fn query(mut self, name: &str, value: &str) -> Request {
        let sign = if self.target.contains('?') { '&' } else { '?' };
        self.target += &format!("{sign}{name}={}", utf8_percent_encode(value, QUERY));
        self
    }

    pub(super) fn header(mut self, name: HeaderName, value: HeaderValue) -> Request {
        self.headers.insert(name, value);
        self
    }
}

/// Why one try at a request came to nothing.
pub(super) enum Fault {
    /// Another would do no better.
    Permanent(Error),
    /// The server did not act on it, and may next time.
    NotApplied(Error),
    /// The server may or may not have acted on it.
    MaybeApplied(Error),
}

/// The tries that are left for one request.
pub(super) struct Retries {
    made: u32,
    began: Instant,
}

impl Retries {
    pub(super) fn new() -> Retries {
        Retries { made: 0, began: Instant::now() }
    }

    /// Waits for the next try, or gives the error if there is to be none.
    pub(super) fn after(&mut self, fault: Fault) -> Result<()> {
        self.made += 1;
        match fault {
            Fault::Permanent(error) => Err(error),
            Fault::NotApplied(error) | Fault::MaybeApplied(error) => {
                if self.made >= MAX_TRIES || self.began.elapsed() > TIMEOUT {
                    return Err(error);
                }
                let longest = PAUSE * (1 << (self.made - 1));
                thread::sleep(longest.mul_f32(0.5 + fastrand::f32() / 2.0));
                Ok(())
            }
        }
    }
}

/// Repeats `attempt`, which must do no harm if it is done twice.
pub(super) fn retry<T>(mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T> {
    let mut retries = Retries::new();
    loop {
        match attempt() {
            Ok(done) => return Ok(done),
            Err(fault) => retries.after(fault)?,
        }
    }
}

impl Bucket {
    pub(super) fn new(
        url: String,
        identity: String,
        region: String,
        credentials: Option<AwsCredentialProvider>,
    ) -> Bucket {
        Bucket { url, identity, region, credentials, slots: Semaphore::new(MAX_IN_FLIGHT) }
    }

    pub(super) fn identity(&self) -> &str {
        &self.identity
    }

    /// Sends a request that does no harm if it arrives twice.
    pub(super) fn send(&self, request: &Request) -> Result<Reply> {
        retry(|| self.send_once(request))
    }

    /// Like [`send`](Bucket::send), for a request that is answered in XML.
    pub(super) fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        let text = retry(|| self.send_once(request)?.success().map_err(Fault::Permanent)?.text())?;
        quick_xml::de::from_str(&text).map_err(|error| not_s3().with_source(error))
    }

    /// Sends a request. An answer that only says to try again is a fault too.
    pub(super) fn send_once(&self, request: &Request) -> Result<Reply, Fault> {
        let response = wait(self.exchange(request)).map_err(Fault::Permanent)??;
        let reply = Reply { response };
        match reply.status().as_u16() {
            408 | 429 => Err(Fault::NotApplied(reply.refusal())),
            500 | 502..=504 => Err(Fault::MaybeApplied(reply.refusal())),
            _ => Ok(reply),
        }
    }

    async fn exchange(&self, request: &Request) -> Result<Response, Fault> {
        let _slot = self.slots.acquire().await;
        let url = format!("{}{}", self.url, request.target);
        let client = client(&url).await.map_err(Fault::Permanent)?;
        let mut headers = self.sign(request, &url).await.map_err(Fault::Permanent)?;
        let mut outgoing = client.request(request.method.clone(), url);
        if matches!(request.method, Method::PUT | Method::POST) {
            headers.insert(header::CONTENT_LENGTH, request.body.len().into());
            outgoing = outgoing.body(request.body.clone());
        }
        let limit = SILENCE + Duration::from_secs((request.body.len() / SLOWEST) as u64);
        let answer = timeout(limit, outgoing.headers(headers).send()).await;
        answer.map_err(|_| silent())?.map_err(broken)
    }

    async fn sign(&self, request: &Request, url: &str) -> Result<HeaderMap> {
        let mut headers = request.headers.clone();
        // A bucket under Object Lock takes no content without a checksum.
        if request.method == Method::PUT {
            let digest = BASE64_STANDARD.encode(Md5::digest(&request.body));
            headers.insert("content-md5", digest.try_into().expect("Base64 is printable ASCII"));
        }
        let Some(credentials) = &self.credentials else { return Ok(headers) };
        let credential = credentials.get_credential().await.map_err(|error| {
            let message = "no credentials for S3 could be had. The user has to set \
                           AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give this machine a role.";
            Error::failed(message).with_source(error)
        })?;
        // The signer would panic.
        let mut sent = credential.token.iter().chain([&credential.key_id]);
        if !sent.all(|text| text.bytes().all(|c| c.is_ascii_graphic())) {
            return Err(Error::failed(
                "the S3 access key or session token holds a space or an odd character. The user has to correct it.",
            ));
        }
        let mut signed = HttpRequest::new(request.body.clone().into());
        *signed.uri_mut() = url.parse().map_err(|_| Error::invalid("S3 cannot take this name."))?;
        *signed.method_mut() = request.method.clone();
        *signed.headers_mut() = headers;
        AwsAuthorizer::new(&credential, "s3", &self.region)
            .try_authorize(&mut signed, None)
            .map_err(|error| {
                Error::failed("a request to S3 cannot be signed.").with_source(error)
            })?;
        Ok(signed.into_parts().0.headers)
    }
}

/// An answer whose body has yet to be read.
pub(super) struct Reply {
    response: Response,
}

/// The body of a refusal. Its other fields can repeat the request, credentials and all.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Refusal {
    code: String,
}

/// The code in the XML of a refusal, such as `AccessDenied`.
pub(super) fn error_code(text: &str) -> Option<String> {
    let code = quick_xml::de::from_str::<Refusal>(text).ok()?.code;
    (code.len() <= 64 && code.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'.'))
        .then_some(code)
}

impl Reply {
    pub(super) fn status(&self) -> StatusCode {
        self.response.status()
    }

    pub(super) fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub(super) fn success(self) -> Result<Reply> {
        if self.status().is_success() { Ok(self) } else { Err(self.refusal()) }
    }

    /// The next piece of the body, or `None` at its end.
    pub(super) fn chunk(&mut self) -> Result<Option<Bytes>, Fault> {
        let chunk = wait(async { timeout(SILENCE, self.response.chunk()).await });
        chunk.map_err(Fault::Permanent)?.map_err(|_| silent())?.map_err(broken)
    }

    pub(super) fn text(mut self) -> Result<String, Fault> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk()? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MAX_DOCUMENT {
                return Err(Fault::Permanent(not_s3()));
            }
        }
        String::from_utf8(bytes).map_err(|_| Fault::Permanent(not_s3()))
    }

    pub(super) fn refusal(self) -> Error {
        let region = self.headers().get("x-amz-bucket-region").and_then(|it| it.to_str().ok());
        let status = self.status();
        let region = region.map(str::to_owned);
        let code = self.text().ok().and_then(|text| error_code(&text));
        let advice = match (status.as_u16(), code.as_deref(), region) {
            (_, Some("InvalidObjectState"), _) => {
                "The object is archived. The user has to restore it before it can be read."
                    .to_owned()
            }
            (_, Some(code), _) if code.starts_with("KMS") => {
                "The user has to check the object's KMS key, and who may use it.".to_owned()
            }
            (_, Some("InvalidRequest" | "InvalidArgument"), _) => {
                "The user has to check what the bucket requires, such as a kind of encryption."
                    .to_owned()
            }
            (301 | 307 | 400, _, Some(region)) => {
                format!("The user has to set the region to {region}.")
            }
            (_, Some("NoSuchBucket"), _) => {
                "The user has to make the bucket, or correct the mount's URL.".to_owned()
            }
            (_, Some("RequestTimeTooSkewed"), _) => {
                "The user has to set this machine's clock.".to_owned()
            }
            (401 | 403, ..) | (_, Some("ExpiredToken" | "InvalidToken"), _) => {
                "The user has to check the credentials, and what they may do in the bucket."
                    .to_owned()
            }
            (408 | 429 | 500 | 502..=504, ..) => "Try again later.".to_owned(),
            _ => "The user has to check the mount's endpoint and region.".to_owned(),
        };
        let code = code.map_or(String::new(), |code| format!(" ({code})"));
        Error::failed(format!("the S3 server answered {status}{code}. {advice}"))
    }
}

pub(super) fn not_s3() -> Error {
    Error::failed(
        "the server's answer is not one that S3 gives. The user has to check the endpoint.",
    )
}

fn silent() -> Fault {
    let message = "the S3 server did not answer in time. Try again later.";
    Fault::MaybeApplied(Error::new(ErrorKind::Timeout, message))
}

fn broken(error: reqwest::Error) -> Fault {
    let error = error.without_url();
    let causes = std::iter::successors(std::error::Error::source(&error), |cause| cause.source());
    // The outer errors only say which layer it came through.
    let cause = causes.last().map_or_else(|| error.to_string(), ToString::to_string);
    if error.is_connect() {
        Fault::NotApplied(Error::failed(format!(
            "the S3 server cannot be reached: {cause}. Try again later, or have the user check the endpoint."
        )))
    } else {
        Fault::MaybeApplied(Error::failed(format!(
            "the connection to the S3 server broke: {cause}. Try again later."
        )))
    }
}
