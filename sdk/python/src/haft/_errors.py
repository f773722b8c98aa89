"""Failures, as exceptions that are also the built-in ones that Python code already catches."""

from __future__ import annotations

import errno as errnos
from collections.abc import Mapping
from typing import Any, Literal

ErrorKind = Literal[
    "invalid_arguments",
    "not_found",
    "conflict",
    "denied",
    "approval_required",
    "timeout",
    "cancelled",
    "limit",
    "failed",
]


class Error(Exception):
    """A failure. A tool or a store can raise one to choose its kind."""

    kind: ErrorKind
    message: str
    errno: int | None = None
    """A constant of the `errno` module, if a file operation failed in one of POSIX's ways."""
    id: str | None = None
    """The call's id, if it came to one."""
    data: Any = None
    """What haft or the tool gave along with the failure."""
    again: bool = False
    """Whether the call did nothing since its ticket's approval no longer fits. Prepare it anew."""
    exit_code: int | None = None
    """A command's exit code, if it got that far."""
    stdout: bytes = b""
    """What a command printed before it failed, unless that was streamed."""
    stderr: bytes = b""

    def __init__(self, message: str, kind: ErrorKind = "failed") -> None:
        Exception.__init__(self, message)
        self.message = message
        self.kind = kind


class InvalidArguments(Error, ValueError):
    """The arguments of a call, or the settings of a runtime, are wrong."""


class FileError(Error, OSError):
    """A file operation failed in the way that `errno` names."""


class NotFound(FileError, FileNotFoundError):
    """There is no such file or folder, or no such tool, call or job. Only a path has an `errno`."""


class AlreadyExists(FileError, FileExistsError):
    """Something is at the path already."""


class IsAFolder(FileError, IsADirectoryError):
    """A file was wanted, and it is a folder."""


class NotAFolder(FileError, NotADirectoryError):
    """A folder was wanted, and it is not one."""


class Denied(Error, PermissionError):
    """A rule, a policy, a reviewer or the system refused."""


class ApprovalRequired(Denied):
    """The call needs an approval that it did not get."""


class Timeout(Error, TimeoutError):
    """The call ran out of time."""


class Disconnected(Error, ConnectionError):
    """haft is out of reach. A call in flight may have done its work, and is never repeated."""


class SandboxWarning(RuntimeWarning):
    """This system cannot confine commands."""


_BY_ERRNO: dict[str, type[Error]] = {
    "ENOENT": NotFound,
    "EEXIST": AlreadyExists,
    "EISDIR": IsAFolder,
    "ENOTDIR": NotAFolder,
    "EACCES": Denied,
}
_BY_KIND: dict[str, type[Error]] = {
    "invalid_arguments": InvalidArguments,
    "not_found": NotFound,
    "denied": Denied,
    "approval_required": ApprovalRequired,
    "timeout": Timeout,
}

# The built-in exceptions, as a tool or a store raises them: often with no `errno` of their own.
_BUILT_IN: list[tuple[type[Exception], ErrorKind, str | None]] = [
    (FileNotFoundError, "not_found", "ENOENT"),
    (FileExistsError, "conflict", "EEXIST"),
    (IsADirectoryError, "failed", "EISDIR"),
    (NotADirectoryError, "failed", "ENOTDIR"),
    (PermissionError, "denied", "EACCES"),
    (TimeoutError, "timeout", None),
]


def decode_error(message: str, facts: Mapping[str, Any]) -> Error:
    """The exception for an outcome's `error`, or for the `data` of a JSON-RPC error."""
    kind: ErrorKind = facts.get("kind", "failed")
    name = facts.get("errno")
    if name is None or kind in ("not_found", "denied", "approval_required"):
        error = _BY_KIND.get(kind, Error)(message, kind)
    else:
        error = _BY_ERRNO.get(name, FileError)(message, kind)
    error.errno = getattr(errnos, name, None) if name else None
    error.id = facts.get("id")
    error.data = facts.get("data")
    error.again = isinstance(error.data, dict) and error.data.get("again") is True
    return error


def encode_error(error: BaseException) -> dict[str, Any]:
    """The JSON-RPC error that answers a callback which raised."""
    kind: ErrorKind = "failed"
    name = errnos.errorcode.get(error.errno or 0) if isinstance(error, OSError) else None
    if isinstance(error, Error):
        kind = error.kind
        message = error.message
    else:
        message = f"{type(error).__name__}: {error}".removesuffix(": ")
        for built_in, its_kind, its_name in _BUILT_IN:
            if isinstance(error, built_in):
                kind = its_kind
                name = its_name
    # A file name that is not UTF-8 leaves surrogates in a message, which JSON cannot carry.
    message = message.encode(errors="replace").decode()
    return {"code": -32000, "message": message, "data": {"kind": kind, "errno": name}}
