//! PDFs and office files read the same from a disk, the web and an imported tool.

use base64::{Engine, prelude::BASE64_STANDARD};
use haft::{Call, ErrorKind::*, Runtime};
use serde_json::json;

use crate::{
    fetch::pdf,
    fixture::{Expect, Folder, assert_has},
    http_server::{Reply, Server},
    mcp_local::{import, server},
    mcp_script::Script,
    requests::{limits, reaching},
};

/// A file that LibreOffice saved.
fn fixture(name: &str) -> Vec<u8> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../haft-extract/src/tests/office/fixtures");
    std::fs::read(format!("{folder}/{name}")).unwrap()
}

fn book() -> String {
    pdf((1..=300).map(|page| format!("Words on leaf {page}.")))
}

#[test]
async fn a_document_is_the_same_text_wherever_it_comes_from() {
    let folder = Folder::new();
    let script = Script::with(&["canned"]);
    let importer: Runtime = import(Runtime::builder(), server(&script)).await;
    for (file, words) in [
        (pdf(["Opening", "Closing"]).into_bytes(), "--- Page 2 of 2 ---\n\nClosing"),
        (fixture("ledger.xlsx"), "| date | 29 Feb 2024 |"),
        (fixture("ledger.ods"), "| share | 25.6% |"),
        (fixture("talk.pptx"), "| North |  | 9 |"),
        (fixture("talk.odp"), "Speak slowly."),
        (fixture("report.docx"), "\n## "),
        (fixture("report.odt"), "\n## "),
    ] {
        // The content says what it is, whatever the name and the server do.
        folder.put("download", &file);
        let read = folder.runtime().ok("read", json!("download")).await;
        assert_has(&read, words);

        let site = Server::always(Reply::ok("application/octet-stream", &*file));
        let fetched =
            reaching(&[&site]).build().unwrap().call(Call::new("fetch", site.url("/"))).await;
        let text = fetched.data().unwrap()["content"].as_str().unwrap();
        assert!(read.starts_with(text) && text.contains(words), "{text}");

        let resource = json!({"uri": "a:b", "blob": BASE64_STANDARD.encode(&file)});
        script.put("result", json!({"content": [{"type": "resource", "resource": resource}]}));
        assert_has(importer.ok("s__canned", json!({})).await, text);
    }
}

#[test]
async fn pages_are_chosen_as_people_write_them() {
    let folder = Folder::with(&[("book.pdf", &book()), ("notes.txt", "a\n")]);
    folder.put("ledger.xlsx", fixture("ledger.xlsx"));
    let runtime = folder.runtime();
    for (pages, expected) in [
        (json!(3), &[3][..]),
        (json!("10-12"), &[10, 11, 12]),
        (json!(" 10 – 11"), &[10, 11]),
        (json!("7, 2-3,3"), &[2, 3, 7]),
        (json!("299-"), &[299, 300]),
        (json!("300-400"), &[300]),
    ] {
        let text = runtime.ok("read", json!({"path": "book.pdf", "pages": pages})).await;
        let page = |n| format!("--- Page {n} of 300 ---\n\nWords on leaf {n}.");
        assert_eq!(text, Vec::from_iter(expected.iter().map(page)).join("\n\n"));
    }
    for (pages, cause) in
        [("301", "it has 300 pages"), ("0", "should be like"), ("5-2", "should be like")]
    {
        runtime
            .fails(InvalidArguments, "read", json!({"path": "book.pdf", "pages": pages}))
            .await
            .because(cause);
    }

    let sheet = |name| json!({"path": "ledger.xlsx", "pages": name});
    let berths = runtime.ok("read", sheet("berths")).await;
    assert!(
        berths.starts_with("--- Sheet 2 of 3: Berths ---") && !berths.contains("Feb"),
        "{berths}"
    );
    runtime
        .fails(InvalidArguments, "read", sheet("Costs"))
        .await
        .because("3 sheets (Formats, Berths and Old)");
    assert_has(
        runtime.ok("read", json!({"path": "notes.txt", "pages": "2"})).await,
        "has no pages",
    );
}

#[test]
async fn a_long_document_says_how_to_go_on_and_loses_nothing() {
    let folder = Folder::with(&[("book.pdf", &book())]);
    let runtime = folder.builder().limits(limits(|it| it.output_bytes = 3000)).build().unwrap();
    assert_has(runtime.ok("read", json!("book.pdf")).await, "It has 300 pages");

    let mut arguments = json!({"path": "book.pdf", "pages": "101-250"});
    let mut leaves = Vec::new();
    loop {
        let text = runtime.ok("read", arguments.clone()).await;
        leaves.extend(text.lines().filter(|line| line.starts_with("Words")).map(str::to_owned));
        let Some((_, next)) = text.split_once(r#"pages="101-250", offset="#) else { break };
        arguments["offset"] = next.trim_end_matches(['.', ']']).into();
    }
    assert_eq!(leaves, Vec::from_iter((101..=250).map(|page| format!("Words on leaf {page}."))));
}

#[test]
async fn fetch_goes_to_a_page_by_fragment_number_or_words() {
    let site = Server::always(Reply::ok("application/pdf", book()));
    let runtime = reaching(&[&site]).build().unwrap();
    let page = "--- Page 200 of 300 ---\n\nWords on leaf 200.";
    let text = runtime.ok("fetch", json!(site.url("/x.pdf#page=200&zoom=90"))).await;
    assert!(text.starts_with(page), "{text}");
    assert_eq!(runtime.ok("fetch", json!({"url": site.url("/"), "pages": "200"})).await, page);
    let found = runtime.ok("fetch", json!({"url": site.url("/"), "query": "leaf 200"})).await;
    assert_has(found, &format!(", page 200]\n{page}"));
}

#[test]
async fn a_file_that_cannot_be_read_is_refused_with_the_cause() {
    let folder = Folder::with(&[("cut.pdf", &book()[..900]), ("export.xls", "a;b\n1;2\n")]);
    folder.put("cut.docx", &fixture("report.docx")[..3000]);
    let vast = std::fs::File::create(folder.path("vast.pdf")).unwrap();
    std::io::Write::write_all(&mut &vast, b"%PDF-1.4\n").unwrap();
    vast.set_len(1 << 30).unwrap();
    let runtime = folder.runtime();
    runtime.fails(Failed, "read", json!("cut.pdf")).await.because("damaged");
    runtime.fails(Failed, "read", json!("cut.docx")).await.because("damaged");
    runtime.fails(Limit, "read", json!("vast.pdf")).await.because("the limit is 256 MiB");
    assert_eq!(runtime.ok("read", json!("export.xls")).await, "a;b\n1;2\n");
}
