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

import re
import shlex
from typing import NamedTuple

# Has bash read the prelude. The command then finds its input at an end.
ENVIRONMENT = {"BASH_ENV": "/dev/stdin"}

_LISTING_STARTS = b"\0\0haft-variables\0"

# A reviewer is shown the prelude, so the variables come first and this after them.
_WATCH = r"""# The rest reports what the command changes, for the next one.
unset BASH_ENV
exec 19>&2 2>&1
__haft_list() {
    builtin printf '\0\0haft-variables\0%s\0%s\0' "$(compgen -e)" "$(compgen -A arrayvar)"
    compgen -v | while IFS= read -r __haft_name; do
        builtin printf '%s=%s\0' "$__haft_name" "${!__haft_name}"
    done
} >&19
__haft_list
trap '{ set +eux; __haft_list; } 2>/dev/null' EXIT
"""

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
            lines.append(f"unset -v {name}")
            if variable is not None:
                keyword = "export " if variable.is_exported else ""
                lines.append(f"{keyword}{name}={shlex.quote(variable.value)}")
        lines.append(_WATCH)
        return "\n".join(lines).encode(errors="surrogateescape")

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
        name, _, value = assignment.partition("=")
        if _NAME.fullmatch(name) and name not in array_names:
            variables[name] = _Variable(value, name in exported_names)
    return variables
