//! Servers that refuse, ignore conditions or lose their answers.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use haft::{ErrorKind::*, Runtime};
use serde_json::{Value, json};

use super::{
    Prefix, SECRET,
    relay::{Request, answer, relay},
};
use crate::fixture::{Expect, assert_has};

const NO_KEYS: &str = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>";

#[test]
async fn nothing_is_written_to_a_server_that_ignores_conditions() {
    let written = Arc::new(AtomicBool::new(false));
    let seen = written.clone();
    let runtime = Prefix::new().through(&relay(move |request| {
        seen.fetch_or(request.is("PUT", "/f"), SeqCst);
        match request.head.split(' ').next() {
            Some("HEAD") => answer("404 Not Found", ""),
            Some("GET") => answer("200 OK", NO_KEYS),
            _ => answer("200 OK", ""),
        }
    }));
    assert_eq!(runtime.ok("ls", json!({})).await, ". is empty.");
    let refusal = runtime.fails(Failed, "write", json!({"path": "f", "content": "x"})).await;
    assert_has(refusal, "does not honour conditional writes");
    assert!(!written.load(SeqCst));
}

#[test]
async fn a_refusal_says_what_to_do_and_repeats_no_credentials() {
    for (status, code, advice) in [
        ("403 Forbidden", "SignatureDoesNotMatch", "check the credentials"),
        ("404 Not Found", "NoSuchBucket", "make the bucket"),
        ("200 OK", "Nonsense", "check the endpoint"),
    ] {
        let runtime = Prefix::new().through(&relay(move |request| {
            let head = request.head.replace('&', "&amp;");
            answer(status, &format!("<Error><Code>{code}</Code><Message>{head}</Message></Error>"))
        }));
        let message = runtime.fails(Failed, "grep", json!("x")).await;
        assert_has(&message, advice);
        assert!(!message.contains("haft-test-id") && !message.contains(SECRET), "{message}");
    }
}

#[test]
async fn a_busy_server_is_asked_again_and_none_is_asked_before_a_call() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = asked.clone();
    let runtime = Prefix::new().through(&relay(move |_| match counter.fetch_add(1, SeqCst) {
        0 => answer("503 Slow Down", ""),
        1 => Vec::new(),
        _ => answer("200 OK", NO_KEYS),
    }));
    assert_eq!(asked.load(SeqCst), 0);
    assert_eq!(runtime.ok("ls", json!({})).await, ". is empty.");
}

/// A runtime whose first request for `f` with this method goes to `meddle`, and not to the server.
fn meddled(
    prefix: &Prefix,
    method: &'static str,
    meddle: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static,
) -> Runtime {
    let done = AtomicBool::new(false);
    prefix.through(&relay(move |request| {
        let is_due = request.is(method, "/f") && !request.head.contains("?uploads");
        if is_due && !done.swap(true, SeqCst) { meddle(request) } else { request.forward() }
    }))
}

/// Makes a call from the relay's thread, as another process would.
fn meanwhile(runtime: &Runtime, tool: &str, arguments: Value) {
    let tokio = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    tokio.block_on(runtime.ok(tool, arguments));
}

fn add(line: &str) -> Value {
    json!({"path": "f", "old": "end", "new": format!("{line}\nend")})
}

#[test]
#[ignore = "needs an S3 server"]
async fn an_edit_whose_answer_is_lost_is_made_once() {
    for (arrives, is_rivalled, expected) in [
        (true, false, "mine\nend"),
        (false, false, "mine\nend"),
        (true, true, "mine\ntheirs\nend"),
        (false, true, "theirs\nmine\nend"),
    ] {
        let prefix = Prefix::with(&[("f", "end")]).await;
        let rival = prefix.runtime();
        let runtime = meddled(&prefix, "PUT", move |request| {
            arrives.then(|| request.forward());
            is_rivalled.then(|| meanwhile(&rival, "edit", add("theirs")));
            Vec::new()
        });
        runtime.ok("edit", add("mine")).await;
        assert_eq!(prefix.text("f").await, expected);
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn a_write_that_cannot_be_traced_is_not_repeated() {
    let prefix = Prefix::with(&[("f", "end")]).await;
    let rival = prefix.runtime();
    let runtime = meddled(&prefix, "PUT", move |request| {
        request.forward();
        meanwhile(&rival, "delete", json!("f"));
        meanwhile(&rival, "write", json!({"path": "f", "content": "new end"}));
        answer("500 Internal Server Error", "")
    });
    assert_has(runtime.fails(Failed, "edit", add("mine")).await, "may or may not have been made");
    assert_eq!(prefix.text("f").await, "new end");
}

#[test]
#[ignore = "needs an S3 server"]
async fn a_creation_or_a_deletion_whose_answer_is_lost_is_reported_as_made() {
    let lose = |request: &Request| request.forward()[..0].to_vec();
    for (method, size) in [("PUT", 10), ("POST", 9 << 20)] {
        let prefix = Prefix::new();
        let content = "x".repeat(size);
        let write = json!({"path": "f", "content": content});
        assert_has(meddled(&prefix, method, lose).ok("write", write).await, "Created");
        meddled(&prefix, "DELETE", lose).ok("delete", json!("f")).await;
        prefix
            .runtime()
            .fails(NotFound, "read", json!("f"))
            .await
            .because("no such file or folder");
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn an_edit_just_before_the_last_step_of_a_change_is_kept() {
    let large = format!("end{}", "\n".repeat(9 << 20));
    let moving = json!({"source": "f", "destination": "g"});
    let editing = add("mine");
    for (content, method, tool, arguments, path, expected) in [
        ("end", "DELETE", "move", moving, "g", "theirs\nend"),
        (&large, "POST", "edit", editing, "f", "theirs\nmine\nend"),
    ] {
        let prefix = Prefix::with(&[("f", content)]).await;
        let rival = prefix.runtime();
        let runtime = meddled(&prefix, method, move |request| {
            meanwhile(&rival, "edit", add("theirs"));
            request.forward()
        });
        runtime.ok(tool, arguments).await;
        assert_has(runtime.ok("read", json!({"path": path, "limit": 3})).await, expected);
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn a_download_that_breaks_resumes_but_never_in_another_version() {
    let content: String = (0..1000).map(|n| format!("line {n}\n")).collect();
    let prefix = Prefix::with(&[("f", &(content.clone() + "end"))]).await;
    let halve = |request: &Request| request.forward()[..5000].to_vec();
    assert_eq!(meddled(&prefix, "GET", halve).ok("read", json!("f")).await, content + "end");

    let rival = prefix.runtime();
    let runtime = meddled(&prefix, "GET", move |request| {
        let half = halve(request);
        meanwhile(&rival, "edit", add("theirs"));
        half
    });
    runtime.fails(Conflict, "read", json!("f")).await.because("changed");
}
