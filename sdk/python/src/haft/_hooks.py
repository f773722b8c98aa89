"""Policies, approvers and listeners: what each is shown, and what it can answer."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ._results import Outcome, decode_outcome
from ._wire import Json, decode, given


@dataclass(frozen=True)
class Request:
    """A call that a policy is to decide."""

    caller: str
    tool: str
    category: str
    read_only: bool
    arguments: dict[str, Any]
    effects: list[dict[str, Any]]
    """Such as `{"effect": "write", "path": "/home/me/app/a.txt", "extent": "file"}`."""


@dataclass(frozen=True)
class Decision:
    """A policy's answer. It can add a bar, and cannot lift one that the rules set."""

    kind: Literal["allow", "block", "guide", "fallback", "ask"]
    message: str | None = None

    @classmethod
    def allow(cls) -> Decision:
        """Has no objection."""
        return cls("allow")

    @classmethod
    def block(cls) -> Decision:
        """Refuses the call."""
        return cls("block")

    @classmethod
    def guide(cls, message: str) -> Decision:
        """Refuses the call, and tells the model what to do differently."""
        return cls("guide", message)

    @classmethod
    def fallback(cls, suggestion: str) -> Decision:
        """Refuses the call, and suggests another tool or approach."""
        return cls("fallback", suggestion)

    @classmethod
    def ask(cls, reason: str) -> Decision:
        """Leaves it to the reviewer, who is shown the reason."""
        return cls("ask", reason)


@dataclass(frozen=True)
class Ask:
    """A call that needs approval."""

    id: str
    call_id: str
    caller: str
    tool: str
    arguments: dict[str, Any]
    effects: list[dict[str, Any]]
    reasons: list[str]
    preview: str
    """The diff, the whole command or the arguments."""
    rules: list[str] = field(default_factory=list)
    """What `Answer.remember` and `Answer.always` would allow."""
    form: dict[str, Any] | None = None
    """A tool's own question, from `Cx.ask`. Fill it in with `Answer.edit`."""


@dataclass(frozen=True)
class Answer:
    """A reviewer's answer."""

    kind: Literal["approve", "remember", "always", "edit", "refuse", "stop", "unanswered"]
    arguments: Mapping[str, Any] | None = None
    reason: str | None = None

    @classmethod
    def approve(cls) -> Answer:
        """Runs this call."""
        return cls("approve")

    @classmethod
    def remember(cls) -> Answer:
        """Runs this call, and allows `Ask.rules` until haft stops."""
        return cls("remember")

    @classmethod
    def always(cls) -> Answer:
        """Runs this call, and allows `Ask.rules` after a restart too."""
        return cls("always")

    @classmethod
    def edit(cls, arguments: Mapping[str, Any]) -> Answer:
        """Has the call decided again with these arguments, which replace all the old ones."""
        return cls("edit", arguments=arguments)

    @classmethod
    def refuse(cls, reason: str | None = None) -> Answer:
        """Refuses the call. The model is told the reason."""
        return cls("refuse", reason=reason)

    @classmethod
    def stop(cls) -> Answer:
        """Refuses the call and the rest of its batch, and sets `Outcome.stop`."""
        return cls("stop")

    @classmethod
    def unanswered(cls) -> Answer:
        """Ends the call as `approval_required`."""
        return cls("unanswered")


@dataclass(frozen=True)
class Event:
    """A step in the life of a call."""

    stage: Literal["started", "asked", "answered", "progress", "finished"]
    id: str
    tool: str
    caller: str
    arguments: Any = None
    parent: str | None = None
    """The id of the call that made this one."""
    ask: Ask | None = None
    """Set when `asked` and `answered`."""
    answer: str | None = None
    """Set when `answered`, to the `kind` of the `Answer`."""
    message: str | None = None
    """Set for `progress`."""
    outcome: Outcome | None = None
    """Set when `finished`."""


Policy = Callable[[Request], Decision | bool | Awaitable[Decision | bool]]
Approver = Callable[[Ask], Answer | bool | Awaitable[Answer | bool]]
Listener = Callable[[Event], object]


def encode_decision(decision: object) -> Json:
    if isinstance(decision, bool):
        decision = Decision.allow() if decision else Decision.block()
    if not isinstance(decision, Decision):
        raise TypeError(f"a policy returns a Decision or a bool, not {type(decision).__name__}")
    return given(decision=decision.kind, message=decision.message)


def encode_answer(answer: object) -> Json:
    if isinstance(answer, bool):
        answer = Answer.approve() if answer else Answer.refuse()
    if not isinstance(answer, Answer):
        raise TypeError(f"an approver returns an Answer or a bool, not {type(answer).__name__}")
    return given(answer=answer.kind, arguments=answer.arguments, reason=answer.reason)


def decode_event(values: Json) -> Event:
    ask = decode(Ask, values["ask"]) if values.get("ask") else None
    outcome = decode_outcome(values["outcome"]) if values.get("outcome") else None
    return decode(Event, values, ask=ask, outcome=outcome)
