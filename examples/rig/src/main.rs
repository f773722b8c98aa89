//! Answers a question about the files in the current folder. rig talks to the model, and haft runs
//! the calls.
//!
//! Set `OPENAI_API_KEY`, and `OPENAI_BASE_URL` for another server. Then:
//!
//! ```text
//! cargo run --manifest-path examples/rig/Cargo.toml -- MODEL "What does this project do?"
//! ```

use haft::{Call, Outcome, Runtime, dialect::Dialect, policy::Mode};
use rig_core::{
    completion::{CompletionRequest, ToolDefinition},
    message::{Message, ToolCall, ToolName, ToolResult, ToolResultContent},
    providers::openai::OpenAI,
};

const MAX_TURNS: usize = 20;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, model, question] = &Vec::from_iter(std::env::args())[..] else {
        return Err("Give a model and a question.".into());
    };
    #[allow(deprecated, reason = "the other provider takes minutes to build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let model = OpenAI::from_env()?.chat(model);
    let runtime = Runtime::builder()
        .workspace(".")
        .mode(Mode::ReadOnly)
        .tools(haft::tools::base())
        .build()?;
    let tools = definitions(&runtime)?;

    let mut history = Vec::new();
    let mut prompt = Message::user(question);
    for _ in 0..MAX_TURNS {
        let request = CompletionRequest::new(prompt.clone())
            .messages(history.clone())
            .preamble(runtime.guidance())
            .tools(tools.clone());
        let response = model.call(request).await?;
        if response.finish_reason().is_some_and(|reason| reason.truncated_output()) {
            return Err("The reply was cut short, so none of its calls ran.".into());
        }
        let wanted: Vec<&ToolCall> = response.tool_calls().collect();
        if wanted.is_empty() {
            println!("{}", haft::printable(&response.text()));
            return Ok(());
        }

        // As one batch, the calls that conflict keep their order and the rest run together.
        let outcomes = runtime.batch(wanted.iter().copied().map(call)).await;
        history.push(prompt);
        history.extend(response.message());
        prompt = Message::tool_results(wanted.into_iter().zip(&outcomes).map(result).collect());
    }
    Err(format!("There was no answer in {MAX_TURNS} turns.").into())
}

fn definitions(runtime: &Runtime) -> Result<Vec<ToolDefinition>> {
    let offer = Dialect::OpenAi.offer(runtime.tools());
    let functions = offer.definitions().as_array().into_iter().flatten().map(|it| &it["function"]);
    functions
        .map(|function| {
            let text = |key: &str| function[key].as_str().unwrap_or_default();
            let name = ToolName::new(text("name"))?;
            let schema = function["parameters"].clone();
            Ok(ToolDefinition::new(name, text("description"), schema))
        })
        .collect()
}

fn call(ToolCall { function, .. }: &ToolCall) -> Call {
    match &function.invalid_arguments {
        // haft then tells the model what is wrong with them.
        Some(text) => Call::new(function.name.as_str(), text.as_str()),
        None => Call::new(function.name.as_str(), function.arguments_value()),
    }
}

fn result((wanted, outcome): (&ToolCall, &Outcome)) -> ToolResult {
    let content = vec![ToolResultContent::text(outcome.text())];
    if outcome.is_ok() { wanted.result(content) } else { wanted.error_result(content) }
}
