//! `web_search`, against servers of our own that give each service's documented replies.

use haft::{
    Call, Config,
    ErrorKind::{self, *},
    Runtime,
    net::{Method, Request},
    policy::Mode,
    tools::{SearchProvider, SearchRequest, SearchResult, WebSearch},
};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, Folder, assert_has},
    http_server::{Framing, Reply, Server},
};

const KEY: &str = "hush-0123456789";

fn provider(name: &str) -> WebSearch {
    match name {
        "brave" => WebSearch::brave(KEY),
        "tavily" => WebSearch::tavily(KEY),
        "serpapi" => WebSearch::serpapi(KEY),
        "searxng" => WebSearch::searxng(""),
        _ => WebSearch::wikipedia(),
    }
}

/// The strictest mode, since searching is allowed in all.
fn searching(name: &str, server: &Server) -> Runtime {
    let tool = provider(name).with_url(server.url("/"));
    Runtime::builder().mode(Mode::ReadOnly).tool(tool).build().unwrap()
}

/// The text, which must be JSON that has the same results as the data.
async fn search(runtime: &Runtime, arguments: Value) -> Value {
    let outcome = runtime.call(Call::new("web_search", arguments)).await;
    assert!(outcome.is_ok(), "{}", outcome.text());
    let text: Value = serde_json::from_str(outcome.text()).unwrap();
    assert_eq!(outcome.data(), Some(&json!({"results": text["results"]})));
    text
}

fn narrowed() -> Value {
    json!({"query": "c++ & rust", "max_results": 2, "page": 2, "language": "ja_JP", "time_range": "week", "safesearch": 2})
}

#[test]
async fn brave() {
    let item = json!({"title": "Q&amp;A", "url": "https://a.example/", "description": "It&#x27;s <strong>a</strong> Vec&lt;T&gt;", "page_age": "2026-01-02T00:00:00"});
    let server =
        Server::always(Reply::json(200, json!({"type": "search", "web": {"results": [item]}})));
    let runtime = searching("brave", &server);
    let result = json!({"title": "Q&A", "url": "https://a.example/", "snippet": "It's a Vec<T>", "published": "2026-01-02T00:00:00"});
    assert_eq!(search(&runtime, narrowed()).await, json!({"results": [result]}));
    let query = "q=c%2B%2B+%26+rust&count=2&offset=1&text_decorations=false&search_lang=jp&freshness=pw&safesearch=strict";
    assert_eq!(server.last().target, format!("/res/v1/web/search?{query}"));
    assert_eq!(server.last().header("x-subscription-token"), Some(KEY));

    let notes =
        &search(&runtime, json!({"query": "a", "count": 50, "engines": "bing"})).await["notes"];
    assert_eq!(*notes, json!(["Brave gives 20 results to a page.", "Brave ignores engines."]));
    assert_has(server.last().target, "count=20&");
    for (arguments, limit) in [
        (json!("a".repeat(401)), "400"),
        (json!("a ".repeat(51)), "50 words"),
        (json!({"query": "a", "page": 11}), "10 pages"),
        (json!({"query": " "}), "empty"),
    ] {
        assert_has(runtime.fails(InvalidArguments, "web_search", arguments).await, limit);
    }
    assert_eq!(server.count(), 2);
}

#[test]
async fn tavily() {
    let item = |n| json!({"title": format!("T{n}"), "url": "https://a.example/", "content": "a\n b", "score": 0.5, "raw_content": null});
    let server = Server::always(Reply::json(
        200,
        json!({"answer": null, "results": [item(1), item(2), item(3)]}),
    ));
    let runtime = searching("tavily", &server);
    let result =
        json!({"title": "T3", "url": "https://a.example/", "snippet": "a b", "score": 0.5});
    let notes = ["Tavily ignores language and safesearch."];
    assert_eq!(search(&runtime, narrowed()).await, json!({"results": [result], "notes": notes}));
    let last = server.last();
    assert_eq!((&*last.method, &*last.target), ("POST", "/search"));
    assert_eq!(last.header("authorization").unwrap(), format!("Bearer {KEY}"));
    let body = json!({"query": "c++ & rust", "max_results": 4, "search_depth": "basic", "time_range": "week"});
    assert_eq!(serde_json::from_str::<Value>(&last.body).unwrap(), body);

    search(&runtime, json!({"query": "a", "categories": "news"})).await;
    assert_has(server.last().body, r#""topic":"news""#);
    runtime
        .fails(InvalidArguments, "web_search", json!({"query": "a", "page": 3}))
        .await
        .because("Tavily gives 20 results");
}

#[test]
async fn serpapi() {
    let item = json!({"position": 1, "title": "T", "link": "https://a.example/", "snippet": "S", "date": "Jan 2, 2026"});
    let reply = json!({"search_metadata": {"status": "Success"}, "organic_results": [item]});
    let server = Server::always(Reply::json(200, reply));
    let result = json!({"title": "T", "url": "https://a.example/", "snippet": "S", "published": "Jan 2, 2026"});
    assert_eq!(
        search(&searching("serpapi", &server), narrowed()).await,
        json!({"results": [result]})
    );
    let query = format!(
        "engine=google&q=c%2B%2B+%26+rust&start=10&api_key={KEY}&hl=ja&tbs=qdr%3Aw&safe=active"
    );
    assert_eq!(server.last().target, format!("/search.json?{query}"));
}

#[test]
async fn searxng() {
    let item = json!({"title": "T", "url": "https://a.example/", "content": "S", "engine": "bing", "score": 2.0, "publishedDate": "2026-01-02"});
    let reply = json!({"results": [item, {"title": "No URL"}, item], "unresponsive_engines": [["google", "timeout"]]});
    let server = Server::always(Reply::json(200, reply));
    let arguments = json!({"q": "Scala 3", "categories": "news, it", "engines": "bing", "language": "en", "pageno": 2, "time_range": "month", "safesearch": 0, "max_results": 1});
    for base in ["/sx", "/sx/", "/sx/search"] {
        let runtime =
            Runtime::builder().tool(WebSearch::searxng(server.url(base))).build().unwrap();
        let found = search(&runtime, arguments.clone()).await;
        let result = json!({"title": "T", "url": "https://a.example/", "snippet": "S", "engine": "bing", "score": 2.0, "published": "2026-01-02"});
        assert_eq!(found["results"], json!([result]));
        assert_has(found["notes"].to_string(), "google (timeout)");
        assert_has(found["notes"].to_string(), "This page has 2 results");
        let query = "q=Scala+3&format=json&pageno=2&language=en&time_range=month&safesearch=0&categories=news%2Cit&engines=bing";
        assert_eq!(server.last().target, format!("/sx/search?{query}"));
    }

    let door = Server::always(Reply::redirect(302, &server.url("/")));
    assert_has(
        searching("searxng", &door).fails(InvalidArguments, "web_search", json!("!!w a")).await,
        "`!!`",
    );
    assert_eq!(server.count(), 3);
}

#[test]
async fn wikipedia() {
    let snippet = r#"a <span class="searchmatch">band</span> &quot;x &lt; y&quot;"#;
    let item = json!({"ns": 0, "title": "AC/DC? 100% Ü", "pageid": 1, "snippet": snippet});
    let reply = json!({"query": {"searchinfo": {"suggestion": "acdc"}, "search": [item]}});
    let server = Server::always(Reply::json(200, reply));
    let found = search(&searching("wikipedia", &server), narrowed()).await;
    let url = server.url("/wiki/AC/DC%3F_100%25_%C3%9C");
    assert_eq!(
        found["results"],
        json!([{"title": "AC/DC? 100% Ü", "url": url, "snippet": "a band \"x < y\""}])
    );
    assert_has(found["notes"].to_string(), "searching for: acdc");
    let query = "action=query&list=search&format=json&formatversion=2&srsearch=c%2B%2B+%26+rust&srlimit=2&sroffset=2";
    assert_eq!(server.last().target, format!("/w/api.php?{query}"));
    assert_has(server.last().header("user-agent").unwrap(), "haft/");
}

#[test]
async fn each_service_has_its_host_and_a_language_cannot_change_that() {
    let explain = async |name, language| {
        let call = Call::new("web_search", json!({"query": "a", "language": language}));
        Runtime::builder().tool(provider(name)).build().unwrap().explain(call).await
    };
    for (name, effect) in [
        ("brave", "send GET to api.search.brave.com:443"),
        ("tavily", "send POST to api.tavily.com:443"),
        ("serpapi", "send GET to serpapi.com:443"),
        ("wikipedia", "send GET to pt.wikipedia.org:443"),
    ] {
        let explained = explain(name, "pt-BR").await.unwrap();
        assert_eq!(String::from_iter(explained.effects.iter().map(ToString::to_string)), effect);
        assert!(!format!("{explained:?}").contains(KEY));
    }
    assert_has(explain("wikipedia", "a.example/").await.unwrap_err().message(), "must be a code");
}

#[test]
async fn no_match_is_a_success() {
    let nothing = "Google hasn't returned any results for this query.";
    for (name, reply) in [
        ("brave", json!({"type": "search", "query": {"original": "a"}})),
        ("tavily", json!({"results": []})),
        ("serpapi", json!({"search_metadata": {"status": "Success"}, "error": nothing})),
        ("searxng", json!({"results": [], "unresponsive_engines": []})),
        ("wikipedia", json!({"query": {"searchinfo": {"totalhits": 0}, "search": []}})),
    ] {
        let found =
            search(&searching(name, &Server::always(Reply::json(200, reply))), json!("a")).await;
        assert_eq!(
            found,
            json!({"results": [], "notes": ["No results. Try other words."]}),
            "{name}"
        );
    }
}

fn brave_error(status: u16, code: &str) -> Reply {
    Reply::json(
        status,
        json!({"type": "ErrorResponse", "error": {"status": status, "code": code, "detail": "Why."}}),
    )
}

#[test]
async fn each_trouble_is_told_apart_without_a_retry_or_the_key() {
    let tavily = |status| Reply::json(status, json!({"detail": {"error": format!("Bad {KEY}")}}));
    let plain = |status, error: &str| Reply::json(status, json!({"error": error}));
    let limited = |limit, left| {
        let reply = brave_error(429, "RATE_LIMITED").header("X-RateLimit-Reset", "9, 86400");
        reply.header("X-RateLimit-Limit", limit).header("X-RateLimit-Remaining", left)
    };
    let listed = json!({"errors": [{"code": "SUBSCRIPTION_TOKEN_INVALID"}]});
    let silent = json!({"results": [], "unresponsive_engines": [["bing", "CAPTCHA"]]});
    let wiki = |code| Reply::json(200, json!({"error": {"code": code, "info": "Too long."}}));
    let cases: [(&str, Reply, ErrorKind, &str); _] = [
        ("brave", brave_error(422, "SUBSCRIPTION_TOKEN_INVALID"), Failed, "refused the key"),
        ("brave", Reply::json(422, listed), Failed, "refused the key"),
        ("brave", brave_error(422, "VALIDATION"), InvalidArguments, "Why."),
        ("brave", brave_error(429, "QUOTA_LIMITED"), Limit, "quota"),
        ("brave", limited("1, 2000", "0, 0"), Limit, "quota"),
        ("brave", limited("50, 0", "0, 0"), Limit, "in 9 seconds"),
        ("brave", Reply::ok("text/html", "<p>Sign in"), Failed, "without results"),
        ("tavily", tavily(400), InvalidArguments, "Bad [secret:"),
        ("tavily", tavily(401), Failed, "refused the key"),
        ("tavily", tavily(429).header("Retry-After", "60"), Limit, "in 60 seconds"),
        ("tavily", tavily(432), Limit, "quota"),
        ("tavily", tavily(433), Limit, "quota"),
        ("tavily", tavily(500), Failed, "Try again later"),
        ("serpapi", plain(401, "Invalid API key."), Failed, "refused the key"),
        ("serpapi", plain(429, "Your account has run out of searches."), Limit, "quota"),
        ("serpapi", plain(429, "Over the hourly throughput limit."), Limit, "too many searches"),
        ("serpapi", plain(200, &format!("No luck with {KEY}")), Failed, "No luck"),
        ("serpapi", Reply::new(200, "").framed(Framing::HangsUp), Failed, "no valid answer"),
        ("searxng", plain(400, "Invalid value for language"), InvalidArguments, "for language"),
        ("searxng", Reply::new(403, "<h1>Forbidden</h1>"), Failed, "search.formats"),
        ("searxng", Reply::new(429, "Too Many Requests"), Limit, "too many searches"),
        ("searxng", Reply::json(200, silent), Failed, "bing (CAPTCHA)"),
        ("wikipedia", wiki("cirrussearch-too-busy-error"), Limit, "Try again"),
        ("wikipedia", wiki("other"), Failed, "Too long."),
    ];
    for (name, reply, kind, says) in cases {
        let server = Server::always(reply);
        let outcome = searching(name, &server).call(Call::new("web_search", "a")).await;
        let error = outcome.error().expect(says);
        assert_eq!((error.kind(), server.count()), (kind, 1), "{name}: {error}");
        assert_has(error.message(), says);
        assert!(!format!("{error} {:?}", std::error::Error::source(error)).contains(KEY));
    }
}

#[test]
async fn a_short_rate_limit_is_waited_out_a_few_times() {
    let busy = brave_error(429, "RATE_LIMITED").header("X-RateLimit-Reset", "0, 86400");
    let server = Server::in_turn([busy.clone(), Reply::json(200, json!({"type": "search"})), busy]);
    let runtime = searching("brave", &server);
    runtime.ok("web_search", json!("a")).await;
    assert_eq!(server.count(), 2);
    runtime.fails(Limit, "web_search", json!("a")).await.because("too many searches");
    assert_eq!(server.count(), 6);
}

#[test]
async fn a_hosts_own_provider_reaches_its_server_without_a_rule() {
    struct Intranet(String);
    impl SearchProvider for Intranet {
        async fn search(&self, search: &SearchRequest<'_>) -> haft::Result<Vec<SearchResult>> {
            let request = Request::new(Method::Post, &self.0)?.with_body(search.query());
            let response = search.send(request.with_query("page", search.page())).await?;
            let titles = String::from_utf8_lossy(response.body()).into_owned();
            Ok(titles.lines().map(|title| SearchResult::new(title, response.url())).collect())
        }
    }

    let server = Server::always(Reply::new(200, "Leave\nExpenses"));
    let builder = || Runtime::builder().tool(WebSearch::new(Intranet(server.url("/"))));
    let found = search(&builder().mode(Mode::ReadOnly).build().unwrap(), json!("forms")).await;
    assert_eq!(
        found["results"][1],
        json!({"title": "Expenses", "url": server.url("/?page=1"), "snippet": ""})
    );
    builder()
        .deny(server.rule())
        .build()
        .unwrap()
        .fails(Denied, "web_search", json!("a"))
        .await
        .because("the deny rule `net(localhost:");
    assert_eq!((server.count(), &*server.last().body), (1, "forms"));
}

#[test]
async fn the_config_file_replaces_the_provider() {
    let server = Server::always(Reply::json(200, json!({"results": []})));
    let load = |keys: &str| {
        let folder = Folder::with(&[("haft.toml", &format!("[search]\n{keys}"))]);
        Config::load(folder.path("haft.toml"), &folder.root)
    };
    let config = load(&format!("provider = 'tavily'\nkey = '{KEY}'\nurl = '{}'", server.url("")));
    let builder =
        config.unwrap().apply(Runtime::builder().tool(WebSearch::searxng(server.url("/old"))));
    builder.build().unwrap().ok("web_search", json!("a")).await;
    assert_eq!(server.last().target, "/search");

    assert!(load("provider = 'wikipedia'").is_ok());
    for (keys, problem) in [
        ("provider = 'bravo'", "Did you mean `Brave`?"),
        ("provider = 'wikipedia'\nkey = 'k'", "takes no `key`"),
        ("provider = 'searxng'\nurl = '/search'", "no host"),
    ] {
        assert_has(load(keys).unwrap_err().message(), problem);
    }
}

#[test]
async fn answers_are_kept_and_a_strange_reply_is_no_empty_result() {
    let reply = json!({"results": [], "answers": ["42", {"answer": "43"}]});
    let server = Server::always(Reply::json(200, reply));
    let found =
        search(&searching("searxng", &server), json!({"query": "a", "safesearch": "strict"})).await;
    assert_has(found["notes"].to_string(), r#""Answer: 42","Answer: 43""#);
    assert_has(server.last().target, "safesearch=2");
    let error = searching("brave", &server).fails(Failed, "web_search", json!("a")).await;
    assert_has(error, "without results");
}
