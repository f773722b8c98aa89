"""A haft that this process starts, and speaks to on its standard input and output."""

from __future__ import annotations

import io
import json
import os
import subprocess
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import cast

from ._connection import Connection, Handler
from ._errors import Disconnected
from ._threads import log, spawn

# haft gives a change to files that has begun 30 seconds to end.
EXIT_TIMEOUT = 35.0
# Something that haft started may hold its standard error open after it has gone.
STDERR_TIMEOUT = 1.0
STDERR_LINES = 20


class Child(Connection):
    """Each pipe has a thread, so no caller blocks on one, or is interrupted within a message."""

    max_message_bytes = 64 << 20

    def __init__(self, argv: Sequence[str], cwd: str, stores: Handler) -> None:
        super().__init__(stores)
        try:
            self._process = subprocess.Popen(
                argv,
                cwd=cwd,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                # Ctrl-C is for the host, which then cancels the call that it was waiting for.
                start_new_session=True,
            )
        except OSError as error:
            raise Disconnected(f"{argv[0]} did not start: {error.strerror}.") from error
        self._stdin = cast(io.FileIO, self._process.stdin)
        # None closes haft's input, which ends it.
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self._last_words: deque[str] = deque(maxlen=STDERR_LINES)
        _children.add(self)
        spawn("stdin", self._write)
        self._stderr_reader = spawn("stderr", self._read_stderr)
        self._reader = spawn("stdout", self._read)

    def close(self) -> None:
        self._ended = self._ended or "The runtime is closed."
        self._outbox.put(None)

    def wait_closed(self) -> None:
        if not self.is_inherited:
            self._reap()
            self._reader.join(2 * STDERR_TIMEOUT)

    def _send_request(self, id: str, message: bytes) -> None:
        self._outbox.put(message)

    def _send_about(self, request: str | None, message: bytes) -> None:
        self._outbox.put(message)

    def _write(self) -> None:
        # If haft has gone, the reader says why.
        with suppress(OSError), self._stdin:
            while message := self._outbox.get():
                rest = memoryview(message + b"\n")
                while rest:
                    rest = rest[self._stdin.write(rest) :]

    def _read(self) -> None:
        try:
            with io.BufferedReader(cast(io.FileIO, self._process.stdout), 1 << 16) as lines:
                for line in lines:
                    # A last line without its end is what a haft that was killed got to write.
                    if line.endswith(b"\n"):
                        self._receive(json.loads(line))
        except Exception as error:  # noqa: BLE001
            self._end(f"haft sent something that cannot be read: {error!r}.")
        self._outbox.put(None)
        code = self._reap()
        self._stderr_reader.join(STDERR_TIMEOUT)
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        self._end("\n".join([f"haft {how}.", *self._last_words.copy()]))

    def _read_stderr(self) -> None:
        with io.BufferedReader(cast(io.FileIO, self._process.stderr)) as lines:
            for line in lines:
                text = line.decode(errors="replace").rstrip()
                self._last_words.append(text)
                log.info("%s", text)

    def _reap(self) -> int:
        try:
            return self._process.wait(EXIT_TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


_children: weakref.WeakSet[Child] = weakref.WeakSet()


def _let_go() -> None:
    """A fork's copy of haft's input would keep haft from seeing it close."""
    for child in _children:
        child._stdin.close()


os.register_at_fork(after_in_child=_let_go)
