//! The web tools in the binary. Every server and proxy here is our own, on loopback.

use serde_json::{Value, json};

use crate::{
    fixture::{Client, HAFT, Home, Ran, assert_error, assert_has, responses, run, text_of},
    http_server::{Reply, Server},
};

fn haft(home: &Home, variables: &[(&str, &str)], arguments: &[&str]) -> Ran {
    run(home.command(HAFT).envs(variables.iter().copied()).args(arguments), "")
}

#[test]
fn the_default_list_is_small_and_has_search_only_with_a_provider() {
    let endpoint = "[[http]]\nname = 'ask'\ndescription = 'Asks.'\nurl = 'localhost:1'";
    let home = Home::with(&[("../own.toml", endpoint), ("../chosen.toml", "tools = ['http']")]);
    let listed = |variables: &[_], flags: &[&str]| {
        let out = haft(&home, variables, &[&["tools", "--format", "mcp"], flags].concat()).out;
        let tools: Vec<Value> = serde_json::from_str(&out).unwrap();
        let is_listed = |name: &&str| tools.iter().any(|tool| tool["name"] == *name);
        let names = ["fetch", "web_search", "http", "ask"].into_iter().filter(is_listed);
        (Vec::from_iter(names).join(" "), json!(tools).to_string().len())
    };
    assert_eq!(listed(&[("BRAVE_API_KEY", "")], &[]).0, "fetch");
    assert_eq!(listed(&[], &["--exclude-tools", "web_search"]).0, "fetch");
    assert_eq!(listed(&[], &["--tools", "web"]).0, "fetch http");
    assert_eq!(listed(&[], &["--config", "../chosen.toml"]).0, "http");
    assert_eq!(listed(&[], &["--config", "../own.toml"]).0, "fetch ask");
    for name in
        ["BRAVE_SEARCH_API_KEY", "BRAVE_API_KEY", "TAVILY_API_KEY", "SERPAPI_KEY", "SEARXNG_URL"]
    {
        let (names, bytes) = listed(&[(name, "localhost")], &[]);
        assert_eq!(names, "fetch web_search");
        assert!(bytes < 14_000, "{bytes} bytes with {name}");
    }

    let unset = home.haft(&["call", "web_search", "a"]);
    assert_eq!(unset.code, 1);
    assert_has(unset.err, "TAVILY_API_KEY");
    let doctor =
        haft(&home, &[("SEARXNG_URL", "localhost")], &["doctor", "--config", "../own.toml"]);
    assert_has(&doctor.out, "web search SearXNG\n");
    assert_has(&doctor.out, "`ask` needs no allow rule for its server, and host rules cannot see");
    assert_has(home.haft(&["doctor"]).out, "web search none");
}

#[test]
fn a_key_comes_from_the_environment_and_stays_out_of_the_log() {
    let server = Server::start(|seen| Reply::json(400, json!({"error": seen.target})));
    let config = format!("[search]\nprovider = 'serpapi'\nurl = '{}'", server.url(""));
    let home = Home::with(&[("../haft.toml", &config)]);
    let call = ["call", "web_search", "a", "--config", "../haft.toml", "--log", "trace", "--json"];
    let ran = haft(&home, &[("SERPAPI_KEY", "hush/12+34")], &call);
    assert_has(server.last().target, "api_key=hush%2F12%2B34");
    assert_has(&ran.out, "api_key=[secret:");
    assert!(!format!("{ran:?}").contains("hush"), "{ran:?}");

    let unset = home.haft(&call);
    assert_eq!(unset.code, 2);
    assert_has(unset.err, "needs `key`, or SERPAPI_KEY");
}

#[test]
fn the_proxy_variables_are_honoured_after_the_rules() {
    // This address is loopback too, but only `localhost` is exempt from a proxy.
    let site = Server::at("127.0.0.2", |_| Reply::new(200, "direct"));
    let named = format!("127.0.0.2:{}", site.port);
    let home = Home::with(&[]);
    let proxy = Server::always(Reply::new(403, "proxied"));
    let rule = format!("net({named})");
    let through = format!("http://ann:hush@127.0.0.1:{}", proxy.port);
    let get = |variables: &[_], url: &str, rule: &str| {
        let ran =
            haft(&home, variables, &["call", "http", url, "--allow", "net(*)", "--allow", rule]);
        assert!(!format!("{ran:?}").contains("hush"), "{ran:?}");
        ran.out + &ran.err
    };
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
        assert_has(get(&[(name, &through)], &named, &rule), "proxied");
        assert_eq!(proxy.last().target, format!("http://{named}/"));
        assert_eq!(proxy.last().header("proxy-authorization"), Some("Basic YW5uOmh1c2g="));
    }
    assert_has(
        get(&[("HTTPS_PROXY", &through)], &format!("https://{named}"), &rule),
        "through the proxy",
    );
    assert_eq!((&*proxy.last().method, &proxy.last().target), ("CONNECT", &named));

    let plain = [("HTTP_PROXY", &*through), ("NO_PROXY", "127.0.0.0/8")];
    assert_has(
        get(&plain[..1], &named, "net(GET *)"),
        "needs approval: it is not a public address",
    );
    assert_has(get(&plain, &named, &rule), "direct");
    let local = Server::always(Reply::new(200, "local"));
    assert_has(get(&plain[..1], &local.url("/"), &local.rule()), "local");
    assert_eq!((proxy.count(), site.count(), local.count()), (4, 1, 1));
    assert_eq!(site.last().header("proxy-authorization"), None);
}

#[test]
fn approval_in_rounds_follows_a_redirect_but_never_repeats_a_post() {
    let second = Server::always(Reply::new(200, "there"));
    let first = Server::always(Reply::redirect(303, &second.url("/")));
    let home = Home::with(&[]);
    let rule = first.rule();
    let flags = ["--tools", "web", "--allow", &rule];
    let mut client = Client::start(&home, "2026-07-28", json!({"elicitation": {}}), &flags);

    let mut post = json!({"name": "http", "arguments": {"url": first.url("/"), "method": "POST"}});
    let asked = client.request("tools/call", post.clone())["result"].take();
    post["requestState"] = asked["requestState"].clone();
    post["inputResponses"] = responses(&asked, json!({"action": "decline"}));
    let posted = client.request("tools/call", post)["result"].take();
    assert_error(&posted, "denied", "do not repeat it");
    assert_eq!((first.count(), second.count()), (1, 0));

    let mut call = json!({"name": "fetch", "arguments": {"url": first.url("/")}});
    let asked = client.request("tools/call", call.clone())["result"].take();
    call["requestState"] = asked["requestState"].clone();
    call["inputResponses"] = responses(&asked, json!({"action": "accept", "content": {}}));
    assert_has(text_of(&client.request("tools/call", call)["result"]), "there");
    assert_eq!(second.count(), 1);
}

#[test]
fn what_an_endpoint_writes_in_the_workspace_is_undone() {
    let home = Home::with(&[]);
    let report = home.path("report.txt");
    let server = Server::start(move |_| {
        std::fs::write(&report, "made by the server").unwrap();
        Reply::new(200, "done")
    });
    let url = server.url("/report");
    home.put(
        "../.config/haft/haft.toml",
        &format!("[[http]]\nname = 'report'\ndescription = 'Reports.'\nurl = '{url}'"),
    );
    assert_eq!(home.haft(&["call", "write", "path=earlier.txt", "content=kept"]).err, "");
    assert_has(home.haft(&["call", "report", "now"]).out, "done");

    // haft saw only that the file appeared meanwhile, so it shows the result first.
    home.haft(&["undo"]).assert_failed(1, "report.txt");
    assert_has(home.haft(&["undo"]).out, "report.txt");
    assert_eq!(home.text("report.txt"), None);
    assert_eq!(home.text("earlier.txt").unwrap(), "kept");
}
