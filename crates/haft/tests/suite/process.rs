//! Tools that are programs.

use std::time::Duration;

use haft::{Call, Config, ErrorKind::*, tools::ProcessTool};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has, kind_of, sandboxed};

#[test]
async fn every_kind_of_reply_is_understood() {
    let folder = Folder::new();
    for (script, kind, text) in [
        ("cat", None, "{\"input\":\"é\"}\n"),
        (r#"echo '{"output": "done", "structured": {"n": 1}}'"#, None, "done"),
        (r#"echo '{"success": false, "error": "no luck"}'"#, Some(Failed), "no luck"),
        (r#"echo '{"error": "no luck"}'"#, Some(Failed), "no luck"),
        ("echo out; echo why >&2; exit 2", Some(Failed), "The program exited with code 2.\nwhy"),
        ("sleep 60 & echo up", None, "up\n"),
        ("yes", Some(Limit), "The program printed more than 1 MiB, and was stopped."),
    ] {
        let runtime = folder
            .builder()
            .tool(ProcessTool::new("t", "Tries.", ["sh", "-c", script]))
            .build()
            .unwrap();
        let outcome = runtime.call(Call::new("t", "é")).await;
        assert_eq!((kind_of(&outcome), outcome.text()), (kind, text));
        assert_eq!(outcome.data().cloned(), script.contains("structured").then(|| json!({"n": 1})));
    }
    let slow = ProcessTool::new("slow", "Sleeps.", ["sleep", "60"])
        .with_timeout(Duration::from_millis(100));
    let runtime = folder
        .builder()
        .tool(slow)
        .tool(ProcessTool::new("absent", "Is not there.", ["no-such-program"]))
        .build()
        .unwrap();
    runtime.fails(Timeout, "slow", json!("x")).await.because("stopped after 100ms");
    assert_has(runtime.fails(Failed, "absent", json!("x")).await, "no-such-program");
}

#[test]
async fn a_program_may_write_a_megabyte_before_it_reads() {
    let folder = Folder::new();
    let tool =
        ProcessTool::new("t", "Talks first.", ["sh", "-c", "yes | head -c 1000000 >&2; wc -c"]);
    assert_eq!(
        folder.builder().tool(tool).build().unwrap().ok("t", json!("x".repeat(500_000))).await,
        "500013\n"
    );
}

#[test]
async fn the_config_can_define_one_and_confine_it() {
    let config = r#"
        policy.deny = ["run(rm *)"]
        [[process]]
        name = "shell"
        description = "Runs a script."
        command = "sh -c"
        input = "argument"
        sandbox = true
        env = { LEVEL = "3" }
        [[process]]
        name = "typed"
        description = "Echoes."
        command = ["cat"]
        schema = { properties = { n = { type = "integer" } } }
    "#;
    let folder = Folder::with(&[("../haft.toml", config), (".env", "x")]);
    let config = Config::load(folder.beside("haft.toml"), &folder.root).unwrap();
    let runtime = sandboxed(config.apply(folder.builder()));
    assert_eq!(runtime.ok("shell", json!("echo $LEVEL $CARGO_PKG_NAME")).await, "3\n");
    runtime.fails(ApprovalRequired, "shell", json!("cat .env")).await.because("a secret file");
    runtime.fails(Denied, "shell", json!("rm f")).await.because("the deny rule `run(rm *)`");
    assert_eq!(runtime.ok("typed", json!({"n": "4"})).await, "{\"n\":4}\n");
}
