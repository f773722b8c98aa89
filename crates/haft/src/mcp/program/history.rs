//! `haft/history`, `haft/diff` and `haft/undo`

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    message::{self, parse},
    request::Request,
};
use crate::{Error, Result, journal::Undo};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listing {
    limit: Option<usize>,
    changes: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Which {
    id: Option<String>,
    since: Option<String>,
    turn: Option<String>,
    conversation: Option<String>,
    force: Option<bool>,
}

pub(super) async fn list(request: &Request<'_>, params: Value) -> Result<Value> {
    let Listing { limit, changes } = parse(params)?;
    let runtime = &request.party.runtime;
    let limit = limit.unwrap_or(20).min(runtime.limits().entries);
    let calls = runtime.history_of(only_caller(request), limit, changes.unwrap_or(false)).await?;
    Ok(json!({"calls": calls}))
}

pub(super) async fn diff(request: &Request<'_>, params: Value) -> Result<Value> {
    let runtime = &request.party.runtime;
    if !request.party.is_host && !runtime.offers_freely("read") {
        return Err(Error::denied("That takes the tool `read`, which is not offered to you."));
    }
    let which: Which = parse(params)?;
    Ok(json!({"diff": runtime.diff(which.undo(request)?).await?}))
}

pub(super) async fn undo(request: &Request<'_>, params: Value) -> Result<Value> {
    if request.within.is_some() {
        return Err(Error::invalid("An undo would wait for the tool that asks for it."));
    }
    let runtime = &request.party.runtime;
    let which: Which = parse(params)?;
    let undo = which.undo(request)?;
    let hooks = request.hooks(None)?;
    let outcome = if request.party.is_host {
        // The undo is no part of the turn that it takes back.
        let call = crate::Call { turn: None, ..request.call("undo", Value::Null) };
        runtime.undo_with(undo, call, hooks).await
    } else if which.since.is_some() || which.conversation.is_some() || undo.force {
        return Err(Error::denied("Only the host can give `since`, `conversation` or `force`."));
    } else {
        let mut arguments = json!({});
        for (name, value) in [("id", which.id), ("turn", which.turn)] {
            if let Some(value) = value {
                arguments[name] = value.into();
            }
        }
        runtime
            .call_with(crate::Call { turn: None, ..request.call("undo", arguments) }, hooks)
            .await
    };
    Ok(message::outcome(&outcome))
}

/// The caller whose calls are all that the program may see.
fn only_caller(request: &Request<'_>) -> Option<String> {
    (!request.party.is_host).then(|| request.caller().to_owned())
}

impl Which {
    fn undo(&self, request: &Request<'_>) -> Result<Undo> {
        let own = |undo| Undo {
            conversation: Some(request.conversation()),
            caller: Some(request.caller().to_owned()),
            ..undo
        };
        let any = |undo| Undo { caller: only_caller(request), ..undo };
        let undo = match (&self.id, &self.since, &self.turn, &self.conversation) {
            (None, None, None, None) => own(Undo::last()),
            (Some(id), None, None, None) => any(Undo::call(id)),
            (None, Some(id), None, None) => any(Undo::since(id)),
            (None, None, Some(turn), None) => own(Undo::turn(turn)),
            (None, None, None, Some(name)) => any(Undo::conversation(name)),
            _ => {
                return Err(Error::invalid(
                    "Give only one of `id`, `since`, `turn` and `conversation`.",
                ));
            }
        };
        Ok(undo.force(self.force.unwrap_or(false)))
    }
}
