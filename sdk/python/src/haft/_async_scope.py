"""All that can be done with a runtime, as coroutines. `_scope` is the twin."""

from __future__ import annotations

import builtins
import os
from typing import TYPE_CHECKING, Any

from . import _operations as operations
from . import _scope
from ._cancel import Cancel
from ._hooks import Ask
from ._operations import Calls, Command, RunOptions
from ._results import Entry, Explanation, Outcome, Ran, Record, Stat, ToolSpec
from ._streams import Bytes, Sink, Source
from ._view import View
from ._wire import StrPath, given

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class AsyncScope:
    """The async twin of `Scope`, for asyncio. Cancelling a task cancels its call."""

    def __init__(self, view: View) -> None:
        self._view = view

    @property
    def sync(self) -> _scope.Scope:
        """The blocking twin of this scope, over the same connection."""
        return _scope.Scope(self._view)

    @property
    def aio(self) -> AsyncScope:
        """This scope. With `sync`, it lets code take either twin."""
        return self

    @property
    def cwd(self) -> str:
        """The working directory. If the runtime is not open yet, this blocks until it is."""
        return str(self._view.session.open()["cwd"])

    def scope(
        self,
        *,
        conversation: str | None = None,
        caller: str | None = None,
        turn: str | None = None,
        traceparent: str | None = None,
        timeout: float | None = None,
        cancel: Cancel | None = None,
    ) -> AsyncScope:
        """A view that gives these to each of its calls. Only a host can name the caller."""
        view = self._view.narrow(
            conversation=conversation,
            caller=caller,
            turn=turn,
            traceparent=traceparent,
            timeout=timeout,
            cancel=cancel,
        )
        return AsyncScope(view)

    def turn(self, name: str | None = None) -> AsyncTurn:
        """A view whose calls are undone together. By default it has a new, random name."""
        return AsyncTurn(self._view.narrow(turn=name or os.urandom(6).hex()))

    def with_ticket(self, ticket: str, *, approved: bool = False) -> AsyncScope:
        """A view for making the call that was prepared with this ticket."""
        return AsyncScope(self._view.narrow(ticket=ticket, approved=approved))

    # Calls

    async def tools(self) -> builtins.list[ToolSpec]:
        """The tools to offer a model."""
        return await self._view.perform_async(operations.tools())

    async def guidance(self) -> str:
        """How to use those tools, for a system prompt."""
        return await self._view.perform_async(operations.guidance())

    async def call(
        self,
        tool: str,
        arguments: Any = None,
        *,
        id: str | None = None,
        timeout: float | None = None,
        cancel: Cancel | None = None,
        unlisted: bool = False,
    ) -> Outcome:
        """Calls a tool. `arguments` is a mapping, or the text that a model wrote."""
        return await self._view.perform_async(
            operations.call(tool, arguments, unlisted, id, timeout, cancel)
        )

    async def batch(self, calls: Calls, *, cancel: Cancel | None = None) -> builtins.list[Outcome]:
        """Makes calls side by side, except that those which conflict keep their order."""
        return await self._view.perform_async(operations.batch(calls, cancel))

    async def explain(
        self, tool: str, arguments: Any = None, *, unlisted: bool = False
    ) -> Explanation:
        """Decides and previews a call, and runs nothing."""
        return await self._view.perform_async(
            operations.explain(operations.call(tool, arguments, unlisted))
        )

    async def run(self, command: Command, **options: Unpack[RunOptions]) -> Ran:
        """Runs a list of arguments, or a line for the shell. Any exit code is a result."""
        return await self._view.perform_async(operations.run(command, **options))

    async def forget(self) -> None:
        """Drops the caller's jobs, approvals and saved output. Only a host can."""
        await self._view.perform_async(operations.forget())

    # Asking beforehand

    async def prepare(
        self,
        ticket: str,
        tool: str,
        arguments: Any = None,
        *,
        unlisted: bool = False,
        renew: bool = False,
    ) -> builtins.list[Ask]:
        """What a call would ask. Nothing runs: make the call afterwards, through `with_ticket`."""
        call = operations.call(tool, arguments, unlisted)
        return await self._view.perform_async(operations.prepare(ticket, call, renew))

    async def prepare_run(
        self, ticket: str, command: Command, *, renew: bool = False, **options: Unpack[RunOptions]
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `run`."""
        run = operations.run(command, **options)
        return await self._view.perform_async(operations.prepare(ticket, run, renew))

    async def prepare_write(
        self, ticket: str, path: StrPath, data: Bytes | str, *, renew: bool = False
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `write_bytes` and `write_text`."""
        return await self._view.perform_async(
            operations.prepare(ticket, operations.write(path, data), renew)
        )

    async def prepare_read(
        self,
        ticket: str,
        path: StrPath,
        *,
        offset: int = 0,
        length: int | None = None,
        renew: bool = False,
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `read_bytes`, `read_text` and `read_into`."""
        read = operations.read(path, offset, length)
        return await self._view.perform_async(operations.prepare(ticket, read, renew))

    async def prepare_list(
        self, ticket: str, path: StrPath = ".", *, renew: bool = False
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `list`."""
        return await self._view.perform_async(
            operations.prepare(ticket, operations.entries(path), renew)
        )

    # Files

    async def read_bytes(
        self, path: StrPath, *, offset: int = 0, length: int | None = None
    ) -> bytes:
        """A file's content, or a part of it."""
        return await self._view.perform_async(operations.read(path, offset, length))

    async def read_text(
        self, path: StrPath, encoding: str = "utf-8", errors: str = "strict"
    ) -> str:
        """A file's text, with its line endings as they are."""
        return (await self.read_bytes(path)).decode(encoding, errors)

    async def read_into(
        self, path: StrPath, sink: Sink, *, offset: int = 0, length: int | None = None
    ) -> None:
        """Passes a file of any size to an open file or a function, a piece at a time."""
        await self._view.perform_async(operations.read(path, offset, length, sink))

    async def write_bytes(self, path: StrPath, data: Bytes) -> None:
        """Makes or replaces a file, and makes any missing folders above it."""
        await self.write_from(path, data)

    async def write_text(self, path: StrPath, text: str, encoding: str = "utf-8") -> None:
        """Like `write_bytes`, for text."""
        await self.write_from(path, text.encode(encoding))

    async def write_from(self, path: StrPath, source: Source) -> None:
        """Writes a file from an open file or an iterable. It is replaced once all has come."""
        await self._view.perform_async(operations.write_from(path, source))

    async def stat(self, path: StrPath, *, follow: bool = True) -> Stat:
        """What is at a path, or without `follow`, the link itself."""
        return await self._view.perform_async(operations.stat(path, follow))

    async def exists(self, path: StrPath, *, follow: bool = True) -> bool:
        """Whether anything is at a path. It raises if the rules do not let it look."""
        try:
            await self.stat(path, follow=follow)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    async def list(self, path: StrPath = ".") -> builtins.list[Entry]:
        """What is in a folder."""
        return await self._view.perform_async(operations.entries(path))

    async def realpath(self, path: StrPath) -> str:
        """The absolute path, free of links as far as it exists."""
        return await self._view.perform_async(operations.realpath(path))

    async def mkdir(self, path: StrPath) -> None:
        """Makes a folder and any missing ones above it. It may be there already."""
        await self._view.perform_async(operations.mkdir(path))

    async def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        """Deletes a file or an empty folder, or with `recursive`, any folder."""
        await self._view.perform_async(operations.remove(path, recursive))

    async def move(self, source: StrPath, destination: StrPath, *, overwrite: bool = False) -> None:
        """Moves a file or a folder."""
        await self._view.perform_async(operations.transfer("move", source, destination, overwrite))

    async def copy(self, source: StrPath, destination: StrPath, *, overwrite: bool = False) -> None:
        """Copies a file or a folder."""
        await self._view.perform_async(operations.transfer("copy", source, destination, overwrite))

    # History

    async def history(self, limit: int = 20, *, changes: bool = False) -> builtins.list[Record]:
        """The latest calls, newest first, or with `changes`, the latest that changed files."""
        return await self._view.perform_async(operations.history(limit, changes))

    async def diff(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        turn: str | None = None,
        conversation: str | None = None,
    ) -> str:
        """What `undo` would take back, as a unified diff."""
        which = given(id=id, since=since, turn=turn, conversation=conversation)
        return await self._view.perform_async(operations.diff(which, self._view.turn))

    async def undo(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        turn: str | None = None,
        conversation: str | None = None,
        force: bool = False,
    ) -> Outcome:
        """Takes back one call, a call and all `since`, a turn or a conversation, or raises."""
        which = given(id=id, since=since, turn=turn, conversation=conversation)
        return await self._view.perform_async(operations.undo(which, self._view.turn, force))


class AsyncTurn(AsyncScope):
    """The async twin of `Turn`."""

    @property
    def name(self) -> str:
        return str(self._view.options["turn"])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """Keeps the turn's changes, even after an exception. Only `undo` takes them back."""
