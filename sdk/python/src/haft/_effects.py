"""What a tool may do."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from ._wire import Json, StrPath

Several = StrPath | Iterable[StrPath]

PATH_EFFECTS = ("read", "write", "read_tree", "write_tree", "remove")
RESOURCE_EFFECTS = ("read_resource", "write_resource")


class Effects(TypedDict, total=False):
    """In `tool`, the first five name arguments that hold paths. In `Cx.request`, they are paths."""

    read: Several
    write: Several
    read_tree: Several
    """Reads a folder and all that is below it."""
    write_tree: Several
    remove: Several
    read_resource: Several
    """Names something that calls take turns at, such as a database."""
    write_resource: Several
    delegate: bool
    """Lets it call other tools."""
    run: bool
    """Lets it run commands, each of which is decided as it comes."""


def several(values: Several) -> list[str]:
    """One string is a list of one, and never a list of its letters."""
    if isinstance(values, str | os.PathLike):
        return [os.fspath(values)]
    return [os.fspath(value) for value in values]


def encode_effects(effects: Mapping[str, Any]) -> Json:
    lists = PATH_EFFECTS + RESOURCE_EFFECTS
    return {name: several(value) if name in lists else value for name, value in effects.items()}
