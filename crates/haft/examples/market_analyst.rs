//! An agent that searches, reads a page, calculates, and writes a report into one folder.
//!
//! The model is scripted and the web is a server on loopback. For real ones, use
//! `Provider::new("anthropic:…")` and `WebSearch::tavily(key)` with no other URL.

#[path = "../tests/suite/http_server.rs"]
mod http_server;

use haft::{
    Call, Runtime,
    agent::{Agent, Reply, Scripted},
    tools::{self, WebSearch},
};
use http_server::Server;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> haft::Result<()> {
    let web = small_web();
    let folder = tempfile::tempdir()?;
    let runtime = Runtime::builder()
        .workspace(folder.path())
        .tool(WebSearch::tavily("example-key").with_url(web.url("")))
        .tool(tools::fetch())
        .tool(tools::calculator())
        .tool(tools::datetime())
        .tool(tools::write().confined_to("output"))
        .allow(web.rule())
        .build()?;
    let agent = Agent::builder(&runtime, analyst())
        .role("a market analyst")
        .goal("Find out how markets move, and write it down.")
        .max_turns(15)
        .build()?;

    let answer = agent.run("How fast do heat pumps sell?").await.into_result()?;
    let report = std::fs::read_to_string(folder.path().join("output/report.md"))?;
    println!("{answer}\n{report}");
    assert_eq!(report, "Sales grew by 25%. Look again on 2025-09-30.\n");
    Ok(())
}

fn analyst() -> Scripted {
    Scripted::new([Reply::call("web_search", json!({"query": "heat pump sales"}))])
        .then(|request| {
            let found: Value = serde_json::from_str(request.last_text()).unwrap();
            Reply::call("fetch", json!({"url": found["results"][0]["url"]}))
        })
        .then(|request| {
            let numbers =
                request.last_text().split_whitespace().filter_map(|word| word.parse().ok());
            let [before, after] = numbers.collect::<Vec<u32>>()[..] else { panic!("{request:?}") };
            Reply::call("calculator", format!("({after} / {before} - 1) * 100"))
                .with_call(Call::new("datetime", "2025-03-31 + 6 months"))
        })
        .then(|request| {
            let [.., growth, date] = request.messages() else { panic!("{request:?}") };
            let date = date.text().lines().next().unwrap_or_default();
            let content = format!("Sales grew by {}%. Look again on {date}.\n", growth.text());
            Reply::call("write", json!({"path": "report.md", "content": content}))
        })
        .then(|_| Reply::text("The report is in report.md."))
}

fn small_web() -> Server {
    Server::start(|request| match &*request.target {
        "/sales" => {
            let page = "<h1>Heat pumps</h1><p>Sales rose from 4800 to 6000 units in a year.</p>";
            http_server::Reply::ok("text/html", page)
        }
        _ => {
            let url = format!("http://{}/sales", request.headers["host"]);
            let result = json!({"title": "Heat pumps", "url": url, "content": "Yearly sales"});
            http_server::Reply::json(200, json!({"results": [result]}))
        }
    })
}

#[test]
fn it_runs() -> haft::Result<()> {
    main()
}
