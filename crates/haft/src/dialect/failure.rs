//! Why a response holds no reply, in one form for all providers.

use serde_json::Value;

use crate::{
    Error,
    wording::{clip, one_line, size},
};

/// Why a response holds no reply.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The provider's own error object.
    Reported(Value),
    /// Gemini's filter refused the prompt, with this feedback.
    Blocked(Value),
    /// The model ended its turn for this reason, which leaves nothing to go on with.
    Aborted(String),
    /// The stream stops before the end of the reply.
    BrokenOff {
        api: &'static str,
    },
    Damaged(serde_json::Error),
    /// Neither JSON nor events, and how it begins.
    Unframed {
        start: String,
    },
    /// The JSON of some other API, and how it begins.
    WrongFormat {
        api: &'static str,
        start: String,
    },
    TooLarge {
        limit: usize,
    },
}

/// What to try next, by words in an error's code or message. The first that fits is given.
const ADVICE: [(&[&str], &str); 6] = [
    (&["api key", "api_key", "api-key", "authenticat", "permission"], "Check the API key."),
    (&["insufficient_quota", "billing", "credit balance"], "Check the account's credit."),
    (
        &["context_length", "context size", "too long", "too_large", "token count"],
        "Shorten the conversation.",
    ),
    (
        &["rate_limit", "rate limit", "exhausted", "overloaded", "unavailable"],
        "Wait, and send the request again.",
    ),
    (&["tool_use_failed", "server_error", "api_error", "internal"], "Send the request again."),
    (&["model_not_found", "not_found"], "Check the model's name and the URL."),
];

/// Fails if a body, or one event of a stream, reports an error.
pub(super) fn check(value: &Value) -> Result<(), Failure> {
    let places = [&value["error"], &value["response"]["error"], &value["choices"][0]["error"]];
    let nested = places.into_iter().find(|error| match error {
        // Some servers always have the field, and leave it empty.
        Value::Object(fields) => !fields.is_empty(),
        other => other.as_str().is_some_and(|text| !text.is_empty()),
    });
    let is_one = value["type"] == "error" || value["object"] == "error";
    match nested {
        Some(error) => Err(Failure::Reported(error.clone())),
        None if is_one => Err(Failure::Reported(value.clone())),
        None => Ok(()),
    }
}

fn reported(error: &Value) -> Error {
    let message = error.as_str().or(error["message"].as_str());
    let message = message.map_or_else(|| error.to_string(), str::to_owned);
    let code = ["code", "status", "type"].iter().find_map(|key| error[key].as_str());
    let code = code.map(|code| format!(" ({})", clip(code, 80))).unwrap_or_default();

    let said = format!("The provider reported an error{code}: {}", clip(message.trim(), 2000));
    let lower = said.to_lowercase();
    let advice = ADVICE.iter().find(|(signs, _)| signs.iter().any(|sign| lower.contains(sign)));
    let advice = advice.map_or("Change the request accordingly.", |(_, advice)| advice);
    Error::failed(format!("{}. {advice}", one_line(said.trim_end_matches('.'))))
        .with_data(error.clone())
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Error {
        let quote = |text: &str, most| one_line(&clip(text, most)).into_owned();
        match failure {
            Failure::Reported(error) => reported(&error),
            Failure::Blocked(feedback) => {
                let reason = quote(feedback["blockReason"].as_str().unwrap_or_default(), 80);
                Error::failed(format!("Gemini blocked the prompt ({reason}). Reword it."))
                    .with_data(feedback)
            }
            Failure::Aborted(reason) => Error::failed(format!(
                "The reply ended in `{}`. Send the request again.",
                quote(&reason, 300)
            )),
            Failure::BrokenOff { api } => Error::failed(format!(
                "The stream stops before the end of the reply. Send the request again, and check \
                 that the server speaks {api}."
            )),
            Failure::Damaged(error) => Error::failed(format!(
                "The reply is damaged or broke off: {error}. Send the request again."
            )),
            Failure::Unframed { start } if start.is_empty() => {
                Error::failed("The reply is empty. Send the request again.")
            }
            Failure::Unframed { start } => Error::failed(format!(
                "The reply has neither JSON nor events. Check the URL and any proxy. It begins: {}",
                quote(&start, 200)
            )),
            Failure::WrongFormat { api, start } => Error::failed(format!(
                "This is not a reply from {api}. Check the URL and the dialect. It begins: {}",
                quote(&start, 500)
            )),
            Failure::TooLarge { limit } => {
                Error::limit(format!("The reply is over {}. Ask for fewer tokens.", size(limit)))
            }
        }
    }
}
