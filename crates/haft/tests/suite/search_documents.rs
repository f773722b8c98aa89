//! `grep` in documents and notebooks.

use haft::Call;
use serde_json::json;

use crate::{
    fetch::pdf,
    fixture::{Expect, Folder, assert_has},
};

#[test]
async fn a_document_is_searched_as_read_shows_it_with_its_pages() {
    let document = pdf(["High water", "Low water"]);
    let folder = Folder::with(&[("tides.pdf", &document), ("download", &document)]);
    let runtime = folder.runtime();
    for path in ["tides.pdf", "download"] {
        let found = runtime.call(Call::new("grep", json!({"pattern": "^Low", "path": path}))).await;
        let row = &found.data().unwrap()["matches"][0];
        assert_eq!(found.text(), format!("{path}:{}:[page 2] Low water\n", row["line"]));
        assert_eq!(row["place"], "page 2");
        let read = runtime.ok("read", json!({"path": path, "offset": row["line"]})).await;
        assert!(read.starts_with("Low water"), "{read}");
    }
    let markup = json!({"pattern": "endobj", "path": "tides.pdf"});
    assert_eq!(runtime.ok("grep", markup).await, "No matches.");
}

#[test]
async fn a_folder_search_counts_documents_and_searches_those_that_it_is_asked_for() {
    let folder = Folder::with(&[
        ("a.pdf", &pdf(["High water", "Low tide"])),
        ("broken.pdf", "%PDF-1.4 water"),
        ("export.XLS", "water\t1\n"),
        ("notes.txt", "water\n"),
    ]);
    let runtime = folder.runtime();
    assert_eq!(
        runtime.ok("grep", json!("water")).await,
        "notes.txt:1:water\n[Skipped 3 documents. A `glob` such as `*.pdf` searches them.]"
    );
    assert_eq!(
        runtime.ok("grep", json!("tide")).await,
        "No matches.\n[Skipped 3 documents (2 pdf, 1 xls): `a.pdf`, `broken.pdf` and \
         `export.XLS`. To search them, give one as `path`, or a `glob` such as `*.pdf`.]"
    );
    for filter in [json!({"glob": "**/*.{pdf,docx}"}), json!({"type": "pdf"})] {
        let mut arguments = filter;
        arguments["pattern"] = "water".into();
        let found = runtime.ok("grep", arguments).await;
        assert!(found.starts_with("a.pdf:3:[page 1] High water\n["), "{found}");
        assert_has(found, "`broken.pdf`, which could not be read");
    }
    let text = json!({"pattern": "water", "type": "xls"});
    assert_eq!(runtime.ok("grep", text).await, "export.XLS:1:water\t1\n");
}

#[test]
async fn one_search_converts_only_so_many_documents() {
    let folder = Folder::new();
    for number in 0..201 {
        folder.put(&format!("{number:03}.xls"), "water");
    }
    let arguments = json!({"pattern": "water", "glob": "*.xls", "limit": 1});
    let found = folder.runtime().ok("grep", arguments).await;
    assert_has(&found, "in 200 files");
    assert_has(&found, "Skipped `200.xls`");
}

#[test]
async fn a_notebook_is_searched_by_its_cells_and_a_damaged_one_as_it_is() {
    let plot = json!({"output_type": "display_data", "data": {"image/png": "QUJDRA=="}});
    let cell =
        json!({"cell_type": "code", "source": ["x = 1\n", "print(\"x\")"], "outputs": [plot]});
    let notebook = json!({"cells": [cell], "metadata": {}, "nbformat": 4}).to_string();
    let folder = Folder::with(&[("a.ipynb", &notebook), ("b.ipynb", "{\n<<<<<<< HEAD\n")]);
    let runtime = folder.runtime();
    let read = runtime.ok("read", json!("a.ipynb")).await;
    let line = 1 + read.lines().position(|line| line == "print(\"x\")").unwrap();
    for path in [".", "a.ipynb"] {
        let found = runtime.ok("grep", json!({"pattern": r#"^print\("x"\)$"#, "path": path})).await;
        assert_eq!(found, format!("a.ipynb:{line}:print(\"x\")\n"));
    }
    assert_eq!(runtime.ok("grep", json!("QUJD")).await, "No matches.");
    assert_eq!(runtime.ok("grep", json!("^<<<")).await, "b.ipynb:2:<<<<<<< HEAD\n");
}
