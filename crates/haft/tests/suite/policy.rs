//! Modes, rules and the host's own policies.

use haft::{
    Builder, Call,
    ErrorKind::*,
    Runtime,
    policy::{Decision, Mode, Request, Rule, Rules, Topic, Verdict},
};
use serde_json::{Value, json};

use crate::fixture::{Expect, Failure, Folder, assert_has, assert_outcome, kind_of};

const OK: Failure = None;
const SECRET: Failure = deny("it is a secret file");
const IN_GIT: Failure = deny("file tools never write inside `.git`");
const READ_ONLY: Failure = deny("in read-only mode");
const ASK_MODE: Failure = ask("in ask mode");
const OUTSIDE: Failure = ask("it is outside the workspace");
const RUNS_CODE: Failure = ask("makes the user's other programs run code");

const fn ask(reason: &str) -> Failure<'_> {
    Some((ApprovalRequired, reason))
}

const fn deny(reason: &str) -> Failure<'_> {
    Some((Denied, reason))
}

/// Could do anything.
#[haft::tool]
pub async fn opaque() {}

fn write(path: &str) -> Value {
    json!({"path": path, "content": "x"})
}

async fn check(runtime: &Runtime, tool: &str, arguments: Value, expected: Failure<'_>) {
    let outcome = runtime.call(Call::new(tool, arguments.clone())).await;
    let kind = expected.map(|(kind, _)| kind);
    assert_eq!(kind_of(&outcome), kind, "{}{tool} {arguments}", runtime.rules());
    assert_outcome(&outcome, expected);
}

#[test]
async fn each_mode_has_its_defaults() {
    for (tool, arguments, expected) in [
        ("read", json!("f"), [OK, OK, OK, OK]),
        ("write", write("f"), [READ_ONLY, ASK_MODE, OK, OK]),
        ("opaque", json!({}), [READ_ONLY, ASK_MODE, OK, OK]),
        ("read", json!("../out"), [OUTSIDE, OUTSIDE, OUTSIDE, OK]),
        ("write", write("../out"), [READ_ONLY, OUTSIDE, OUTSIDE, OK]),
        ("write", write(".envrc"), [READ_ONLY, RUNS_CODE, RUNS_CODE, OK]),
        ("read", json!(".env"), [SECRET, SECRET, SECRET, OK]),
        ("write", write(".git/config"), [IN_GIT, IN_GIT, IN_GIT, OK]),
    ] {
        for (mode, expected) in [Mode::ReadOnly, Mode::Ask, Mode::Workspace, Mode::Unrestricted]
            .into_iter()
            .zip(expected)
        {
            let folder = Folder::with(&[("f", ""), ("../out", ""), (".env", "")]);
            let runtime = folder.builder().mode(mode).tool(opaque).build().unwrap();
            check(&runtime, tool, arguments.clone(), expected).await;
        }
    }
}

#[test]
async fn path_patterns_follow_gitignore() {
    let paths = ["k.txt", "a/k.txt", "a/b/c.md", "b/a", "K.TXT", "x[1].md"];
    let folder = Folder::new();
    for path in paths.iter() {
        folder.put(path, "");
    }
    let absolute = format!("{}/a/*.txt", folder.root.display());
    for (pattern, denied) in [
        ("k.txt", &["k.txt", "a/k.txt", "K.TXT"][..]),
        ("/k.txt", &["k.txt", "K.TXT"]),
        ("./k.txt", &["k.txt", "K.TXT"]),
        ("a", &["a/k.txt", "a/b/c.md", "b/a"]),
        ("a/", &["a/k.txt", "a/b/c.md"]),
        ("a/**", &["a/k.txt", "a/b/c.md"]),
        ("a/**/*.md", &["a/b/c.md"]),
        ("**/b/*", &["a/b/c.md", "b/a"]),
        ("*.{md,rs}", &["a/b/c.md", "x[1].md"]),
        (r"x\[1\].md", &["x[1].md"]),
        (&absolute, &["a/k.txt"]),
        ("w", &[]),
        ("**", &paths),
    ] {
        let rule = format!("read({pattern})");
        let runtime = folder.builder().deny(rule.as_str()).build().unwrap();
        for path in paths {
            let expected = if denied.contains(&path) { deny(&rule) } else { OK };
            check(&runtime, "read", json!(path), expected).await;
        }
    }
}

#[test]
async fn the_strictest_answer_wins() {
    let rules = Rules::default;
    let strict = || Rules::default().with_default(Topic::Read, Verdict::Deny);
    let copy = json!({"source": "f", "destination": "g"});
    for (rules, tool, arguments, expected) in [
        (rules().allow("read(f)").ask("read(f)"), "read", json!("f"), ask("ask rule `read(f)`")),
        (
            rules().allow("read(f)").ask("read(f)").deny("read(*)"),
            "read",
            json!("f"),
            deny("deny rule `read(*)`"),
        ),
        (rules().ask("read(f)").deny("write(g)"), "copy", copy, deny("deny rule `write(g)`")),
        (rules().deny("read('f')"), "read", json!("f"), deny("deny rule `read(")),
        (rules().deny("tool(files)"), "read", json!("f"), deny("deny rule `tool(files)`")),
        (rules().deny("tool(f*)"), "read", json!("f"), OK),
        (rules().ask("read(.env)"), "read", json!(".env"), SECRET),
        (Rules::new(Mode::ReadOnly).ask("write(f)"), "write", write("f"), READ_ONLY),
        (Rules::new(Mode::ReadOnly).allow("write(out/**)"), "write", write("out/f"), OK),
        (
            Rules::new(Mode::Unrestricted).deny("read(f)"),
            "read",
            json!("f"),
            deny("deny rule `read(f)`"),
        ),
        (
            rules().allow("read(**)").allow("read(.e*)").allow("read(/**)"),
            "read",
            json!(".env"),
            SECRET,
        ),
        (rules().with_default(Topic::Read, Verdict::Allow), "read", json!(".env"), SECRET),
        (rules().allow("read(.env)"), "read", json!(".env"), OK),
        (rules().allow("read(.env)"), "write", write(".env"), SECRET),
        (rules().allow("read(*)"), "read", json!("../o/f"), OUTSIDE),
        (rules().allow("read(../o/**)"), "grep", json!({"pattern": "", "path": "../o"}), OK),
        (rules().allow("write(../o/**)"), "write", write("../o/f"), OK),
        (rules().allow("read(link/**)"), "read", json!("link/f"), deny("a link leads there")),
        (rules().allow("write(.git/config)"), "write", write(".git/config"), IN_GIT),
        (Rules::new(Mode::Ask).allow("tool(write)"), "write", write("f"), ASK_MODE),
        (Rules::new(Mode::Ask).allow("tool(op*)"), "opaque", json!({}), OK),
        (
            rules().deny("tool(move)"),
            "move",
            json!({"source": "f", "destination": "g"}),
            deny("deny rule `tool(move)`"),
        ),
        (
            Rules::new(Mode::Unrestricted).allow("tool(*)").require_approval("read"),
            "read",
            json!("f"),
            ask("set to require approval"),
        ),
        (strict().allow("read(src/**)"), "read", json!("f"), deny("default for `read` is deny")),
        (strict().allow("read(src/**)"), "write", write("f"), deny("default for `read` is deny")),
        (strict().allow("read(src/**)"), "grep", json!("x"), OK),
    ] {
        let folder = Folder::with(&[("f", ""), (".env", ""), ("../o/f", "")]);
        folder.link("link", "../o");
        let runtime = folder.builder().tool(opaque).rules(rules).build().unwrap();
        check(&runtime, tool, arguments, expected).await;
    }
}

#[test]
async fn one_rule_binds_every_tool() {
    let folder = Folder::with(&[("d/k.txt", "hidden"), ("d/open", "shown")]);
    folder.link("link", "d/k.txt");
    let runtime = folder.builder().deny("read(k.txt)").build().unwrap();
    let before = folder.snapshot();
    for (tool, arguments) in [
        ("read", json!("d/k.txt")),
        ("read", json!("link")),
        ("ls", json!("d/k.txt")),
        ("grep", json!({"pattern": "hidden", "path": "d/k.txt"})),
        ("copy", json!({"source": "d/k.txt", "destination": "c"})),
        ("copy", json!({"source": "d", "destination": "c"})),
        ("move", json!({"source": "d", "destination": "c"})),
        ("edit", json!({"path": "d/k.txt", "old": "absent", "new": ""})),
        ("patch", json!("*** Delete File: d/k.txt")),
        ("write", write("d/k.txt")),
        ("delete", json!({"path": "d", "recursive": true})),
    ] {
        assert_has(runtime.fails(Denied, tool, arguments).await, "`read(k.txt)`");
    }
    let skipped = "[Skipped 1 path that the policy hides.]";
    assert_eq!(
        runtime.ok("grep", json!("hidden|shown")).await,
        format!("d/open:1:shown\n{skipped}")
    );
    assert_eq!(runtime.ok("find", json!("*")).await, format!("d/open\n{skipped}"));
    let missing = runtime.fails(NotFound, "read", json!("d/k.tx")).await;
    missing.because("no such file or folder");
    assert!(!missing.contains("k.txt"));
    assert_eq!(folder.snapshot(), before);
}

#[test]
async fn a_refusal_names_a_rule_that_really_allows_the_call() {
    for (mode, tool, arguments) in [
        (Mode::Ask, "write", write("a[1] (2).txt")),
        (Mode::ReadOnly, "write", write("src/a.rs")),
        (Mode::ReadOnly, "opaque", json!({})),
        (Mode::Ask, "move", json!({"source": "d", "destination": "../o/d"})),
        (Mode::Workspace, "grep", json!({"pattern": "x", "path": "../o"})),
        (Mode::Workspace, "read", json!("link/f")),
        (Mode::Workspace, "write", write(".env")),
        (Mode::Workspace, "write", write(".envrc")),
    ] {
        let folder = Folder::with(&[("d/f", ""), ("../o/f", "")]);
        folder.link("link", "../o");
        let builder = || folder.builder().tool(opaque).mode(mode);
        let refusal = builder().build().unwrap().call(Call::new(tool, arguments.clone())).await;
        let rules = refusal
            .text()
            .split_once("add the allow rule")
            .unwrap()
            .1
            .split('`')
            .skip(1)
            .step_by(2);
        rules.fold(builder(), Builder::allow).build().unwrap().ok(tool, arguments).await;
    }
}

#[test]
async fn a_denial_carries_its_advice() {
    let rule = Rule::new("tool(move)").say("Moves break imports.").instead("copy");
    let folder = Folder::new();
    let runtime = folder.builder().deny(rule).build().unwrap();
    assert_eq!(
        runtime.fails(Denied, "move", json!({"source": "a", "destination": "b"})).await,
        "Calling `move` is denied: the deny rule `tool(move)` matches. Moves break imports. Use \
         `copy` instead. To allow it, the user would have to remove the deny rule `tool(move)`."
    );
}

#[test]
fn a_malformed_rule_is_an_error() {
    for (rule, message) in [
        ("read", "looks like"),
        ("reed(x)", "`read`?"),
        ("read()", "empty"),
        ("write([)", "glob"),
        ("read(!x)", "negated"),
        ("read(a),read(b)", "by itself"),
        ("tool(read,grep)", "{a,b}"),
    ] {
        assert_has(Runtime::builder().deny(rule).build().unwrap_err().message(), message);
    }
    let slip = Folder::new().builder().rules(Rules::default().require_approval("wirte")).build();
    assert_has(slip.unwrap_err().message(), "`wirte`");
}

#[test]
async fn host_policies_add_bars_and_lift_none() {
    let folder = Folder::with(&[("f", ""), (".env", "")]);
    folder.link("link", "f");
    let real = folder.path("f");
    let by_tool = |request: &Request| match request.tool() {
        "delete" => Decision::block(),
        "write" => Decision::guide("Edit it instead."),
        "move" => Decision::fallback("copy"),
        "find" => panic!("a bug"),
        _ => Decision::allow(),
    };
    let by_effect = move |request: &Request| {
        if request.effects().iter().any(|effect| effect.path() == Some(&real))
            && request.caller() == "local"
        {
            Decision::ask("It is precious.")
        } else {
            Decision::allow()
        }
    };
    let runtime = folder.builder().policy(by_tool).policy(by_effect).build().unwrap();
    runtime.fails(Denied, "delete", json!("f")).await.because("the host's policy blocks it");
    assert_has(runtime.fails(Denied, "write", write("f")).await, "Edit it instead.");
    assert_has(
        runtime.fails(Denied, "move", json!({"source": "a", "destination": "b"})).await,
        "instead: copy",
    );
    assert_has(runtime.fails(ApprovalRequired, "read", json!("link")).await, "It is precious.");
    assert_has(runtime.fails(Failed, "find", json!("*")).await, "A policy panicked");
    runtime.fails(Denied, "read", json!(".env")).await.because("a secret file");
    assert!(runtime.call(Call::new("read", "f").with_caller("other")).await.is_ok());
}

#[test]
async fn explain_decides_and_previews_but_runs_nothing() {
    let folder = Folder::with(&[("f", "a\n")]);
    let runtime = folder.builder().ask("write(f)").build().unwrap();
    let explanation = runtime
        .explain(Call::new("edit", json!({"path": "f", "old": "a", "new": "b"})))
        .await
        .unwrap();
    assert_eq!(explanation.decision, Verdict::Ask);
    assert_eq!(
        explanation.reasons,
        ["Writing `f` needs approval: the ask rule `write(f)` matches."]
    );
    assert_eq!(explanation.preview.unwrap(), "--- f\n+++ f\n@@ -1,1 +1,1 @@\n-a\n+b\n");
    let secret = runtime.explain(Call::new("write", write(".env"))).await.unwrap();
    assert_eq!((secret.decision, secret.preview), (Verdict::Deny, None));
    assert_eq!(folder.text("f"), "a\n");
    assert!(runtime.stats().is_empty());
}

#[test]
async fn explain_looks_inside_a_folder() {
    let folder = Folder::with(&[("d/a", "")]);
    for (builder, expected) in [
        (folder.builder().ask("write(a)"), Verdict::Ask),
        (folder.builder().deny("write(a)"), Verdict::Deny),
    ] {
        let call = Call::new("delete", json!({"path": "d", "recursive": true}));
        let explanation = builder.build().unwrap().explain(call).await.unwrap();
        assert_eq!(explanation.decision, expected);
        assert_has(explanation.reasons.concat(), "`write(a)`");
    }
}
