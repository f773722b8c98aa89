"""What both transports share: matching haft's messages to the requests that are open."""

from __future__ import annotations

import contextvars
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

from ._errors import Disconnected, Error, ErrorKind, decode_error, encode_error
from ._threads import Worker, spawn
from ._wire import Json, encode_message

if TYPE_CHECKING:
    from ._exchange import Exchange

Handler = Callable[[Json, Worker], Json | None]
"""Answers a callback, given its parameters. It may block."""


class Connection(ABC):
    """A way to one haft. Any thread can use it, and only `wait_closed` blocks."""

    max_message_bytes: int

    def __init__(self, stores: Handler | None = None) -> None:
        self._stores = stores
        self._context = contextvars.copy_context()
        self._pid = os.getpid()
        # Oldest first. Whoever pops an exchange ends it, so it ends once.
        self._exchanges: dict[str, Exchange] = {}
        # The callbacks that haft is waiting for, each with the request that led to it.
        self._workers: dict[str, tuple[str | None, Worker]] = {}
        # Why it can no longer be used. It is set once.
        self._ended: str | None = None

    @abstractmethod
    def _send_request(self, id: str, message: bytes) -> None: ...

    @abstractmethod
    def _send_about(self, request: str | None, message: bytes) -> None:
        """Sends a message that must not overtake the request that it is about."""

    @abstractmethod
    def close(self) -> None:
        """Begins to close. The garbage collector may call this, on any thread."""

    @abstractmethod
    def wait_closed(self) -> None: ...

    @property
    def is_inherited(self) -> bool:
        return os.getpid() != self._pid

    def check(self) -> None:
        """Raises if nothing can be sent."""
        if self.is_inherited:
            raise Disconnected("A runtime cannot be used after a fork. Open one in this process.")
        if self._ended:
            raise Disconnected(self._ended)

    def start(self, exchange: Exchange, method: str, params: Json) -> None:
        message = self._encode({"id": exchange.id, "method": method, "params": params})
        # In this order, a connection that is ending either refuses the request or fails it.
        self._exchanges[exchange.id] = exchange
        try:
            self.check()
        except Error:
            self._exchanges.pop(exchange.id, None)
            raise
        self._send_request(exchange.id, message)

    def cancel(self, id: str) -> None:
        if id in self._exchanges:
            self._send_about(id, self._encode({"method": "haft/cancel", "params": {"id": id}}))

    def _encode(self, message: Json, kind: ErrorKind = "invalid_arguments") -> bytes:
        """`kind` is that of the error if the message is not JSON."""
        try:
            encoded = encode_message(message)
        except (TypeError, ValueError, RecursionError) as error:
            raise decode_error(f"This is not JSON: {error}.", {"kind": kind}) from None
        if len(encoded) >= self.max_message_bytes:
            most = self.max_message_bytes >> 20
            raise Error(f"This is too large to send: a message holds {most} MiB.", "limit")
        return encoded

    def _receive(self, message: Json) -> None:
        method = message.get("method")
        params = message.get("params") or {}
        if method is None:
            self._finish(message.get("id", ""), message)
        elif "id" in message:
            self._begin_callback(message["id"], method, params)
        elif method == "haft/cancel" and (waiting := self._workers.pop(params["id"], None)):
            waiting[1].cancel.cancel()
        elif method == "haft/event" and (exchange := self._exchanges.get(params["request"])):
            exchange.hear(params)

    def _finish(self, id: str, ending: Json | Error) -> None:
        """Ends a request if it is still open, with its response or with why it will have none."""
        if exchange := self._exchanges.pop(id, None):
            for request, worker in self._workers.copy().values():
                if request == id:
                    worker.cancel.cancel()
            exchange.finish(ending)

    def _end(self, reason: str) -> None:
        """Fails every request, now and later."""
        self._ended = self._ended or reason
        for id in self._exchanges.copy():
            self._finish(id, Disconnected(self._ended))
        for _, worker in self._workers.copy().values():
            worker.cancel.cancel()

    def _begin_callback(self, id: str, method: str, params: Json) -> None:
        request = params.get("request")
        if exchange := self._exchanges.get(request or ""):
            handler = exchange.handlers.get(method)
            context = exchange.context
            loop = exchange.loop
        else:
            # A store's callback names no request, so it borrows the loop of the newest.
            handler = self._stores if method == "haft/store" else None
            context = self._context
            newest = next(reversed(self._exchanges.copy().values()), None)
            loop = newest.loop if newest else None
        worker = Worker(loop)
        self._workers[id] = (request, worker)
        spawn("callback", context.copy().run, self._answer, id, handler, params, worker)

    def _answer(self, id: str, handler: Handler | None, params: Json, worker: Worker) -> None:
        try:
            if handler is None:
                raise Error("The program has nothing to answer this with.")
            message = self._encode({"id": id, "result": handler(params, worker)}, "failed")
        except BaseException as error:  # noqa: BLE001
            message = encode_message({"id": id, "error": encode_error(error)})
        if self._workers.pop(id, None):
            self._send_about(None, message)
