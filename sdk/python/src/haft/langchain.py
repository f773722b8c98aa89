"""haft for LangChain and LangGraph: tools for any agent, and a sandbox for deepagents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime

from . import _display as display
from . import _interrupts as interrupts
from ._async_scope import AsyncScope
from ._graph_order import in_order, in_order_async, last_reply
from ._results import Outcome, ToolSpec
from ._scope import Scope

if TYPE_CHECKING:
    from ._deepagents import HaftSandbox

__all__ = ["HaftSandbox", "tools"]

_Content = str | list[dict[str, str]]

# `ToolNode` passes an argument of this type, and LangChain leaves it out of traces.
_Injected = Annotated[ToolRuntime[Any, Any] | None, InjectedToolArg]


def __getattr__(name: str) -> object:
    # Only the sandbox needs deepagents.
    if name == "HaftSandbox":
        from ._deepagents import HaftSandbox

        return HaftSandbox
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def tools(scope: Scope | AsyncScope) -> list[BaseTool]:
    """The tools of a runtime or a turn. Each message's `artifact` is the outcome's data.

    A call that needs approval interrupts the graph, with a `description` to show. Resume it with
    `{"type": "approve"}`, or with `{"type": "reject"}` and an optional `message`.
    """
    specs = scope.sync.tools()
    is_read_only = {spec.name: spec.read_only for spec in specs}
    return [_Tool(scope, spec, is_read_only).structured() for spec in specs]


class _PassThrough(StructuredTool):
    """Passes on every argument. Its base class would keep one that is named `config`."""

    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self.func is not None
        return self.func(*args, **kwargs)

    async def _arun(self, /, *args: Any, **kwargs: Any) -> Any:
        assert self.coroutine is not None
        return await self.coroutine(*args, **kwargs)


class _Tool:
    """One tool's twin functions. `_runtime` has a name that no argument of the tool would."""

    def __init__(
        self, scope: Scope | AsyncScope, spec: ToolSpec, is_read_only: Mapping[str, bool]
    ) -> None:
        self._scope = scope
        self._spec = spec
        # For all the scope's tools, by name.
        self._is_read_only = is_read_only

    def structured(self) -> StructuredTool:
        return _PassThrough(
            name=self._spec.name,
            description=self._spec.description,
            args_schema=self._spec.schema,
            func=self.call,
            coroutine=self.call_async,
            response_format="content_and_artifact",
            handle_tool_error=True,
        )

    def call(self, /, _runtime: _Injected = None, **arguments: Any) -> tuple[_Content, Any]:
        id = _runtime.tool_call_id if _runtime else None
        with in_order(_messages(_runtime), id, self._is_read_only):
            if _can_interrupt(_runtime):
                outcome = self._ask_and_call(arguments, id)
            else:
                outcome = self._scope.sync.call(self._spec.name, arguments, id=id)
        return _result(outcome, _runtime)

    async def call_async(
        self, /, _runtime: _Injected = None, **arguments: Any
    ) -> tuple[_Content, Any]:
        id = _runtime.tool_call_id if _runtime else None
        async with in_order_async(_messages(_runtime), id, self._is_read_only):
            if _can_interrupt(_runtime):
                outcome = await self._ask_and_call_async(arguments, id)
            else:
                outcome = await self._scope.aio.call(self._spec.name, arguments, id=id)
        return _result(outcome, _runtime)

    def _ask_and_call(self, arguments: dict[str, Any], id: str | None) -> Outcome:
        scope = self._scope.sync
        name = self._spec.name
        tickets = interrupts.tickets(id, name, arguments)
        while True:
            ticket = next(tickets)
            asks = scope.prepare(ticket, name, arguments)
            if refusal := interrupts.ask(asks, name, arguments):
                raise ToolException(refusal)
            outcome = scope.with_ticket(ticket, approved=bool(asks)).call(name, arguments, id=id)
            if not (asks and outcome.again):
                return outcome

    async def _ask_and_call_async(self, arguments: dict[str, Any], id: str | None) -> Outcome:
        scope = self._scope.aio
        name = self._spec.name
        tickets = interrupts.tickets(id, name, arguments)
        while True:
            ticket = next(tickets)
            asks = await scope.prepare(ticket, name, arguments)
            if refusal := interrupts.ask(asks, name, arguments):
                raise ToolException(refusal)
            approved = scope.with_ticket(ticket, approved=bool(asks))
            outcome = await approved.call(name, arguments, id=id)
            if not (asks and outcome.again):
                return outcome


def _can_interrupt(runtime: ToolRuntime[Any, Any] | None) -> bool:
    return interrupts.can_interrupt(is_only_call=_count_calls(runtime) == 1)


def _count_calls(runtime: ToolRuntime[Any, Any] | None) -> int | None:
    """How many calls the model made in the reply that has this one, if the state shows that."""
    reply = last_reply(_messages(runtime))
    return len(reply.tool_calls) if reply else None


def _messages(runtime: ToolRuntime[Any, Any] | None) -> list[object]:
    state = runtime.state if runtime else None
    messages = (
        state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    )
    return messages if isinstance(messages, list) else []


def _result(outcome: Outcome, runtime: ToolRuntime[Any, Any] | None) -> tuple[_Content, Any]:
    text = display.outcome_text(outcome)
    if outcome.error is not None:
        is_unasked = outcome.error.kind == "approval_required" and not _can_interrupt(runtime)
        if is_unasked and (_count_calls(runtime) or 0) > 1:
            text = display.with_notes(text, ["To ask the user, repeat this call on its own."])
        raise ToolException(text)
    images = [
        {"type": "image", "base64": display.encoded(image), "mime_type": image.mime_type}
        for image in display.images(outcome)
    ]
    return ([{"type": "text", "text": text}, *images] if images else text), outcome.data
