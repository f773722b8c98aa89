//! What every writable store must do, as one suite that runs against each.

use std::{
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    time::{Duration, Instant},
};

use super::*;
use crate::ErrorKind;

macro_rules! suite {
    ($($case:ident),* $(,)?) => {
        mod local {
            $(#[test]
            fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(&super::LocalStore::open(folder.path()).unwrap());
            })*
        }
        mod memory {
            $(#[test]
            fn $case() {
                super::$case(&super::MemoryStore::new());
            })*
        }
        #[cfg(feature = "guest")]
        mod guest {
            $(#[test]
            #[ignore = "needs the sshd that .ci/guest starts"]
            fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(&super::guest(folder.path()));
            })*
        }
        #[cfg(feature = "s3")]
        mod s3 {
            $(#[test]
            #[ignore = "needs the server that .ci/storage starts"]
            fn $case() {
                super::$case(&super::bucket());
            })*
        }
    };
}

/// An empty prefix on the server that `HAFT_TEST_S3` names.
#[cfg(feature = "s3")]
fn bucket() -> S3Store {
    let store = S3Store::builder(format!("s3://haft/contract/{}", crate::call::random_id()));
    let store = store.endpoint(std::env::var("HAFT_TEST_S3").unwrap());
    store.credentials("haft-test-id", "haft-test-secret").build().unwrap()
}

/// The guest at the end of the command that `HAFT_TEST_GUEST` holds.
#[cfg(feature = "guest")]
fn guest(root: &Path) -> crate::guest::Remote {
    let command = shlex::split(&std::env::var("HAFT_TEST_GUEST").unwrap()).unwrap();
    let guest = crate::guest::Guest::new(command, root);
    crate::guest::Remote::new(guest, root, &Default::default(), &Default::default())
}

suite![
    starts_as_an_empty_folder,
    reads_back_what_was_written,
    tells_files_from_folders,
    writes_only_what_is_expected,
    a_failed_write_changes_nothing,
    keeps_the_mode_unless_given_one,
    removes_only_what_is_expected,
    renames_files_and_folders,
    keeps_any_name_apart,
    keeps_a_folder_that_is_emptied,
    streams_a_large_file,
    racing_writers_lose_nothing,
];

fn put(store: &dyn Store, path: &str, content: &str, expect: Expect) -> Result<()> {
    store.write(path.as_ref(), Put::new(&mut content.as_bytes(), content.len() as u64, expect))
}

fn text(store: &dyn Store, path: &str) -> String {
    String::from_utf8(store.load(path.as_ref(), usize::MAX).unwrap().bytes).unwrap()
}

fn current(store: &dyn Store, path: &str) -> Expect {
    Expect::Version(store.load(path.as_ref(), usize::MAX).unwrap().version)
}

fn names(store: &dyn Store, path: &str) -> Vec<(String, Kind)> {
    let entries = store.list(path.as_ref()).unwrap().into_iter();
    let mut names: Vec<_> = entries.map(|e| (e.name.into_string().unwrap(), e.kind)).collect();
    names.sort_by(|a, b| a.0.cmp(&b.0));
    names
}

fn failure<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

fn starts_as_an_empty_folder(store: &dyn Store) {
    assert_eq!(store.stat("".as_ref()).unwrap().unwrap().kind(), Kind::Folder);
    assert_eq!(names(store, ""), []);
    assert!(store.stat("a/b".as_ref()).unwrap().is_none());
    assert_eq!(failure(store.open("a".as_ref())), Some(ErrorKind::NotFound));
    assert_eq!(failure(store.list("a".as_ref())), Some(ErrorKind::NotFound));
    assert_eq!(failure(put(store, "a/b", "", Expect::Any)), Some(ErrorKind::NotFound));
}

fn reads_back_what_was_written(store: &dyn Store) {
    put(store, "naïve name", "0123456", Expect::Absent).unwrap();
    let path = Path::new("naïve name");
    store.append(path, b"789").unwrap();
    assert_eq!(store.stat(path).unwrap().unwrap().size(), 10);
    assert_eq!(failure(store.load(path, 9)), Some(ErrorKind::Limit));

    let mut reader = store.open(path).unwrap();
    let mut range = [0; 3];
    reader.seek(SeekFrom::Start(5)).unwrap();
    reader.read_exact(&mut range).unwrap();
    assert_eq!(&range, b"567");
}

fn tells_files_from_folders(store: &dyn Store) {
    store.make_dir("d".as_ref()).unwrap();
    store.make_dir("d".as_ref()).unwrap();
    put(store, "d/f", "x", Expect::Absent).unwrap();
    put(store, "d.txt", "x", Expect::Absent).unwrap();

    assert_eq!(names(store, ""), [("d".into(), Kind::Folder), ("d.txt".into(), Kind::File)]);
    assert_eq!(names(store, "d"), [("f".into(), Kind::File)]);
    assert!(store.stat("d/f/below".as_ref()).unwrap().is_none());
    assert_eq!(failure(store.open("d".as_ref())), Some(ErrorKind::InvalidArguments));
    assert_eq!(failure(store.list("d/f".as_ref())), Some(ErrorKind::InvalidArguments));
    assert_eq!(failure(put(store, "d", "", Expect::Any)), Some(ErrorKind::InvalidArguments));
    assert_eq!(failure(store.make_dir("d/f".as_ref())), Some(ErrorKind::Conflict));
}

fn writes_only_what_is_expected(store: &dyn Store) {
    put(store, "f", "one", Expect::Absent).unwrap();
    let first = current(store, "f");
    assert_eq!(failure(put(store, "f", "no", Expect::Absent)), Some(ErrorKind::Conflict));
    put(store, "f", "two", first.clone()).unwrap();
    assert_eq!(failure(put(store, "f", "no", first.clone())), Some(ErrorKind::Conflict));
    assert_eq!(failure(put(store, "gone", "no", first)), Some(ErrorKind::Conflict));
    assert_eq!(text(store, "f"), "two");
    assert_eq!(names(store, "").len(), 1);
}

fn a_failed_write_changes_nothing(store: &dyn Store) {
    struct Broken;
    impl Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::other("broken"))
        }
    }
    put(store, "f", "old", Expect::Absent).unwrap();
    for path in ["f", "new"] {
        let content = &mut b"half".chain(Broken);
        let error = store.write(path.as_ref(), Put::new(content, 8, Expect::Any)).unwrap_err();
        assert!(error.message().contains("broken"), "{error}");
    }
    assert_eq!(text(store, "f"), "old");
    assert_eq!(names(store, "").len(), 1);
}

fn keeps_the_mode_unless_given_one(store: &dyn Store) {
    let path = Path::new("f");
    store.write(path, Put::new(&mut &b""[..], 0, Expect::Absent).with_mode(Some(0o751))).unwrap();
    put(store, "f", "new", Expect::Any).unwrap();
    assert_eq!(store.stat(path).unwrap().unwrap().mode(), Some(0o751));
    store.set_mode(path, 0o640).unwrap();
    assert_eq!(store.stat(path).unwrap().unwrap().mode(), Some(0o640));
    assert_eq!(text(store, "f"), "new");
}

fn removes_only_what_is_expected(store: &dyn Store) {
    store.make_dir("d".as_ref()).unwrap();
    put(store, "d/f", "one", Expect::Absent).unwrap();
    let stale = current(store, "d/f");
    put(store, "d/f", "two", Expect::Any).unwrap();

    assert_eq!(failure(store.remove("d".as_ref(), &Expect::Any)), Some(ErrorKind::Conflict));
    assert_eq!(failure(store.remove("d/f".as_ref(), &stale)), Some(ErrorKind::Conflict));
    for path in ["d", "d/f"] {
        assert_eq!(
            failure(store.remove(path.as_ref(), &Expect::Folder)),
            Some(ErrorKind::Conflict)
        );
    }
    store.remove("d/f".as_ref(), &current(store, "d/f")).unwrap();
    store.remove("d".as_ref(), &Expect::Folder).unwrap();
    store.make_dir("d".as_ref()).unwrap();
    store.remove("d".as_ref(), &Expect::Any).unwrap();
    assert_eq!(failure(store.remove("d".as_ref(), &Expect::Any)), Some(ErrorKind::NotFound));
}

fn renames_files_and_folders(store: &dyn Store) {
    let rename = |from: &str, to: &str, expect| store.rename(from.as_ref(), to.as_ref(), &expect);
    store.make_dir("d".as_ref()).unwrap();
    put(store, "d/a", "a", Expect::Absent).unwrap();
    put(store, "b", "b", Expect::Absent).unwrap();

    if rename("d", "e", Expect::Absent).unwrap() {
        assert_eq!(failure(rename("b", "e/a", Expect::Absent)), Some(ErrorKind::Conflict));
        assert_eq!(text(store, "e/a"), "a");
        assert!(rename("b", "e/a", Expect::Any).unwrap());
        assert_eq!(text(store, "e/a"), "b");
        assert_eq!(names(store, ""), [("e".into(), Kind::Folder)]);
    } else {
        // A store may leave it to the caller, as long as it leaves all of it.
        assert_eq!(names(store, ""), [("b".into(), Kind::File), ("d".into(), Kind::Folder)]);
        assert_eq!(text(store, "d/a"), "a");
    }
}

fn keeps_any_name_apart(store: &dyn Store) {
    let mut all = [
        "a b",
        "a+b",
        "a%20b",
        "%2e%2e",
        "q?x=1&y#z",
        " <&\"'> ",
        "tab\t",
        "日本語",
        "~*:;",
        ".haft-tmp-x",
        ".haft-probe-0123456789ab",
    ];
    all.sort_unstable();
    for name in all {
        store.make_dir(name.as_ref()).unwrap();
        put(store, &format!("{name}/{name}"), name, Expect::Absent).unwrap();
    }
    assert_eq!(names(store, ""), all.map(|name| (name.to_owned(), Kind::Folder)));
    for name in all {
        assert_eq!(names(store, name), [(name.to_owned(), Kind::File)]);
        assert_eq!(text(store, &format!("{name}/{name}")), name);
    }
}

fn keeps_a_folder_that_is_emptied(store: &dyn Store) {
    store.make_dir("d".as_ref()).unwrap();
    put(store, "d/empty", "", Expect::Absent).unwrap();
    assert_eq!(text(store, "d/empty"), "");
    store.remove("d/empty".as_ref(), &Expect::Any).unwrap();
    assert_eq!(names(store, ""), [("d".into(), Kind::Folder)]);
    assert_eq!(names(store, "d"), []);
}

fn streams_a_large_file(store: &dyn Store) {
    const SIZE: u64 = 17 << 20;
    let path = Path::new("large");
    let write = |expect| {
        let content = &mut b"start".chain(io::repeat(b'.')).take(SIZE);
        store.write(path, Put::new(content, SIZE, expect))
    };
    write(Expect::Absent).unwrap();
    let stale = current(store, "large");
    store.append(path, b"end").unwrap();
    assert_eq!(failure(write(stale)), Some(ErrorKind::Conflict));

    let mut reader = store.open(path).unwrap();
    let mut end = String::new();
    reader.seek(SeekFrom::End(-5)).unwrap();
    reader.read_to_string(&mut end).unwrap();
    assert_eq!(end, "..end");
    reader.rewind().unwrap();
    let whole = reader.read_all(usize::MAX).unwrap();
    assert!(whole.starts_with(b"start.") && whole.len() as u64 == SIZE + 3);
}

fn racing_writers_lose_nothing(store: &dyn Store) {
    put(store, "n", "0", Expect::Absent).unwrap();
    let increment = || {
        let old = store.load("n".as_ref(), 100).unwrap();
        let n: u32 = str::from_utf8(&old.bytes).unwrap().parse().unwrap();
        put(store, "n", &(n + 1).to_string(), Expect::Version(old.version))
    };
    let deadline = Instant::now() + Duration::from_secs(300);
    std::thread::scope(|scope| {
        for _ in 0..100 {
            scope.spawn(|| {
                // With no pause, a hundred writers would make thousands of requests.
                for losses in 0.. {
                    let Err(error) = increment() else { break };
                    assert_eq!(error.kind(), ErrorKind::Conflict, "{error}");
                    assert!(Instant::now() < deadline, "a writer never got its turn");
                    std::thread::sleep(Duration::from_millis(fastrand::u64(..2 << losses.min(9))));
                }
            });
        }
    });
    assert_eq!(text(store, "n"), "100");
}
