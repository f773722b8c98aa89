"""Makes a series of fresh shells look like one that lasts.

A shell that really lasted would be one command to haft, and the lines that it was fed would pass by
the rules. So each line is a command of its own, exactly as the model wrote it. Before it, bash
reads a prelude from standard input, which sets the variables that earlier lines left. The prelude
also has bash list its variables, both then and when it exits, and the difference is what the line
changed. The lists take up standard error, whose usual content joins standard output.

Only names and values carry over, and never code. A function or an alias could make a later line do
something other than what the rules see in it.
"""

from __future__ import annotations

import dataclasses
import re
import shlex
from typing import NamedTuple

from ._hooks import Ask

# Has bash read the prelude. The command then finds its input at an end.
ENVIRONMENT = {"BASH_ENV": "/dev/stdin"}

_LISTING_STARTS = b"\0\0haft-variables\0"

# The prelude is this, the variables, and `_CLOSING`. Each name in a list follows `_MARK`, since haft
# takes a variable's name in the output of a command that failed for a complaint about it.
_OPENING = r"""unset BASH_ENV
__haft_list() {
    builtin printf '\0\0haft-variables\0%s\0%s\0' "$(compgen -P v_ -e)" "$(compgen -P v_ -A arrayvar)"
    compgen -v | while IFS= read -r __haft_name; do
        builtin printf 'v_%s=%s\0' "$__haft_name" "${!__haft_name}"
    done
} >&19
exec 19>&2 2>&1
trap '{ set +eux; __haft_list; } 2>/dev/null' EXIT
"""
_CLOSING = "__haft_list\n"
_MARK = "v_"

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

# The variables that bash keeps up to date by itself.
_AUTOMATIC = re.compile(
    r"_|BASH.*|EPOCH.*|S?RANDOM|SECONDS|LINENO|HISTCMD|OPTIND|PWD|SHELLOPTS|E?UID|PPID|__haft_.*"
)


class _Variable(NamedTuple):
    value: str
    is_exported: bool


class ShellState:
    """What the lines so far have left behind."""

    def __init__(self) -> None:
        # `None` is the workspace's own working directory.
        self.cwd: str | None = None
        # Only those that a line has changed. `None` is one that it has unset.
        self._variables: dict[str, _Variable | None] = {}

    def prelude(self) -> bytes:
        """The standard input of the next command."""
        lines = []
        for name, variable in self._variables.items():
            if variable is None:
                lines.append(f"unset -v {name}\n")
            else:
                keyword = "export" if variable.is_exported else "declare +x"
                lines.append(f"{keyword} {name}={shlex.quote(variable.value)}\n")
        return "".join([_OPENING, *lines, _CLOSING]).encode(errors="surrogateescape")

    def update(self, stderr: bytes) -> list[str]:
        """Takes in what a command changed, and returns notes for the model."""
        _, *listings = stderr.split(_LISTING_STARTS)
        if len(listings) != 2:
            # The shell was killed, or the line replaced it or its trap.
            return ["Any change to the working directory or to variables has not been kept."]
        before = _parse(listings[0])
        after = _parse(listings[1])
        if pwd := after.get("PWD"):
            self.cwd = pwd.value.encode(errors="replace").decode()

        notes = []
        for name in sorted(before.keys() | after.keys()):
            variable = after.get(name)
            if variable == before.get(name) or _AUTOMATIC.fullmatch(name):
                continue
            if variable is not None and "[secret:" in variable.value:
                # haft has masked the value, and the mask would do for nothing.
                notes.append(f"{name} holds a secret, so set it in each command that needs it.")
                variable = None
            self._variables[name] = variable
        return notes


def without_prelude(ask: Ask) -> Ask:
    """An ask whose preview has the variables that carry over, in place of the whole prelude."""
    prelude = ask.arguments.get("input")
    if ask.tool != "bash" or not isinstance(prelude, str) or not prelude.startswith(_OPENING):
        return ask
    ending = f"\n(with BASH_ENV={ENVIRONMENT['BASH_ENV']})\n(with the input {prelude})"
    if not ask.preview.endswith(ending):
        return ask
    preview = ask.preview.removesuffix(ending)
    if variables := prelude.removeprefix(_OPENING).removesuffix(_CLOSING).strip():
        preview += f"\n(after {variables})"
    return dataclasses.replace(ask, preview=preview)


def without_listings(stderr: bytes) -> bytes:
    """What was written to standard error before the prelude took it over."""
    return stderr.partition(_LISTING_STARTS)[0]


def _parse(listing: bytes) -> dict[str, _Variable]:
    exported, _, rest = listing.decode(errors="surrogateescape").partition("\0")
    arrays, *assignments = rest.split("\0")
    exported_names = set(exported.split())
    array_names = set(arrays.split())
    variables = {}
    for assignment in assignments:
        marked, _, value = assignment.partition("=")
        name = marked.removeprefix(_MARK)
        if _NAME.fullmatch(name) and marked not in array_names:
            variables[name] = _Variable(value, marked in exported_names)
    return variables
