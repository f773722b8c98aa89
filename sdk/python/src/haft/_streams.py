"""Bytes on their way to and from haft, a piece at a time."""

from __future__ import annotations

import inspect
import os
from collections.abc import AsyncIterable, Callable, Iterable
from functools import partial
from typing import IO, Any, Protocol, cast

from ._threads import Worker
from ._wire import Json, encode_bytes

PIECE_BYTES = 512 * 1024
# The most of a command's input that goes in its request. In base64, it fits any transport's message.
WHOLE_BYTES = 16 * 1024 * 1024


class Readable(Protocol):
    def read(self, size: int, /) -> Any: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Bytes = bytes | bytearray | memoryview
Source = Bytes | Readable | Iterable[bytes] | AsyncIterable[bytes]
"""Bytes, a file that is open for reading, or the pieces in turn."""
Sink = Writable | Callable[[bytes], object]
"""A binary file that is open for writing, or a function that takes each piece."""


class Input:
    """A source, cut into pieces that fit in a message."""

    def __init__(self, source: Source | str) -> None:
        if isinstance(source, os.PathLike):
            raise TypeError("a path is not a source: to send a file, pass `open(path, 'rb')`")
        self._source = source
        # Where the source stood, if it is a file that `begin_whole` has read from.
        self._start: int | None = None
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
        return self._begin(name, PIECE_BYTES)

    def begin_whole(self, name: str) -> Json:
        """Like `begin`, with all of the source unless it is a stream or too long.

        An approval shows and holds for only what is in the request.
        """
        self._start = _position(self._source)
        if self._start is not None:
            self._read_ahead(cast(Readable, self._source))
        is_whole = self._next is None and len(self._rest) <= WHOLE_BYTES
        return self._begin(name, WHOLE_BYTES if is_whole else PIECE_BYTES)

    def rewind(self) -> None:
        """Puts a file back where it stood, for the request that follows a `prepare`."""
        if self._start is not None:
            cast(IO[Any], self._source).seek(self._start)

    def answer(self, _: Json, worker: Worker) -> Json:
        """Answers `haft/input`. An empty piece means the end, so empty chunks are skipped."""
        while self._next and not self._rest:
            chunk = self._next(worker)
            if chunk is None:
                self._next = None
            else:
                self._rest = _view(chunk)
        return {"data": self._take(PIECE_BYTES)}

    def _begin(self, name: str, size: int) -> Json:
        params: Json = {name: self._take(size)}
        if self._rest or self._next:
            params["more"] = True
        return params

    def _read_ahead(self, file: Readable) -> None:
        data = bytearray()
        while len(data) <= WHOLE_BYTES:
            chunk = file.read(PIECE_BYTES)
            if not chunk:
                self._next = None
                break
            data += _view(chunk)
        self._rest = memoryview(data)

    def _take(self, size: int) -> str:
        piece = self._rest[:size]
        self._rest = self._rest[size:]
        return encode_bytes(piece)


def _position(source: Any) -> int | None:
    """Where a source stands, if it is a file that can be read at once and then put back."""
    if not hasattr(source, "seekable") or inspect.iscoroutinefunction(source.read):
        return None
    try:
        return int(source.tell()) if source.seekable() else None
    except OSError:
        # A text file cannot tell once it has been iterated over.
        return None


def _view(chunk: Bytes | str) -> memoryview:
    return memoryview(chunk.encode() if isinstance(chunk, str) else chunk).cast("B")


def _next_async(chunks: Any, worker: Worker) -> Any:
    if worker.loop is None:
        raise TypeError("an async iterable needs the async twin")
    return worker.call(anext, chunks, None)


class Output:
    """One stream from haft. It is kept whole, unless it has a sink."""

    def __init__(self, sink: Sink | None = None) -> None:
        if isinstance(sink, str | os.PathLike):
            raise TypeError("a path is not a sink: to fill a file, pass `open(path, 'wb')`")
        self._kept: list[bytes] = []
        self.write: Callable[[bytes], object] = self._kept.append
        if sink is not None:
            self.write = sink.write if hasattr(sink, "write") else sink

    def kept(self) -> bytes:
        return b"".join(self._kept)
