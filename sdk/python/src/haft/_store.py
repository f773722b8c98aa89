"""More places for files: other folders, and stores of the user's own."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Literal, Protocol, TypeAlias, TypeVar

from ._results import Entry
from ._threads import Worker
from ._wire import Json, StrPath, decode_bytes, encode_bytes, given

T = TypeVar("T")
MaybeAsync: TypeAlias = T | Awaitable[T]


@dataclass(frozen=True)
class StoreStat:
    """What is at a path in a store."""

    kind: Literal["file", "folder"]
    size: int = 0
    modified: float | None = None
    """In seconds since 1970."""


class Store(Protocol):
    """Files that you keep, such as in a database. Any of these methods may be async.

    A path looks like `a/b.txt`. The root is `""`, and is always a folder. haft makes one change at
    a time, but may read from several threads at once.
    """

    def stat(self, path: str, /) -> MaybeAsync[StoreStat | None]:
        """What is at the path, or None if nothing is."""

    def list(self, path: str, /) -> MaybeAsync[Iterable[Entry]]:
        """The files and folders in a folder."""

    def read(self, path: str, /) -> MaybeAsync[bytes]:
        """A file's content."""

    def write(self, path: str, data: bytes, /) -> MaybeAsync[None]:
        """Makes or replaces a file."""

    def remove(self, path: str, /) -> MaybeAsync[None]:
        """Deletes a file or an empty folder."""

    def mkdir(self, path: str, /) -> MaybeAsync[None]:
        """Makes a folder. It may do nothing, if the store has no empty folders."""


@dataclass(frozen=True)
class Mount:
    """A store at an absolute path, or with no store, that folder of this machine."""

    path: StrPath
    store: Store | None = None
    _: KW_ONLY
    read_only: bool = False
    location: str | None = None
    """Names where the store keeps its files, so that the history knows it after a restart."""


def _as_mount(value: object) -> Mount:
    if isinstance(value, Mount):
        return value
    if isinstance(value, str | os.PathLike):
        return Mount(value)
    kind = type(value).__name__
    raise TypeError(f"a mount is a folder's path or a `haft.Mount(path, store)`, not {kind}")


class Mounts:
    """A runtime's mounts. haft knows each store by its place among them."""

    def __init__(self, mounts: Iterable[Mount | StrPath]) -> None:
        listed = [mounts] if isinstance(mounts, Mount | str | os.PathLike) else mounts
        self._mounts = [_as_mount(it) for it in listed]

    def encode(self) -> list[Json]:
        encoded = []
        for number, mount in enumerate(self._mounts):
            if mount.store is None:
                place = given(folder=os.path.abspath(os.path.expanduser(mount.path)))
            else:
                place = given(path=mount.path, store=str(number), location=mount.location)
            encoded.append({**place, "read_only": mount.read_only})
        return encoded

    def answer(self, params: Json, worker: Worker) -> Json | None:
        """Answers `haft/store`."""
        store = self._mounts[int(params["store"])].store
        assert store is not None
        path = params["path"]
        match params["operation"]:
            case "stat":
                stat = worker.call(store.stat, path)
                if stat is None:
                    return None
                return given(kind=stat.kind, size=stat.size, modified=stat.modified)
            case "list":
                entries = worker.call(store.list, path)
                return {"entries": [{"name": it.name, "kind": it.kind} for it in entries]}
            case "read":
                return {"data": encode_bytes(worker.call(store.read, path))}
            case "write":
                worker.call(store.write, path, decode_bytes(params["data"]))
            case "remove":
                worker.call(store.remove, path)
            case "mkdir":
                worker.call(store.mkdir, path)
            case unknown:
                raise NotImplementedError(unknown)
        return {}
