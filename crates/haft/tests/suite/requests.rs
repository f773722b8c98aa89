//! The guarded client: what the policy decides, and what goes over the wire. Every server here is
//! our own, on loopback, and any other host is only ever explained.

use std::{
    io::Write,
    sync::{Arc, Mutex},
    time::Duration,
};

use flate2::{Compression, write};
use haft::{
    Builder, Call, Cx, Effects,
    ErrorKind::*,
    Limits, Runtime, Spec,
    net::{Method, Request},
    policy::{Answer, Ask, Mode, Rules, Topic, Verdict},
    tools,
};
use serde_json::json;

use crate::{
    fixture::{Expect, assert_has, assert_outcome},
    http_server::{Framing, Reply, Server},
};

/// `fetch` and `http`, allowed to reach `servers`.
pub fn reaching(servers: &[&Server]) -> Builder {
    let builder = Runtime::builder().tool(tools::fetch).tool(tools::http);
    servers.iter().fold(builder, |builder, server| builder.allow(server.rule()))
}

/// Adds a reviewer who gives `answers` in turn, and keeps what was asked.
pub fn reviewed(builder: Builder, answers: &[Answer]) -> (Runtime, Arc<Mutex<Vec<Ask>>>) {
    let asks = Arc::<Mutex<Vec<Ask>>>::default();
    let answers = answers.to_vec();
    let kept = asks.clone();
    let builder = builder.approver(move |ask| {
        let mut asks = kept.lock().unwrap();
        asks.push(ask);
        std::future::ready(answers.get(asks.len() - 1).cloned().unwrap_or(Answer::Unanswered))
    });
    (builder.build().unwrap(), asks)
}

pub fn limits(change: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    change(&mut limits);
    limits
}

/// The verdict on a request, and the reasons for it. Nothing is sent.
async fn explain(rules: Rules, method: &str, url: &str) -> (Verdict, String) {
    let runtime = reaching(&[]).rules(rules).build().unwrap();
    let call = Call::new("http", json!({"method": method, "url": url}));
    let explanation = runtime.explain(call).await.unwrap();
    (explanation.decision, explanation.reasons.concat())
}

#[test]
async fn each_mode_has_its_defaults() {
    use Verdict::*;
    for (method, url, verdicts, reason) in [
        ("GET", "https://a.example", [Ask, Ask, Ask, Allow], "the default for the web"),
        ("HEAD", "http://203.0.113.1", [Ask, Ask, Ask, Allow], "the default for the web"),
        ("POST", "https://a.example", [Deny, Ask, Ask, Allow], "could change something"),
        ("GET", "http://10.0.0.1", [Deny, Ask, Ask, Allow], "not a public address"),
        ("GET", "localhost:8080", [Deny, Ask, Ask, Allow], "not a public address"),
        ("GET", "http://169.254.1.1", [Deny, Deny, Deny, Allow], "link-local"),
    ] {
        let modes = [Mode::ReadOnly, Mode::Ask, Mode::Workspace, Mode::Unrestricted];
        for (mode, expected) in modes.into_iter().zip(verdicts) {
            let (verdict, reasons) = explain(Rules::new(mode), method, url).await;
            assert_eq!(verdict, expected, "{url} in {mode}");
            assert_has(reasons, if expected == Allow { "unrestricted mode" } else { reason });
        }
    }
}

#[test]
async fn a_wildcard_opens_only_the_public_web_in_any_spelling() {
    use Verdict::*;
    let reading = Rules::default().allow("net(GET *)").deny("net(*.bad.example)");
    let open = Rules::default().with_default(Topic::Net, Allow).deny("net(203.0.113.9)");
    for (rules, method, url, expected, reason) in [
        (&reading, "GET", "https://a.example/x", Allow, "`net(GET *)`"),
        (&reading, "HEAD", "https://a.example/x", Allow, "`net(GET *)`"),
        (&reading, "DELETE", "https://a.example/x", Ask, "could change something"),
        (&reading, "GET", "https://WWW.Bad.Example./", Deny, "`net(*.bad.example)`"),
        (&reading, "GET", "https://a.example@www.bad.example/", Deny, "`net(*.bad.example)`"),
        (&reading, "GET", "http://2130706433/", Ask, "not a public address"),
        (&reading, "GET", "http://0x7f.1/", Ask, "not a public address"),
        (&reading, "GET", "http://[::ffff:10.0.0.1]/", Ask, "not a public address"),
        (&reading, "GET", "http://0251.0376.1.1/", Deny, "link-local"),
        (&open, "POST", "https://a.example/", Allow, "the policy's default"),
        (&open, "GET", "http://0xcb007109/", Deny, "`net(203.0.113.9)`"),
        (&open, "GET", "http://192.168.0.1/", Ask, "not a public address"),
    ] {
        let (verdict, reasons) = explain(rules.clone(), method, url).await;
        assert_eq!(verdict, expected, "{method} {url}");
        assert_has(reasons, reason);
    }
}

#[test]
async fn a_refusal_names_the_rule_that_then_works() {
    let server = Server::always(Reply::ok("text/plain", "hello"));
    let closed = reaching(&[]).allow("net(*)").build().unwrap();
    let rule = format!("net(GET localhost:{})", server.port);
    assert_has(closed.fails(ApprovalRequired, "fetch", json!(server.url("/"))).await, &rule);
    assert_eq!(server.count(), 0);

    let open = reaching(&[]).allow(rule).build().unwrap();
    for host in ["localhost", "127.0.0.1", "2130706433", "LOCALHOST."] {
        assert_eq!(open.ok("fetch", json!(format!("{host}:{}", server.port))).await, "hello");
    }
    open.fails(ApprovalRequired, "http", json!({"url": server.url("/"), "method": "PUT"}))
        .await
        .because("Sending PUT to");
}

#[test]
async fn a_name_is_decided_again_by_where_it_leads() {
    let server = Server::always(Reply::ok("text/plain", "hello"));
    let url = json!(format!("http://app.localhost:{}/", server.port));
    let builder = || reaching(&[]).allow("net(GET *)");
    let message = builder().build().unwrap().fails(ApprovalRequired, "fetch", url.clone()).await;
    assert_has(message, "(where app.localhost leads)");
    builder()
        .deny(server.rule())
        .build()
        .unwrap()
        .fails(Denied, "fetch", url.clone())
        .await
        .because(&format!("the deny rule `{}`", server.rule()));
    assert_eq!(server.count(), 0);

    let (runtime, asks) = reviewed(builder(), &[Answer::Approve]);
    assert_eq!(runtime.ok("fetch", url).await, "hello");
    assert_eq!(asks.lock().unwrap()[0].reasons().len(), 1);
    assert_eq!(server.last().header("host").unwrap(), format!("app.localhost:{}", server.port));
}

#[test]
async fn a_redirect_is_decided_before_it_is_followed() {
    let second = Server::always(Reply::ok("text/plain", "there"));
    let first = Server::always(Reply::redirect(302, &second.url("/b")));
    let url = json!(first.url("/a"));
    let runtime = reaching(&[&first]).build().unwrap();
    assert_has(runtime.fails(ApprovalRequired, "fetch", url.clone()).await, &second.url("/b"));
    let (runtime, asks) = reviewed(reaching(&[&first]), &[Answer::refuse(""), Answer::Approve]);
    runtime.fails(Denied, "fetch", url.clone()).await.because("The user refused this call");
    assert_eq!(second.count(), 0);

    let text = runtime.ok("fetch", url).await;
    assert_eq!(text, format!("there\n[Redirected to {}]", second.url("/b")));
    assert_has(asks.lock().unwrap()[1].preview(), &format!("GET {}", second.url("/b")));
    assert_eq!((first.count(), second.count()), (3, 1));
}

#[test]
async fn a_post_is_not_repeated_whatever_becomes_of_its_redirect() {
    let second = Server::always(Reply::new(200, "receipt"));
    let first = Server::always(Reply::redirect(303, &second.url("/")));
    let order = |body| json!({"url": first.url("/"), "method": "POST", "body": body});
    let (runtime, _) = reviewed(reaching(&[&first]), &[Answer::edit(order("two"))]);
    assert_has(runtime.fails(Denied, "http", order("one")).await, "POST itself was delivered");
    assert_eq!((first.count(), second.count()), (1, 0));
}

#[test]
async fn a_redirect_keeps_or_drops_the_method_and_body_by_its_status() {
    let server = Server::start(|seen| match seen.target[1..].parse() {
        Ok(status) => Reply::redirect(status, "end"),
        Err(_) => Reply::new(200, ""),
    });
    let runtime = reaching(&[&server]).build().unwrap();
    for (status, method, then, body) in [
        (301, "POST", "GET", ""),
        (302, "PUT", "PUT", "x"),
        (303, "DELETE", "GET", ""),
        (307, "POST", "POST", "x"),
        (308, "PATCH", "PATCH", "x"),
    ] {
        let url = server.url(&format!("/{status}"));
        runtime.ok("http", json!({"url": url, "method": method, "body": "x"})).await;
        let last = server.last();
        assert_eq!((&*last.method, &*last.target, &*last.body), (then, "/end", body));
        assert_eq!(last.header("content-type").is_some(), !body.is_empty());
    }
}

#[test]
async fn credentials_stay_with_their_origin() {
    let other = Server::always(Reply::new(200, ""));
    let away = other.url("/");
    let home = Server::start(move |seen| {
        Reply::redirect(307, if seen.target == "/" { "/next" } else { &away })
    });
    let url = format!("http://ann:p%40ss@127.0.0.1:{}/", home.port);
    let headers = json!({"Cookie": "a=1", "X-Tenant": "t", "Accept": "text/csv"});
    let runtime = reaching(&[&home, &other]).build().unwrap();
    assert_has(runtime.ok("http", json!({"url": url, "headers": headers})).await, "were not sent");

    let names = ["authorization", "cookie", "x-tenant", "accept"];
    let kept = home.last();
    let left = other.last();
    let all = [Some("Basic YW5uOnBAc3M="), Some("a=1"), Some("t"), Some("text/csv")];
    assert_eq!((&*kept.target, names.map(|name| kept.header(name))), ("/next", all));
    assert_eq!(names.map(|name| left.header(name)), [None, None, None, Some("text/csv")]);
}

#[test]
async fn redirects_end_and_stay_on_the_web() {
    let server = Server::start(|seen| match &*seen.target {
        "/file" => Reply::redirect(302, "file:///nowhere"),
        _ => Reply::redirect(302, "/loop"),
    });
    let runtime = reaching(&[&server]).limits(limits(|l| l.redirects = 3)).build().unwrap();
    assert_has(runtime.fails(Limit, "fetch", json!(server.url("/loop"))).await, "3 redirects");
    assert_eq!(server.count(), 4);
    assert_has(
        runtime.fails(Failed, "fetch", json!(server.url("/file"))).await,
        "cannot be followed",
    );
}

fn packed(coding: &str, bytes: &[u8]) -> Reply {
    let mut packed = Vec::new();
    let mut encoder: Box<dyn Write> = match coding {
        "gzip" => Box::new(write::GzEncoder::new(&mut packed, Compression::fast())),
        "deflate" => Box::new(write::ZlibEncoder::new(&mut packed, Compression::fast())),
        _ => Box::new(write::DeflateEncoder::new(&mut packed, Compression::fast())),
    };
    encoder.write_all(bytes).unwrap();
    drop(encoder);
    Reply::ok("text/plain", packed).header("Content-Encoding", coding)
}

#[test]
async fn the_size_limit_holds_after_decompression() {
    let fits = vec![b'a'; 20_000];
    let bomb = vec![b'a'; 1 << 20];
    let plain = |body: &[u8]| Reply::ok("text/plain", body);
    let too_large = Some((Limit, "over the limit of 19.5 KiB"));
    for (reply, expected) in [
        (plain(&fits), None),
        (packed("gzip", &fits), None),
        (packed("deflate", &fits), None),
        (packed("DEFLATE", &fits), None),
        (plain(&bomb), too_large),
        (plain(&bomb).framed(Framing::Stalls), too_large),
        (packed("gzip", &bomb), too_large),
        (packed("deflate", &bomb), too_large),
        (plain(&fits).header("Content-Encoding", "gzip"), Some((Failed, "body is broken"))),
        (plain(&fits).header("Content-Encoding", "br"), Some((Failed, "body is broken"))),
        (plain(&fits).framed(Framing::BreaksOff), Some((Failed, "the body broke off"))),
    ] {
        let server = Server::always(reply);
        let runtime = reaching(&[&server]).limits(limits(|l| l.response_bytes = fits.len()));
        let outcome = runtime.build().unwrap().call(Call::new("fetch", server.url("/"))).await;
        assert_outcome(&outcome, expected);
        assert_eq!(outcome.text().as_bytes() == fits, expected.is_none());
    }
}

#[test]
async fn a_server_that_stalls_runs_out_of_time() {
    let server = Server::always(Reply::new(200, "so far").framed(Framing::Stalls));
    let limits = limits(|limits| limits.request_timeout = Duration::from_millis(50));
    let runtime = reaching(&[&server]).limits(limits).build().unwrap();
    assert_has(runtime.fails(Timeout, "fetch", json!(server.url("/"))).await, "50ms");
    let post = json!({"url": server.url("/"), "method": "POST"});
    assert_has(runtime.fails(Timeout, "http", post).await, "may have had its effect");
}

#[test]
async fn connections_are_reused_by_one_caller_and_only_reads_are_tried_again() {
    let ok = Reply::new(200, "ok");
    let gone = Reply::new(200, "").framed(Framing::HangsUp);
    let server = Server::in_turn([ok.clone(), ok.clone(), gone.clone(), ok, gone]);
    let runtime = reaching(&[&server]).build().unwrap();
    let url = server.url("/");
    runtime.ok("fetch", json!(url)).await;
    assert!(runtime.call(Call::new("fetch", url.clone()).with_caller("other")).await.is_ok());
    runtime.ok("fetch", json!(url)).await;
    let message = runtime.fails(Failed, "http", json!({"url": url, "method": "POST"})).await;
    assert_has(message, "may have had its effect");
    assert_eq!(Vec::from_iter(server.seen().iter().map(|seen| seen.connection)), [0, 1, 0, 2, 2]);
}

#[test]
async fn in_a_batch_reads_of_a_host_run_together_and_a_write_waits_for_them() {
    let both = std::sync::Barrier::new(2);
    let answered = Mutex::new(0);
    let server = Server::start(move |seen| {
        if seen.target == "/together" {
            both.wait();
        }
        let mut answered = answered.lock().unwrap();
        *answered += 1;
        Reply::new(200, format!("number {answered}"))
    });
    let calls = [("GET", "/together"), ("GET", "/together"), ("PUT", "/"), ("GET", "/")];
    let calls = calls.map(|(method, path)| {
        Call::new("http", json!({"method": method, "url": server.url(path)}))
    });
    let outcomes = reaching(&[&server]).build().unwrap().batch(calls).await;
    assert_has(outcomes[2].text(), "number 3");
    assert_has(outcomes[3].text(), "number 4");
}

#[test]
async fn a_hosts_tool_can_send_only_what_it_declared_or_is_granted() {
    struct Lookup(Effects, Request);
    impl haft::Tool for Lookup {
        type Args = serde_json::Value;

        fn spec(&self) -> Spec {
            Spec::from_schema("lookup", "Looks something up.", json!({}))
        }

        fn effects(&self, _: &Self::Args) -> haft::Result<Effects> {
            Ok(self.0.clone())
        }

        async fn run(&self, _: Self::Args, cx: &Cx) -> haft::Result<haft::Output> {
            let response = cx.send(self.1.clone()).await?;
            Ok(format!("{} {:?}", response.status(), response.header("X-Cost")).into())
        }
    }

    let server = Server::always(Reply::new(404, "").header("x-cost", "3"));
    let request =
        |method| Request::new(method, &server.url("/")).unwrap().with_query("q", "a&b=c #d");
    let declared = |method| Effects::none().send(&request(method));
    let undeclared = Some((Denied, "not among its effects"));
    for (effects, servers, expected) in [
        (declared(Method::Get), &[&server][..], None),
        (Effects::unknown(), &[&server], None),
        (Effects::unknown(), &[], Some((ApprovalRequired, "not a public address"))),
        (declared(Method::Post), &[&server], undeclared),
        (Effects::none(), &[&server], undeclared),
    ] {
        let runtime =
            reaching(servers).tool(Lookup(effects, request(Method::Get))).build().unwrap();
        let outcome = runtime.call(Call::new("lookup", json!({}))).await;
        assert_outcome(&outcome, expected);
        assert_eq!(outcome.text() == r#"404 Some("3")"#, expected.is_none());
    }
    assert_eq!((server.count(), &*server.last().target), (2, "/?q=a%26b%3Dc+%23d"));
}
