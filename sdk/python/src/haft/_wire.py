"""How values are written in messages."""

from __future__ import annotations

import base64
import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
StrPath = str | os.PathLike[str]

VERSION = 1

# The most seconds that haft lets a command run.
LONGEST_TIMEOUT = 24 * 60 * 60


def encode_message(message: Json) -> bytes:
    """One line of JSON-RPC, without its newline."""
    whole = {"jsonrpc": "2.0", **message}
    return json.dumps(whole, ensure_ascii=False, allow_nan=False, default=_plain).encode()


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def encode_bytes(data: bytes | memoryview) -> str:
    return base64.b64encode(data).decode()


def decode_bytes(text: str | None) -> bytes:
    return base64.b64decode(text or "")


def given(**values: object) -> Json:
    """The values that are not None. haft has its own default for each of the rest."""
    return {name: value for name, value in values.items() if value is not None}


def decode(cls: type[T], values: Mapping[str, Any], **decoded: object) -> T:
    """Fills a dataclass, and ignores the fields that a later haft has added."""
    assert dataclasses.is_dataclass(cls)
    known = {it.name: values[it.name] for it in dataclasses.fields(cls) if it.name in values}
    return cls(**{**known, **decoded})
