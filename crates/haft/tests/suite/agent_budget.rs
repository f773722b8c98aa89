//! What goes when a conversation outgrows its budget.

use haft::{
    Call, Error, ErrorKind, Runtime,
    agent::{Agent, AgentBuilder, Fault, Message, Reply, Scripted},
};
use serde_json::json;

use crate::{
    agent::{assert_ended, calls, results, run},
    fixture::assert_has,
};

/// Gives so many bytes.
#[haft::tool(effects = none)]
async fn fill(bytes: usize) -> String {
    "é".repeat(bytes / 2)
}

fn fills(bytes: usize) -> Reply {
    Reply::call("fill", json!({"bytes": bytes}))
}

fn agent(model: &Scripted, tokens: usize) -> AgentBuilder {
    let runtime = Runtime::builder().tool(fill).build().unwrap();
    Agent::builder(&runtime, model.clone()).context_tokens(tokens)
}

fn script(replies: impl IntoIterator<Item = Reply>) -> Scripted {
    Scripted::new(replies).then(|_| Reply::text("Done."))
}

/// The last request, once every one is seen to fit, to have the task and to pair up.
fn checked(model: &Scripted, tokens: usize) -> Vec<Message> {
    assert_eq!(model.remaining(), 0);
    for request in model.requests() {
        assert!(request.iter().map(|message| message.text().len()).sum::<usize>() <= tokens * 4);
        assert_eq!(request[0].text(), "Go.");
        results(&request);
    }
    model.requests().pop().unwrap()
}

#[test]
async fn old_output_goes_first() {
    let model = script(vec![fills(4000); 6]);
    run(agent(&model, 4000)).await.into_result().unwrap();
    let last = checked(&model, 4000);
    let results = results(&last);
    assert_eq!(results.len(), 6);
    assert_has(results[0], "dropped");
    assert_eq!(results[5].len(), 4000);
}

#[test]
async fn then_old_turns_go_whole() {
    let wordy =
        Reply::text("word ".repeat(600)).with_call(Call::new("fill", json!({"bytes": 200})));
    let model = script(vec![wordy; 12]);
    run(agent(&model, 4000)).await.into_result().unwrap();
    let last = checked(&model, 4000);
    assert!((2..6).contains(&results(&last).len()));
    assert_eq!(last.iter().filter(|message| message.text().contains("earlier turns")).count(), 1);
    assert_eq!(last.last().unwrap().text().len(), 200);
}

#[test]
async fn new_results_that_cannot_fit_share_the_room() {
    let turn = calls([40_000, 100, 30_000].map(|bytes| Call::new("fill", json!({"bytes": bytes}))));
    let model = script([fills(10), turn]);
    run(agent(&model, 4000)).await.into_result().unwrap();
    let last = checked(&model, 4000);
    let [_, first, short, second] = results(&last)[..] else { panic!("an earlier turn went") };
    assert_eq!(short.len(), 100);
    for long in [first, second] {
        assert!(long.len() > 6000 && long.ends_with("Ask for less at a time.]"));
    }
}

#[test]
async fn the_providers_count_corrects_the_estimate() {
    for (tokens, is_dropped) in [(1200, false), (3500, true)] {
        let model = script([fills(4000), fills(4000).with_usage(tokens, 1)]);
        run(agent(&model, 4000)).await.into_result().unwrap();
        assert_eq!(results(&checked(&model, 4000))[0].contains("dropped"), is_dropped);
    }
}

#[test]
async fn a_model_that_finds_it_too_long_gets_less() {
    let model =
        Scripted::new(vec![fills(4000); 3]).then_fail(Fault::too_long(Error::failed("Too long.")));
    let model = model.then(|_| Reply::text("Done."));
    run(agent(&model, 100_000)).await.into_result().unwrap();
    let last = checked(&model, 100_000);
    assert_has(results(&last)[0], "dropped");
    assert_eq!(results(&last)[2].len(), 4000);
}

#[test]
async fn a_task_over_the_budget_is_never_sent() {
    let model = script([]);
    let transcript = agent(&model, 1000).build().unwrap().run("word ".repeat(1000)).await;
    assert_ended(&transcript, ErrorKind::Limit, "context_tokens");
    assert_eq!(model.remaining(), 1);
}

/// Gives a skill's text.
#[haft::tool(effects = none)]
async fn activate_skill(name: String) -> String {
    format!("How to {name}. ").repeat(100)
}

#[test]
async fn a_skill_stays_through_every_trim() {
    let skill = Reply::call("activate_skill", json!({"name": "bake"}));
    let wordy =
        Reply::text("word ".repeat(600)).with_call(Call::new("fill", json!({"bytes": 3000})));
    let model = script([vec![skill; 2], vec![wordy; 12]].concat());
    let runtime = Runtime::builder().tool(fill).tool(activate_skill).build().unwrap();
    run(Agent::builder(&runtime, model.clone()).context_tokens(4000)).await.into_result().unwrap();
    let last = checked(&model, 4000);
    assert!(last.iter().any(|message| message.text().contains("earlier turns")));
    let skills = results(&last).into_iter().filter(|text| *text == "How to bake. ".repeat(100));
    assert_eq!(skills.count(), 1);
}

#[test]
async fn trims_are_few_even_when_the_results_are_a_small_part() {
    let wordy =
        Reply::text("word ".repeat(160)).with_call(Call::new("fill", json!({"bytes": 200})));
    let model = script(vec![wordy; 45]);
    run(agent(&model, 4000)).await.into_result().unwrap();
    let texts = |request: &[Message]| Vec::from_iter(request.iter().map(|it| format!("{it:?}")));
    let requests = model.requests();
    let changes = requests.windows(2).filter(|it| !texts(&it[1]).starts_with(&texts(&it[0])));
    assert!((2..=6).contains(&changes.count()));
}
