"""Bytes on their way to and from haft, a piece at a time."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Iterable
from functools import partial
from typing import Any, Protocol

from ._threads import Worker
from ._wire import Json, encode_bytes

PIECE_BYTES = 512 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> Any: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Bytes = bytes | bytearray | memoryview
Source = Bytes | str | Readable | Iterable[bytes] | AsyncIterable[bytes]
"""Bytes, text, a file that is open for reading, or the pieces in turn."""
Sink = Writable | Callable[[bytes], object]
"""A binary file that is open for writing, or a function that takes each piece."""


class Input:
    """A source, cut into pieces that fit in a message."""

    def __init__(self, source: Source) -> None:
        self._rest = memoryview(b"")
        # Gives the source's next chunk, or None at its end. It is None if `_rest` is all there is.
        self._next: Callable[[Worker], Bytes | str | None] | None = None
        if isinstance(source, Bytes | str):
            self._rest = _view(source)
        elif hasattr(source, "read"):
            # `read1` returns what a pipe has so far, where `read` would wait for a whole piece.
            read = getattr(source, "read1", source.read)
            self._next = lambda worker: worker.call(read, PIECE_BYTES) or None
        elif isinstance(source, AsyncIterable):
            self._next = partial(_next_async, aiter(source))
        else:
            chunks = iter(source)
            self._next = lambda _: next(chunks, None)

    def begin(self, name: str) -> Json:
        """The request's own parameters: what is at hand under `name`, and whether there is more."""
        params: Json = {name: self._take()}
        if self._rest or self._next:
            params["more"] = True
        return params

    def answer(self, _: Json, worker: Worker) -> Json:
        """Answers `haft/input`. An empty piece means the end, so empty chunks are skipped."""
        while self._next and not self._rest:
            chunk = self._next(worker)
            if chunk is None:
                self._next = None
            else:
                self._rest = _view(chunk)
        return {"data": self._take()}

    def _take(self) -> str:
        piece = self._rest[:PIECE_BYTES]
        self._rest = self._rest[PIECE_BYTES:]
        return encode_bytes(piece)


def _view(chunk: Bytes | str) -> memoryview:
    return memoryview(chunk.encode() if isinstance(chunk, str) else chunk).cast("B")


def _next_async(chunks: Any, worker: Worker) -> Any:
    if worker.loop is None:
        raise TypeError("an async iterable needs the async twin")
    return worker.call(anext, chunks, None)


class Output:
    """One stream from haft. It is kept whole, unless it has a sink."""

    def __init__(self, sink: Sink | None = None) -> None:
        self._kept: list[bytes] = []
        self.write: Callable[[bytes], object] = self._kept.append
        if sink is not None:
            self.write = sink.write if hasattr(sink, "write") else sink

    def kept(self) -> bytes:
        return b"".join(self._kept)
