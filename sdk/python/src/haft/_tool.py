"""Functions as tools."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._effects import PATH_EFFECTS, Effects, encode_effects
from ._results import Content
from ._session import Session
from ._threads import Worker, log
from ._view import RunningTool, View, running_tool
from ._wire import Json, encode_bytes, given

if TYPE_CHECKING:
    from typing_extensions import Unpack

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)

_OPTIONS = "__haft_tool__"


@dataclass(frozen=True)
class Output:
    """A tool's result, where text or data alone will not do."""

    text: str | None = None
    """For the model. By default it is the data, as JSON."""
    data: Any = None
    """For the program."""
    content: Sequence[Content] = ()

    @classmethod
    def image(cls, data: bytes, mime_type: str, text: str = "") -> Output:
        return cls(text, content=[Content("image", mime_type, data)])


class ToolOptions(Effects, total=False):
    """What `tool` takes: the effects, and these."""

    pure: bool
    """It has no effects, and only computes."""
    name: str
    description: str
    guidance: str
    """For the system prompt."""
    category: str
    """Its group, `general` by default."""
    priority: int
    """Its place in listings, 50 by default."""
    timeout: float
    """In seconds, 120 by default."""
    confirm: bool
    """Every call needs approval."""
    idempotent: bool
    parallelizable: bool
    read_only: bool


@overload
def tool(function: F, /, **options: Unpack[ToolOptions]) -> F: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[F], F]: ...
def tool(function: Function | None = None, /, **options: Unpack[ToolOptions]) -> Function:
    """Declares a tool's effects and the rest of its `ToolOptions`. It can still be called directly.

    The schema comes from the signature, and the descriptions from the docstring. A parameter of
    type `Cx`, or `AsyncCx` in an async function, is given the call's context. If no effects are
    declared they are unknown, and each file that the tool uses is decided as it comes.
    """
    if unknown := options.keys() - ToolOptions.__annotations__.keys():
        raise TypeError(f"tool() has no option {min(unknown)!r}")
    if function is None:
        return functools.partial(tool, **options)
    if not callable(function):
        raise TypeError("tool() takes a function, and its options by name")
    marked = _copy(function)
    setattr(marked, _OPTIONS, {**getattr(function, _OPTIONS, {}), **options})
    return marked


def _copy(function: Function) -> Function:
    """A function that does the same, so that one can be two tools, and a bound method one."""

    async def call_async(*args: object, **named: object) -> object:
        return await function(*args, **named)

    def call(*args: object, **named: object) -> object:
        return function(*args, **named)

    if isinstance(function, functools.partial):
        return functools.partial(function)
    return functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call)


class Tool:
    """A function, as one runtime offers it."""

    def __init__(self, function: Function) -> None:
        from ._signature import Signature

        inner = function.func if isinstance(function, functools.partial) else function
        options: Json = {**getattr(inner, _OPTIONS, {}), **getattr(function, _OPTIONS, {})}
        inner = inspect.unwrap(inner)
        self.name: str = options.pop("name", getattr(inner, "__name__", type(inner).__name__))
        self._function = function
        self._signature = Signature(function, self.name)
        effects = self._take_effects(options)
        self.definition = {
            "name": self.name,
            "description": self._signature.description,
            "schema": self._signature.schema,
            **given(effects=effects, **options),
        }

    def _take_effects(self, options: Json) -> Json | None:
        declared = {name: options.pop(name) for name in Effects.__annotations__ if name in options}
        effects = encode_effects(declared)
        for effect in PATH_EFFECTS:
            for argument in effects.get(effect, []):
                if argument not in self._signature.schema["properties"]:
                    raise TypeError(f"{self.name} has no argument {argument!r} to {effect}")
        is_pure = options.pop("pure", False)
        if is_pure and effects:
            raise TypeError(f"{self.name} cannot be pure and have effects")
        return effects if effects or is_pure else None

    def run(self, session: Session, call: Json, worker: Worker) -> Json:
        """Answers `haft/tool`, in a copy of the caller's context."""
        running = RunningTool(session, call["cx"], worker.loop)
        running_tool.set(running)
        cx_type = self._signature.cx_type
        cx = cx_type(View(session, within=running), call, worker.cancel) if cx_type else None
        try:
            positional, named = self._signature.bind(call["arguments"], cx)
            return _encode_output(worker.call(self._function, *positional, **named))
        except Exception:
            log.info("The tool %s raised.", self.name, exc_info=True)
            raise
        finally:
            running.has_returned = True


def _encode_output(result: object) -> Json:
    from ._signature import to_json

    if not isinstance(result, Output):
        result = Output(text=result) if isinstance(result, str) else Output(data=result)
    content = [
        given(type=it.type, mime_type=it.mime_type, data=encode_bytes(it.data), uri=it.uri)
        for it in result.content
    ]
    return given(text=result.text, data=to_json(result.data), content=content or None)
