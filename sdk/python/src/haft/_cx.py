"""What a running tool is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _operations as operations
from ._async_scope import AsyncScope
from ._cancel import Cancel
from ._effects import Effects, encode_effects
from ._scope import Scope
from ._view import View
from ._wire import Json

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _CallFacts:
    id: str
    """The call's id."""
    caller: str
    conversation: str | None
    cancel: Cancel
    """Cancelled once haft stops waiting. Nothing can stop a thread, so long work checks it."""

    def __init__(self, view: View, call: Json, cancel: Cancel) -> None:
        self._view = view
        self.id = call["id"]
        self.caller = call["caller"]
        self.conversation = call.get("conversation")
        self.cancel = cancel

    @property
    def cancelled(self) -> bool:
        """Whether the call was cancelled or ran out of time."""
        return self.cancel.cancelled


class Cx(_CallFacts, Scope):
    """A tool's way to files, commands and other tools.

    What it does here is held to the tool's effects, recorded as its own, and can be undone.
    """

    def request(self, **effects: Unpack[Effects]) -> None:
        """Asks for more effects than the tool declared, such as `write=path`, or raises."""
        self._view.perform(operations.request(encode_effects(effects)))

    def progress(self, message: str) -> None:
        """Tells listeners how it is going."""
        self._view.perform(operations.progress(message))

    def ask(self, name: str, message: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        """Has the reviewer fill in a form, which the JSON schema describes."""
        return self._view.perform(operations.question(name, message, schema))


class AsyncCx(_CallFacts, AsyncScope):
    """The twin of `Cx` for an async tool, whose task is cancelled along with its call."""

    async def request(self, **effects: Unpack[Effects]) -> None:
        """Asks for more effects than the tool declared, such as `write=path`, or raises."""
        await self._view.perform_async(operations.request(encode_effects(effects)))

    async def progress(self, message: str) -> None:
        """Tells listeners how it is going."""
        await self._view.perform_async(operations.progress(message))

    async def ask(self, name: str, message: str, schema: Mapping[str, Any]) -> dict[str, Any]:
        """Has the reviewer fill in a form, which the JSON schema describes."""
        return await self._view.perform_async(operations.question(name, message, schema))
