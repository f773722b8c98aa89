//! Imports the MCP server at a URL and calls its tools, as the protocol's conformance suite expects
//! of a client. `.ci/conformance` runs it.

use std::process::Command;

use haft::{
    Call, Error, Result, Runtime, Spec,
    mcp::client::{Client, OAuth, Upstream},
    policy::{Answer, Ask},
};
use serde_json::{Value, json};

/// A server that keeps asking for more is given up on.
const MAX_LOGINS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).ok_or_else(|| Error::invalid("Give the server's URL."))?;
    let context = std::env::var("MCP_CONFORMANCE_CONTEXT").unwrap_or("{}".into());
    let context: Value = serde_json::from_str(&context)?;
    let server = Upstream::remote("suite", url).with_oauth(oauth(&context));
    let client = Client::builder().server(server).connect().await?;

    let mut result = use_tools(&client, &context).await;
    for _ in 0..MAX_LOGINS {
        if result.is_err() && client.status()[0].needs_login {
            let login = client.login("suite", &[]).await?;
            login.finish(&approve(login.url())?).await?;
            result = use_tools(&client, &context).await;
        }
    }
    client.shutdown().await;
    result
}

fn oauth(context: &Value) -> OAuth {
    let document = "https://conformance-test.local/client-metadata.json";
    let oauth = OAuth::default().with_client_metadata_url(document);
    match (context["client_id"].as_str(), context["client_secret"].as_str()) {
        (Some(id), Some(secret)) => oauth.with_client_id(id).with_client_secret(secret),
        _ => oauth,
    }
}

/// Plays the browser. The suite's page approves at once, with a redirect.
fn approve(url: &str) -> Result<String> {
    let flags =
        ["--silent", "--noproxy", "*", "--output", "/dev/null", "--write-out", "%{redirect_url}"];
    let output = Command::new("curl").args(flags).arg(url).output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

async fn use_tools(client: &Client, context: &Value) -> Result<()> {
    if let Some(problem) = client.status().into_iter().find_map(|status| status.problem) {
        return Err(problem);
    }
    let accept_defaults = |_: Ask| async { Answer::Approve };
    let runtime = Runtime::builder().import(client).approver(accept_defaults).build()?;
    for outcome in runtime.batch(calls(&runtime, context)).await {
        println!("{}", outcome.into_result()?.as_text());
    }
    Ok(())
}

/// The calls that the scenario names, or else one to each tool.
fn calls(runtime: &Runtime, context: &Value) -> Vec<Call> {
    let named = |call: &Value| {
        let name = call["name"].as_str().unwrap_or_default();
        Call::new(format!("suite__{name}"), call["arguments"].clone())
    };
    if let Some(calls) = context["toolCalls"].as_array() {
        return calls.iter().map(named).collect();
    }
    // This scenario wants one tool's schema sent back through another.
    if let Some(spec) = runtime.tool("suite__json_schema_2020_12_tool") {
        return vec![Call::new("suite__json_schema_echo", json!({"schema": spec.schema()}))];
    }
    runtime.tools().map(|spec| Call::new(spec.name(), sample(spec))).collect()
}

/// A value for each required argument.
fn sample(spec: &Spec) -> Value {
    let required = spec.schema()["required"].as_array().into_iter().flatten();
    let value = |name: &str| match spec.schema()["properties"][name]["type"].as_str() {
        Some("number" | "integer") => json!(2),
        _ => json!("text"),
    };
    required.filter_map(Value::as_str).map(|name| (name, value(name))).collect()
}
