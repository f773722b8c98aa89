import asyncio
import threading

import haft
import pytest


class Flat:
    """A store with files only at its root."""

    def __init__(self, **files):
        self.files = files

    def stat(self, path):
        if path in self.files:
            return haft.StoreStat("file", len(self.files[path]))
        return None if path else haft.StoreStat("folder")

    def list(self, path):
        return [haft.Entry(name, "file") for name in self.files]

    def read(self, path):
        return self.files[path]

    def write(self, path, data):
        self.files[path] = data

    def remove(self, path):
        del self.files[path]

    def mkdir(self, path):
        raise PermissionError("This store has no folders.")


def test_a_store_can_be_the_whole_workspace():
    store = Flat(old=b"a needle\n")
    with haft.Runtime(mounts=[haft.Mount("/notes", store)]) as runtime:
        assert runtime.cwd == "/notes"
        assert "old" in runtime.call("grep", {"pattern": "needle"}).text
        runtime.move("old", "new")
        assert store.files == {"new": b"a needle\n"}
        assert [it.name for it in runtime.list()] == ["new"]
        runtime.undo()
        assert store.files == {"old": b"a needle\n"}


def test_mounts_join_the_root_and_can_be_read_only(open_runtime, root, tmp_path):
    docs = tmp_path / "docs"
    docs.mkdir()
    (docs / "a").write_text("text")
    store = Flat()
    runtime = open_runtime(mounts=[haft.Mount(docs, read_only=True), haft.Mount("/notes", store)])
    assert runtime.cwd == str(root)
    runtime.copy(docs / "a", "/notes/a")
    assert store.files == {"a": b"text"}
    with pytest.raises(OSError, match="read-only"):
        runtime.write_text(docs / "a", "")


def test_a_store_that_raises_or_hangs_fails_its_call_only(open_runtime, tmp_path):
    release = threading.Event()

    class Fragile(Flat):
        def read(self, path):
            if path == "broken":
                raise RuntimeError("the database is down")
            if path == "slow":
                release.wait()
            return super().read(path)

    (tmp_path / "haft.toml").write_text("limits.callback_timeout = 1")
    mount = haft.Mount("/notes", Fragile(broken=b"x", slow=b"x", fine=b"fine"))
    runtime = open_runtime(config=tmp_path / "haft.toml", mounts=[mount])
    with pytest.raises(haft.Error, match="the database is down"):
        runtime.read_bytes("/notes/broken")
    with pytest.raises(PermissionError):
        runtime.mkdir("/notes/folder")
    with pytest.raises(TimeoutError):
        runtime.read_bytes("/notes/slow")
    assert runtime.read_bytes("/notes/fine") == b"fine"
    release.set()


@pytest.mark.asyncio
async def test_an_async_store_runs_on_the_callers_loop():
    loop = asyncio.get_running_loop()

    class Remote(Flat):
        async def read(self, path):
            assert asyncio.get_running_loop() is loop
            return super().read(path)

    async with haft.AsyncRuntime(mounts=[haft.Mount("/notes", Remote(a=b"text"))]) as runtime:
        assert await runtime.read_text("a") == "text"


def test_a_folder_can_be_mounted_by_its_path(open_runtime, tmp_path):
    folder = tmp_path.resolve() / "more"
    folder.mkdir()
    open_runtime(mounts=[str(folder)]).write_text(folder / "a.txt", "text")
    assert (folder / "a.txt").read_text() == "text"
    with pytest.raises(TypeError, match="haft.Mount"):
        open_runtime(mounts=[("/notes", {})])
