//! Answering each method.

use serde::Deserialize;
use serde_json::{Value, json};

#[cfg(feature = "journal")]
use super::history;
use super::{
    beforehand::{self, REPEAT_TO_ASK},
    look::{Question, look},
    message::{self, Fault, Nothing, parse},
    operation::{Fields, Operation},
    read::read,
    request::{Party, Request},
    run::run,
    tool::Declared,
    write::{mkdir, write},
};
use crate::{
    Cx, Error, ErrorKind, Outcome, Result, SharedTool, Spec,
    policy::Verdict,
    runtime::{Batch, on_a_thread},
};

/// The version of the protocol.
const VERSION: u32 = 1;

pub(super) async fn answer(
    request: &Request<'_>,
    method: &str,
    params: Value,
) -> Result<Value, Fault> {
    Ok(match method {
        "haft/open" => open(request.party, params).await?,
        "haft/tools" => tools(request, params)?,
        "haft/batch" => batch(request, params).await?,
        "haft/explain" => explain(request, inner_operation(request, params).await?).await?,
        "haft/prepare" => {
            json!({"asks": beforehand::prepare(request, inner_operation(request, params).await?).await?})
        }
        "haft/forget" => forget(request, params).await?,
        #[cfg(feature = "journal")]
        "haft/history" => history::list(request, params).await?,
        #[cfg(feature = "journal")]
        "haft/diff" => history::diff(request, params).await?,
        #[cfg(feature = "journal")]
        "haft/undo" => history::undo(request, params).await?,
        "haft/request" | "haft/progress" | "haft/question" => {
            let running = request.within.as_ref();
            let running = running
                .ok_or_else(|| Error::invalid(format!("`{method}` needs the option `within`.")))?;
            request.unless_cancelled(for_a_tool(&running.cx, method, params)).await?
        }
        _ => perform(request, operation(request, method, params).await?).await?,
    })
}

pub(super) fn check_version(params: Value) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        version: u32,
    }

    let Params { version } = parse(params)?;
    if version == VERSION {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "haft {} speaks version {VERSION} of the protocol, and not {version}.",
        env!("CARGO_PKG_VERSION")
    )))
}

async fn open(party: &Party, params: Value) -> Result<Value> {
    check_version(params)?;
    let runtime = party.runtime.clone();
    let guarantees = on_a_thread("The sandbox", move || {
        Ok(runtime.runs_commands().then(|| runtime.guarantees()))
    })
    .await?;
    Ok(json!({
        "version": VERSION,
        "haft": env!("CARGO_PKG_VERSION"),
        "cwd": party.runtime.cwd().to_string_lossy(),
        "is_host": party.is_host,
        "sandbox": guarantees.map(|it| json!({"confines": it.confines, "reason": it.reason})),
    }))
}

fn tools(request: &Request<'_>, params: Value) -> Result<Value> {
    let Nothing {} = parse(params)?;
    let runtime = &request.party.runtime;
    let describe = |spec: &Spec| {
        json!({
            "name": spec.name(),
            "description": spec.description(),
            "schema": spec.schema(),
            "category": spec.category(),
            "read_only": spec.is_read_only(),
        })
    };
    let brought = request.tools.iter().map(SharedTool::spec);
    let mut guidance = runtime.guidance();
    for spec in brought.clone() {
        guidance.extend(
            spec.guidance().map(|advice| format!("\n- {}: {}", spec.name(), advice.trim())),
        );
    }
    Ok(
        json!({"tools": Vec::from_iter(runtime.tools().chain(brought).map(describe)), "guidance": guidance}),
    )
}

async fn batch(request: &Request<'_>, params: Value) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        calls: Vec<Member>,
    }

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Member {
        tool: String,
        #[serde(default)]
        arguments: Value,
        id: Option<String>,
    }

    let call = |Member { tool, arguments, id }| {
        request.call(&tool, arguments).with_id(id.unwrap_or_else(crate::call::random_id))
    };
    let calls = Vec::from_iter(parse::<Params>(params)?.calls.into_iter().map(call));
    let outcomes = match &request.within {
        Some(running) => running.cx.batch(calls, running.cx.scope()).await,
        None => request.party.runtime.batch_in(Batch::new(request.hooks(None)?, None), calls).await,
    };
    Ok(json!({"outcomes": Vec::from_iter(outcomes.iter().map(message::outcome))}))
}

async fn explain(request: &Request<'_>, operation: Operation) -> Result<Value> {
    let Party { runtime, is_the_reviewer, stays_inside, .. } = request.party;
    let call = request.call(&operation.tool, operation.arguments);
    let explaining = runtime.explain_with(call, request.hooks(operation.own)?);
    let mut explanation = request.unless_cancelled(explaining).await?;
    // It may show what the program could not get approved.
    if explanation.decision != Verdict::Allow && (!is_the_reviewer || *stays_inside) {
        explanation.preview = None;
    }
    Ok(json!(explanation))
}

async fn forget(request: &Request<'_>, params: Value) -> Result<Value> {
    let Nothing {} = parse(params)?;
    if !request.party.is_host {
        return Err(Error::denied("Only the host can have a caller forgotten."));
    }
    let runtime = request.party.runtime.clone();
    let caller = request.caller().to_owned();
    on_a_thread("Forgetting the caller", move || {
        runtime.forget(&caller);
        Ok(json!({}))
    })
    .await
}

/// What only a running tool can ask for.
async fn for_a_tool(cx: &Cx, method: &str, params: Value) -> Result<Value> {
    #[derive(Deserialize)]
    #[serde(tag = "method", content = "params", deny_unknown_fields)]
    enum Wish {
        #[serde(rename = "haft/request")]
        Request { effects: Declared },
        #[serde(rename = "haft/progress")]
        Progress { message: String },
        #[serde(rename = "haft/question")]
        Question { name: String, message: String, schema: Value },
    }

    match parse(json!({"method": method, "params": params}))? {
        Wish::Request { effects } => {
            cx.request(effects.effects(|path| Ok(vec![path.to_owned()]))?).await?
        }
        Wish::Progress { message } => cx.progress(message),
        Wish::Question { name, message, schema } => {
            return Ok(json!({"values": cx.ask_with_schema(&name, &message, schema).await?}));
        }
    }
    Ok(json!({}))
}

/// The operation that a request is about, and does not make.
async fn inner_operation(request: &Request<'_>, params: Value) -> Result<Operation, Fault> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        method: String,
        #[serde(default)]
        params: Value,
    }

    let Params { method, params } = parse(params)?;
    operation(request, &method, params).await
}

async fn operation(request: &Request<'_>, method: &str, params: Value) -> Result<Operation, Fault> {
    let Party { runtime, is_host, .. } = request.party;
    let peer = &request.peer;
    // `read` lists a folder too.
    let lister = if *is_host || runtime.offers_named("ls") { "ls" } else { "read" };
    let operation = match method {
        "haft/call" => call(params)?,
        "haft/run" => run(params, peer, *is_host)?,
        "haft/read" => read(params, peer, request.within.is_none())?,
        "haft/write" => {
            // Before any content is taken in.
            request.check_offer("write", "files")?;
            let files = runtime.files_without_grant(request.caller());
            request.unless_cancelled(write(params, peer, files)).await?
        }
        "haft/mkdir" => mkdir(params)?,
        "haft/stat" => look(lister, Question::Stat, params)?,
        "haft/list" => look(lister, Question::List, params)?,
        "haft/realpath" => look(lister, Question::RealPath, params)?,
        _ => return Err(Fault::UnknownMethod(method.to_owned())),
    };
    if let Some(own) = &operation.own {
        request.check_offer(own.spec().name(), own.spec().category())?;
    }
    Ok(operation)
}

fn call(params: Value) -> Result<Operation> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Params {
        tool: String,
        #[serde(default)]
        arguments: Value,
        unlisted: Option<bool>,
    }

    let Params { tool, arguments, unlisted } = parse(params)?;
    let own = if unlisted == Some(true) { Some(file_tool(&tool)?) } else { None };
    Ok(Operation { tool, arguments, own, fields: None, is_open_ended: false })
}

fn file_tool(name: &str) -> Result<SharedTool> {
    static TOOLS: std::sync::LazyLock<Vec<SharedTool>> = std::sync::LazyLock::new(|| {
        cfg_select! {
            feature = "files" => crate::tools::files(),
            _ => Vec::new(),
        }
    });
    TOOLS.iter().find(|tool| tool.spec().name() == name).cloned().ok_or_else(|| {
        let names = Vec::from_iter(TOOLS.iter().map(|tool| tool.spec().name()));
        Error::invalid(crate::wording::unknown("file tool", name, &names))
    })
}

async fn perform(request: &Request<'_>, operation: Operation) -> Result<Value, Fault> {
    let fields = operation.fields.clone();
    let (outcome, is_again) = match (&request.within, &request.options.ticket) {
        (Some(running), _) => (request.perform_within(running, operation).await, false),
        (None, Some(ticket)) if request.asks_beforehand() => {
            beforehand::redeem(request, ticket, operation).await?
        }
        (None, _) => {
            let call = request.call(&operation.tool, operation.arguments);
            (request.party.runtime.call_with(call, request.hooks(operation.own)?).await, false)
        }
    };
    match fields {
        Some(fields) => result(outcome, &fields, is_again),
        None => {
            let mut result = message::outcome(&outcome);
            result["again"] = is_again.into();
            Ok(result)
        }
    }
}

/// The result of a file operation or a command.
fn result(outcome: Outcome, fields: &Fields, is_again: bool) -> Result<Value, Fault> {
    let mut result = Value::Object(fields.take());
    if outcome.text().contains(REPEAT_TO_ASK)
        && let Some(Value::Array(notes)) = result.get_mut("notes")
    {
        notes.push(REPEAT_TO_ASK.into());
    }
    let is_an_exit_code = |error: &Error| {
        error.kind() == ErrorKind::Failed
            && error.data().is_some_and(|data| data["exit_code"].is_i64())
    };
    match outcome.result {
        Err(error) if !is_an_exit_code(&error) => {
            result["again"] = is_again.into();
            Err(Fault::Failed { error: error.with_data(result), call: Some(outcome.id) })
        }
        _ => {
            result["id"] = outcome.id.into();
            Ok(result)
        }
    }
}
