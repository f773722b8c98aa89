//! What the runtime adds to a call: a tool that does nothing, with 100 rules and a listener,
//! against a bare parse and serialisation of the same 200 bytes of arguments.

use std::{hint::black_box, time::Instant};

use haft::{Call, Event, Runtime, policy::Rules};
use serde_json::{Value, json};

const CALLS: u32 = 20_000;
const ROUNDS: usize = 15;
const TARGET: f64 = 20.0;

/// Does nothing.
#[haft::tool(effects = none)]
async fn nothing(name: String, query: String, tags: Vec<String>, limit: u32, exact: bool) {
    black_box((name, query, tags, limit, exact));
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> haft::Result<()> {
    let mut arguments =
        json!({"name": "orders", "query": "", "tags": ["a", "b", "c"], "limit": 25, "exact": true});
    arguments["query"] = "q".repeat(200 - arguments.to_string().len()).into();
    let arguments = arguments.to_string();

    let rules = (0..25).fold(Rules::default(), |rules, n| {
        let rules = rules.deny(format!("tool(no{n}__*)")).ask(format!("tool(*_thing{n})"));
        rules.deny(format!("read(private{n}/**)")).allow(format!("write(**/*.e{n})"))
    });
    let listener = |event: &Event| _ = black_box(event.arguments());
    let runtime =
        Runtime::builder().workspace(".").rules(rules).listener(listener).tool(nothing).build()?;

    let each = |began: Instant| began.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS);
    let mut bare = Vec::new();
    let mut full = Vec::new();
    for _ in 0..ROUNDS {
        let began = Instant::now();
        for _ in 0..CALLS {
            black_box(serde_json::to_string(&serde_json::from_str::<Value>(black_box(
                &arguments,
            ))?)?);
        }
        bare.push(each(began));

        let began = Instant::now();
        for _ in 0..CALLS {
            black_box(
                runtime.call(Call::new("nothing", black_box(&*arguments))).await.into_result()?,
            );
        }
        full.push(each(began));
    }
    let [bare, full] = [bare, full].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("parse and serialise {} bytes: {bare:.2} µs", arguments.len());
    println!("call: {full:.2} µs, {:.1} times as long (target: under {TARGET})", full / bare);
    Ok(())
}
