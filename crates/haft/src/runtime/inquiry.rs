//! Putting a running tool's own question before the reviewer.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Host, Stage, Validator, call_state::CallState, repair};
use crate::{
    Effects, Result, Spec,
    call::random_id,
    policy::{Answer, Ask, Inquiry},
    wording::clip,
};

/// How many answers that do not fit the form it takes to give up.
const TRIES: usize = 3;

/// Characters of a question that are shown.
const MAX_MESSAGE: usize = 10_000;

impl CallState {
    /// Gives [`Answer::Edit`] with values that fit the form, or else a refusal or no answer.
    pub(super) async fn put(&self, inquiry: &Inquiry) -> Answer {
        let form = Spec::from_schema("form", "", inquiry.form.clone());
        let mut ask = self.ask_about(inquiry, &form);
        let (Some(approver), Ok(validator)) = (self.approver(), Validator::new(&form)) else {
            return self.pass_over(inquiry);
        };
        self.acted();
        self.release();
        let mut settled = None;
        for _ in 0..TRIES {
            self.emit(Stage::Asked { ask: &ask });
            let answer = self.consult(approver, &ask).await;
            self.emit(Stage::Answered { ask: &ask, answer: &self.masked_answer(&answer) });
            let values = match answer {
                Answer::Approve | Answer::Remember => Value::clone(&ask.arguments),
                Answer::Edit { arguments } => arguments,
                Answer::Unanswered => break,
                no @ (Answer::Refuse { .. } | Answer::Stop) => {
                    settled = Some(no);
                    break;
                }
            };
            match self.fit(&form, &validator, values) {
                Ok(values) => {
                    settled = Some(Answer::edit(values));
                    break;
                }
                Err(error) => {
                    ask.id = random_id();
                    ask.reasons.truncate(1);
                    ask.reasons.push(self.masked(&format!("The answer does not fit. {error}")));
                }
            }
        }
        if settled == Some(Answer::Stop) {
            self.stop();
        }
        // The other side is at work whether or not the call gets its place back.
        _ = self.resume().await;
        settled.unwrap_or_else(|| self.pass_over(inquiry))
    }

    fn fit(&self, form: &Spec, validator: &Validator, mut values: Value) -> Result<Value> {
        repair(form, &mut values, self.limits().argument_bytes)?;
        if let Some(values) = values.as_object_mut() {
            for (name, default) in defaults(form) {
                values.entry(name).or_insert(default);
            }
        }
        validator.check(form, &values).map(|()| values)
    }

    fn pass_over(&self, inquiry: &Inquiry) -> Answer {
        let Inquiry { asker, message, .. } = inquiry;
        self.note(format!("{asker} asked the user, and got no answer: {}", clip(message, 300)));
        Answer::Unanswered
    }

    fn ask_about(&self, inquiry: &Inquiry, form: &Spec) -> Ask {
        let masked = |mut value: Value| {
            self.runtime.0.mask.value(&mut value);
            Arc::new(value)
        };
        let id = random_id();
        Ask {
            key: id.clone(),
            id,
            repeatable: false,
            call_id: self.id.clone(),
            caller: self.caller.name.clone(),
            tool: self.name.as_str().into(),
            arguments: masked(defaults(form).into()),
            effects: Effects::none(),
            reasons: vec![format!("{} asks this, and will see the answer.", inquiry.asker)],
            preview: self.masked(&(clip(&inquiry.message, MAX_MESSAGE) + &*fields(form))).into(),
            rules: Vec::new(),
            name: inquiry.name.clone(),
            form: Some(masked(form.schema().clone())),
        }
    }
}

fn properties(form: &Spec) -> impl Iterator<Item = (&String, &Value)> {
    form.schema()["properties"].as_object().into_iter().flatten()
}

fn defaults(form: &Spec) -> Map<String, Value> {
    let default = |(name, field): (&String, &Value)| {
        Some((name.clone(), field.get("default").filter(|value| !value.is_null())?.clone()))
    };
    properties(form).filter_map(default).collect()
}

/// The form in words, for an approver that shows only the preview.
fn fields(form: &Spec) -> String {
    let mut text = String::new();
    for (name, field) in properties(form) {
        let kind = field.get("enum").unwrap_or(&field["type"]).to_string().replace('"', "");
        text += &format!("\n- {name} ({kind})");
        text.extend(field.get("default").map(|default| format!(" = {default}")));
        text.extend(field["description"].as_str().map(|about| format!(": {}", clip(about, 200))));
    }
    text
}
