use std::{fs, io::Cursor, path::Path};

use haft::{
    Builder, Config, Error,
    ErrorKind::*,
    Result, Runtime,
    store::{self, Entry, Kind, MemoryStore, Metadata, Mount, Put, Reader, Store},
};
use serde_json::json;

use crate::fixture::{Expect, Folder, assert_has};

#[test]
async fn tools_work_across_mounts() {
    let folder = Folder::with(&[("d/a", "on disk\n")]);
    let notes = MemoryStore::new();
    notes.insert("todo", "in memory\n");
    let runtime =
        folder.builder().mount(Mount::new(folder.path("notes"), notes.clone())).build().unwrap();
    assert_eq!(runtime.ok("grep", json!("n ")).await, "d/a:1:on disk\nnotes/todo:1:in memory\n");
    assert_eq!(runtime.ok("ls", json!({})).await, "d/\nnotes/\n");

    runtime.ok("move", json!({"source": "d", "destination": "notes/d"})).await;
    runtime.ok("edit", json!({"path": "notes/d/a", "old": "on disk", "new": "moved"})).await;
    assert_eq!(notes.get("d/a").unwrap(), b"moved\n");
    runtime
        .fails(Denied, "delete", json!({"path": "notes", "recursive": true}))
        .await
        .because("the root of a mount");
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

#[test]
async fn a_workspace_with_no_local_folder_never_touches_the_disk() {
    let folder = Folder::with(&[("f", "on disk")]);
    let frozen = MemoryStore::new();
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

/// Runs every file tool between a local folder and an empty store, and then undoes each change.
pub async fn use_every_tool_and_undo(store: impl Store) {
    let folder = Folder::with(&[("bin/run", "#!/bin/sh\n"), ("bin/lib/empty", "")]);
    folder.set_mode("bin/run", 0o755);
    let before = folder.tree();
    let runtime = folder.journaled().mount(Mount::new("/far", store)).cwd("/far").build().unwrap();
    let patch = "*** Begin Patch\n*** Update File: a/b/one\n@@\n-two\n+2\n\
                 *** Add File: .ignore\n+lib/\n*** End Patch";
    let changes = [
        ("write", json!({"path": "a/b/one", "content": "one\r\n"})),
        ("write", json!({"path": "a/b/one", "content": "two\n", "append": true})),
        ("edit", json!({"path": "a/b/one", "old": "one", "new": "1"})),
        ("patch", json!({"edits": patch})),
        ("move", json!({"source": folder.path("bin"), "destination": "bin"})),
        ("copy", json!({"source": "a", "destination": "c"})),
        ("move", json!({"source": "c/b", "destination": "d"})),
        ("copy", json!({"source": "bin/run", "destination": folder.path("back")})),
        ("delete", json!({"path": "a", "recursive": true})),
    ];
    let mut listings = Vec::new();
    for (tool, arguments) in changes {
        listings.push(runtime.ok("ls", json!({"depth": 9})).await);
        runtime.ok(tool, arguments).await;
    }

    assert_eq!(runtime.ok("read", json!("d/one")).await, "1\r\n2\r\n");
    assert_eq!(runtime.ok("ls", json!("c")).await, "c is empty.");
    assert_eq!(runtime.ok("find", json!("*")).await, ".ignore\nbin/run\nd/one\n");
    assert_eq!(runtime.ok("grep", json!("2|sh")).await, "bin/run:1:#!/bin/sh\nd/one:2:2\n");
    assert_has(runtime.fails(NotFound, "read", json!("d/onr")).await, "Did you mean `d/one`?");
    assert_has(runtime.fails(InvalidArguments, "read", json!("d")).await, "this is a folder");
    assert_eq!((folder.has("bin"), folder.mode("back")), (false, 0o755));

    while let Some(listing) = listings.pop() {
        runtime.ok("undo", json!({})).await;
        assert_eq!(runtime.ok("ls", json!({"depth": 9})).await, listing);
    }
    assert_eq!(folder.tree(), before);
}

#[test]
async fn every_tool_and_undo_work_in_memory() {
    use_every_tool_and_undo(MemoryStore::new()).await;
}

fn configured(folder: &Folder, text: &str) -> Result<Runtime> {
    folder.put("../haft.toml", text);
    Config::load(folder.beside("haft.toml"), &folder.root)?.apply(folder.journaled()).build()
}

#[test]
async fn the_config_file_mounts_folders_and_memory() {
    let folder = Folder::with(&[("f", "mine"), ("../docs/guide", "read me\n")]);
    let text = "cwd = '/scratch/job'\n[[mount]]\npath = '/scratch'\nurl = 'memory://'\n\
                [[mount]]\nurl = '../docs'\nread_only = true\n\
                [project.'/elsewhere']\nmount = [{ url = 'file:///not/on/this/machine' }]";
    let runtime = configured(&folder, text).unwrap();
    let guide = folder.beside("docs/guide");
    runtime.ok("copy", json!({"source": guide, "destination": "g"})).await;
    assert_eq!(runtime.ok("read", json!("/scratch/job/g")).await, "read me\n");
    assert_has(runtime.fails(Denied, "delete", json!(guide)).await, "read-only");
    assert_eq!(runtime.ok("read", json!(folder.path("f"))).await, "mine");

    let frozen = configured(&folder, "[[mount]]\npath = '.'\nread_only = true").unwrap();
    assert_eq!(names(&frozen), "read ls find grep");
}

#[test]
fn a_mistake_in_a_mount_names_its_line() {
    for (keys, message) in [
        ("url = 'memory://'", "line 2, `mount`: add `path`"),
        ("path = '/a'\nurl = 'ftp://me:hunter2@host'", "`url` must be"),
        ("path = '/a'\nurl = 'memory://'\nregion = 'x'", "only an `s3://` mount"),
        ("path = '/a'\nurl = '.'", "appears at its real path"),
        ("url = 'missing'", "line 2, `mount`"),
        ("path = '/a'\nreadonly = true", "Did you mean `read_only`?"),
    ] {
        let error = configured(&Folder::new(), &format!("\n[[mount]]\n{keys}")).err().unwrap();
        assert_has(error.message(), message);
        assert!(!error.message().contains("hunter2"));
    }
}

fn names(runtime: &Runtime) -> String {
    runtime.tools().map(|spec| spec.name()).collect::<Vec<_>>().join(" ")
}

fn in_memory(path: &str, store: &MemoryStore) -> Builder {
    Runtime::builder().tools(haft::tools::files()).mount(Mount::new(path, store.clone()))
}

#[test]
fn tools_that_could_never_work_are_left_off_or_refused() {
    let builder = || in_memory("/m", &MemoryStore::new()).tools(haft::tools::commands());
    assert_eq!(
        names(&builder().build().unwrap()),
        "read ls find grep edit patch write copy move delete"
    );
    assert_has(builder().include(["bash"]).build().err().unwrap().message(), "no local folder");

    let frozen = Runtime::builder().mount(Mount::new("/own", OneFile).read_only());
    let refusal = frozen.tools(haft::tools::files()).include(["read", "edit"]).build();
    assert_has(refusal.err().unwrap().message(), "nothing is writable");
}

#[test]
async fn the_working_directory_may_lie_above_every_mount() {
    let notes = MemoryStore::new();
    notes.insert("todo", "hello\n");
    let builder = || in_memory("/notes", &notes).mount(Mount::new("/own", OneFile));
    let runtime = builder().cwd("/").build().unwrap();
    assert_eq!(runtime.ok("grep", json!("hello")).await, "notes/todo:1:hello\nown/motd:1:hello\n");
    runtime
        .fails(Denied, "write", json!({"path": "stray", "content": ""}))
        .await
        .because("read-only mount");
    runtime.fails(NotFound, "read", json!("/etc/hostname")).await.because("no such file or folder");
    assert_has(builder().cwd("/etc").build().err().unwrap().message(), "is in no mount");
}

#[test]
async fn what_was_done_in_memory_is_not_undone_in_a_later_memory() {
    let folder = Folder::new();
    let notes = MemoryStore::new();
    notes.insert("old", "gone with its process");
    let start = |store| folder.journaled().mount(Mount::new("/notes", store)).build().unwrap();
    let first = start(notes);
    first.ok("write", json!({"path": "on-disk", "content": "x"})).await;
    first.ok("delete", json!("/notes/old")).await;
    let id = first.changes(1).await.unwrap().remove(0).id;

    let empty = MemoryStore::new();
    let later = start(empty.clone());
    assert_has(later.fails(NotFound, "undo", json!({"id": id})).await, "another haft process");
    later.ok("undo", json!({})).await;
    assert_eq!((folder.has("on-disk"), empty.get("old")), (false, None));
}

/// Memory in which the file `stuck` cannot be removed. The function runs at each attempt.
struct Sticky<F>(MemoryStore, F);

impl<F: Fn() + Send + Sync + 'static> Store for Sticky<F> {
    fn stat(&self, path: &Path) -> Result<Option<Metadata>> {
        self.0.stat(path)
    }

    fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.0.list(path)
    }

    fn open(&self, path: &Path) -> Result<Reader> {
        self.0.open(path)
    }

    fn write(&self, path: &Path, put: Put<'_>) -> Result<()> {
        self.0.write(path, put)
    }

    fn remove(&self, path: &Path, expect: &store::Expect) -> Result<()> {
        if path.ends_with("stuck") {
            self.1();
            Err(Error::failed("stuck."))
        } else {
            self.0.remove(path, expect)
        }
    }
}

#[test]
async fn a_move_between_mounts_that_fails_half_way_loses_nothing() {
    let folder = Folder::new();
    let files = MemoryStore::new();
    for path in ["d/stuck", "d/taken"] {
        files.insert(path, path);
    }
    let mount = Mount::new("/m", Sticky(files.clone(), || ()));
    let runtime = folder.builder().mount(mount).build().unwrap();
    runtime
        .fails(Failed, "move", json!({"source": "/m/d", "destination": "d"}))
        .await
        .because("/m/d/stuck: stuck.");
    assert_eq!((files.get("d/taken"), folder.has("d")), (Some(b"d/taken".to_vec()), false));
}

#[test]
async fn taking_back_a_failed_move_spares_what_another_program_wrote_meanwhile() {
    // In the place of a copied file, a copied folder, and a folder that was made for them.
    for path in ["new/d/stuck", "new/d", "new"] {
        let folder = Folder::new();
        let files = MemoryStore::new();
        files.insert("d/stuck", "ours");
        let place = folder.path(path);
        let meddle = move || {
            _ = fs::remove_dir_all(&place);
            fs::write(&place, "theirs").unwrap();
        };
        let mount = Mount::new("/m", Sticky(files, meddle));
        let runtime = folder.builder().mount(mount).build().unwrap();
        runtime
            .fails(Failed, "move", json!({"source": "/m/d", "destination": "new/d"}))
            .await
            .because("/m/d/stuck: stuck.");
        assert_eq!(folder.text(path), "theirs");
    }
}
