"""A handle that cancels calls."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Cancel:
    """Cancels every call that it is given to, from any thread. It cannot be reset."""

    def __init__(self) -> None:
        self._event = threading.Event()
        self._watchers: set[Callable[[], object]] = set()

    def cancel(self) -> None:
        """Ends the calls in flight as `cancelled`, and any later ones before they start."""
        self._event.set()
        for watcher in self._watchers.copy():
            watcher()

    @property
    def cancelled(self) -> bool:
        return self._event.is_set()

    def wait(self, timeout: float | None = None) -> bool:
        """Blocks until it is cancelled, for at most `timeout` seconds. Returns `cancelled`."""
        return self._event.wait(timeout)

    @contextmanager
    def _watch(self, watcher: Callable[[], object]) -> Iterator[None]:
        """Calls `watcher` if this is cancelled before the block ends, and perhaps twice.

        There is no lock, so that a signal handler can cancel.
        """
        self._watchers.add(watcher)
        try:
            if self.cancelled:
                watcher()
            yield
        finally:
            self._watchers.discard(watcher)
