//! The S3 store. The tests that are ignored need the server that `.ci/storage` starts.

mod attributes;
mod faults;
mod relay;

use std::sync::{Arc, Mutex};

use futures_util::future::join_all;
use haft::{
    Builder,
    ErrorKind::*,
    Runtime,
    store::{Mount, S3Store},
};
use serde_json::json;

use self::relay::relay;
use crate::fixture::{Expect, Folder, assert_has};

const SECRET: &str = "haft-test-secret";

fn endpoint() -> String {
    std::env::var("HAFT_TEST_S3").expect("HAFT_TEST_S3 names the server")
}

/// A prefix that no other test uses.
struct Prefix(String);

impl Prefix {
    fn new() -> Prefix {
        Prefix(format!("s3://haft/suite/{:x}", fastrand::u64(..)))
    }

    fn store(&self, endpoint: &str) -> S3Store {
        let store = S3Store::builder(&self.0).endpoint(endpoint);
        store.credentials("haft-test-id", SECRET).build().unwrap()
    }

    fn builder(&self, endpoint: &str) -> Builder {
        let builder = Runtime::builder().tools(haft::tools::files()).tool(haft::tools::undo());
        builder.mount(Mount::new("/files", self.store(endpoint)))
    }

    fn through(&self, endpoint: &str) -> Runtime {
        self.builder(endpoint).build().unwrap()
    }

    fn runtime(&self) -> Runtime {
        self.through(&endpoint())
    }

    async fn with(files: &[(&str, &str)]) -> Prefix {
        let prefix = Prefix::new();
        let runtime = prefix.runtime();
        for (path, content) in files {
            runtime.ok("write", json!({"path": path, "content": content})).await;
        }
        prefix
    }

    async fn text(&self, path: &str) -> String {
        self.runtime().ok("read", json!(path)).await
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn every_tool_and_undo_work_on_s3() {
    crate::mounts::use_every_tool_and_undo(Prefix::new().store(&endpoint())).await;
}

#[test]
#[ignore = "needs an S3 server"]
async fn runtimes_that_race_lose_no_edit_and_no_append() {
    let prefix = Prefix::with(&[("f", "end\n")]).await;
    let runtimes = [(); 4].map(|()| prefix.runtime());
    join_all((0..100).map(|n| {
        let (tool, arguments) = match n % 3 {
            0 => ("write", json!({"path": "f", "content": format!("{n}\n"), "append": true})),
            _ => ("edit", json!({"path": "f", "old": "end", "new": format!("{n}\nend")})),
        };
        runtimes[n % 4].ok(tool, arguments)
    }))
    .await;
    let text = prefix.text("f").await;
    let mut numbers: Vec<usize> = text.lines().filter_map(|line| line.parse().ok()).collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..100));
}

#[test]
#[ignore = "needs an S3 server"]
async fn history_goes_with_the_prefix_and_not_with_the_mount_path() {
    let state = Folder::new();
    let [one, other] = [Prefix::new(), Prefix::new()];
    let start =
        |prefix: &Prefix| prefix.builder(&endpoint()).state_dir(&state.root).build().unwrap();
    start(&one).ok("write", json!({"path": "f", "content": "one"})).await;
    assert_has(start(&other).fails(NotFound, "undo", json!({})).await, "no change to undo");
    assert_has(start(&one).ok("undo", json!({})).await, "removed f");
}

#[test]
#[ignore = "needs an S3 server"]
async fn reading_and_searching_ask_for_no_more_than_they_need() {
    let large = format!("{}last\n", "a line of a large log\n".repeat(400_000));
    let names: Vec<String> = (0..40).map(|n| format!("d{}/f{n}", n % 2)).collect();
    let files: Vec<_> = names.iter().map(|name| (&**name, "text\n")).collect();
    let prefix = Prefix::with(&files).await;
    let log = Prefix::with(&[("log", &large)]).await;
    log.runtime().ok("write", json!({"path": "log", "content": large, "append": true})).await;

    let traffic = Arc::new(Mutex::new((0, 0)));
    let counter = traffic.clone();
    let counting = relay(move |request| {
        let answer = request.forward();
        let mut traffic = counter.lock().unwrap();
        *traffic = (traffic.0 + 1, traffic.1 + answer.len());
        answer
    });
    // Each asks whether the root is there, and lists three folders.
    for (tool, arguments, requests) in [
        ("ls", json!({"depth": 2}), 4),
        ("find", json!({"pattern": "*", "sort": "modified"}), 4),
        ("grep", json!({"pattern": "text", "output_mode": "count"}), 4 + 40),
    ] {
        assert_has(prefix.through(&counting).ok(tool, arguments).await, "d1/f39");
        assert_eq!(std::mem::take(&mut *traffic.lock().unwrap()).0, requests, "{tool}");
    }
    let end = log.through(&counting).ok("read", json!({"path": "log", "offset": -1})).await;
    assert_eq!(end, "last\n");
    assert!(traffic.lock().unwrap().1 < 1 << 20);
}
