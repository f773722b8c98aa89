//! An agent that finds a manual with SearXNG, gets it over HTTP, and picks out its code samples
//! with `json` and `regex`.
//!
//! The model is scripted and the web is a server on loopback.

#[path = "../tests/suite/http_server.rs"]
mod http_server;

use haft::{
    Runtime,
    agent::{Agent, Reply, Scripted},
    tools::{self, WebSearch},
};
use http_server::Server;
use serde_json::{Value, json};

#[tokio::main(flavor = "current_thread")]
async fn main() -> haft::Result<()> {
    let web = small_web();
    let runtime = Runtime::builder()
        .tool(WebSearch::searxng(web.url("")))
        .tools([tools::http(), tools::json(), tools::regex()])
        .allow(web.rule())
        .build()?;
    let agent = Agent::builder(&runtime, researcher())
        .system("You look things up on the web, and take the data apart with your tools.")
        .build()?;

    let answer = agent.run("List the code samples in Lark's manual.").await.into_result()?;
    println!("{answer}");
    assert!(answer.contains("let x = 1") && answer.contains("print(x)"));
    assert!(!answer.contains("Bind a name"));
    Ok(())
}

fn researcher() -> Scripted {
    Scripted::new([Reply::call("web_search", json!({"query": "Lark manual"}))])
        .then(|request| {
            let found: Value = serde_json::from_str(request.last_text()).unwrap();
            Reply::call("http", json!({"url": found["results"][0]["url"]}))
        })
        .then(|request| {
            let body = request.last_text().lines().find(|line| line.starts_with('{'));
            Reply::call("json", json!({"json": body, "path": "page.html"}))
        })
        .then(|request| {
            let pattern = "(?<=<code>).*?(?=</code>)";
            let text = request.last_text();
            Reply::call("regex", json!({"operation": "find_all", "pattern": pattern, "text": text}))
        })
        .then(|request| Reply::text(request.last_text()))
}

fn small_web() -> Server {
    Server::start(|request| {
        let html = "Bind a name: <code>let x = 1</code>. Show it: <code>print(x)</code>.";
        let url = format!("http://{}/manual.json", request.headers["host"]);
        let body = match &*request.target {
            "/manual.json" => json!({"page": {"html": html}}),
            _ => json!({"results": [{"title": "Lark", "url": url, "content": "The manual"}]}),
        };
        http_server::Reply::json(200, body)
    })
}

#[test]
fn it_runs() -> haft::Result<()> {
    main()
}
