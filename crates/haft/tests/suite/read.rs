use std::io::Write;

use haft::{Call, Content, ErrorKind::*};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, utf16le};

#[test]
async fn shows_lines_as_they_are() {
    let cases: [(&[u8], _, &str); 12] = [
        (b"a\r\nb\nc", json!({}), "a\r\nb\nc"),
        (b"\xEF\xBB\xBFa\n", json!({}), "a\n"),
        (&utf16le("\u{feff}é\r\nb"), json!({"line_numbers": true}), "1\té\r\n2\tb"),
        (b"gr\xFCn", json!({"encoding": "ISO-8859-1"}), "grün"),
        (b"a\rb\r", json!({"offset": 2}), "b\n"),
        (b"a\nb\nc\n", json!({"offset": -2, "line_numbers": true}), "2\tb\n3\tc\n"),
        (b"a\nb", json!({"offset": -9}), "a\nb"),
        (
            b"a\nb\nc\n",
            json!({"offset": 2, "limit": 1}),
            "b\n[Lines 2 to 2 of 3. Continue with offset=3.]",
        ),
        (b"a\nb\n", json!({"offset": 0, "limit": 2}), "a\nb\n"),
        ("aéb\r\nc".as_bytes(), json!({"column": 2}), "éb\r\nc"),
        (b"", json!({}), "[The file is empty.]"),
        (b"GIF89a is a format", json!({}), "GIF89a is a format"),
    ];
    let folder = Folder::new();
    for (content, mut arguments, expected) in cases {
        folder.put("f", content);
        arguments["path"] = "f".into();
        assert_eq!(folder.runtime().ok("read", arguments).await, expected);
    }
    folder.put("f", b"gr\xFCn");
    assert_has(folder.runtime().ok("read", json!("f")).await, "not valid UTF-8");
}

#[test]
async fn following_the_notes_gives_the_whole_file() {
    let content: String = (0..5000).map(|n| format!("{n} {}\n", "é".repeat(n % 40))).collect();
    let folder = Folder::with(&[("f", &content)]);
    let runtime = folder.runtime();
    let mut joined = String::new();
    let mut offset = Some(1);
    while let Some(first) = offset {
        let page = runtime.ok("read", json!({"path": "f", "offset": first})).await;
        assert!(page.len() <= 50_000);
        let (lines, note) = page.split_once("[Lines").unwrap_or((&page, ""));
        joined += lines;
        offset = note
            .split_once("offset=")
            .map(|(_, n)| n.trim_end_matches(".]").parse::<usize>().unwrap());
    }
    assert_eq!(joined, content);
}

#[test]
async fn a_long_line_is_cut_and_can_be_continued() {
    let line = "é".repeat(2000);
    let folder = Folder::with(&[("f", &format!("{line}\r\n{line}end\r\n"))]);
    let runtime = folder.runtime();
    let note = "[Line 2 is cut at `…`: continue it with offset=2, column=2001.]";
    assert_eq!(runtime.ok("read", json!("f")).await, format!("{line}\r\n{line}…\r\n{note}"));
    assert_eq!(
        runtime.ok("read", json!({"path": "f", "offset": 2, "column": 2001})).await,
        "end\r\n"
    );
}

#[test]
async fn a_log_too_large_to_load_is_streamed() {
    let folder = Folder::new();
    let mut log = std::io::BufWriter::new(std::fs::File::create(folder.path("log")).unwrap());
    let line = |n: usize| format!("{n:099}\n");
    for n in 1..=200_000 {
        log.write_all(line(n).as_bytes()).unwrap();
    }
    drop(log);
    let mut limits = haft::Limits::default();
    limits.file_bytes = 1 << 20;
    let runtime = folder.builder().limits(limits).build().unwrap();

    let tail = runtime.ok("read", json!({"path": "log", "offset": -100})).await;
    assert_eq!(tail, (199_901..=200_000).map(line).collect::<String>());
    let middle = runtime.ok("read", json!({"path": "log", "offset": 100_000, "limit": 100})).await;
    assert!(middle.starts_with(&(100_000..100_100).map(line).collect::<String>()));
    assert_has(middle, "offset=100100");
    let numbered =
        runtime.ok("read", json!({"path": "log", "offset": -1, "line_numbers": true})).await;
    assert_eq!(numbered, format!("200000\t{}", line(200_000)));
}

/// One transparent pixel.
const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\nIDATx\x9cc\0\x01\0\0\x05\0\x01\r\n-\xb4\0\0\0\0IEND\xaeB`\x82";

#[test]
async fn an_image_comes_back_as_one() {
    let folder = Folder::new();
    folder.put("picture", PNG);
    let outcome = folder.runtime().call(Call::new("read", "picture")).await;
    assert!(
        matches!(outcome.content(), [Content::Image { mime_type, bytes, .. }] if mime_type == "image/png" && bytes == PNG)
    );
}

#[test]
async fn what_cannot_be_shown_is_an_error_at_once() {
    let folder = Folder::with(&[("notes.txt", "a\n"), ("dir/x", ""), ("program", "\x7fELF\0\0")]);
    folder.put("cut.png", &PNG[..20]);
    folder.put("half.png", &PNG[..50]);
    folder.link("loop", "loop");
    assert!(
        std::process::Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success()
    );
    let runtime = folder.runtime();
    for (arguments, kind, message) in [
        (json!("cut.png"), InvalidArguments, "damaged"),
        (json!("half.png"), InvalidArguments, "damaged"),
        (json!("pipe"), InvalidArguments, "pipe"),
        (json!("program"), InvalidArguments, "binary"),
        (json!("dir"), InvalidArguments, "Use ls"),
        (json!("loop"), InvalidArguments, "loop of links"),
        (json!("note.txt"), NotFound, "Did you mean `notes.txt`?"),
        (json!({"path": "a\0b"}), InvalidArguments, "NUL"),
        (json!({"path": "notes.txt", "offset": 2}), InvalidArguments, "it has 1 line"),
        (json!({"path": "notes.txt", "column": 9}), InvalidArguments, "has 1 character"),
        (json!({"path": "notes.txt", "encoding": "klingon"}), InvalidArguments, "not known"),
    ] {
        assert_has(runtime.fails(kind, "read", arguments).await, message);
    }
    runtime
        .fails(InvalidArguments, "write", json!({"path": "pipe", "content": "x"}))
        .await
        .because("not a regular file");
    runtime
        .fails(InvalidArguments, "grep", json!({"path": "pipe", "pattern": "x"}))
        .await
        .because("not a regular file");
    assert_eq!(runtime.ok("grep", json!("absent")).await, "No matches.");
}
