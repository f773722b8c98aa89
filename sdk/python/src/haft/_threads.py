"""Where the user's functions run, so that one which hangs holds up only its own call."""

from __future__ import annotations

import asyncio
import inspect
import logging
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from ._cancel import Cancel

Loop = asyncio.AbstractEventLoop

log = logging.getLogger("haft")


def spawn(name: str, work: Callable[..., object], *args: object) -> threading.Thread:
    """Starts a thread that does not keep the interpreter from exiting, as a pool's would."""
    thread = threading.Thread(target=work, args=args, name=f"haft-{name}", daemon=True)
    thread.start()
    return thread


class Worker:
    """What a callback's thread has: the caller's event loop, and word of when haft gives up."""

    def __init__(self, loop: Loop | None) -> None:
        self.loop = loop
        self.cancel = Cancel()
        # The function may still be in `input()` when Python exits. Python closes standard input
        # unless something refers to it, and aborts if a thread is reading it then.
        self._stdin = sys.stdin

    def call(self, function: Callable[..., Any], /, *args: object, **named: object) -> Any:
        """Calls a function and blocks for its result.

        An async one runs on the caller's loop, or on a new one if the caller has none.
        """
        result = function(*args, **named)
        if not inspect.isawaitable(result):
            return result
        if self.loop is None:
            return asyncio.run(self._finish(result))
        return asyncio.run_coroutine_threadsafe(self._finish(result), self.loop).result()

    async def _finish(self, awaitable: Awaitable[object]) -> object:
        loop = asyncio.get_running_loop()
        task = asyncio.current_task()
        assert task is not None
        with self.cancel._watch(lambda: _call_soon(loop, task.cancel)):
            try:
                return await awaitable
            except SystemExit as error:
                # Out of a task, it would stop the caller's loop.
                raise RuntimeError(f"it tried to exit with {error.code!r}") from error


async def settled(future: Future[Any], timeout: float | None = None) -> None:
    """Waits for a future that another thread sets. Being cancelled leaves that future alone."""
    if future.done():
        return
    loop = asyncio.get_running_loop()
    woken = loop.create_future()
    future.add_done_callback(lambda _: _call_soon(loop, lambda: woken.set_result(None)))
    await asyncio.wait([woken], timeout=timeout)


def _call_soon(loop: Loop, function: Callable[[], object]) -> None:
    # A loop that has closed has nobody left to tell.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(function)
