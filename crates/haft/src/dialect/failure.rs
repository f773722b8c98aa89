//! The errors that providers report, in one form.

use serde_json::Value;

use crate::{
    Error, Result,
    wording::{clip, one_line},
};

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
pub(super) fn check(value: &Value) -> Result<()> {
    let places = [&value["error"], &value["response"]["error"], &value["choices"][0]["error"]];
    let nested = places.into_iter().find(|error| match error {
        // Some servers always have the field, and leave it empty.
        Value::Object(fields) => !fields.is_empty(),
        other => other.as_str().is_some_and(|text| !text.is_empty()),
    });
    let is_one = value["type"] == "error" || value["object"] == "error";
    match nested {
        Some(error) => Err(reported(error)),
        None if is_one => Err(reported(value)),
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

/// The model ended its turn in a way that leaves nothing to go on with.
pub(super) fn aborted(reason: &str) -> Error {
    let reason = clip(reason, 300);
    Error::failed(format!("The reply ended in `{}`. Send the request again.", one_line(&reason)))
}

pub(super) fn broken_off(api: &str) -> Error {
    Error::failed(format!(
        "The stream stops before the end of the reply. Send the request again, and check that the \
         server speaks {api}."
    ))
}

pub(super) fn wrong_format(api: &str, body: &str) -> Error {
    Error::failed(format!(
        "This is not a reply from {api}. Check the URL and the dialect. It begins: {}",
        one_line(&clip(body.trim(), 500))
    ))
}
