"""What all the scopes of one runtime share: the connection, and the user's callbacks."""

from __future__ import annotations

import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ._connection import Connection, Handler
from ._errors import Disconnected, Error, SandboxWarning
from ._exchange import Exchange
from ._hooks import Approver, Ask, Listener, Policy, Request, encode_answer, encode_decision
from ._operations import Operation
from ._threads import Loop, Worker, log, settled
from ._wire import VERSION, Json, decode, given

if TYPE_CHECKING:
    from ._tool import Tool


class Session:
    """It connects when it is first needed, and only once: a haft that has ended stays ended."""

    def __init__(
        self,
        connect: Callable[[], Connection],
        opening: Json,
        *,
        is_host: bool,
        tools: Sequence[Tool],
        policy: Policy | None,
        approver: Approver | None,
        listener: Listener | None,
    ) -> None:
        self.listener = listener
        self._connect = connect
        self._tools = {tool.name: tool for tool in tools}
        self._policy = policy
        self._approver = approver
        self._opening = {"version": VERSION, **opening}

        hooks = {"policy": policy, "ask": approver, "event": listener}
        callbacks = [name for name, hook in hooks.items() if hook is not None]
        self.options = given(callbacks=callbacks or None)
        """The options of every request."""
        if tools:
            # A host's tools last as long as haft does, and a client's for one request.
            holder = self._opening if is_host else self.options
            holder["tools"] = [tool.definition for tool in tools]

        self._lock = threading.Lock()
        self._started: tuple[Connection, Exchange] | None = None
        self._is_closed = False
        self._has_warned = False

    def open(self) -> Json:
        """What `haft/open` answered."""
        _, exchange = self._start(None)
        answer = exchange.result()
        sandbox = answer.get("sandbox")
        if sandbox and not sandbox["confines"] and not self._has_warned:
            self._has_warned = True
            message = (
                f"Commands are not confined here, so they need approval: {sandbox['reason']} "
                "To confine them, make a container the guest: see docs/guest.md in haft's manual."
            )
            warnings.warn(message, SandboxWarning, stacklevel=3)
        return answer

    async def open_async(self, loop: Loop) -> None:
        _, exchange = self._start(loop)
        await settled(exchange.ending)
        self.open()

    @property
    def connection(self) -> Connection:
        return self._start(None)[0]

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        if self._started:
            connection, _ = self._started
            connection.close()
            connection.wait_closed()

    def handlers(self) -> dict[str, Handler]:
        return {"haft/policy": self._decide, "haft/ask": self._ask, "haft/tool": self._run_tool}

    def _start(self, loop: Loop | None) -> tuple[Connection, Exchange]:
        """The connection, and its `haft/open`."""
        # A fork could inherit the lock while it is held, so an open session does without.
        if self._started:
            return self._started
        with self._lock:
            if self._started:
                return self._started
            if self._is_closed:
                raise Disconnected("The runtime is closed.")
            connection = self._connect()
            # Its threads keep the connection alive, so it closes when the session is dropped.
            weakref.finalize(self, connection.close)
            operation = Operation("haft/open", self._opening, dict)
            exchange = Exchange(connection, operation, {}, None, loop)
            try:
                connection.start(exchange, operation.method, operation.params)
            except Error as error:
                exchange.finish(error)
            self._started = (connection, exchange)
            return self._started

    def _decide(self, params: Json, worker: Worker) -> Json:
        assert self._policy is not None
        with _logged("The policy failed, so the call is refused.", worker):
            return encode_decision(worker.call(self._policy, decode(Request, params)))

    def _ask(self, params: Json, worker: Worker) -> Json:
        assert self._approver is not None
        with _logged("The approver failed, so the call is not approved.", worker):
            return encode_answer(worker.call(self._approver, decode(Ask, params["ask"])))

    def _run_tool(self, params: Json, worker: Worker) -> Json:
        return self._tools[params["tool"]].run(self, params, worker)


@contextmanager
def _logged(message: str, worker: Worker) -> Iterator[None]:
    """The model is told of a callback's failure, but only the log has its traceback."""
    try:
        yield
    except Exception:
        if not worker.cancel.cancelled:
            log.exception(message)
        raise
