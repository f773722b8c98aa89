//! Serves the tools that the official MCP conformance suite calls, and prints its URL.
//!
//! They are ordinary tools in an ordinary runtime. The suite fixes their names and replies. Prompts
//! and resources come through the gateway, from the server whose command is given as arguments.

use std::time::Duration;

use haft::{
    Call, Cx, DynamicTool, Effects, Error, Output, Result, Runtime, Spec,
    mcp::{
        Server,
        client::{Client, ProcessPolicy, Upstream},
        http::Service,
    },
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// One grey pixel.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\0\0\0\0\x3a\x7e\x9b\x55\
    \0\0\0\nIDAT\x78\x9c\x63\x68\0\0\0\x82\0\x81\x77\xcd\x72\xb6\0\0\0\0IEND\xae\x42\x60\x82";

/// Two samples of silence.
const WAV: &[u8] =
    b"RIFF\x26\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0\
    data\x02\0\0\0\x80\x80";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let tools = replies().into_iter().chain(questions()).chain(schemas()).chain(triggers());
    let client = Client::builder().processes(ProcessPolicy::allow_all());
    let client =
        client.server(Upstream::local("fixtures", std::env::args().skip(1))).connect().await?;
    let runtime = tools
        .fold(Runtime::builder().import(&client), |builder, tool| builder.tool(tool))
        .build()?;
    let service = Service::builder().local(Server::new(runtime)).bind("0").await?;
    println!("{}", service.url());
    service.serve_until(std::future::pending()).await;
    Ok(())
}

fn tool<F>(
    name: &str,
    schema: Value,
    run: impl Fn(Value, Cx) -> F + Send + Sync + 'static,
) -> DynamicTool
where
    F: Future<Output = Result<Output>> + Send + 'static,
{
    let spec = Spec::from_schema(name, "A fixture of the conformance suite.", schema);
    DynamicTool::new(spec, run).with_effects(|_| Ok(Effects::none()))
}

/// A tool with no arguments.
fn plain<F>(name: &str, run: impl Fn(Cx) -> F + Send + Sync + 'static) -> DynamicTool
where
    F: Future<Output = Result<Output>> + Send + 'static,
{
    tool(name, json!({"properties": {}}), move |_, cx| run(cx))
}

fn replies() -> Vec<DynamicTool> {
    let fixed = |name, output: Output| plain(name, move |_| std::future::ready(Ok(output.clone())));
    let embedded = Output::text("A resource:").with_resource(
        "test://embedded-resource",
        "text/plain",
        "This is an embedded resource content.",
    );
    let mixed =
        Output::text("Multiple content types test:").with_image("image/png", PNG).with_resource(
            "test://mixed-content-resource",
            "application/json",
            r#"{"test":"data","value":123}"#,
        );
    vec![
        fixed("test_simple_text", Output::text("This is a simple text response for testing.")),
        fixed("test_image_content", Output::text("An image:").with_image("image/png", PNG)),
        fixed("test_audio_content", Output::text("A sound:").with_audio("audio/wav", WAV)),
        fixed("test_embedded_resource", embedded),
        fixed("test_multiple_content_types", mixed),
        plain("test_error_handling", async |_| {
            Err(Error::failed("This tool intentionally returns an error for testing"))
        }),
        plain("test_tool_with_progress", make_progress),
        // The suite checks that a tool's reports do not become log messages unasked.
        plain("test_logging_tool", make_progress),
    ]
}

/// Tools that have the imported server change its lists.
fn triggers() -> [DynamicTool; 2] {
    ["tool", "prompt"].map(|list| {
        let change = move |cx: Cx| async move {
            cx.call(Call::new(format!("fixtures__change_{list}s"), json!({}))).await.into_result()
        };
        let trigger = plain(&format!("test_trigger_{list}_change"), change);
        trigger.with_effects(|_| Ok(Effects::none().delegate()))
    })
}

async fn make_progress(cx: Cx) -> Result<Output> {
    for percent in [0, 50, 100] {
        cx.progress(format!("{percent}%"));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(Output::text("Done."))
}

#[derive(Deserialize, JsonSchema)]
struct Person {
    name: String,
}

#[derive(Deserialize, JsonSchema)]
struct Taste {
    color: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    ok: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Account {
    username: String,
    email: String,
}

fn questions() -> Vec<DynamicTool> {
    let form = |name, fields: Value| {
        plain(name, move |cx| {
            let schema = json!({"properties": fields});
            async move {
                let answer = cx.ask_with_schema("form", "Please fill this in.", schema).await?;
                Ok(Output::text(format!("Elicitation completed: action=accept, content={answer}")))
            }
        })
    };
    let defaults = json!({
        "name": {"type": "string", "default": "John Doe"},
        "age": {"type": "integer", "default": 30},
        "score": {"type": "number", "default": 95.5},
        "status": {"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        "verified": {"type": "boolean", "default": true},
    });
    let options = json!(["option1", "option2", "option3"]);
    let titled =
        [1, 2, 3].map(|n| json!({"const": format!("value{n}"), "title": format!("No. {n}")}));
    let choices = json!({
        "untitledSingle": {"type": "string", "enum": options},
        "titledSingle": {"type": "string", "oneOf": titled},
        "legacyEnum": {"type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["1", "2", "3"]},
        "untitledMulti": {"type": "array", "items": {"type": "string", "enum": options}},
        "titledMulti": {"type": "array", "items": {"anyOf": titled}},
    });
    let message = json!({"properties": {"message": {"type": "string"}}, "required": ["message"]});
    vec![
        tool("test_elicitation", message, async |arguments, cx| {
            let message = arguments["message"].as_str().unwrap_or_default();
            let Account { username, email } = cx.ask("account", message).await?;
            Ok(Output::text(format!("User response: {username}, {email}")))
        }),
        form("test_elicitation_sep1034_defaults", defaults),
        form("test_elicitation_sep1330_enums", choices),
        plain("test_streaming_elicitation", greet),
        plain("test_input_required_result_elicitation", greet),
        plain("test_input_required_result_request_state", confirm),
        plain("test_input_required_result_tampered_state", confirm),
        plain("test_input_required_result_multi_round", async |cx| {
            let Person { name } = cx.ask("step1", "What is your name?").await?;
            let Taste { color } = cx.ask("step2", "Which colour do you like?").await?;
            Ok(Output::text(format!("{name} likes {color}.")))
        }),
    ]
}

async fn greet(cx: Cx) -> Result<Output> {
    let Person { name } = cx.ask("user_name", "What is your name?").await?;
    Ok(Output::text(format!("Hello, {name}!")))
}

async fn confirm(cx: Cx) -> Result<Output> {
    let Confirmation { ok } = cx.ask("confirm", "Go ahead?").await?;
    Ok(Output::text(format!("state-ok: {ok}")))
}

/// Tools whose schemas must reach the client as they are.
fn schemas() -> Vec<DynamicTool> {
    let echo = async |arguments, _| Ok(Output::json(arguments));
    let text = json!({"type": "string"});
    let contact = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": text, "city": text},
        }},
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    });
    let routed = json!({"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}});
    vec![tool("json_schema_2020_12_tool", contact, echo), tool("test_custom_header", routed, echo)]
}
