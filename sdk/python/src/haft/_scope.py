"""All that can be done with a runtime, as blocking methods. `_async_scope` is the twin."""

from __future__ import annotations

import builtins
import os
from typing import TYPE_CHECKING, Any

from . import _async_scope
from . import _operations as operations
from ._cancel import Cancel
from ._hooks import Ask
from ._operations import Calls, Command, RunOptions
from ._results import Entry, Explanation, Outcome, Ran, Record, Stat, ToolSpec
from ._streams import Bytes, Sink, Source
from ._view import View
from ._wire import StrPath, given

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Scope:
    """A runtime, or a view of one: a turn, a caller's share of it, or a tool's `Cx`.

    Any thread can use it. Paths start from `cwd`. `call` and `batch` return their failures as
    outcomes, for a model to read, and the other methods raise `haft.Error`.
    """

    def __init__(self, view: View) -> None:
        self._view = view

    @property
    def sync(self) -> Scope:
        """This scope. With `aio`, it lets code take either twin."""
        return self

    @property
    def aio(self) -> _async_scope.AsyncScope:
        """The async twin of this scope, over the same connection."""
        return _async_scope.AsyncScope(self._view)

    @property
    def cwd(self) -> str:
        """The working directory. It may be in a guest or a store, and not on this machine."""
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
    ) -> Scope:
        """A view that gives these to each of its calls. Only a host can name the caller."""
        view = self._view.narrow(
            conversation=conversation,
            caller=caller,
            turn=turn,
            traceparent=traceparent,
            timeout=timeout,
            cancel=cancel,
        )
        return Scope(view)

    def turn(self, name: str | None = None) -> Turn:
        """A view whose calls are undone together. By default it has a new, random name."""
        return Turn(self._view.narrow(turn=name or os.urandom(6).hex()))

    def with_ticket(self, ticket: str, *, approved: bool = False) -> Scope:
        """A view for making the call that was prepared with this ticket.

        `approved` says that the user agreed to what `prepare` returned. If the files or the rules
        have changed since, the call does nothing, and its outcome or error has `again` set.
        """
        return Scope(self._view.narrow(ticket=ticket, approved=approved))

    # Calls

    def tools(self) -> builtins.list[ToolSpec]:
        """The tools to offer a model."""
        return self._view.perform(operations.tools())

    def guidance(self) -> str:
        """How to use those tools, for a system prompt."""
        return self._view.perform(operations.guidance())

    def call(
        self,
        tool: str,
        arguments: Any = None,
        *,
        id: str | None = None,
        timeout: float | None = None,
        cancel: Cancel | None = None,
        unlisted: bool = False,
    ) -> Outcome:
        """Calls a tool. `arguments` is a mapping, or the text that a model wrote.

        With `unlisted`, it is the built-in file tool of that name, whether or not it is offered.
        """
        return self._view.perform(operations.call(tool, arguments, unlisted, id, timeout, cancel))

    def batch(self, calls: Calls, *, cancel: Cancel | None = None) -> builtins.list[Outcome]:
        """Makes calls side by side, except that those which conflict keep their order.

        Each is a `Call`, or a pair of a tool and its arguments.
        """
        return self._view.perform(operations.batch(calls, cancel))

    def explain(self, tool: str, arguments: Any = None, *, unlisted: bool = False) -> Explanation:
        """Decides and previews a call, and runs nothing."""
        return self._view.perform(operations.explain(operations.call(tool, arguments, unlisted)))

    def run(self, command: Command, **options: Unpack[RunOptions]) -> Ran:
        """Runs a list of arguments, or a line for the shell. Any exit code is a result."""
        return self._view.perform(operations.run(command, **options))

    def forget(self) -> None:
        """Drops the caller's jobs, approvals and saved output. Only a host can."""
        self._view.perform(operations.forget())

    # Asking beforehand

    def prepare(
        self,
        ticket: str,
        tool: str,
        arguments: Any = None,
        *,
        unlisted: bool = False,
        renew: bool = False,
    ) -> builtins.list[Ask]:
        """What a call would ask. Nothing runs: make the call afterwards, through `with_ticket`.

        `ticket` is any string that stands for this one call, such as its id. An approval holds for
        what that ticket's first `prepare` showed, or its latest with `renew`.
        """
        call = operations.call(tool, arguments, unlisted)
        return self._view.perform(operations.prepare(ticket, call, renew))

    def prepare_run(
        self, ticket: str, command: Command, *, renew: bool = False, **options: Unpack[RunOptions]
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `run`."""
        run = operations.run(command, **options)
        return self._view.perform(operations.prepare(ticket, run, renew))

    def prepare_write(
        self, ticket: str, path: StrPath, data: Bytes | str, *, renew: bool = False
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `write_bytes` and `write_text`."""
        return self._view.perform(operations.prepare(ticket, operations.write(path, data), renew))

    def prepare_read(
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
        return self._view.perform(operations.prepare(ticket, read, renew))

    def prepare_list(
        self, ticket: str, path: StrPath = ".", *, renew: bool = False
    ) -> builtins.list[Ask]:
        """Like `prepare`, for `list`."""
        return self._view.perform(operations.prepare(ticket, operations.entries(path), renew))

    # Files

    def read_bytes(self, path: StrPath, *, offset: int = 0, length: int | None = None) -> bytes:
        """A file's content, or a part of it."""
        return self._view.perform(operations.read(path, offset, length))

    def read_text(self, path: StrPath, encoding: str = "utf-8", errors: str = "strict") -> str:
        """A file's text, with its line endings as they are."""
        return self.read_bytes(path).decode(encoding, errors)

    def read_into(
        self, path: StrPath, sink: Sink, *, offset: int = 0, length: int | None = None
    ) -> None:
        """Passes a file of any size to an open file or a function, a piece at a time."""
        self._view.perform(operations.read(path, offset, length, sink))

    def write_bytes(self, path: StrPath, data: Bytes) -> None:
        """Makes or replaces a file, and makes any missing folders above it."""
        self.write_from(path, data)

    def write_text(self, path: StrPath, text: str, encoding: str = "utf-8") -> None:
        """Like `write_bytes`, for text."""
        self.write_from(path, text.encode(encoding))

    def write_from(self, path: StrPath, source: Source) -> None:
        """Writes a file from an open file or an iterable. It is replaced once all has come."""
        self._view.perform(operations.write_from(path, source))

    def stat(self, path: StrPath, *, follow: bool = True) -> Stat:
        """What is at a path, or without `follow`, the link itself."""
        return self._view.perform(operations.stat(path, follow))

    def exists(self, path: StrPath, *, follow: bool = True) -> bool:
        """Whether anything is at a path. It raises if the rules do not let it look."""
        try:
            self.stat(path, follow=follow)
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def list(self, path: StrPath = ".") -> builtins.list[Entry]:
        """What is in a folder."""
        return self._view.perform(operations.entries(path))

    def realpath(self, path: StrPath) -> str:
        """The absolute path, free of links as far as it exists."""
        return self._view.perform(operations.realpath(path))

    def mkdir(self, path: StrPath) -> None:
        """Makes a folder and any missing ones above it. It may be there already."""
        self._view.perform(operations.mkdir(path))

    def remove(self, path: StrPath, *, recursive: bool = False) -> None:
        """Deletes a file or an empty folder, or with `recursive`, any folder."""
        self._view.perform(operations.remove(path, recursive))

    def move(self, source: StrPath, destination: StrPath, *, overwrite: bool = False) -> None:
        """Moves a file or a folder."""
        self._view.perform(operations.transfer("move", source, destination, overwrite))

    def copy(self, source: StrPath, destination: StrPath, *, overwrite: bool = False) -> None:
        """Copies a file or a folder."""
        self._view.perform(operations.transfer("copy", source, destination, overwrite))

    # History

    def history(self, limit: int = 20, *, changes: bool = False) -> builtins.list[Record]:
        """The latest calls, newest first, or with `changes`, the latest that changed files."""
        return self._view.perform(operations.history(limit, changes))

    def diff(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        turn: str | None = None,
        conversation: str | None = None,
    ) -> str:
        """What `undo` would take back, as a unified diff."""
        which = given(id=id, since=since, turn=turn, conversation=conversation)
        return self._view.perform(operations.diff(which, self._view.turn))

    def undo(
        self,
        id: str | None = None,
        *,
        since: str | None = None,
        turn: str | None = None,
        conversation: str | None = None,
        force: bool = False,
    ) -> Outcome:
        """Takes back one call, a call and all `since`, a turn or a conversation, or raises.

        By default it is this scope's turn if it has one, or else its conversation's last change.
        If its own turn has no change, the outcome says that there was nothing to undo.
        """
        which = given(id=id, since=since, turn=turn, conversation=conversation)
        return self._view.perform(operations.undo(which, self._view.turn, force))


class Turn(Scope):
    """Calls that `diff` and `undo` take together. It can still be used after its `with` block."""

    @property
    def name(self) -> str:
        return str(self._view.options["turn"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Keeps the turn's changes, even after an exception. Only `undo` takes them back."""
