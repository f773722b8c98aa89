//! Finding one place in a long page, in one call.

use haft::Runtime;
use serde_json::json;

use crate::{
    fixture::{Expect, assert_has},
    http_server::{Reply, Server},
    requests::reaching,
};

/// A manual of over 200,000 characters, laid out as Sphinx does.
fn manual() -> (Runtime, Server) {
    let mut page =
        String::from("<title>Types</title><nav><a href=/>Home</a></nav><main><h1>Types</h1>");
    for chapter in 0..20 {
        page += &format!("<section id=chapter-{chapter}><h2>Chäpter {chapter}</h2>");
        for method in 0..20 {
            let prose =
                "It returns a copy, and leaves the string as it was, like removeprefix. ".repeat(8);
            page += &format!(
                "<dl><dt id=str.m{chapter}x{method}>str.m{chapter}x{method}()<dd><p>{prose}</dl>"
            );
        }
        if chapter == 15 {
            page += "<dl><dt id=str.removeprefix>str.<b>removeprefix</b>(prefix)<a href=#str.removeprefix>¶</a>\
                     <dd><p>Drops the prefix if the string has it.</dl>";
        }
        page += "</section>";
    }
    page += "</main><footer id=licence>Free to copy.</footer>";
    let server = Server::always(Reply::ok("text/html", page));
    (reaching(&[&server]).build().unwrap(), server)
}

fn number_after(text: &str, label: &str) -> usize {
    let digits = text.split_once(label).unwrap().1.split(|c: char| !c.is_ascii_digit()).next();
    digits.unwrap().parse().unwrap()
}

#[test]
async fn a_redirect_can_name_the_place() {
    let (_, pages) = manual();
    let old = Server::always(Reply::redirect(301, &pages.url("/#str.removeprefix")));
    let runtime = reaching(&[&old, &pages]).build().unwrap();
    let text = runtime.ok("fetch", json!(old.url("/#gone"))).await;
    assert!(text.starts_with("str.**removeprefix**"), "{text:.200}");
}

#[test]
async fn a_fragment_starts_the_result_at_its_place() {
    let (runtime, server) = manual();
    let url = server.url("/#str.removeprefix");
    for format in ["markdown", "text"] {
        let text = runtime.ok("fetch", json!({"url": url, "format": format})).await;
        assert!(text.replace('*', "").starts_with("str.removeprefix(prefix)"), "{text}");
        assert!(text.len() < 5000 && number_after(&text, " of ") > 200_000, "{text}");

        let offset = number_after(&text, "offset=");
        let requests = server.count();
        let next = json!({"url": server.url("/"), "format": format, "offset": offset});
        assert_has(runtime.ok("fetch", next).await, &format!("[Characters {offset} to"));
        assert_eq!(server.count(), requests, "the fragment makes it no other page");
    }
    for (fragment, start) in
        [("ch%C3%A4pter-7", "## Chäpter 7"), (":~:text=drops%20the", "Drops the")]
    {
        let text = runtime.ok("fetch", json!(server.url(&format!("/#{fragment}")))).await;
        assert!(text.starts_with(start), "{text}");
    }
    assert!(runtime.ok("fetch", json!(server.url("/#licence"))).await.starts_with("Free to copy."));
    let absent = runtime.ok("fetch", json!(server.url("/#absent"))).await;
    assert!(absent.starts_with("# Types"));
    assert_has(absent, "The page has no #absent");
}

#[test]
async fn a_query_gives_the_sections_that_match_with_their_offsets() {
    let (runtime, server) = manual();
    let url = server.url("/");
    for query in ["removeprefix", "str.removeprefix", "how to drop a prefix"] {
        let text = runtime.ok("fetch", json!({"url": url, "query": query})).await;
        assert!(text.len() < 5000, "{text}");
        assert_has(text.lines().next().unwrap(), r#"under "Chäpter 15""#);
        assert_has(&text, "Drops the prefix if the string has it.");
        let there = json!({"url": url, "offset": number_after(&text, "[offset=")});
        assert!(runtime.ok("fetch", there).await.starts_with("str.**removeprefix**"));
    }
    let common = runtime.ok("fetch", json!({"url": url, "query": "returns a copy"})).await;
    assert!(common.len() < 5000);
    assert_has(common, "other sections");
    let none = runtime.ok("fetch", json!({"url": url, "query": "zebra"})).await;
    assert!(none.starts_with("No section matches \"zebra\"") && none.contains("Outline"), "{none}");
}

#[test]
async fn the_first_part_has_an_outline_whose_offsets_lead_to_the_headings() {
    let (runtime, server) = manual();
    let first = runtime.ok("fetch", json!(server.url("/"))).await;
    let there = json!({"url": server.url("/"), "offset": number_after(&first, "Chäpter 19 (")});
    let last = runtime.ok("fetch", there).await;
    assert!(last.starts_with("## Chäpter 19") && !last.contains("Outline"), "{last}");
}

#[test]
async fn a_text_file_has_places_too() {
    let server =
        Server::always(Reply::ok("text/plain", "# Tool\n\n## Getting started\n\nRun it.\n"));
    let runtime = reaching(&[&server]).build().unwrap();
    for (path, start) in [("/README.md#getting-started", "## Getting"), ("/a.py#L5-L6", "Run it.")]
    {
        assert!(runtime.ok("fetch", json!(server.url(path))).await.starts_with(start));
    }
}
