//! A real model behind a real server, such as SmolLM2-135M under llama.cpp or Ollama.
//!
//! `HAFT_TEST_MODELS` has a `PROVIDER:NAME=BASE_URL` for each, with spaces between them.

use haft::{
    Call, Runtime,
    agent::{Agent, Message, Provider, Reply},
};
use serde_json::json;

/// Evaluate an arithmetic expression
#[haft::tool(effects = none)]
async fn calculator(expression: String) -> String {
    let factors = expression.split('*').map(|factor| factor.trim().parse().unwrap_or(0));
    factors.product::<i64>().to_string()
}

/// So small a model calls a tool only after it has seen that done.
fn examples() -> Vec<Message> {
    let example = |(expression, result): (&str, &str)| {
        let call = Call::new("calculator", json!({"expression": expression}));
        [
            Message::user(format!("What is {expression}?")),
            Reply::default().with_call(call.clone()).into(),
            Message::result(&call, result),
            Reply::text(format!("The result is {result}.")).into(),
        ]
    };
    [("6 * 7", "42"), ("90 * 4", "360"), ("12 * 11", "132")].into_iter().flat_map(example).collect()
}

#[test]
#[ignore = "needs a model"]
async fn a_real_model_completes_a_tool_call() {
    let models = std::env::var("HAFT_TEST_MODELS").expect("HAFT_TEST_MODELS names the models");
    for (name, url) in models.split(' ').map(|model| model.split_once('=').unwrap()) {
        let model = Provider::new(name).unwrap().with_base_url(url).unwrap();
        let runtime = Runtime::builder().tool(calculator).build().unwrap();
        let agent = Agent::builder(&runtime, model.with_temperature(0.0).with_max_tokens(64));
        let agent = agent.system("You are a helpful assistant.").messages(examples());
        let transcript = agent.build().unwrap().run("What is 17 * 23?").await;
        println!("{name}: {:?}, {:?}", transcript.text(), transcript.usage());
        assert_eq!(runtime.stats().len(), 1, "{name}: {transcript:?}");
        assert!(transcript.into_result().unwrap().contains("391"), "{name}");
    }
}
