//! No spelling of a path gets round the policy.

use std::{
    fs,
    sync::atomic::{AtomicBool, Ordering},
};

use haft::{Call, ErrorKind::*, Runtime, tools};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

#[test]
async fn nothing_leads_out_of_the_root() {
    let folder = Folder::with(&[("../w2/f", "outside"), ("in", "inside")]);
    folder.link("link", "../w2/f");
    folder.link("dir", "../w2");
    folder.link("dangling", "../w3/new/f");
    let runtime = folder.runtime();
    let before = folder.snapshot();
    let absolute = folder.beside("w2/f");
    let outside = (ApprovalRequired, "outside the workspace");
    let linked = (Denied, "a link leads there, out of the workspace");
    for (path, (kind, reason)) in [
        ("../w2/f", outside),
        (&absolute, outside),
        ("new/../../w2/f", outside),
        ("link", linked),
        ("dir/f", linked),
        ("dir/new/f", linked),
        ("dangling", linked),
    ] {
        runtime.fails(kind, "read", json!(path)).await.because(reason);
        runtime
            .fails(kind, "grep", json!({"pattern": "outside", "path": path}))
            .await
            .because(reason);
        runtime.fails(kind, "write", json!({"path": path, "content": "x"})).await.because(reason);
        runtime
            .fails(kind, "edit", json!({"path": path, "old": "absent", "new": "x"}))
            .await
            .because(reason);
        runtime
            .fails(kind, "copy", json!({"source": "in", "destination": path, "overwrite": true}))
            .await
            .because(reason);
        runtime
            .fails(kind, "copy", json!({"source": path, "destination": "new/f"}))
            .await
            .because(reason);
    }
    let found = runtime.ok("grep", json!("outside")).await;
    assert!(found.starts_with("No matches.\n[Did not follow"), "{found}");
    assert_eq!(folder.snapshot(), before);
    assert_eq!(runtime.ok("read", json!(folder.path("in"))).await, "inside");
    assert_eq!(runtime.ok("read", json!("../w/in")).await, "inside");
}

#[test]
async fn swapping_a_folder_for_a_link_reaches_nothing_outside() {
    let folder = Folder::with(&[("d/f", "inside"), ("../out/f", "OUTSIDE")]);
    folder.link("spare", "../out");
    let runtime = folder.runtime();
    let done = std::sync::Arc::new(AtomicBool::new(false));
    let [d, spare, aside] = ["d", "spare", "aside"].map(|name| folder.path(name));
    let stop = done.clone();
    let swapper = std::thread::spawn(move || {
        while !stop.load(Ordering::Relaxed) {
            // A write may make `d` afresh in the moment when it is missing.
            for (from, to) in [(&d, &aside), (&spare, &d), (&aside, &spare)] {
                while fs::rename(from, to).is_err() && !stop.load(Ordering::Relaxed) {
                    _ = fs::remove_dir_all(to);
                }
            }
        }
    });
    let mut refused = 0;
    for _ in 0..300 {
        for (tool, arguments) in [
            ("read", json!("d/f")),
            ("grep", json!("SIDE")),
            ("write", json!({"path": "d/new", "content": "x"})),
            ("edit", json!({"path": "d/f", "old": "OUT", "new": "x"})),
        ] {
            let outcome = runtime.call(Call::new(tool, arguments)).await;
            assert!(!outcome.text().contains("OUTSIDE"), "{tool}: {}", outcome.text());
            refused += usize::from(outcome.text().contains("link"));
        }
    }
    done.store(true, Ordering::Relaxed);
    swapper.join().unwrap();
    let is_link = |name: &&str| folder.path(name).is_symlink();
    assert!(["d", "spare", "aside"].iter().any(is_link), "a call removed the link");
    assert!(refused > 0, "no call met the link");
    assert_eq!(folder.text("../out/f"), "OUTSIDE");
    assert!(!folder.has("../out/new"));
}

#[test]
async fn secret_files_are_closed_by_any_name() {
    let closed = [
        ".env",
        "a/.env.local",
        ".ENV",
        "tls.pem",
        "tls.key",
        "id_ed25519",
        ".ssh/config",
        ".aws/config",
        ".netrc",
        "credentials",
        "credentials.json",
    ];
    let open = [
        ".env.example",
        ".env.prod.sample",
        "env",
        "key.rs",
        "id_rsa.pub",
        "credentials.rs",
        "x/credentials/a.rs",
        "y/.env/pyvenv.cfg",
        "lib/site-packages/certifi/cacert.pem",
        "tracked.pem",
    ];
    let folder = Folder::new();
    for path in closed.iter() {
        folder.put(path, "closed");
    }
    for path in open.iter() {
        folder.put(path, "open");
    }
    folder.link("link", ".env");
    folder.git("init -q");
    let runtime = folder.runtime();
    runtime.fails(Denied, "read", json!("tracked.pem")).await.because("a secret file");
    folder.git("add tracked.pem");

    for path in closed.into_iter().chain(["link"]) {
        assert_has(runtime.fails(Denied, "read", json!(path)).await, "secret");
        runtime
            .fails(Denied, "write", json!({"path": path, "content": ""}))
            .await
            .because("a secret file");
        runtime
            .fails(Denied, "copy", json!({"source": path, "destination": "leak"}))
            .await
            .because("a secret file");
    }
    for path in open {
        assert_eq!(runtime.ok("read", json!(path)).await, "open");
    }
    runtime
        .fails(Denied, "move", json!({"source": ".env", "destination": "leak"}))
        .await
        .because("a secret file");
    assert_eq!(
        runtime.ok("grep", json!("closed")).await,
        "No matches.\n[Skipped 11 paths that the policy hides.]"
    );
}

#[test]
async fn files_that_run_code_are_protected() {
    let folder =
        Folder::with(&[("hooks/pre-commit", ""), ("scripts/lint", ""), ("tools/.envrc", "")]);
    folder.git("init -q");
    let runtime = folder.builder().allow("write(**)").build().unwrap();
    let write = |path| json!({"path": path, "content": "x"});
    runtime.ok("write", write("hooks/pre-commit")).await;
    folder.git("config core.hooksPath hooks");
    folder.git("config include.path ../shared.cfg");
    folder.link("hooks/pre-push", "../scripts/lint");

    for path in [".git/config", ".git/hooks/pre-commit", ".GIT/x", "sub/.git"] {
        assert_has(runtime.fails(Denied, "write", write(path)).await, ".git");
    }
    for path in [".envrc", ".mcp.json", "hooks/pre-commit", "shared.cfg", "scripts/lint"] {
        assert_has(runtime.fails(ApprovalRequired, "write", write(path)).await, "run code");
    }
    runtime
        .fails(ApprovalRequired, "move", json!({"source": "tools", "destination": "other"}))
        .await
        .because("run code");
    runtime.ok("read", json!(".git/HEAD")).await;
    folder.builder().allow("write(.envrc)").build().unwrap().ok("write", write(".envrc")).await;
}

#[test]
async fn a_tool_can_be_confined_to_its_own_folder() {
    let folder = Folder::with(&[("data/in", "1"), ("other", "2")]);
    folder.link("data/up", "../other");
    let runtime = Runtime::builder().workspace(&folder.root).strict_paths(true);
    let runtime = runtime
        .tool(tools::read().confined_to("data"))
        .tool(tools::write().confined_to("output"))
        .build()
        .unwrap();
    assert_eq!(runtime.ok("read", json!("in")).await, "1");
    runtime.ok("write", json!({"path": "report", "content": "3"})).await;
    assert_eq!(folder.text("output/report"), "3");

    assert_has(runtime.fails(Denied, "read", json!("../other")).await, "confined");
    runtime.fails(Denied, "read", json!("up")).await.because("confined to its folder");
    runtime
        .fails(Denied, "write", json!({"path": "../data/in", "content": ""}))
        .await
        .because("confined to its folder");
    assert_has(runtime.fails(Denied, "read", json!(folder.path("data/in"))).await, "Absolute");
}
