"""Gives the file tools an application's own storage, beside a folder that they can only read."""

import tempfile
from pathlib import Path, PurePosixPath

import haft


class MemoryStore:
    """Keeps files by their paths. A folder exists while there is a file in it."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def stat(self, path: str) -> haft.StoreStat | None:
        if path in self.files:
            return haft.StoreStat("file", len(self.files[path]))
        return haft.StoreStat("folder") if path == "" or self.list(path) else None

    def list(self, path: str) -> set[haft.Entry]:
        entries = set()
        for file in map(PurePosixPath, self.files.copy()):
            if PurePosixPath(path) in file.parents:
                name, *below = file.relative_to(path).parts
                entries.add(haft.Entry(name, "folder" if below else "file"))
        return entries

    def read(self, path: str) -> bytes:
        return self.files[path]

    def write(self, path: str, data: bytes) -> None:
        self.files[path] = data

    def remove(self, path: str) -> None:
        self.files.pop(path, None)

    def mkdir(self, path: str) -> None:
        """There are no empty folders to keep."""


store = MemoryStore()

with tempfile.TemporaryDirectory() as templates:
    template = Path(templates, "letter.md")
    template.write_text("Dear NAME,\n")

    # The first mount is the working directory.
    mounts = [haft.Mount("/tenant", store), haft.Mount(templates, read_only=True)]
    with haft.Runtime(mounts=mounts, tools=["files"]) as runtime:
        runtime.call("copy", {"source": template, "destination": "letters/ann.md"}).check()
        edit = {"path": "letters/ann.md", "old": "NAME", "new": "Ann"}
        runtime.call("edit", edit).check()
        assert store.files == {"letters/ann.md": b"Dear Ann,\n"}

        assert "letters/ann.md" in runtime.call("find", {"pattern": "*.md"}).text
        assert not runtime.call("write", {"path": template, "content": ""}).ok

        print(runtime.undo().text)
        assert store.files == {"letters/ann.md": b"Dear NAME,\n"}
