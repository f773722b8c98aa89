use std::{io::Cursor, path::Path};

use haft::{
    ErrorKind::*,
    Result, Runtime,
    store::{Entry, Kind, MemoryStore, Metadata, Mount, Reader, Store},
};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

#[tokio::test]
async fn tools_work_across_mounts() {
    let (folder, notes) = (Folder::with(&[("d/a", "on disk\n")]), MemoryStore::new());
    notes.insert("todo", "in memory\n");
    let runtime =
        folder.builder().mount(Mount::new(folder.path("notes"), notes.clone())).build().unwrap();
    assert_eq!(runtime.ok("grep", json!("n ")).await, "d/a:1:on disk\nnotes/todo:1:in memory\n");
    assert_eq!(runtime.ok("ls", json!({})).await, "d/\nnotes/\n");

    runtime.ok("move", json!({"source": "d", "destination": "notes/d"})).await;
    runtime.ok("edit", json!({"path": "notes/d/a", "old": "on disk", "new": "moved"})).await;
    assert_eq!(notes.get("d/a").unwrap(), b"moved\n");
    runtime.fails(Denied, "delete", json!({"path": "notes", "recursive": true})).await;
    assert!(!folder.has("d") && !folder.has("notes"));
}

/// The least that a store can be.
struct OneFile;

impl Store for OneFile {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        Ok(match path.to_str() {
            Some("") => Some(Metadata::new(Kind::Folder, 0)),
            Some("motd") => Some(Metadata::new(Kind::File, 5)),
            _ => None,
        })
    }

    fn list(&self, _: &Path) -> Result<Vec<Entry>> {
        Ok(vec![Entry::new("motd", Kind::File)])
    }

    fn open(&self, _: &Path) -> Result<Reader> {
        Ok(Reader::new(Cursor::new("hello"), Metadata::new(Kind::File, 5)))
    }
}

#[tokio::test]
async fn a_workspace_with_no_local_folder_never_touches_the_disk() {
    let (folder, frozen) = (Folder::with(&[("f", "on disk")]), MemoryStore::new());
    let builder =
        Runtime::builder().tools(haft::tools::files()).mode(haft::policy::Mode::Unrestricted);
    let runtime = builder
        .mount(Mount::new("/own", OneFile))
        .mount(Mount::new("/frozen", frozen).read_only())
        .build()
        .unwrap();
    assert_eq!(runtime.ok("grep", json!("hello")).await, "motd:1:hello\n");
    assert_has(runtime.fails(Denied, "read", json!(folder.path("f"))).await, "nothing is mounted");
    for path in ["motd", "/frozen/f"] {
        assert_has(
            runtime.fails(Denied, "write", json!({"path": path, "content": ""})).await,
            "read-only",
        );
    }
}
