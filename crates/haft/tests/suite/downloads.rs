//! Getting through ordinary sites, forms, and keeping what they send.

use haft::{Call, ErrorKind::*, policy::Answer, tools};
use serde_json::json;

use crate::{
    fixture::{Expect, Folder, assert_has},
    http_server::{Reply, Server},
    requests::{limits, reaching, reviewed},
};

#[test]
async fn cookies_last_for_one_chain_of_redirects_and_keep_to_their_site() {
    let other = Server::at("127.0.0.2", |seen| {
        Reply::ok("text/plain", format!("{:?}", seen.header("cookie")))
    });
    let away = format!("http://127.0.0.2:{}/", other.port);
    let site = Server::start(move |seen| match (&*seen.target, seen.header("cookie")) {
        ("/away", _) => Reply::redirect(302, &away).header("Set-Cookie", "seen=1"),
        (_, Some(cookies)) if cookies.contains("seen=1") => Reply::ok("text/plain", cookies),
        _ => Reply::redirect(302, "/")
            .header("Set-Cookie", "seen=1; Path=/; HttpOnly")
            .header("Set-Cookie", "old=1; Max-Age=0")
            .header("Set-Cookie", "admin=1; Path=/admin"),
    });
    let runtime =
        reaching(&[&site]).allow(format!("net(127.0.0.2:{})", other.port)).build().unwrap();
    for calls in [1, 2] {
        assert_eq!(runtime.ok("fetch", json!(site.url("/"))).await, "seen=1");
        assert_eq!(site.count(), 2 * calls);
    }
    let own = json!({"url": site.url("/"), "headers": {"Cookie": "me=a; seen=0"}});
    assert_has(runtime.ok("http", own).await, "\nme=a; seen=1");
    assert!(runtime.ok("fetch", json!(site.url("/away"))).await.starts_with("None"));
}

#[test]
async fn sloppy_headers_and_every_usual_coding_are_read() {
    let plain = || Reply::ok("text/plain", "packed words");
    let packed =
        |coding, body: &[u8]| Reply::ok("text/plain", body).header("Content-Encoding", coding);
    let skipped = b"\x50\x2a\x4d\x18\x02\0\0\0ab";
    let frames =
        [&b"(\xb5/\xfd \x079\0\0packed "[..], skipped, b"(\xb5/\xfd \x05)\0\0words"].concat();
    for reply in [
        plain().header("Content-Security-Policy", "default-src\r\n 'self';\r\n\timg-src *"),
        plain().header("X-Spaced ", "1").header("Not a name", "1"),
        (0..150).fold(plain(), |reply, n| reply.header("Link", &format!("</{n}>"))),
        packed("br", b"\x8b\x05\x80packed words\x03"),
        packed("identity, BR", b"\x8b\x05\x80packed words\x03"),
        packed("zstd", &frames),
    ] {
        let server = Server::always(reply);
        let runtime = reaching(&[&server]).build().unwrap();
        assert_eq!(runtime.ok("fetch", json!(server.url("/"))).await, "packed words");
        assert_eq!(server.last().header("accept-encoding"), Some("gzip, br, zstd"));
    }

    // Zeros: 16 MiB in Brotli, and 128 KiB in each frame of Zstandard.
    let brotli =
        b"\xcf\xff\xff\x7f\xf8'\0\xe2\xb1@ \xf7\xfe\x9f\xff\xff\xff\xf0O\0\xc4a\x01\x80\xee\xfd?";
    let zstd = b"(\xb5/\xfd\xa0\0\0\x02\0\x03\0\x10\0".repeat(50);
    for bomb in [packed("br", brotli), packed("zstd", &zstd)] {
        let server = Server::always(bomb);
        let runtime = reaching(&[&server]).limits(limits(|it| it.response_bytes = 1 << 20));
        runtime
            .build()
            .unwrap()
            .fails(Limit, "fetch", json!(server.url("/")))
            .await
            .because("1 MiB");
    }
}

#[test]
async fn the_user_agent_is_the_hosts_unless_the_call_has_one() {
    let server = Server::always(Reply::new(204, ""));
    let folder = Folder::with(&[("haft.toml", "user_agent = 'Mozilla/5.0 (ours)'")]);
    let config = haft::Config::load(folder.path("haft.toml"), &folder.root).unwrap();
    let runtime = config.apply(reaching(&[&server])).build().unwrap();
    runtime.ok("fetch", json!(server.url("/"))).await;
    assert_eq!(server.last().header("user-agent"), Some("Mozilla/5.0 (ours)"));
    runtime.ok("http", json!({"url": server.url("/"), "headers": {"User-Agent": "mine"}})).await;
    assert_eq!(server.last().header("user-agent"), Some("mine"));
    assert_has(reaching(&[]).user_agent("a\r\nX: 1").build().unwrap_err().message(), "line break");
}

#[test]
async fn a_form_is_sent_as_a_form() {
    const FORM: &str = "application/x-www-form-urlencoded";
    let server = Server::always(Reply::new(204, ""));
    let runtime = reaching(&[&server]).build().unwrap();
    let post = async |mut arguments: serde_json::Value| {
        arguments["url"] = server.url("/").into();
        arguments["method"] = "POST".into();
        runtime.ok("http", arguments).await;
        let last = server.last();
        (last.header("content-type").unwrap().to_owned(), last.body)
    };
    runtime.ok("http", json!({"url": server.url("/"), "form": {"a": 1}})).await;
    assert_eq!(server.last().method, "POST");
    let fields = json!({"a": "x&y z", "b": [1, 2], "c": {"d": true}, "e": null});
    let encoded = "a=x%26y+z&b=1&b=2&c%5Bd%5D=true";
    let declared = json!({"Content-Type": FORM});
    for arguments in [
        json!({"form": fields}),
        json!({"form": encoded}),
        json!({"body": encoded}),
        json!({"body": fields, "headers": declared}),
        json!({"body": fields.to_string(), "headers": declared}),
    ] {
        assert_eq!(post(arguments).await, (FORM.into(), encoded.into()));
    }
    assert!(post(json!({"body": "x = 1"})).await.0.starts_with("text/plain"));

    let multipart = json!({"Content-Type": "multipart/form-data"});
    let (kind, body) = post(json!({"body": {"a\"": "1\r\n2"}, "headers": multipart})).await;
    let mark = kind.strip_prefix("multipart/form-data; boundary=").unwrap();
    let part = "Content-Disposition: form-data; name=\"a%22\"\r\n\r\n1\r\n2";
    assert_eq!(body, format!("--{mark}\r\n{part}\r\n--{mark}--\r\n"));
}

#[test]
async fn a_download_is_a_write_like_any_other() {
    let bytes: Vec<u8> = (0..=255).cycle().take(5000).collect();
    let server = Server::start({
        let bytes = bytes.clone();
        move |seen| match &*seen.target {
            "/gone" => Reply::new(404, "no"),
            _ => Reply::ok("application/zip", &*bytes),
        }
    });
    let folder = Folder::with(&[("old.zip", "old"), ("dir/x", "")]);
    let builder =
        folder.journaled().tools(tools::web()).allow(server.rule()).deny("write(locked/**)");
    // The limits on what a model reads and writes are not those of a download.
    let small = limits(|it| (it.response_bytes, it.write_bytes) = (1000, 1000));
    let runtime = builder.limits(small).build().unwrap();
    for tool in ["fetch", "http"] {
        let to = |path| json!({"url": server.url("/"), "save_to": path});
        assert_has(runtime.ok(tool, to("new/a.zip")).await, "of application/zip as new/a.zip");
        assert_eq!(folder.bytes("new/a.zip"), bytes);
        runtime.ok("undo", json!({})).await;
        assert_has(runtime.ok(tool, to("old.zip")).await, "in place of old.zip");
        runtime.ok("undo", json!({})).await;
        assert_eq!((folder.text("old.zip"), folder.has("new")), ("old".into(), false));

        let requests = server.count();
        runtime.fails(Denied, tool, to("locked/a")).await.because("write(locked/**)");
        runtime.fails(InvalidArguments, tool, to("dir")).await.because("folder");
        assert_eq!(server.count(), requests, "nothing is sent for a file that cannot be written");
        let gone = json!({"url": server.url("/gone"), "save_to": "old.zip"});
        runtime.fails(Failed, tool, gone).await.because("404");
        assert_eq!(folder.text("old.zip"), "old");
    }
}

#[test]
async fn a_reviewer_sees_which_file_a_download_replaces() {
    let server = Server::always(Reply::ok("text/plain", "new"));
    let folder = Folder::with(&[("a.txt", "old")]);
    let (runtime, asks) = reviewed(folder.builder().tool(tools::fetch), &[Answer::Approve]);
    runtime.ok("fetch", json!({"url": server.url("/"), "save_to": "a.txt"})).await;
    assert_has(asks.lock().unwrap()[0].preview(), "The reply replaces a.txt.");
    assert_eq!(folder.text("a.txt"), "new");
}

#[test]
async fn a_large_reply_is_saved_as_it_came() {
    let items: Vec<_> = (0..9000).map(|id| json!({"id": id})).collect();
    let body = serde_json::to_string_pretty(&items).unwrap();
    let server = Server::start({
        let body = body.clone();
        move |seen| Reply::new(if seen.target == "/bad" { 400 } else { 200 }, &*body)
    });
    let runtime = reaching(&[&server]).tools(tools::data()).tool(tools::read).build().unwrap();
    for (tool, path) in [("http", "/"), ("http", "/bad"), ("fetch", "/")] {
        let outcome = runtime.call(Call::new(tool, server.url(path))).await;
        assert_eq!(outcome.text().starts_with("HTTP "), tool == "http");
        let saved = outcome.text().split_once("All of it is in ").unwrap().1;
        let saved = saved.split([':', ',']).next().unwrap();
        let last = json!({"file": saved, "path": "$[-1].id"});
        assert_has(runtime.ok("json", last).await, "8999");
        assert!(
            runtime.ok("read", json!({"path": saved, "limit": 2})).await.starts_with("[\n  {\n")
        );
    }
}
