"""The order of a reply's calls, in LangGraph.

A call that comes after one which has interrupted the graph is put off. Its task ends unfinished and
with no question of its own, so LangGraph runs it again on the next resume.
"""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.errors import GraphInterrupt

from ._order import Place, places_of


@contextmanager
def in_order(
    messages: Sequence[object], id: str | None, is_read_only: Mapping[str, bool]
) -> Iterator[None]:
    """Runs the block as the call `id` of the last reply. `is_read_only` has haft's tools."""
    place, earlier = _find(messages, id, is_read_only)
    with _holding(place):
        if not place.wait(earlier):
            raise GraphInterrupt
        yield


@asynccontextmanager
async def in_order_async(
    messages: Sequence[object], id: str | None, is_read_only: Mapping[str, bool]
) -> AsyncIterator[None]:
    place, earlier = _find(messages, id, is_read_only)
    with _holding(place):
        if not await place.wait_async(earlier):
            raise GraphInterrupt
        yield


def last_reply(messages: Sequence[object]) -> AIMessage | None:
    return next((it for it in reversed(messages) if isinstance(it, AIMessage)), None)


@contextmanager
def _holding(place: Place) -> Iterator[None]:
    with place.held():
        try:
            yield
        except GraphInterrupt:
            place.is_paused = True
            raise


def _find(
    messages: Sequence[object], id: str | None, is_read_only: Mapping[str, bool]
) -> tuple[Place, list[Place]]:
    """A call's place, and those before it. One that is no call of the reply's has none before."""
    if id and (reply := last_reply(messages)):
        places = places_of(reply)
        answered = _answered(messages)
        earlier: list[Place] = []
        for call in reply.tool_calls:
            key = call["id"] or ""
            if call["name"] in is_read_only and key not in answered:
                places.setdefault(key, Place(is_read_only=is_read_only[call["name"]]))
            if key not in places:
                continue
            if key == id:
                return places[key], earlier
            earlier.append(places[key])
    return Place(is_read_only=False), []


def _answered(messages: Sequence[object]) -> set[str]:
    """The calls of the last reply that middleware has answered, and that will not be made."""
    ids = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            break
        ids.add(message.tool_call_id)
    return ids
