//! `http`

use serde_json::{Map, Value, json};

use super::body;
use crate::{
    Cx, Effects, Error, Output, Result, Spec, Tool,
    net::{Credentials, Method, Request, Response},
    wording::clip,
};

/// Headers that are for browsers, caches and the connection, by how their names start.
const NOISE: [&str; 20] = [
    "alt-svc",
    "cf-",
    "connection",
    "content-encoding",
    "content-security-policy",
    "cross-origin-",
    "date",
    "keep-alive",
    "nel",
    "permissions-policy",
    "referrer-policy",
    "report",
    "server-timing",
    "strict-transport-security",
    "transfer-encoding",
    "vary",
    "via",
    "x-content-type-options",
    "x-frame-options",
    "x-xss-protection",
];

/// How many headers are shown, and how much of each. The data has them all, whole.
const MAX_SHOWN: usize = 40;
const MAX_VALUE: usize = 1000;

pub(super) struct Http;

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(super) struct Args {
    url: String,
    #[serde(default)]
    method: Method,
    /// Names and values.
    #[schemars(extend("type" = ["object", "string", "array"]))]
    headers: Option<Value>,
    /// Sent as JSON if it is JSON, unless a Content-Type says otherwise.
    #[schemars(extend("type" = ["string", "object", "array"]))]
    body: Option<Value>,
}

impl Tool for Http {
    type Args = Args;

    fn spec(&self) -> Spec {
        let description = "Sends an HTTP request, and shows the status, main headers and body. \
                           To read a page, use fetch.";
        super::spec::<Args>("http", description)
            .needing(crate::call::Need::Web)
            .with_aliases("body", &["data", "json", "payload"])
    }

    fn effects(&self, args: &Args) -> Result<Effects> {
        Ok(Effects::none().send(&args.request()?))
    }

    async fn preview(&self, args: &Args, _: &Cx) -> Result<Output> {
        Ok(args.request()?.preview().into())
    }

    async fn run(&self, args: Args, cx: &Cx) -> Result<Output> {
        let request = args.request()?;
        let asked = request.url.clone();
        let credentials = Credentials::of(&request)?;
        let shown = async {
            let response = cx.send_counted(request).await?;
            cx.files(move |_| show(&response, &asked)).await
        };
        shown.await.map_err(|error| credentials.hide_in_error(error))
    }
}

impl Args {
    fn request(&self) -> Result<Request> {
        let mut request = Request::new(self.method, &self.url)?;
        if let Some(given) = &self.headers {
            for (name, value) in headers(given)? {
                request = request.with_header(&name, &value)?;
            }
        }
        Ok(request.with_body(self.body.as_ref().map(plain).unwrap_or_default()))
    }
}

/// A string as it is, and anything else as JSON.
fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Reads an object, a string of its JSON, or `Name: value` lines in a string or a list.
fn headers(given: &Value) -> Result<Vec<(String, String)>> {
    let wrong = |problem: &dyn std::fmt::Display| {
        Error::invalid(format!(
            r#"`headers` is wrong: {problem}. Give an object, such as {{"Accept": "text/csv"}}."#
        ))
    };
    let line = |line: &str| match line.split_once(':') {
        Some((name, value)) => Ok((name.to_owned(), value.to_owned())),
        None => Err(wrong(&"a header has no colon after its name")),
    };
    match given {
        Value::Object(map) => {
            let set = map.iter().filter(|(_, value)| !value.is_null());
            let value = |value: &Value| match value {
                Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
                _ => plain(value),
            };
            Ok(set.map(|(name, given)| (name.clone(), value(given))).collect())
        }
        Value::String(text) if text.trim_start().starts_with(['{', '[']) => {
            headers(&serde_json::from_str(text).map_err(|error| wrong(&error))?)
        }
        Value::String(text) => {
            text.lines().filter(|line| !line.trim().is_empty()).map(line).collect()
        }
        Value::Array(items) if items.iter().all(Value::is_string) => {
            items.iter().filter_map(Value::as_str).map(line).collect()
        }
        _ => Err(wrong(&"it is not names and values")),
    }
}

fn show(response: &Response, asked: &url::Url) -> Result<Output> {
    let mut text = format!("HTTP {}\n", response.status_line());
    let main = response.headers().filter(|(name, _)| !NOISE.iter().any(|n| name.starts_with(n)));
    for (name, value) in main.take(MAX_SHOWN) {
        text += &format!("{name}: {}\n", clip(value, MAX_VALUE));
    }
    let mut notes = Vec::new();
    let body = match body::text(response) {
        Ok(body) => Some(body),
        Err(note) => {
            notes.push(note);
            None
        }
    };
    if let Some(body) = &body
        && !body.is_empty()
    {
        text.push('\n');
        text.push_str(body);
    }
    if response.url != *asked {
        notes.push(format!("Redirected to {}", clip(response.url(), 500)));
    }
    if response.dropped_headers {
        notes.push("That is another origin, so your headers were not sent there.".to_owned());
    }

    let mut headers = Map::new();
    for (name, value) in response.headers() {
        let earlier = headers.get(name).and_then(Value::as_str);
        let joined = earlier.map_or(value.to_owned(), |earlier| format!("{earlier}, {value}"));
        headers.insert(name.to_owned(), joined.into());
    }
    let url = response.url();
    let status = response.status();
    let data = json!({"url": url, "status": status, "headers": headers, "body": body});
    let mut output = Output::text(text).with_notes(notes);
    if status < 400 {
        return Ok(output.with_data(data));
    }
    output.fold_notes();
    Err(Error::failed(output.text).with_data(data))
}
