"""Approvals as LangGraph interrupts.

To resume, LangGraph runs the whole task again, and gives each `interrupt` the answer that is stored
at its position. So every round of asking has a ticket of its own. When the files have changed, the
first answer meets the first ticket again and fails as it did before, and the next round asks anew.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from langgraph.config import get_config
from langgraph.types import interrupt
from pydantic import Discriminator
from typing_extensions import NotRequired, TypedDict

from . import _display as display
from ._hooks import Ask
from ._tickets import ticket_for


class Approve(TypedDict):
    type: Literal["approve"]


class Reject(TypedDict):
    type: Literal["reject"]
    message: NotRequired[str]


_ANSWER: Any = Annotated[Approve | Reject, Discriminator("type")]


def can_interrupt(*, is_only_call: bool = False) -> bool:
    """Whether this call has a task of a graph to itself.

    Calls that share a task could take each other's answers, and would run again on each resume.
    LangChain's agents start a task for each call, with `Send`.
    """
    try:
        path = get_config().get("metadata", {}).get("langgraph_path")
    except RuntimeError:
        return False
    return path is not None and (is_only_call or path[0] == "__pregel_push")


def tickets(*call: object) -> Iterator[str]:
    """A ticket for each round, the same each time that the task runs."""
    task = get_config()["metadata"]["langgraph_checkpoint_ns"]
    return (ticket_for(task, call, round) for round in itertools.count())


def ask(asks: list[Ask], name: str, arguments: Mapping[str, Any]) -> str | None:
    """Pauses the graph if there is anything to ask, and returns the refusal, if that is the answer.

    The request and the answers have the shapes that LangChain's own middleware uses.
    """
    if not asks:
        return None
    request = {
        "type": "tool_approval",
        "tool_call_id": get_config()["metadata"].get("lc_tool_call_id"),
        "name": name,
        "args": dict(arguments),
        "description": display.describe(asks),
        "asks": list(map(dataclasses.asdict, asks)),
    }
    answer = interrupt(request, response_schema=_ANSWER)
    if answer["type"] == "approve":
        return None
    return f"The user refused this call. {answer.get('message', '')}".strip()
