//! No name hides a file, and a write that is under way is not a file yet.

use std::{
    fs,
    io::{self, Cursor, Read, Seek, SeekFrom},
    path::Path,
    sync::{Mutex, mpsc},
    time::Duration,
};

use haft::{
    Result, Runtime,
    store::{Entry, Kind, Metadata, Mount, Reader, Store},
    tools,
};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

const TIMEOUT: Duration = Duration::from_secs(60);

/// The second has just the form of haft's own.
const NAMES: [&str; 2] = [".haft-tmp-x", ".haft-tmp-0123456789abcdef01234567"];

fn with_bash(folder: &Folder) -> Runtime {
    folder.journaled().tool(tools::bash()).allow("unsandboxed(*)").build().unwrap()
}

async fn bash(runtime: &Runtime, command: &str) -> String {
    runtime.ok("bash", json!({"command": command, "unsandboxed": true})).await
}

#[test]
async fn a_file_with_a_name_like_ours_is_a_file_like_any_other() {
    for name in NAMES {
        let folder = Folder::with(&[("d/keep", "")]);
        let runtime = with_bash(&folder);
        let before = folder.tree();
        bash(&runtime, &format!("echo needle > d/{name}")).await;
        let made = folder.tree();

        // Not even the lock of a live process hides it.
        let file = fs::File::open(folder.path("d").join(name)).unwrap();
        file.lock().unwrap();
        assert_has(runtime.ok("ls", json!({"path": "d"})).await, name);
        assert_eq!(runtime.ok("find", json!({"pattern": ".haft*"})).await, format!("d/{name}\n"));
        let lines = runtime.ok("grep", json!({"pattern": "needle"})).await;
        assert_eq!(lines, format!("d/{name}:1:needle\n"));
        drop(file);

        let deleted = runtime.ok("delete", json!({"path": "d", "recursive": true})).await;
        assert_eq!(deleted, "Deleted d (2 files).");
        runtime.ok("undo", json!({})).await;
        assert_eq!(folder.tree(), made);
        bash(&runtime, &format!("rm d/{name}")).await;
        runtime.undo_once_shown().await;
        assert_eq!(folder.tree(), made);
        runtime.undo_once_shown().await;
        assert_eq!(folder.tree(), before);
    }
}

/// A store of one file, `slow`, which stops at its end until it is told to go on.
struct Slow {
    gate: Mutex<Option<Gate>>,
}

struct Gate {
    reached: tokio::sync::mpsc::UnboundedSender<()>,
    opened: mpsc::Receiver<()>,
}

struct SlowFile {
    content: Cursor<&'static [u8]>,
    gate: Option<Gate>,
}

impl Read for SlowFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.content.read(buffer)?;
        if let Some(gate) = self.gate.take_if(|_| length == 0) {
            gate.reached.send(()).unwrap();
            gate.opened.recv_timeout(TIMEOUT).map_err(io::Error::other)?;
        }
        Ok(length)
    }
}

impl Seek for SlowFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.content.seek(to)
    }
}

impl Store for Slow {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        Ok(Some(Metadata::new(if path == "" { Kind::Folder } else { Kind::File }, 6)))
    }

    fn list(&self, _: &Path) -> Result<Vec<Entry>> {
        Ok(vec![Entry::new("slow", Kind::File)])
    }

    fn open(&self, _: &Path) -> Result<Reader> {
        let gate = self.gate.lock().unwrap().take();
        let file = SlowFile { content: Cursor::new(b"needle"), gate };
        Ok(Reader::new(file, Metadata::new(Kind::File, 6)))
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs files without names")]
async fn a_write_that_is_under_way_is_seen_by_nobody_and_credited_to_no_command() {
    for destination in ["new", "old"] {
        let folder = Folder::with(&[("old", "old")]);
        let (reached, mut has_reached) = tokio::sync::mpsc::unbounded_channel();
        let (open, opened) = mpsc::channel();
        let slow = Slow { gate: Mutex::new(Some(Gate { reached, opened })) };
        // With no journal, the only one to read the source is the write itself.
        let writer = folder.builder().mount(Mount::new("/slow", slow));
        let writer = writer.journal(haft::journal::Storage::Off).build().unwrap();
        let other = with_bash(&folder);

        let route = json!({"source": "/slow/slow", "destination": destination, "overwrite": true});
        let meanwhile = async {
            tokio::time::timeout(TIMEOUT, has_reached.recv()).await.unwrap();
            assert_eq!(other.ok("find", json!({"pattern": "*"})).await, "old\n");
            assert_eq!(other.ok("grep", json!({"pattern": "needle"})).await, "No matches.");
            // What another process cannot see, another haft cannot either.
            let listed = bash(&other, "ls -A; touch made").await;
            assert!(listed.starts_with("old\n") && !listed.contains(".haft"), "{listed}");
            other.undo_once_shown().await;
            open.send(()).unwrap();
        };
        tokio::join!(writer.ok("copy", route), meanwhile);
        assert_eq!(folder.text(destination), "needle");
        assert!(!folder.has("made"));
    }
}

#[test]
async fn listings_never_catch_the_instant_of_a_replacement() {
    let folder = Folder::with(&[("file", "")]);
    let writer = folder.runtime();
    let lister = folder.runtime();
    let writes = tokio::spawn(async move {
        for round in 0..300 {
            writer.ok("write", json!({"path": "file", "content": round.to_string()})).await;
        }
    });
    let listings = async {
        while !writes.is_finished() {
            let found = lister.ok("find", json!({"pattern": ".*"})).await;
            assert_eq!(found, "No files match.");
        }
    };
    tokio::time::timeout(TIMEOUT, listings).await.unwrap();
    writes.await.unwrap();
}
