"""One request in flight: its callbacks, its events, and the wait for its answer."""

from __future__ import annotations

import asyncio
import contextvars
import inspect
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any

from ._connection import Connection, Handler
from ._errors import Error, decode_error
from ._hooks import Listener, decode_event
from ._operations import Operation
from ._threads import Loop, Worker, log, settled, spawn
from ._wire import Json, decode_bytes

# How long a call that has ended waits for its listener to catch up.
LISTENER_TIMEOUT = 2.0
# How long an interrupted caller waits for haft to stop the call.
CANCEL_TIMEOUT = 5.0

# JSON-RPC's own codes for a message, a request and parameters that are of no use.
MALFORMED = (-32700, -32600, -32602)


class Exchange:
    """`wait` and `wait_async` are the only part of a request that each twin has for itself."""

    def __init__(
        self,
        connection: Connection,
        operation: Operation[Any],
        handlers: Mapping[str, Handler],
        listener: Listener | None,
        loop: Loop | None,
    ) -> None:
        self.id = os.urandom(12).hex()
        self.loop = loop
        self.context = contextvars.copy_context()
        self.handlers = {**handlers, "haft/output": self._blamed(self._take_output)}
        if operation.input:
            self.handlers["haft/input"] = self._blamed(operation.input.answer)
        self.ending: Future[Json | Error] = Future()
        self._connection = connection
        self._operation = operation
        self._listener = listener
        self._events: _Events | None = None
        # What the caller's own source or sink raised, which says more than haft can.
        self._cause: Exception | None = None

    def cancel(self) -> None:
        self._connection.cancel(self.id)

    def hear(self, event: Json) -> None:
        if self._events is None and self._listener:
            self._events = _Events(self._listener, self.context, self.loop)
        if self._events:
            self._events.queue.put(event)

    def finish(self, ending: Json | Error) -> None:
        # They refer to this exchange, which would keep its output until the next collection.
        self.handlers = {}
        if self._events:
            self._events.queue.put(None)
        self.ending.set_result(ending)

    def wait(self) -> None:
        try:
            self.ending.result()
        except BaseException:
            self.cancel()
            wait([self.ending], CANCEL_TIMEOUT)
            raise
        if self._events:
            wait([self._events.delivered], LISTENER_TIMEOUT)
        for write, piece in self._last_pieces():
            Worker(self.loop).call(write, piece)

    async def wait_async(self) -> None:
        try:
            await settled(self.ending)
        except asyncio.CancelledError:
            self.cancel()
            await settled(self.ending, CANCEL_TIMEOUT)
            raise
        if self._events:
            await settled(self._events.delivered, LISTENER_TIMEOUT)
        for write, piece in self._last_pieces():
            if inspect.isawaitable(written := write(piece)):
                await written

    def result(self) -> Json:
        """The result, once the wait is over. A failure is raised."""
        ending = self.ending.result()
        if isinstance(ending, Error):
            raise ending
        if "error" not in ending:
            result: Json = ending["result"]
            return result
        if self._cause:
            raise self._cause
        facts = ending["error"].get("data") or {}
        if ending["error"].get("code") in MALFORMED:
            facts = {"kind": "invalid_arguments", **facts}
        error = decode_error(ending["error"]["message"], facts)
        outputs = self._operation.outputs
        if "stdout" in outputs:
            error.exit_code = self._body().get("exit_code")
            error.stdout = outputs["stdout"].kept()
            error.stderr = outputs["stderr"].kept()
        raise error

    def _body(self) -> Json:
        """The result, or as much of one as came with the error."""
        ending = self.ending.result()
        if isinstance(ending, Error):
            return {}
        if "error" in ending:
            return (ending["error"].get("data") or {}).get("data") or {}
        return ending["result"] or {}

    def _last_pieces(self) -> Iterator[tuple[Callable[[bytes], object], bytes]]:
        for name, output in self._operation.outputs.items():
            if not self._cause and (piece := decode_bytes(self._body().get(name))):
                yield output.write, piece

    def _take_output(self, params: Json, worker: Worker) -> Json:
        worker.call(self._operation.outputs[params["stream"]].write, decode_bytes(params["data"]))
        return {}

    def _blamed(self, handler: Handler) -> Handler:
        def handle(params: Json, worker: Worker) -> Json | None:
            try:
                return handler(params, worker)
            except Exception as error:
                if not worker.cancel.cancelled:
                    self._cause = error
                raise

        return handle


class _Events:
    """Takes one request's events to the listener, in order, on a thread of their own."""

    def __init__(self, listener: Listener, context: contextvars.Context, loop: Loop | None) -> None:
        # None follows the last.
        self.queue: SimpleQueue[Json | None] = SimpleQueue()
        self.delivered: Future[None] = Future()
        spawn("listener", context.copy().run, self._deliver, listener, Worker(loop))

    def _deliver(self, listener: Listener, worker: Worker) -> None:
        while event := self.queue.get():
            try:
                worker.call(listener, decode_event(event))
            except BaseException:  # noqa: BLE001
                log.exception("The listener raised.")
        self.delivered.set_result(None)
