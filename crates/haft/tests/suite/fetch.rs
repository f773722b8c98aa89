//! `fetch`, against servers of our own on loopback.

use std::{
    sync::{Arc, Barrier},
    time::Duration,
};

use haft::{Call, ErrorKind::*, Runtime, policy::Rules};
use serde_json::{Value, json};

use crate::{
    fixture::{Expect, assert_has},
    http_server::{Framing, Reply, Server},
    requests::{limits, reaching},
};

fn serving(reply: Reply) -> (Runtime, Server) {
    let server = Server::always(reply);
    (reaching(&[&server]).build().unwrap(), server)
}

/// Follows the announced offsets to the end, and gives the parts without their notes.
async fn read_on(runtime: &Runtime, mut arguments: Value) -> Vec<String> {
    let mut parts = Vec::new();
    loop {
        let text = runtime.ok("fetch", arguments.clone()).await;
        let (part, note) = text.rsplit_once("[Characters ").unwrap();
        let range: Vec<usize> = note.split(' ').filter_map(|word| word.parse().ok()).collect();
        parts.push(part.chars().take(range[1] - range[0]).collect());
        let Some((_, next)) = note.split_once("offset=") else { return parts };
        arguments["offset"] = next.trim_end_matches(['.', ']']).into();
    }
}

#[test]
async fn the_declared_encoding_is_used() {
    for reply in [
        Reply::ok("text/plain; charset=windows-1251", *b"\xE4\xE0"),
        Reply::ok("text/html", *b"<meta charset=windows-1251><p>\xE4\xE0"),
    ] {
        let (runtime, server) = serving(reply);
        assert_eq!(runtime.ok("fetch", json!(server.url("/"))).await.trim(), "да");
    }
}

pub fn pdf(pages: impl IntoIterator<Item: std::fmt::Display>) -> String {
    let pages = Vec::from_iter(pages);
    let kids =
        Vec::from_iter((0..pages.len()).map(|page| format!("{} 0 R", 4 + 2 * page))).join(" ");
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 612 792] >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".to_owned(),
    ];
    for text in pages {
        let stream = format!("BT /F 12 Tf 72 700 Td ({text}) Tj ET");
        let next = objects.len() + 2;
        let fonts = "/Resources << /Font << /F 3 0 R >> >>";
        objects.push(format!("<< /Type /Page /Parent 2 0 R {fonts} /Contents {next} 0 R >>"));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let size = objects.len() + 1;
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "0000000000 65535 f \n".to_owned();
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let trailer =
        format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
    format!("{file}xref\n0 {size}\n{table}{trailer}")
}

#[test]
async fn a_chunked_pdf_gives_its_text_in_pages() {
    let file = pdf(["Opening words", "Closing words"]);
    let (runtime, server) = serving(Reply::ok("application/pdf", &*file).framed(Framing::Chunks));
    let text = runtime.ok("fetch", json!(server.url("/"))).await.to_lowercase();
    let places = ["opening words", "page 2", "closing words"].map(|part| text.find(part));
    assert!(places[0].is_some() && places.is_sorted(), "{text}");

    let (runtime, server) = serving(Reply::ok("application/pdf", &file[..100]));
    assert_has(runtime.fails(Failed, "fetch", json!(server.url("/"))).await, "PDF");
}

#[test]
async fn a_long_page_is_read_to_its_end_from_one_download() {
    let filler =
        "<p>Ünïcode prose that goes on, and on, without getting to the point.</p>".repeat(4200);
    let page = format!("<title>Long</title><main>{filler}<p>The answer is 42.</p></main>");
    let (runtime, server) = serving(Reply::ok("text/html", page));
    let first = runtime.call(Call::new("fetch", server.url("/"))).await;
    let data = first.data().unwrap();
    let content = data["content"].as_str().unwrap();
    assert_eq!((&data["status"], &data["title"]), (&json!(200), &json!("Long")));
    assert_has(first.text(), &format!("of {}.", content.chars().count()));
    assert_has(first.text(), "offset=20000");

    let rest = read_on(&runtime, json!({"url": server.url("/"), "offset": 20000})).await.concat();
    assert_eq!(rest, String::from_iter(content.chars().skip(20000)));
    assert_has(rest, "The answer is 42.");
    let beyond = json!({"url": server.url("/"), "offset": 1_000_000});
    assert_has(runtime.fails(InvalidArguments, "fetch", beyond).await, "past the end");
    assert_eq!(server.count(), 1);
}

#[test]
async fn paging_loses_nothing_to_the_limits_on_a_result() {
    for content in ["ab\n".repeat(5000), "語".repeat(40_000)] {
        let (runtime, server) = serving(Reply::ok("text/plain", &*content));
        let parts = read_on(&runtime, json!({"url": server.url("/"), "max_chars": 100_000})).await;
        assert_eq!((parts.len(), parts.concat()), (3, content));
    }
}

#[test]
async fn the_cache_serves_only_later_pages_to_the_same_caller_while_it_may() {
    let page = Server::always(Reply::ok("text/plain", "0123456789"));
    let door = Server::always(Reply::redirect(301, &page.url("/")));
    let from = |offset| json!({"url": door.url("/"), "offset": offset, "max_chars": 4});
    let runtime = reaching(&[&door, &page]).build().unwrap();
    for (caller, offset, downloads) in [("a", 0, 1), ("a", 4, 1), ("b", 4, 2), ("a", 0, 3)] {
        assert!(runtime.call(Call::new("fetch", from(offset)).with_caller(caller)).await.is_ok());
        assert_eq!(page.count(), downloads, "{caller} from {offset}");
    }
    runtime.ok("fetch", from(0)).await;
    runtime.set_rules(Rules::default().allow(door.rule()).deny(page.rule())).unwrap();
    runtime.fails(Denied, "fetch", from(4)).await.because("the deny rule `net(localhost:");

    let brief = limits(|limits| limits.page_cache_time = Duration::ZERO);
    for limits in [brief, limits(|limits| limits.page_cache_bytes = 9)] {
        let runtime = reaching(&[&door, &page]).limits(limits);
        let before = page.count();
        assert_eq!(read_on(&runtime.build().unwrap(), from(4)).await, ["4567", "89"]);
        assert_eq!(page.count(), before + 2);
    }
}

#[test]
async fn a_reference_page_keeps_its_lists_and_code_with_absolute_links() {
    let page = r#"<title>Client</title><nav><a href="/">Home</a><a href="/blog">Blog</a></nav>
        <main><h1>Client</h1><ul><li><a href="get.html">get</a></li><li><a href="/api/put">put</a></li></ul>
        <pre><code>let client = Client::new();
client.get("a");</code></pre><script>track()</script></main><footer>All rights reserved</footer>"#;
    let (runtime, server) = serving(Reply::ok("text/html", page));
    let url = server.url("/api/client.html#top");
    let text = runtime.ok("fetch", json!(url)).await;
    assert_has(&text, &format!("[get]({})", server.url("/api/get.html")));
    assert_has(&text, &format!("[put]({})", server.url("/api/put")));
    assert_has(&text, "let client = Client::new();\nclient.get(\"a\");");
    assert!(
        !["Blog", "track()", "reserved", "Redirected"].iter().any(|part| text.contains(part)),
        "{text}"
    );

    assert_has(runtime.ok("fetch", json!({"url": url, "fullPage": true})).await, "Blog");
    assert!(!runtime.ok("fetch", json!({"url": url, "format": "text"})).await.contains("]("));
    assert_eq!(runtime.ok("fetch", json!({"url": url, "format": "raw"})).await, page);
    assert_eq!(runtime.ok("fetch", json!({"input": format!("<{url}>"), "raw": true})).await, page);
}

#[test]
async fn the_host_can_set_the_length_of_a_page_and_mask_a_secret_in_it() {
    let server = Server::always(Reply::ok("text/plain", "key hunter2-hunter2 ".repeat(4)));
    let builder = reaching(&[&server]).secret("K", "hunter2-hunter2");
    let runtime = builder.limits(limits(|limits| limits.page_chars = 6)).build().unwrap();
    let parts = read_on(&runtime, json!({"url": server.url("/")})).await;
    assert_eq!((parts.len(), parts.concat()), (10, "key [secret:K] ".repeat(4)));
}

#[test]
async fn a_failure_says_what_the_server_did() {
    let missing =
        Reply::new(404, "<h1>No such <b>crate</b></h1>").header("Content-Type", "text/html");
    for (reply, says) in [
        (missing, "404 Not Found. Check the URL.\nNo such crate"),
        (Reply::new(429, "").header("Retry-After", "30"), "Retry-After: 30"),
        (Reply::ok("image/png", *b"\x89PNG\r\n\x1a\n\0\0"), "not text"),
        (Reply::new(200, "").framed(Framing::HangsUp), "no valid answer"),
    ] {
        let (runtime, server) = serving(reply);
        assert_has(runtime.fails(Failed, "fetch", json!(server.url("/"))).await, says);
    }
}

#[test]
async fn other_calls_are_answered_while_a_fetch_waits() {
    let both = Arc::new(Barrier::new(2));
    let server = Server::start(move |seen| {
        both.wait();
        Reply::ok("text/plain", &*seen.target)
    });
    let runtime = reaching(&[&server]).build().unwrap();
    let fetch = |path| runtime.ok("fetch", json!(server.url(path)));
    assert_eq!(tokio::join!(fetch("/a"), fetch("/b")), ("/a".into(), "/b".into()));
}

#[test]
async fn takes_the_arguments_of_other_agents() {
    let (runtime, server) = serving(Reply::ok("text/html", *b"<p>a"));
    let arguments = json!({"url": server.url("/"), "format": "html", "prompt": "Sum it up."});
    assert_has(runtime.ok("fetch", arguments).await, "<p>a");
}
