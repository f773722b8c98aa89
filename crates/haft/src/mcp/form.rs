//! An ask as a form for the client's user, and the filled form as an answer.

use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    policy::{Answer, Ask},
    printable, wording,
};

pub(super) fn form(ask: &Ask) -> Option<ElicitRequestParams> {
    let message = format!("{}\n\n{}", ask.reasons().join("\n"), ask.preview());
    let schema = ask.form().cloned().unwrap_or_else(|| approval(ask));
    let message = printable(&message).into_owned();
    let requested_schema = serde_json::from_value(schema).ok()?;
    Some(ElicitRequestParams::FormElicitationParams { meta: None, message, requested_schema })
}

fn approval(ask: &Ask) -> Value {
    let rules = if ask.rules().is_empty() { "this".into() } else { wording::list(ask.rules(), 20) };
    json!({
        "type": "object",
        "properties": {
            "decision": {
                "type": "string",
                "title": "Decision",
                "description": format!(
                    "`remember` also allows {rules} until the server stops, and `always` keeps that for \
                     this workspace. `stop` tells the model to stop."
                ),
                "enum": ["approve", "remember", "always", "edit", "refuse", "stop"],
                "default": "approve",
            },
            "arguments": {
                "type": "string",
                "title": "Edited arguments",
                "description": "For `edit`: a JSON object with the arguments to change.",
            },
            "reason": {
                "type": "string",
                "title": "Reason",
                "description": "For `refuse`: what the model is told.",
            },
        },
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Filled {
    decision: Option<String>,
    arguments: Option<String>,
    reason: Option<String>,
}

/// Anything that is not clearly a yes is a no.
pub(super) fn answer(ask: &Ask, reply: &ElicitResult) -> Answer {
    let content = reply.content.clone().filter(|content| !content.is_null()).unwrap_or(json!({}));
    if ask.form().is_some() && reply.action == ElicitationAction::Accept {
        return Answer::edit(content);
    }
    match (&reply.action, serde_json::from_value::<Filled>(content)) {
        (ElicitationAction::Accept, Ok(filled)) => filled.answer(ask).unwrap_or(Answer::Unanswered),
        (ElicitationAction::Decline, filled) => {
            Answer::refuse(filled.ok().and_then(|f| f.reason).unwrap_or_default())
        }
        _ => Answer::Unanswered,
    }
}

impl Filled {
    fn answer(self, ask: &Ask) -> Option<Answer> {
        let given = |field: Option<String>| field.filter(|text| !text.trim().is_empty());
        let arguments = given(self.arguments);
        let reason = given(self.reason);
        // Whoever gives a reason and no decision has not said yes.
        let unsaid = if reason.is_some() && arguments.is_none() { "refuse" } else { "approve" };
        let decision = given(self.decision).unwrap_or(unsaid.into()).trim().to_lowercase();
        match (&*decision, arguments, reason) {
            ("stop", ..) => Some(Answer::Stop),
            ("refuse", _, reason) => Some(Answer::refuse(reason.unwrap_or_default())),
            // Whoever typed an edit does not want the original, whatever the first field says.
            ("edit" | "approve" | "remember" | "always", Some(changes), _) => {
                let Ok(changes) = serde_json::from_str::<Map<String, Value>>(&changes) else {
                    return Some(Answer::refuse(format!(
                        "(an edit that is not a JSON object) {changes}"
                    )));
                };
                let mut arguments = ask.arguments().clone();
                arguments.as_object_mut()?.extend(changes);
                Some(Answer::edit(arguments))
            }
            ("approve", None, _) => Some(Answer::Approve),
            ("remember", None, _) => Some(Answer::Remember),
            ("always", None, _) => Some(Answer::Always),
            (_, None, Some(reason)) => Some(Answer::refuse(reason)),
            _ => None,
        }
    }
}
