"""Each request as a value: what to send, and how to read the answer. Both twins perform these."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NoReturn, TypedDict, TypeVar

from ._cancel import Cancel
from ._errors import Error
from ._hooks import Ask
from ._results import (
    Call,
    Entry,
    Explanation,
    Outcome,
    Ran,
    Record,
    Stat,
    ToolSpec,
    decode_outcome,
    decode_record,
)
from ._streams import Input, Output, Sink, Source
from ._wire import Json, StrPath, decode, given

T = TypeVar("T")
Command = str | Sequence[StrPath]
Calls = Iterable[Call | tuple[str, Any]]


def _raise(error: Error) -> NoReturn:
    raise error


@dataclass
class Operation(Generic[T]):
    """One request. It can be performed only once, since that uses up its streams."""

    method: str
    params: Json
    parse: Callable[[Json], T]
    options: Json = field(default_factory=dict)
    cancel: Cancel | None = None
    input: Input | None = None
    outputs: dict[str, Output] = field(default_factory=dict)
    recover: Callable[[Error], T] = _raise
    """Makes a result of an error, or raises it."""


class RunOptions(TypedDict, total=False):
    """What `run` takes beside the command."""

    env: Mapping[str, str] | None
    """Variables beyond those that the sandbox passes on."""
    cwd: StrPath | None
    input: Source | str | None
    """Standard input. A pipe, an iterable or more than 16 MiB is read while the command runs."""
    timeout: float | None
    """In seconds: 120 by default, and a day at most."""
    stdout: Sink | None
    """Takes the output as it comes, which is then left out of the result."""
    stderr: Sink | None
    allow_read: Sequence[StrPath] | None
    """Asks for a wider sandbox, as do the next two."""
    allow_write: Sequence[StrPath] | None
    allow_hosts: Sequence[str] | None
    id: str | None
    cancel: Cancel | None


def _nothing(_: Json) -> None:
    return None


def tools() -> Operation[list[ToolSpec]]:
    return Operation("haft/tools", {}, lambda it: [decode(ToolSpec, one) for one in it["tools"]])


def guidance() -> Operation[str]:
    return Operation("haft/tools", {}, lambda it: it["guidance"] or "")


def call(
    tool: str,
    arguments: Any,
    unlisted: bool = False,
    id: str | None = None,
    timeout: float | None = None,
    cancel: Cancel | None = None,
) -> Operation[Outcome]:
    return Operation(
        "haft/call",
        given(tool=tool, arguments=_arguments(arguments), unlisted=unlisted or None),
        decode_outcome,
        options=given(id=id, timeout=timeout),
        cancel=cancel,
        recover=lambda error: _failure(tool, id, error),
    )


def batch(calls: Calls, cancel: Cancel | None) -> Operation[list[Outcome]]:
    listed = [it if isinstance(it, Call) else Call(*it) for it in calls]
    encoded = [given(tool=it.tool, arguments=_arguments(it.arguments), id=it.id) for it in listed]
    return Operation(
        "haft/batch",
        {"calls": encoded},
        lambda result: [decode_outcome(it) for it in result["outcomes"]],
        cancel=cancel,
        recover=lambda error: [_failure(it.tool, it.id, error) for it in listed] or _raise(error),
    )


def _arguments(arguments: Any) -> Any:
    return {} if arguments is None else arguments


def _failure(tool: str, id: str | None, error: Error) -> Outcome:
    """An outcome for an error that came before there was a call, if it is one for a model."""
    if error.kind not in ("invalid_arguments", "limit", "cancelled"):
        raise error
    return Outcome(id=id or "", tool=tool, ok=False, text=error.message, error=error)


def explain(inner: Operation[Any]) -> Operation[Explanation]:
    params = {"method": inner.method, "params": inner.params}
    return Operation("haft/explain", params, lambda result: decode(Explanation, result))


def prepare(ticket: str, inner: Operation[Any], renew: bool) -> Operation[list[Ask]]:
    if inner.input:
        inner.input.rewind()
    return Operation(
        "haft/prepare",
        {"method": inner.method, "params": inner.params},
        lambda result: [decode(Ask, it) for it in result["asks"]],
        options={**inner.options, **given(ticket=ticket, renew=renew or None)},
        cancel=inner.cancel,
        input=inner.input,
    )


def forget() -> Operation[None]:
    return Operation("haft/forget", {}, _nothing)


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    cwd: StrPath | None = None,
    input: Source | str | None = None,
    timeout: float | None = None,
    stdout: Sink | None = None,
    stderr: Sink | None = None,
    allow_read: Sequence[StrPath] | None = None,
    allow_write: Sequence[StrPath] | None = None,
    allow_hosts: Sequence[str] | None = None,
    id: str | None = None,
    cancel: Cancel | None = None,
) -> Operation[Ran]:
    params = given(
        env=env,
        cwd=cwd,
        timeout=timeout,
        allow_read=allow_read,
        allow_write=allow_write,
        allow_hosts=allow_hosts,
    )
    if isinstance(command, str):
        params["command"] = command
    else:
        params["argv"] = [os.fspath(word) for word in command]
    if stdout is not None or stderr is not None:
        params["stream"] = True
    stdin = None if input is None else Input(input)
    if stdin:
        params.update(stdin.begin_whole("stdin"))
    out = Output(stdout)
    err = Output(stderr)
    return Operation(
        "haft/run",
        params,
        lambda result: decode(Ran, result, stdout=out.kept(), stderr=err.kept()),
        options=given(id=id),
        cancel=cancel,
        input=stdin,
        outputs={"stdout": out, "stderr": err},
    )


def read(
    path: StrPath, offset: int = 0, length: int | None = None, sink: Sink | None = None
) -> Operation[bytes]:
    data = Output(sink)
    params = given(path=path, offset=offset or None, length=length)
    return Operation("haft/read", params, lambda _: data.kept(), outputs={"data": data})


def write_from(path: StrPath, source: Source) -> Operation[None]:
    if isinstance(source, str):
        raise TypeError(
            "a string is not a source: use `write_text` for text, and for a file, `copy` or "
            "`open(path, 'rb')`"
        )
    return write(path, source)


def write(path: StrPath, source: Source | str) -> Operation[None]:
    data = Input(source)
    return Operation("haft/write", {"path": path, **data.begin("data")}, _nothing, input=data)


def mkdir(path: StrPath) -> Operation[None]:
    return Operation("haft/mkdir", {"path": path}, _nothing)


def stat(path: StrPath, follow: bool) -> Operation[Stat]:
    return Operation("haft/stat", {"path": path, "follow": follow}, lambda it: decode(Stat, it))


def entries(path: StrPath) -> Operation[list[Entry]]:
    return Operation(
        "haft/list", {"path": path}, lambda result: [decode(Entry, it) for it in result["entries"]]
    )


def realpath(path: StrPath) -> Operation[str]:
    return Operation("haft/realpath", {"path": path}, lambda result: result["path"])


def remove(path: StrPath, recursive: bool) -> Operation[None]:
    return _file_tool("delete", path=path, recursive=recursive)


def transfer(tool: str, source: StrPath, destination: StrPath, overwrite: bool) -> Operation[None]:
    return _file_tool(tool, source=source, destination=destination, overwrite=overwrite)


def _file_tool(tool: str, **arguments: object) -> Operation[None]:
    def check(result: Json) -> None:
        decode_outcome(result).check()

    return Operation("haft/call", {"tool": tool, "arguments": arguments, "unlisted": True}, check)


def history(limit: int, changes: bool) -> Operation[list[Record]]:
    params = {"limit": limit, "changes": changes}
    return Operation("haft/history", params, lambda it: [decode_record(c) for c in it["calls"]])


def diff(which: Json, own_turn: str | None) -> Operation[str]:
    def recover(error: Error) -> str:
        _raise_unless_idle_turn(which, own_turn, error)
        return ""

    params = which or given(turn=own_turn)
    return Operation("haft/diff", params, lambda result: result["diff"], recover=recover)


def undo(which: Json, own_turn: str | None, force: bool) -> Operation[Outcome]:
    def recover(error: Error) -> Outcome:
        _raise_unless_idle_turn(which, own_turn, error)
        text = "There was nothing to undo in this turn."
        return Outcome(id=error.id or "", tool="undo", ok=True, text=text)

    params = {**(which or given(turn=own_turn)), **given(force=force or None)}
    return Operation("haft/undo", params, lambda it: decode_outcome(it).check(), recover=recover)


def _raise_unless_idle_turn(which: Json, own_turn: str | None, error: Error) -> None:
    """A model often only reads. But a turn that is named outright may be misspelt."""
    if which or not own_turn or not (error.data or {}).get("nothing_to_undo"):
        raise error


def request(effects: Json) -> Operation[None]:
    return Operation("haft/request", {"effects": effects}, _nothing)


def progress(message: str) -> Operation[None]:
    return Operation("haft/progress", {"message": message}, _nothing)


def question(name: str, message: str, schema: Mapping[str, Any]) -> Operation[dict[str, Any]]:
    params = {"name": name, "message": message, "schema": schema}
    return Operation("haft/question", params, lambda result: result["values"])
