//! What an object keeps besides its content, and what a bucket may insist on.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex},
};

use haft::{ErrorKind, store::Mount};
use serde_json::json;

use super::{
    Prefix,
    relay::{answer, relay},
};
use crate::fixture::{Expect, Folder, assert_has};

const KMS: &str = "x-amz-server-side-encryption: aws:kms\r\n\
    x-amz-server-side-encryption-aws-kms-key-id: arn:aws:kms:us-east-1:1:key/k\r\n";

const OWN: &str =
    "content-type: text/x-report\r\ncache-control: max-age=60\r\nx-amz-meta-owner: Zoë\r\n";

type Headers = BTreeMap<String, String>;

/// The real server, made as strict as S3: an object has only the attributes that its last write
/// gave, a KMS key among them, and the bucket is under Object Lock. It also plays the program that made `report`.
struct Bucket {
    url: String,
    /// The attributes of the last write to each file, by its name.
    written: Arc<Mutex<HashMap<String, Headers>>>,
}

fn attributes(head: &str) -> Headers {
    let starts =
        ["content-type", "cache-control", "x-amz-meta-owner", "x-amz-server-side", "x-amz-tagging"];
    let pairs = head.lines().filter_map(|line| line.split_once(": "));
    let pairs = pairs.filter(|(name, _)| starts.iter().any(|start| name.starts_with(start)));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

impl Bucket {
    fn start() -> Bucket {
        let written = Arc::new(Mutex::new(HashMap::<String, Headers>::new()));
        let shared = written.clone();
        let url = relay(move |request| {
            let target = request.head.split(' ').nth(1).unwrap();
            let name = target.split('?').next().unwrap().rsplit('/').next().unwrap();
            let is_write = request.is("PUT", "");
            if is_write && !request.head.contains("content-md5: ") {
                return answer("400 Bad Request", "<Error><Code>InvalidRequest</Code></Error>");
            }
            if (is_write && !target.contains('?')) || target.contains("?uploads") {
                let mut written = shared.lock().unwrap();
                let mut own = attributes(&request.head);
                if name == "report" && !written.contains_key(name) {
                    own = attributes(&format!("{OWN}{KMS}x-amz-tagging: team=a%26b\r\n"));
                }
                written.insert(name.to_owned(), own);
            }
            if target.contains("?tagging") {
                let tag = "<Tag><Key>team</Key><Value>a&amp;b</Value></Tag>";
                return answer("200 OK", &format!("<Tagging><TagSet>{tag}</TagSet></Tagging>"));
            }
            let is_left_to_us = |line: &str| {
                line.starts_with("authorization") || !attributes(&line.to_lowercase()).is_empty()
            };
            let reply = request.without_headers(is_left_to_us).forward();
            let end = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 2;
            let lines = str::from_utf8(&reply[..end]).unwrap().split_inclusive('\n');
            let mut head: String = lines.filter(|line| !is_left_to_us(line)).collect();
            if let Some(own) = shared.lock().unwrap().get(name).filter(|_| !is_write) {
                let line = |(name, value): (&String, &String)| match name.as_str() {
                    "x-amz-tagging" => "x-amz-tagging-count: 1\r\n".to_owned(),
                    _ => format!("{name}: {value}\r\n"),
                };
                head.extend(own.iter().map(line));
            }
            [head.as_bytes(), &reply[end..]].concat()
        });
        Bucket { url, written }
    }

    /// Those that a file was last written with.
    fn of(&self, name: &str) -> Headers {
        self.written.lock().unwrap()[name].clone()
    }
}

fn open_prefix() -> Prefix {
    Prefix(format!("s3://open/suite/{:x}", fastrand::u64(..)))
}

#[test]
#[ignore = "needs an S3 server"]
async fn headers_metadata_tags_and_the_key_go_wherever_the_object_goes() {
    let bucket = Bucket::start();
    let disk = Folder::new();
    let builder = open_prefix().builder(&bucket.url).mount(Mount::local(&disk.root).unwrap());
    let runtime = builder.build().unwrap();
    runtime.ok("write", json!({"path": "report", "content": "one\n"})).await;
    let own = bucket.of("report");
    assert_eq!(own.len(), 6);

    let patch = "*** Begin Patch\n*** Update File: report\n*** Move to: patched\n@@\n-one\n+two\n*** End Patch";
    for (tool, arguments, made) in [
        ("copy", json!({"from": "report", "to": "copy.txt"}), Some("copy.txt")),
        ("move", json!({"from": "report", "to": "moved"}), Some("moved")),
        ("move", json!({"from": "report", "to": disk.root.join("report")}), None),
        ("patch", json!({"patch": patch}), Some("patched")),
        ("edit", json!({"path": "report", "old": "one", "new": "two"}), Some("report")),
        ("write", json!({"path": "report", "content": "two", "append": true}), Some("report")),
        ("delete", json!({"path": "report"}), None),
    ] {
        runtime.ok(tool, arguments).await;
        assert!(
            made.is_none_or(|made| bucket.of(made) == own),
            "{tool}: {:?}",
            made.map(|it| bucket.of(it))
        );
        runtime.ok("undo", json!({})).await;
        assert_eq!(bucket.of("report"), own, "{tool}");
    }

    for (page, content) in [("other.html", "<p>"), ("same.html", "one\n")] {
        runtime.ok("write", json!({"path": page, "content": content})).await;
        let plain = bucket.of(page);
        for tool in ["copy", "move"] {
            runtime.ok(tool, json!({"from": "report", "to": page, "overwrite": true})).await;
            assert_eq!(bucket.of(page), own);
            assert_has(runtime.ok("undo", json!({})).await, tool);
            assert_eq!((bucket.of(page), bucket.of("report")), (plain.clone(), own.clone()));
        }
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn a_new_file_gets_a_type_and_every_part_a_checksum() {
    let bucket = Bucket::start();
    let runtime = open_prefix().through(&bucket.url);
    let large = "a".repeat(9 << 20);
    for (path, content, kind) in [
        ("site/index.html", "<p>", "text/html"),
        ("data.JSON", &large, "application/json"),
        ("Makefile", "all:", "text/plain"),
        ("app.ts", "let a;", "text/plain"),
        ("blob", "\0", "application/octet-stream"),
    ] {
        runtime.ok("write", json!({"path": path, "content": content})).await;
        assert_eq!(bucket.of(path.rsplit('/').next().unwrap())["content-type"], kind);
    }
}

#[test]
#[ignore = "needs an S3 server"]
async fn an_archived_object_is_called_that() {
    let prefix = Prefix::with(&[("cold", "text")]).await;
    let url = relay(|request| {
        if request.is("GET", "cold") {
            return answer("403 Forbidden", "<Error><Code>InvalidObjectState</Code></Error>");
        }
        request.forward()
    });
    let runtime = prefix.through(&url);
    for (tool, arguments) in
        [("read", json!({"path": "cold"})), ("copy", json!({"from": "cold", "to": "b"}))]
    {
        assert_has(runtime.fails(ErrorKind::Failed, tool, arguments).await, "is archived");
    }
}
