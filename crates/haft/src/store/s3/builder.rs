//! Settings, from code and from the environment.

use std::{fmt, sync::Arc};

use object_store::{
    RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AwsCredential, AwsCredentialProvider},
};
use reqwest::Url;

use super::{S3Store, bucket::Bucket, keys::Prefix, transport};
use crate::{Error, Result};

/// Configures an [`S3Store`]. What is not set here comes from the usual `AWS_` variables.
#[derive(Clone)]
#[must_use]
pub struct S3Builder {
    url: String,
    endpoint: Option<String>,
    region: Option<String>,
    path_style: Option<bool>,
    credentials: Option<(String, String)>,
    session_token: Option<String>,
}

impl S3Builder {
    pub(super) fn new(url: String) -> S3Builder {
        S3Builder {
            url,
            endpoint: None,
            region: None,
            path_style: None,
            credentials: None,
            session_token: None,
        }
    }

    /// Sets the server, such as `http://localhost:8333`. By default it is `AWS_ENDPOINT_URL_S3`,
    /// `AWS_ENDPOINT_URL` or Amazon's own.
    pub fn endpoint(mut self, url: impl Into<String>) -> S3Builder {
        self.endpoint = Some(url.into());
        self
    }

    /// Sets the region. By default it is `AWS_REGION`, `AWS_DEFAULT_REGION` or `us-east-1`.
    pub fn region(mut self, region: impl Into<String>) -> S3Builder {
        self.region = Some(region.into());
        self
    }

    /// Sets whether the bucket is named in the path of a request, and not in its host. By default
    /// it is, if there is an endpoint or the bucket's name cannot be a host's.
    pub fn path_style(mut self, yes: bool) -> S3Builder {
        self.path_style = Some(yes);
        self
    }

    /// Signs requests with this access key, whatever the environment has.
    pub fn credentials(mut self, id: impl Into<String>, secret: impl Into<String>) -> S3Builder {
        self.credentials = Some((id.into(), secret.into()));
        self
    }

    /// Sets the token that goes with temporary [`credentials`](S3Builder::credentials).
    pub fn session_token(mut self, token: impl Into<String>) -> S3Builder {
        self.session_token = Some(token.into());
        self
    }

    /// Checks the settings. It sends nothing, so the bucket need not be in reach yet.
    pub fn build(self) -> Result<S3Store> {
        let (name, prefix) = split(&self.url)?;
        let region =
            self.region.clone().or_else(|| variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
        let region = region.unwrap_or_else(|| "us-east-1".to_owned());
        if region.is_empty()
            || !region.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
        {
            return Err(Error::invalid("An S3 region is a name such as `eu-west-1`."));
        }
        let (url, identity) = self.address(name, &region)?;
        let credentials = self.provider(name, &region)?;
        Ok(S3Store::new(Bucket::new(url, identity, region, credentials), prefix))
    }

    /// The bucket's URL, and a name for it that does not depend on the way to it.
    fn address(&self, bucket: &str, region: &str) -> Result<(String, String)> {
        let names = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"];
        let Some(endpoint) = self.endpoint.clone().or_else(|| variable(&names)) else {
            let domain =
                if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
            let is_label = bucket.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-'));
            let url = if self.path_style.unwrap_or(!is_label) {
                format!("https://s3.{region}.{domain}/{bucket}")
            } else {
                format!("https://{bucket}.s3.{region}.{domain}")
            };
            return Ok((url, format!("s3://{bucket}")));
        };
        // The message leaves the URL out, in case it holds a password.
        let mut url = Url::parse(&endpoint).ok().filter(is_plain).ok_or_else(|| {
            Error::invalid(
                "An S3 endpoint is a URL such as `https://s3.example.com`, with no user name or query.",
            )
        })?;
        let in_path = format!("{}/{bucket}", url.as_str().trim_end_matches('/'));
        if self.path_style.unwrap_or(true) {
            return Ok((in_path.clone(), in_path));
        }
        let host = url.domain().map(|domain| format!("{bucket}.{domain}"));
        host.and_then(|host| url.set_host(Some(&host)).ok()).ok_or_else(|| {
            Error::invalid(
                "This bucket cannot be part of the endpoint's host name. Use path style.",
            )
        })?;
        Ok((url.as_str().trim_end_matches('/').to_owned(), in_path))
    }

    /// Where the credentials come from, or `None` if requests go unsigned.
    fn provider(&self, bucket: &str, region: &str) -> Result<Option<AwsCredentialProvider>> {
        let fixed = |(key_id, secret_key), token| -> Option<AwsCredentialProvider> {
            Some(Arc::new(StaticCredentialProvider::new(AwsCredential {
                key_id,
                secret_key,
                token,
            })))
        };
        if let Some(pair) = self.credentials.clone() {
            return Ok(fixed(pair, self.session_token.clone()));
        }
        if is_true("AWS_SKIP_SIGNATURE") {
            return Ok(None);
        }
        match (variable(&["AWS_ACCESS_KEY_ID"]), variable(&["AWS_SECRET_ACCESS_KEY"])) {
            (Some(id), Some(secret)) => {
                return Ok(fixed((id, secret), variable(&["AWS_SESSION_TOKEN"])));
            }
            (None, None) => {}
            _ => {
                return Err(Error::invalid(
                    "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.",
                ));
            }
        }
        let roles = [
            "AWS_WEB_IDENTITY_TOKEN_FILE",
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ];
        if is_true("AWS_EC2_METADATA_DISABLED") && variable(&roles).is_none() {
            return Err(Error::invalid(
                "There are no credentials for S3. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
            ));
        }
        let retry = RetryConfig { max_retries: 2, ..RetryConfig::default() };
        let client = AmazonS3Builder::from_env()
            .with_bucket_name(bucket)
            .with_region(region)
            .with_retry(retry)
            .with_http_connector(transport::ForCredentials)
            .build()
            .map_err(|error| {
                Error::invalid("One of the AWS_ variables has a value that cannot be used.")
                    .with_source(error)
            })?;
        Ok(Some(client.credentials().clone()))
    }
}

impl fmt::Debug for S3Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Until it is checked, even the URL may hold a password.
        f.debug_struct("S3Builder").finish_non_exhaustive()
    }
}

/// The bucket and the prefix. As for the AWS command line, a `%` in the prefix is only itself.
fn split(url: &str) -> Result<(&str, Prefix)> {
    let parts = url.strip_prefix("s3://").map(|rest| rest.split_once('/').unwrap_or((rest, "")));
    let is_bucket = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-._".contains(&c))
    };
    parts
        .filter(|(bucket, _)| is_bucket(bucket))
        .and_then(|(bucket, prefix)| Some((bucket, Prefix::new(prefix)?)))
        .ok_or_else(|| {
            Error::invalid(
                "An S3 URL is `s3://bucket` or `s3://bucket/prefix`, with no `..` or `//`.",
            )
        })
}

fn is_plain(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && url.username().is_empty()
        && url.password().or(url.query()).or(url.fragment()).is_none()
}

/// The first of these environment variables that has a value.
fn variable(names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| std::env::var(name).ok());
    values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}

fn is_true(name: &str) -> bool {
    variable(&[name]).is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bucket_is_in_the_path_or_in_the_host() {
        let builder = S3Builder::new(String::new()).endpoint("https://s3.example.com:9000/");
        let [in_path, in_host] =
            [builder.clone(), builder.path_style(false)].map(|it| it.address("b", "r").unwrap());
        assert_eq!(in_path.0, "https://s3.example.com:9000/b");
        assert_eq!(in_host.0, "https://b.s3.example.com:9000");
        assert_eq!(in_path.1, in_host.1);
    }

    #[test]
    fn mistakes_are_refused_without_repeating_a_password() {
        for (url, endpoint) in [
            ("s3://", "http://127.0.0.1"),
            ("s3://me:hunter2@bucket", "http://127.0.0.1"),
            ("s3://bucket/a/../b", "http://127.0.0.1"),
            ("s3://bucket//a", "http://127.0.0.1"),
            ("gs://bucket", "http://127.0.0.1"),
            ("s3://bucket", "http://me:hunter2@127.0.0.1"),
            ("s3://bucket", "localhost:9000"),
        ] {
            let builder = S3Store::builder(url).endpoint(endpoint).credentials("me", "hunter2");
            let shown = format!("{builder:?} {:?}", builder.clone().build().unwrap_err());
            assert!(shown.contains("An S3 ") && !shown.contains("hunter2"), "{shown}");
        }
    }
}
