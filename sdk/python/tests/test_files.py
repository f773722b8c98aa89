import errno
import hashlib
import io
import os
import random
import tracemalloc
from pathlib import Path

import haft
import pytest

LARGE = random.Random(1).randbytes(1_300_000)


@pytest.mark.parametrize("data", [b"", b"\0\xff\r\n", LARGE], ids=["empty", "binary", "large"])
def test_bytes_come_back_as_they_were_written(open_either, root, data):
    runtime = open_either()
    runtime.write_bytes(Path("new/folder/a.bin"), data)
    assert (root / "new/folder/a.bin").read_bytes() == data
    assert runtime.read_bytes("new/folder/a.bin") == data


def test_text_keeps_its_line_endings_in_any_encoding(runtime, root):
    runtime.write_text("a.txt", "é\r\n", "latin1")
    assert (root / "a.txt").read_bytes() == b"\xe9\r\n"
    assert runtime.read_text("a.txt", "latin1") == "é\r\n"


def test_a_part_of_a_file_can_be_read(runtime, root):
    (root / "a.bin").write_bytes(LARGE)
    assert runtime.read_bytes("a.bin", offset=7, length=600_000) == LARGE[7:600_007]
    assert runtime.read_bytes("a.bin", length=0) == b""


def test_open_files_and_iterables_are_streamed(runtime):
    runtime.write_from("a.bin", io.BytesIO(LARGE))
    runtime.write_from("b.bin", [b"a", b"", LARGE, b"z"])
    copy = io.BytesIO()
    runtime.read_into("a.bin", copy)
    assert copy.getvalue() == LARGE
    assert runtime.read_bytes("b.bin") == b"a" + LARGE + b"z"


def test_a_large_file_is_never_whole_in_memory(runtime):
    digest = hashlib.sha256()
    tracemalloc.start()
    try:
        runtime.write_from("large.bin", (LARGE for _ in range(16)))
        runtime.read_into("large.bin", digest.update)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert digest.digest() == hashlib.sha256(LARGE * 16).digest()
    assert peak < 10_000_000


def test_a_source_that_raises_leaves_the_file_as_it_was(open_either, root):
    def pieces():
        yield LARGE
        raise KeyError("the source broke")

    runtime = open_either()
    (root / "a.txt").write_text("old")
    with pytest.raises(KeyError, match="the source broke"):
        runtime.write_from("a.txt", pieces())
    assert runtime.read_text("a.txt") == "old"
    assert os.listdir(root) == ["a.txt"]


def test_what_a_sink_raises_reaches_the_caller(runtime, root):
    (root / "a.bin").write_bytes(LARGE)
    closed = io.BytesIO()
    closed.close()
    with pytest.raises(ValueError, match="closed file"):
        runtime.read_into("a.bin", closed)


def test_folders_and_links_are_told_apart(runtime, root):
    runtime.mkdir("a/b")
    runtime.mkdir("a/b")
    runtime.write_text("a/file", "12345")
    (root / "a/file").chmod(0o640)
    (root / "a/link").symlink_to("file")

    assert runtime.cwd == str(root)
    assert runtime.list("a") == [
        haft.Entry("b", "folder"),
        haft.Entry("file", "file", 5),
        haft.Entry("link", "link"),
    ]
    stat = runtime.stat("a/link")
    assert (stat.kind, stat.size, stat.mode & 0o777) == ("file", 5, 0o640)
    assert stat.modified == pytest.approx((root / "a/file").stat().st_mtime, abs=1)
    assert runtime.stat("a/link", follow=False).target == "file"
    assert runtime.realpath("a/link") == str(root / "a/file")
    assert runtime.exists("a/file")
    assert not runtime.exists("a/none")
    assert not runtime.exists("a/file/below")


def test_a_host_can_use_files_that_its_model_has_no_tools_for(open_runtime, root):
    runtime = open_runtime(tools=[])
    runtime.write_text("a/one", "old")
    runtime.copy("a", "b")
    runtime.move("b/one", "two")
    edit = {"path": "two", "old": "old", "new": "new"}
    assert not runtime.call("edit", edit).ok
    runtime.call("edit", edit, unlisted=True).check()
    with pytest.raises(FileExistsError):
        runtime.copy("two", "a/one")
    runtime.copy("two", "a/one", overwrite=True)
    assert (root / "a/one").read_text() == "new"
    runtime.remove("a", recursive=True)
    runtime.remove("b")
    assert os.listdir(root) == ["two"]


@pytest.mark.parametrize(
    ("method", "path", "built_in", "number"),
    [
        ("read_bytes", "none", FileNotFoundError, errno.ENOENT),
        ("read_bytes", "folder", IsADirectoryError, errno.EISDIR),
        ("read_bytes", "loop", OSError, errno.ELOOP),
        ("list", "folder/file", NotADirectoryError, errno.ENOTDIR),
        ("mkdir", "folder/file", FileExistsError, errno.EEXIST),
        ("remove", "none", FileNotFoundError, errno.ENOENT),
        ("remove", "folder", OSError, errno.ENOTEMPTY),
    ],
)
def test_errors_are_also_the_built_in_ones(runtime, root, method, path, built_in, number):
    (root / "folder").mkdir()
    (root / "folder/file").touch()
    (root / "loop").symlink_to("loop")
    with pytest.raises(built_in, match=path) as raised:
        getattr(runtime, method)(path)
    assert isinstance(raised.value, haft.Error)
    assert raised.value.errno == number


def test_a_rule_binds_file_methods(open_runtime, root):
    (root / "private").write_text("text")
    runtime = open_runtime(deny="read(private)")
    with pytest.raises(PermissionError, match=r"read\(private\)") as raised:
        runtime.read_text("private")
    assert raised.value.kind == "denied"
    assert open_runtime().read_text("private") == "text"


def test_secrets_are_masked(open_runtime, root):
    (root / "a.txt").write_text("key=0f3a9c77d1e2")
    runtime = open_runtime(secrets={"KEY": "0f3a9c77d1e2"})
    assert runtime.read_text("a.txt") == "key=[secret:KEY]"
    assert runtime.run(["cat", "a.txt"]).stdout == b"key=[secret:KEY]"


def test_a_binary_file_with_a_secret_is_refused_and_not_corrupted(open_runtime, root):
    (root / "a.db").write_bytes(b"\0\xffhunter2-hunter2\0")
    with pytest.raises(haft.Denied, match="secret"):
        open_runtime(secrets={"KEY": "hunter2-hunter2"}).read_bytes("a.db")


def test_a_path_is_not_taken_for_content(runtime, root):
    (root / "a.bin").write_bytes(b"kept")
    for path in ["/some/path", root / "other"]:
        with pytest.raises(TypeError, match="not a source"):
            runtime.write_from("a.bin", path)
        with pytest.raises(TypeError, match="not a sink"):
            runtime.read_into("a.bin", path)
    assert (root / "a.bin").read_bytes() == b"kept"
