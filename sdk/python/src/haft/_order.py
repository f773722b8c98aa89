"""Keeps the calls of one reply in the model's order, where a framework starts them all at once.

Each call waits for the earlier ones. But a framework may never pass on an earlier call: it may have
been refused on the way, or have finished before the run was resumed. So the wait for a call to
arrive has a limit, and only the wait for it to leave has none.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import contextmanager, suppress

from ._threads import settled

# In seconds. The calls were started together, so one that is this late is not coming.
ARRIVAL_TIMEOUT = 1.0

# What the model is told where a framework cannot put off a call.
NOT_YET = "Nothing was done, since an earlier call had to wait for approval. Make this call again."

# By the `id` of an owner that is alive.
_places: dict[int, dict[str, Place]] = {}


class Place:
    """One call's place in the order."""

    def __init__(self, *, is_read_only: bool) -> None:
        self.is_read_only = is_read_only
        # Whether the call is still to be made, once the run resumes. It is set before `_left`.
        self.is_paused = False
        self._arrived: Future[None] = Future()
        self._left: Future[None] = Future()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Holds up later calls until the block ends. A second time, it holds up none."""
        with suppress(InvalidStateError):
            self._arrived.set_result(None)
        try:
            yield
        finally:
            with suppress(InvalidStateError):
                self._left.set_result(None)

    def wait(self, earlier: Iterable[Place]) -> bool:
        """Waits for the earlier calls, and returns false if one of them has paused the run."""
        timeout = ARRIVAL_TIMEOUT
        for place in filter(self._must_follow, earlier):
            wait([place._arrived], timeout)
            if not place._arrived.done():
                timeout = 0
                continue
            place._left.result()
            if place.is_paused:
                return False
        return True

    async def wait_async(self, earlier: Iterable[Place]) -> bool:
        timeout = ARRIVAL_TIMEOUT
        for place in filter(self._must_follow, earlier):
            await settled(place._arrived, timeout)
            if not place._arrived.done():
                timeout = 0
                continue
            await settled(place._left)
            if place.is_paused:
                return False
        return True

    def _must_follow(self, other: Place) -> bool:
        # A call that has had its turn may be back to finish its work, which must not be put off.
        if self._left.done():
            return False
        return not (self.is_read_only and other.is_read_only)


def places_of(owner: object) -> dict[str, Place]:
    """The places that go with one of the framework's objects, for as long as that lasts.

    Each run has its own objects, as has each resumption of one, so no run waits for another.
    """
    fresh: dict[str, Place] = {}
    places = _places.setdefault(id(owner), fresh)
    if places is fresh:
        weakref.finalize(owner, _places.pop, id(owner))
    return places
