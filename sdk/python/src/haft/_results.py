"""What calls, commands and file operations return."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any, Literal

from ._errors import Error, decode_error
from ._wire import Json, decode, decode_bytes

FileKind = Literal["file", "folder", "link", "other"]


@dataclass(frozen=True)
class ToolSpec:
    """A tool, as a model is told of it."""

    name: str
    description: str
    schema: dict[str, Any]
    category: str
    read_only: bool


@dataclass(frozen=True)
class Call:
    """One call of a batch."""

    tool: str
    arguments: Any = None
    id: str | None = None


@dataclass(frozen=True)
class Content:
    """An image, or something else that is not text."""

    type: Literal["image", "audio", "resource"]
    mime_type: str
    data: bytes = field(repr=False)
    uri: str | None = None


@dataclass(frozen=True)
class Outcome:
    """How a call ended. If it failed, `text` still has what the model should be told."""

    id: str
    tool: str
    ok: bool
    text: str
    data: Any = None
    content: list[Content] = field(default_factory=list)
    error: Error | None = None
    duration_ms: float = 0.0
    stop: bool = False
    """Whether a reviewer has stopped the run."""
    again: bool = False
    """Whether the call did nothing since its ticket's approval no longer fits. Prepare it anew."""

    def check(self) -> Outcome:
        """Raises the error, if there is one."""
        if self.error is not None:
            raise self.error
        return self


@dataclass(frozen=True)
class Ran:
    """A command that ran to its end, with any exit code."""

    id: str
    exit_code: int
    stdout: bytes
    stderr: bytes
    job: int | None = None
    """The number of what it left running."""
    notes: list[str] = field(default_factory=list)
    """Sentences for a model, such as what the sandbox refused."""
    masked: bool = False
    """Whether a secret was masked in the output, which is then not what the command wrote."""


@dataclass(frozen=True)
class Stat:
    """What is at a path."""

    path: str
    kind: FileKind
    size: int
    modified: float | None = None
    """In seconds since 1970."""
    mode: int | None = None
    target: str | None = None
    """Where a link leads."""


@dataclass(frozen=True)
class Entry:
    """A name in a folder. Only a file has a size."""

    name: str
    kind: FileKind
    size: int | None = None


@dataclass(frozen=True)
class Explanation:
    """What a call would do, and what the rules say to that."""

    effects: list[dict[str, Any]]
    decision: Literal["allow", "ask", "deny"]
    reasons: list[str]
    remedy: str | None = None
    """What the user could change for the call to go ahead unasked."""
    preview: str | None = None


@dataclass(frozen=True)
class FileChange:
    """One path that a call changed."""

    kind: Literal["modified", "created", "deleted", "renamed", "mode"]
    path: str
    renamed_from: str | None = None
    left_out: str | None = None
    """Why undo leaves it out, if it does."""


@dataclass(frozen=True)
class Record:
    """A call in the history."""

    id: str
    time: datetime
    caller: str
    tool: str
    arguments: Any
    files: list[FileChange]
    exact: bool = True
    """Whether `files` is just what this call did."""
    parent: str | None = None
    conversation: str | None = None
    turn: str | None = None
    decision: str | None = None
    approval: str | None = None
    outcome: str | None = None
    """`ok`, or the kind of its error. A call that is running has none."""
    message: str | None = None
    duration_ms: float | None = None
    undone_by: str | None = None


def decode_outcome(values: Json) -> Outcome:
    error = None
    if facts := values.get("error"):
        error = decode_error(
            facts["message"], {**facts, "id": values["id"], "data": values["data"]}
        )
        error.again = values["again"]
    content = [decode(Content, it, data=decode_bytes(it.get("data"))) for it in values["content"]]
    return decode(Outcome, values, error=error, content=content)


def decode_record(values: Json) -> Record:
    time = datetime.fromtimestamp(values["time"], timezone.utc)
    files = [decode(FileChange, it, renamed_from=it.get("from")) for it in values["files"]]
    return decode(Record, values, time=time, files=files)
