"""A function's parameters as a JSON schema, and JSON as its arguments.

Only this module imports pydantic, and only a runtime with tools of the user's imports this module.
"""

from __future__ import annotations

import functools
import inspect
import json
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import pydantic
import pydantic_core
from pydantic.json_schema import GenerateJsonSchema

from ._cx import AsyncCx, Cx
from ._docstring import parse_docstring
from ._errors import InvalidArguments
from ._wire import Json


class _Untitled(GenerateJsonSchema):
    """Titles only repeat the names, and a model pays for each."""

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Signature:
    description: str
    schema: Json
    cx_type: type[Cx | AsyncCx] | None = None

    def __init__(self, function: Callable[..., object], name: str) -> None:
        source = _source(function)
        self.description, described = parse_docstring(inspect.getdoc(source) or "")
        # What a `partial` binds is the host's choice, which a model must not be able to replace.
        bound = function.keywords if isinstance(function, functools.partial) else {}
        parameters = inspect.signature(function).parameters.values()
        self._parameters = [it for it in parameters if it.name not in bound]
        self._cx_name: str | None = None

        is_async = inspect.iscoroutinefunction(source) or inspect.iscoroutinefunction(function)
        fields: dict[str, Any] = {}
        for parameter in self._parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"{name} takes {parameter}, but a tool names each argument")
            hint = _hint(parameter, source, name)
            if hint in (Cx, AsyncCx) or (hint is Any and parameter.name == "cx"):
                self._cx_name = parameter.name
                self.cx_type = AsyncCx if is_async else Cx
                if hint not in (self.cx_type, Any):
                    raise TypeError(f"{name} needs haft.{self.cx_type.__name__} as its context")
            else:
                default = ... if parameter.default is parameter.empty else parameter.default
                aliased = typing.Annotated[hint, pydantic.Field(alias=parameter.name)]  # type: ignore[valid-type]
                fields[_field(parameter.name)] = (aliased, default)

        config = pydantic.ConfigDict(extra="forbid")
        self._model = pydantic.create_model(name, __config__=config, **fields)
        self.schema = self._model.model_json_schema(schema_generator=_Untitled)
        del self.schema["title"]
        for argument, schema in self.schema["properties"].items():
            if described.get(argument):
                schema.setdefault("description", described[argument])

    def bind(self, arguments: Json, cx: object) -> tuple[list[object], dict[str, object]]:
        """The positional and the named arguments, each converted to its parameter's type."""
        try:
            values = self._model.model_validate_json(json.dumps(arguments))
        except pydantic.ValidationError as error:
            problems = [f"{'.'.join(map(str, it['loc']))}: {it['msg']}." for it in error.errors()]
            raise InvalidArguments(" ".join(problems), "invalid_arguments") from None
        positional: list[object] = []
        named: dict[str, object] = {}
        for parameter in self._parameters:
            name = parameter.name
            value = cx if name == self._cx_name else getattr(values, _field(name))
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[name] = value
        return positional, named


def to_json(value: object) -> Any:
    """Dataclasses, models, enums, dates and the like, as plain JSON values."""
    return pydantic_core.to_jsonable_python(value)


def _field(name: str) -> str:
    """pydantic keeps some names for itself, such as `schema` and `json`."""
    return f"argument_{name}"


def _source(function: Callable[..., object]) -> Callable[..., object]:
    """The function as it was written, whose module its annotations refer to."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return _source(function.func)
    return function if inspect.isroutine(function) else type(function).__call__


def _hint(parameter: inspect.Parameter, source: Callable[..., object], tool: str) -> Any:
    if parameter.annotation is parameter.empty:
        return Any
    # Each by itself, since the type of the result may exist only for a type checker.
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    names = getattr(source, "__globals__", {})
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["hint"]
    except NameError as error:
        where = f"the type of {parameter.name} in {tool}"
        raise TypeError(f"{where} must be known at the top of its module: {error}") from None
