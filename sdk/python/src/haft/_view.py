"""A session, with the options that one scope adds to each request."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from ._cancel import Cancel
from ._errors import Error
from ._exchange import Exchange
from ._operations import Operation
from ._session import Session
from ._threads import Loop
from ._wire import Json, given

T = TypeVar("T")


@dataclass
class RunningTool:
    """A call of one of the user's tools."""

    session: Session
    cx: str
    loop: Loop | None
    has_returned: bool = False


running_tool: ContextVar[RunningTool | None] = ContextVar("haft.running_tool", default=None)


@dataclass(frozen=True)
class View:
    session: Session
    options: Json = field(default_factory=dict)
    cancels: tuple[Cancel, ...] = ()
    within: RunningTool | None = None

    def narrow(self, cancel: Cancel | None = None, **options: object) -> View:
        cancels = (*self.cancels, cancel) if cancel else self.cancels
        return replace(self, options={**self.options, **given(**options)}, cancels=cancels)

    @property
    def turn(self) -> str | None:
        return self.options.get("turn")

    def perform(self, operation: Operation[T]) -> T:
        self.session.open()
        within = self._within()
        # This thread is about to block, so a loop that it is running could serve no callback.
        loop = within.loop if within and within.loop is not _running_loop() else None
        try:
            with self._exchange(operation, within, loop) as exchange:
                exchange.wait()
            return operation.parse(exchange.result())
        except Error as error:
            return operation.recover(error)

    async def perform_async(self, operation: Operation[T]) -> T:
        loop = asyncio.get_running_loop()
        await self.session.open_async(loop)
        try:
            with self._exchange(operation, self._within(), loop) as exchange:
                await exchange.wait_async()
            return operation.parse(exchange.result())
        except Error as error:
            return operation.recover(error)

    def _within(self) -> RunningTool | None:
        """The tool that a request is a part of.

        A tool may use the runtime where it should use its `cx`. As a call of its own, that would
        wait for the locks which the tool holds.
        """
        if self.within:
            return self.within
        tool = running_tool.get()
        if tool and tool.session is self.session and not tool.has_returned:
            return tool
        return None

    @contextmanager
    def _exchange(
        self, operation: Operation[Any], within: RunningTool | None, loop: Loop | None
    ) -> Iterator[Exchange]:
        """Sends the request, and lets its handles cancel it until the block ends."""
        cancels = self.narrow(operation.cancel).cancels
        if any(cancel.cancelled for cancel in cancels):
            raise Error("The call was cancelled before it began.", "cancelled")
        session = self.session
        if within:
            options = {"within": within.cx}
        else:
            options = {**session.options, **self.options, **operation.options}
        connection = session.connection
        exchange = Exchange(connection, operation, session.handlers(), session.listener, loop)
        connection.start(exchange, operation.method, {**operation.params, "options": options})
        with ExitStack() as watching:
            for cancel in cancels:
                watching.enter_context(cancel._watch(exchange.cancel))
            yield exchange


def _running_loop() -> Loop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
