//! An empty or partial result of `grep` or `find` is true, or says why it may not be.

use haft::{ErrorKind::*, Limits};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, utf16le};

#[test]
async fn a_stray_nul_does_not_hide_a_file() {
    let late = format!("{}\0\nneedle\n", "x\n".repeat(50_000));
    let folder = Folder::with(&[("a.csv", "id,name\n1,\0\n2,needle\n"), ("b.log", &late)]);
    let runtime = folder.runtime();
    assert_eq!(runtime.ok("grep", json!("needle")).await, "a.csv:3:2,needle\nb.log:50002:needle\n");
    let alone = json!({"pattern": "needle", "path": "a.csv"});
    assert_eq!(runtime.ok("grep", alone).await, "a.csv:3:2,needle\n");
}

#[test]
async fn a_match_in_a_binary_file_is_named() {
    let folder = Folder::with(&[("text", "other\n")]);
    folder.put("app.db", [&b"\0\x01\x02\xFF".repeat(50_000)[..], b"needle other"].concat());
    let runtime = folder.runtime();
    let note = "[There is a match in the binary data of `app.db`.]";
    for path in [".", "app.db"] {
        let found = runtime.ok("grep", json!({"pattern": "needle", "path": path})).await;
        assert_eq!(found, format!("No matching lines of text.\n{note}"));
    }
    assert_eq!(runtime.ok("grep", json!("other")).await, format!("text:1:other\n{note}"));
    assert_eq!(runtime.ok("grep", json!("absent")).await, "No matches.");
}

#[test]
async fn a_large_binary_file_and_an_archive_are_owned_up_to() {
    let folder = Folder::with(&[("old.log.gz", "\x1f\0\0\0")]);
    folder.put("disk.img", [&vec![0; 8 << 20][..], b"needle"].concat());
    let runtime = folder.runtime();
    let found = runtime.ok("grep", json!("needle")).await;
    assert_has(&found, "only the start of `disk.img`");
    assert_has(&found, "Did not unpack `old.log.gz`");
    let whole = runtime.ok("grep", json!({"pattern": "needle", "path": "disk.img"})).await;
    assert_has(whole, "a match in the binary data of `disk.img`");
}

#[test]
async fn a_file_in_another_encoding_is_named_with_the_encoding_that_finds_it() {
    let late = ["x\n".repeat(50_000).as_bytes(), b"M\xFCller\n"].concat();
    let big_endian = "Müller\n".encode_utf16().flat_map(u16::to_be_bytes).collect();
    let folder = Folder::new();
    let runtime = folder.runtime();
    for (content, encoding) in [
        (b"M\xFCller\n".to_vec(), "windows-1252"),
        (late, "windows-1252"),
        (utf16le("Müller\r\n"), "utf-16le"),
        (big_endian, "utf-16be"),
    ] {
        folder.put("names.csv", content);
        for (pattern, path) in [("Müller", "."), ("Müller", "names.csv"), ("^M.ller", ".")] {
            let found = runtime.ok("grep", json!({"pattern": pattern, "path": path})).await;
            assert_has(&found, &format!("`encoding`: \"{encoding}\""));
            assert_has(&found, "`names.csv`");
            let again = json!({"pattern": pattern, "path": path, "encoding": encoding});
            assert_has(runtime.ok("grep", again).await, ":Müller\n");
        }
        assert_eq!(runtime.ok("grep", json!("absent.*")).await, "No matches.");
    }
}

#[test]
async fn a_partial_result_names_the_files_in_other_encodings() {
    let folder = Folder::with(&[("new", "Müller\n")]);
    folder.put("old", b"M\xFCller\n");
    let runtime = folder.runtime();
    let found = runtime.ok("grep", json!("Müller")).await;
    assert!(found.starts_with("new:1:Müller\n[") && found.ends_with("in `old`.]"), "{found}");
    let found = runtime.ok("grep", json!({"pattern": "Müller", "encoding": "latin1"})).await;
    assert!(found.starts_with("old:1:Müller\n[") && found.ends_with("in `new`.]"), "{found}");
    assert_has(runtime.ok("grep", json!("привет")).await, "not UTF-8 may hide matches in `old`");
    folder.put("old", b"\xEF\xBB\xBFM\xFCller\n");
    assert_has(runtime.ok("grep", json!("Müller")).await, "mixed with other bytes in `old`");
    folder.put("old", b"\xFF\xFE\0\0M\0\0\0");
    assert_has(runtime.ok("grep", json!("M")).await, "UTF-32");
}

#[test]
async fn composed_and_decomposed_letters_match_each_other() {
    let folder = Folder::with(&[
        ("composed", "Müller がき 한글\n"),
        (
            "decomposed",
            "Mu\u{308}ller か\u{3099}き \u{1112}\u{1161}\u{11AB}\u{1100}\u{1173}\u{11AF}\n",
        ),
        ("plain", "Muller かき\n"),
    ]);
    let runtime = folder.runtime();
    for mut arguments in [
        json!({"pattern": "Müller"}),
        json!({"pattern": "Mu\u{308}ller"}),
        json!({"pattern": "MÜLLER", "ignore_case": true}),
        json!({"pattern": "MU\u{308}LLER", "ignore_case": true, "literal": true}),
        json!({"pattern": r"^(?<name>M[äöü]l+er)\b"}),
        json!({"pattern": "M[a\u{308}u\u{308}]ller が"}),
        json!({"pattern": "M(?:ü+)?ller.*$", "multiline": true}),
        json!({"pattern": "がき"}),
        json!({"pattern": "한글$"}),
        json!({"pattern": " [가-힣]{2}$"}),
    ] {
        arguments["output_mode"] = "files_with_matches".into();
        assert_eq!(
            runtime.ok("grep", arguments.clone()).await,
            "composed\ndecomposed\n",
            "{arguments}"
        );
    }
    let exact = json!({"pattern": r"\x{308}", "output_mode": "files_with_matches"});
    assert_eq!(runtime.ok("grep", exact).await, "decomposed\n");
}

#[test]
async fn a_space_a_quote_or_a_dash_in_another_form_is_pointed_out() {
    let folder = Folder::with(&[("f", "We don’t owe 5\u{a0}€ for “x–rays”.\nIt's paid.\n")]);
    let runtime = folder.runtime();
    for (pattern, literal, wider) in [
        ("don't", false, "don['‘’]t"),
        ("[0-9] €", false, r"[0-9]\p{Zs}€"),
        (r#""x-rays"."#, true, r#"["“”„]x[-‐‑–—−]rays["“”„]\."#),
        ("It’s", false, "It['‘’]s"),
    ] {
        let found = runtime.ok("grep", json!({"pattern": pattern, "literal": literal})).await;
        assert_has(found, &format!("With the pattern `{wider}`"));
        assert!(runtime.ok("grep", json!(wider)).await.starts_with("f:"));
    }
    assert_eq!(runtime.ok("grep", json!("don't pay")).await, "No matches.");
}

#[test]
async fn lines_have_the_numbers_that_read_gives_them() {
    let folder = Folder::new();
    let runtime = folder.runtime();
    for (content, line) in [
        (b"a\r\nb\r\nneedle\r\n".to_vec(), 3),
        (b"a\rb\rneedle\r".to_vec(), 3),
        (b"a\0\rb\rneedle\r".to_vec(), 3),
        (b"10%\r20%\nneedle\n".to_vec(), 2),
        (utf16le("\u{feff}a\rb\rneedle\r"), 3),
        (format!("{}needle\r", "x\r".repeat(40_000)).into(), 40_001),
        (format!("{}\nneedle\n", "x\r".repeat(40_000)).into(), 2),
    ] {
        folder.put("f", content);
        assert_eq!(runtime.ok("grep", json!("^needle$")).await, format!("f:{line}:needle\n"));
        let read = runtime.ok("read", json!({"path": "f", "offset": line})).await;
        assert!(read.starts_with("needle"), "{read:.100}");
    }
    folder.put("f", "a\rb\r");
    let carriage = json!({"pattern": r"\r", "output_mode": "files_with_matches"});
    assert_eq!(runtime.ok("grep", carriage).await, "f\n");
}

#[test]
async fn a_line_that_is_too_long_is_named_with_the_reason() {
    let folder = Folder::with(&[("dump", &format!("needle\n{} needle\n", "x".repeat(300_000)))]);
    assert_has(folder.runtime().ok("grep", json!("needle")).await, "dump:2:…xxx");
    let mut limits = Limits::default();
    limits.file_bytes = 128 << 10;
    let runtime = folder.builder().limits(limits).build().unwrap();
    for path in [".", "dump"] {
        let found = runtime.ok("grep", json!({"pattern": "needle", "path": path})).await;
        assert!(found.starts_with("dump:1:needle\n[Did not finish `dump`: a line"), "{found}");
    }
}

#[test]
async fn a_link_is_named_if_it_leads_to_files_that_were_not_seen() {
    let folder = Folder::with(&[("docs/deep/a.md", "needle"), ("src/b.rs", "other")]);
    folder.link("link", "docs");
    folder.link("src/shared", "../docs");
    folder.link("src/broken", "../nowhere");
    let runtime = folder.runtime();
    for (tool, arguments, link) in [
        ("find", json!("link/**/*.md"), "`link`"),
        ("grep", json!({"pattern": "needle", "glob": "link/**/*.md"}), "`link`"),
        ("find", json!({"pattern": "*.md", "path": "src"}), "`src/shared`"),
        ("grep", json!({"pattern": "needle|other", "path": "src"}), "`src/shared`"),
    ] {
        assert_has(runtime.ok(tool, arguments).await, &format!("Did not follow 1 link: {link}."));
    }
    let through = json!({"pattern": "**/*.md", "path": "link"});
    assert_eq!(runtime.ok("find", through).await, "docs/deep/a.md\n");
    assert_eq!(runtime.ok("grep", json!("absent")).await, "No matches.");
    assert_eq!(runtime.ok("find", json!("**/*.go")).await, "No files match.");
}

#[test]
async fn a_filter_that_chose_no_file_says_so() {
    let folder = Folder::with(&[("svc/ci/a.yml", "needle"), ("B.RS", "needle")]);
    let runtime = folder.runtime();
    for (filter, value, hint) in [
        ("glob", "ci/*.yml", "`glob` chose none. The glob `**/ci/*.yml` matches `svc/ci/a.yml`."),
        ("glob", "svc/*.yml", "`svc/**/*.yml` matches"),
        ("glob", ".yml", "`*.yml` matches"),
        ("glob", "*.rs", "another letter case, the glob matches `B.RS`"),
        ("glob", "*.go", "`glob` chose none.]"),
        ("type", "py", "`type` chose none.]"),
    ] {
        assert_has(runtime.ok("grep", json!({"pattern": "needle", filter: value})).await, hint);
    }
    let chosen = json!({"pattern": "absent", "glob": "*.yml"});
    assert_eq!(runtime.ok("grep", chosen).await, "No matches.");
}

#[test]
async fn find_offers_the_glob_that_was_meant() {
    let folder = Folder::with(&[("src/test_a1.py", ""), ("src/Makefile", "")]);
    let runtime = folder.runtime();
    for (arguments, hint) in [
        (json!(r"^test_.*\.py$"), "`test_*.py` matches `src/test_a1.py`"),
        (json!(r".*\.(py|rs)$"), "`*.{py,rs}` matches"),
        (json!(r"\.go$"), "not as a regular expression"),
        (json!("*.(py|rs)"), "`*.{py,rs}` matches"),
        (json!("makefile"), "With `ignore_case`, the glob matches `src/Makefile`"),
        (json!("test"), "`*test*` matches"),
        (json!("*.py,*.rs"), "`{*.py,*.rs}` matches"),
        (json!(r"src\*.py"), "`src/*.py` matches"),
        (json!("'*.py'"), "`*.py` matches"),
        (json!({"pattern": "src/*.py", "path": "src"}), "`*.py` matches"),
        (json!(".git/config"), "`.git` is searched only"),
    ] {
        assert_has(runtime.ok("find", arguments).await, hint);
    }
}

#[test]
async fn ignored_paths_are_named_only_when_nothing_is_found() {
    let folder =
        Folder::with(&[(".ignore", "build\n*.log"), ("build/out.js", "needle"), ("a.log", "")]);
    let runtime = folder.runtime();
    assert_has(
        runtime.ok("grep", json!("needle")).await,
        "`a.log` and `build`, which ignore files",
    );
    assert_has(runtime.ok("find", json!("out.js")).await, "Skipped `build`, which ignore files");
    assert_eq!(runtime.ok("grep", json!("build")).await, ".ignore:1:build\n");
    assert_eq!(runtime.ok("find", json!("src/*.js")).await, "No files match.");
}

#[test]
async fn no_note_names_what_the_policy_hides() {
    let folder = Folder::with(&[
        (".ignore", "*.log"),
        ("hush.log", "needle"),
        ("hush.txt", "Needle"),
        ("hush.pdf", "%PDF-"),
        ("hush.db", "needle\0\0\0"),
        ("hush/ci/a.yml", "needle"),
    ]);
    folder.link("hush.link", "..");
    let runtime = folder.builder().deny("read(hush*)").deny("read(hush/**)").build().unwrap();
    for (tool, arguments) in [
        ("grep", json!("needle")),
        ("grep", json!({"pattern": "needle", "glob": "ci/*.yml"})),
        ("find", json!("*.TXT")),
        ("find", json!("*.log")),
    ] {
        let found = runtime.ok(tool, arguments).await;
        assert!(!found.contains("hush") && !found.contains("ignore_case"), "{found}");
    }
}

#[test]
async fn a_pattern_in_another_syntax_is_answered_with_what_to_send() {
    let code = "Alpha(x) = a[0] + $var;\nbeta 2024 report.final.txt\ngamma\n";
    let folder = Folder::with(&[("f", code)]);
    let runtime = folder.runtime();
    for (pattern, advice) in [
        (r"absent\|beta", "`absent|beta`"),
        (r"absent\|Alpha\(x", "`absent|Alpha\\(x`"),
        (r"\(be\)ta", "`(be)ta`"),
        (r"[0-9]\{4\}", "`[0-9]{4}`"),
        ("/BETA/i", "`(?i)BETA`"),
        ("\"beta\"", "`beta`"),
        ("%beta%", "`beta`"),
        ("report*txt", "`report.*txt`"),
        (r"beta \\d+", r"`beta \d+`"),
        ("[:digit:]{4}", "`[[:digit:]]{4}`"),
        ("Alpha(x)", "`literal`"),
        ("a[0]", "`literal`"),
        ("$var", "`literal`"),
        ("alpha", "`ignore_case`"),
        (r"beta[\s\S]*gamma", "`multiline`"),
    ] {
        for path in [".", "f"] {
            let found = runtime.ok("grep", json!({"pattern": pattern, "path": path})).await;
            assert!(
                found.starts_with("No matches.\n[") && found.contains(advice),
                "{pattern}: {found}"
            );
        }
    }
    let literal = json!({"pattern": "absent|beta", "literal": true});
    assert_has(runtime.ok("grep", literal).await, "Without `literal`");
    assert_eq!(runtime.ok("grep", json!(r"\<gamma\>")).await, "f:3:gamma\n");
    for pattern in [r"absent\|missing", "b[1]", "/absent/", "''"] {
        assert_eq!(runtime.ok("grep", json!(pattern)).await, "No matches.");
    }

    for (pattern, advice) in [
        ("*.txt", r"send `\.txt`"),
        (r"Alpha(\|beta", r"send `Alpha\(|beta`"),
        ("beta(?= 2)", "Match the text around it"),
        (r"(m)\1", "Repeat the group"),
        ("Alpha(", "`literal`"),
        ("x) = (a", "`literal`"),
        (r"txt\ngamma", "`multiline`"),
        (r"ü\ngamma", "`multiline`"),
    ] {
        runtime.fails(InvalidArguments, "grep", json!(pattern)).await.because(advice);
    }
}
