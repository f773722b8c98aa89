"""haft for LangChain and LangGraph: tools for any agent, and a sandbox for deepagents."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, ToolException
from langgraph.prebuilt import ToolRuntime

from . import _display as display
from . import _interrupts as interrupts
from ._async_scope import AsyncScope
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
    return [_Tool(scope, spec).structured() for spec in scope.sync.tools()]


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

    def __init__(self, scope: Scope | AsyncScope, spec: ToolSpec) -> None:
        self._scope = scope
        self._spec = spec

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
        scope = self._scope.sync
        name = self._spec.name
        id = _runtime.tool_call_id if _runtime else None
        if not _can_interrupt(_runtime):
            return _result(scope.call(name, arguments, id=id), _runtime)
        tickets = interrupts.tickets(id, name, arguments)
        while True:
            ticket = next(tickets)
            asks = scope.prepare(ticket, name, arguments)
            if refusal := interrupts.ask(asks, name, arguments):
                raise ToolException(refusal)
            outcome = scope.with_ticket(ticket, approved=bool(asks)).call(name, arguments, id=id)
            if not (asks and outcome.again):
                return _result(outcome, _runtime)

    async def call_async(
        self, /, _runtime: _Injected = None, **arguments: Any
    ) -> tuple[_Content, Any]:
        scope = self._scope.aio
        name = self._spec.name
        id = _runtime.tool_call_id if _runtime else None
        if not _can_interrupt(_runtime):
            return _result(await scope.call(name, arguments, id=id), _runtime)
        tickets = interrupts.tickets(id, name, arguments)
        while True:
            ticket = next(tickets)
            asks = await scope.prepare(ticket, name, arguments)
            if refusal := interrupts.ask(asks, name, arguments):
                raise ToolException(refusal)
            approved = scope.with_ticket(ticket, approved=bool(asks))
            outcome = await approved.call(name, arguments, id=id)
            if not (asks and outcome.again):
                return _result(outcome, _runtime)


def _can_interrupt(runtime: ToolRuntime[Any, Any] | None) -> bool:
    return interrupts.can_interrupt(is_only_call=_count_calls(runtime) == 1)


def _count_calls(runtime: ToolRuntime[Any, Any] | None) -> int | None:
    """How many calls the model made in the reply that has this one, if the state shows that."""
    state = runtime.state if runtime else None
    messages = (
        state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    )
    if not isinstance(messages, list):
        return None
    replies = [message for message in messages if isinstance(message, AIMessage)]
    return len(replies[-1].tool_calls) if replies else None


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
