//! A tool's own questions for the user.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    Cx, Error, ErrorKind, Result, Spec,
    policy::{Answer, Inquiry},
    runtime::{Validator, inquiry::inquire},
};

/// Nobody fills in a longer form.
const MAX_FIELDS: usize = 64;

impl Cx {
    /// Asks the user to fill in a form with the fields of `T`: strings, numbers, booleans, choices
    /// and lists of choices. Never ask for a secret.
    ///
    /// The question goes where approvals go: to the runtime's approver, or else to the MCP client.
    /// `name` tells it from the tool's other questions. The call's clock stops meanwhile, and other
    /// calls may change its files, so read them afterwards.
    ///
    /// The error is `denied` if the user declines, and `approval_required` if nobody answers.
    ///
    /// ```
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Seat {
    ///     /// By the window?
    ///     window: bool,
    /// }
    ///
    /// async fn choose(cx: &haft::Cx) -> haft::Result<&'static str> {
    ///     let seat: Seat = cx.ask("seat", "Where would you like to sit?").await?;
    ///     Ok(if seat.window { "12A" } else { "12C" })
    /// }
    /// ```
    pub async fn ask<T: DeserializeOwned + JsonSchema>(
        &self,
        name: &str,
        message: &str,
    ) -> Result<T> {
        let schema = Spec::new::<T>(name, "").schema().clone();
        serde_json::from_value(self.ask_with_schema(name, message, schema).await?)
            .map_err(|error| Error::failed(format!("The user's answer is of no use: {error}.")))
    }

    /// Like [`ask`](Cx::ask), with a JSON schema for the form. The answer fits it.
    pub async fn ask_with_schema(&self, name: &str, message: &str, schema: Value) -> Result<Value> {
        self.forbid_in_preview()?;
        let form = Spec::from_schema(name, "", schema);
        check(&form).map_err(|error| {
            Error::failed(error.message()).about(format!("The tool's form `{name}`"))
        })?;
        let inquiry = Inquiry {
            name: Some(name.to_owned()),
            asker: "The tool".to_owned(),
            message: message.to_owned(),
            form: form.schema().clone(),
        };
        match self.inquire(&inquiry).await {
            Answer::Edit { arguments } => Ok(arguments),
            Answer::Refuse { reason } if !reason.trim().is_empty() => {
                Err(Error::denied(format!("The user declined to answer, and said: {reason}")))
            }
            Answer::Refuse { .. } | Answer::Stop => {
                Err(Error::denied("The user declined to answer. Do not ask again."))
            }
            _ => Err(Error::new(
                ErrorKind::ApprovalRequired,
                "The tool cannot go on without the user's answer. Tell the user.",
            )),
        }
    }

    /// Asks the user. Values that fit the form come as an [`Answer::Edit`].
    pub(crate) async fn inquire(&self, inquiry: &Inquiry) -> Answer {
        inquire(&self.call, inquiry).await
    }
}

/// MCP's forms are flat. One that is not would go unanswered, with no hint of why.
fn check(form: &Spec) -> Result<()> {
    Validator::new(form)?;
    let fields = form.schema()["properties"].as_object();
    let fields = fields.filter(|fields| fields.len() <= MAX_FIELDS).ok_or_else(|| {
        Error::invalid(format!("it needs `properties`, with at most {MAX_FIELDS} fields."))
    })?;
    let is_flat = |field: &Value| match field["type"].as_str() {
        Some("string" | "number" | "integer" | "boolean") => true,
        Some("array") => field["items"]["enum"].is_array() || field["items"]["anyOf"].is_array(),
        _ => false,
    };
    match fields.iter().find(|(_, field)| !is_flat(field)) {
        Some((name, _)) => Err(Error::invalid(format!(
            "`{name}` must be a string, a number, a boolean or a list of choices."
        ))),
        None => Ok(()),
    }
}
