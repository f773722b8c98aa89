"""A sandbox backend for deepagents.

Its file methods are haft's own file operations, where deepagents' base class would run scripts. So
rules see the paths, reviewers see diffs, and the workspace needs no Python.
"""

from __future__ import annotations

import asyncio
import base64
import codecs
import errno
import posixpath
from collections.abc import Callable
from typing import Any, TypeVar

from deepagents.backends.protocol import (
    DeleteResult,
    EditResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    GlobResult,
    GrepMatch,
    GrepResult,
    LsResult,
    ReadResult,
    SandboxBackendProtocol,
    WriteResult,
)
from deepagents.backends.sandbox import MAX_BINARY_BYTES
from deepagents.backends.utils import compile_grep_include_glob
from langgraph.config import get_config

from . import _display as display
from . import _interrupts as interrupts
from ._async_scope import AsyncScope
from ._cancel import Cancel
from ._errors import Denied, Disconnected, Error, IsAFolder, NotAFolder, NotFound
from ._graph_order import in_order
from ._hooks import Ask
from ._results import Outcome, Ran
from ._scope import Scope
from ._wire import LONGEST_TIMEOUT

T = TypeVar("T")

# deepagents keeps long results, old messages and media in these, at the root of the file system.
_ARTIFACT_FOLDERS = ("large_tool_results", "conversation_history", "blobs")

# The tools whose calls keep the model's order. `glob` cannot wait, since deepagents soon gives up
# on it.
_IS_READ_ONLY = {
    "ls": True,
    "read_file": True,
    "grep": True,
    "write_file": False,
    "edit_file": False,
    "delete": False,
    "execute": False,
}

# How far into a file `read` can page.
_READ_BYTES = 32 * 1024 * 1024

# In characters. deepagents moves what is too long for the model into a file.
_OUTPUT_LIMIT = 512 * 1024


class HaftSandbox(SandboxBackendProtocol):
    """A backend for `create_deep_agent`, on a runtime or a turn. Its paths are the real ones.

    An operation that needs approval interrupts the graph, as the calls of `tools` do.
    """

    def __init__(self, scope: Scope | AsyncScope) -> None:
        self._scope = scope.sync

    @property
    def id(self) -> str:
        return f"haft:{self._scope.cwd}"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return self._execute(command, timeout, Cancel())

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        cancel = Cancel()
        try:
            return await asyncio.to_thread(self._execute, command, timeout, cancel)
        except asyncio.CancelledError:
            cancel.cancel()
            raise

    def ls(self, path: str) -> LsResult:
        real = self._locate(path)
        try:
            entries = self._perform(
                "ls",
                {"path": path},
                lambda ticket: self._scope.prepare_list(ticket, real),
                lambda scope: scope.list(real),
            )
        except Error as error:
            return LsResult(error=_message(error))
        infos = []
        for entry in entries:
            info = FileInfo(path=posixpath.join(path, entry.name), is_dir=entry.kind == "folder")
            if entry.size is not None:
                info["size"] = entry.size
            infos.append(info)
        return LsResult(entries=infos)

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> ReadResult:
        real = self._locate(file_path)
        try:
            data = self._perform(
                "read",
                {"path": file_path},
                lambda ticket: self._scope.prepare_read(ticket, real, length=_READ_BYTES),
                lambda scope: scope.read_bytes(real, length=_READ_BYTES),
            )
        except Error as error:
            return ReadResult(error=_message(error))
        is_whole = len(data) < _READ_BYTES
        text = _as_text(data, is_whole)
        if text is not None:
            return _page(text, max(offset, 0), limit, is_whole)
        if len(data) > MAX_BINARY_BYTES:
            problem = f"Binary file exceeds maximum preview size of {MAX_BINARY_BYTES} bytes"
            return ReadResult(error=f"File '{file_path}': {problem}")
        content = base64.b64encode(data).decode()
        return ReadResult(file_data={"content": content, "encoding": "base64"})

    def write(self, file_path: str, content: str) -> WriteResult:
        real = self._locate(file_path)
        try:
            self._perform(
                "write",
                {"path": file_path, "content": content},
                lambda ticket: self._scope.prepare_write(ticket, real, content),
                lambda scope: scope.write_text(real, content),
            )
        except Error as error:
            return WriteResult(error=_message(error))
        return WriteResult(path=file_path)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> EditResult:
        try:
            outcome = self._call("edit", file_path, old=old_string, new=new_string, all=replace_all)
        except Error as error:
            if error.kind == "invalid_arguments" and "the text matches in" in error.message:
                return EditResult(error=f"Multiple matches: {error.message}")
            return EditResult(error=_message(error))
        return EditResult(path=file_path, occurrences=outcome.data["places"])

    def delete(self, file_path: str) -> DeleteResult:
        try:
            self._call("delete", file_path, recursive=True)
        except Error as error:
            return DeleteResult(error=_message(error))
        return DeleteResult(path=file_path)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        try:
            # To haft, a limit of 0 is as much as fits.
            outcome = self._call(
                "grep", path or ".", pattern=pattern, glob=glob, literal=True, limit=max_count or 0
            )
        except Error as error:
            return GrepResult(error=_message(error))
        matches = [
            GrepMatch(path=self._absolute(match["path"]), line=match["line"], text=match["text"])
            for match in outcome.data["matches"][:max_count]
        ]
        return GrepResult(matches=matches, truncated=len(matches) < outcome.data["total"])

    async def agrep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> GrepResult:
        # The base class's time limit would count the wait for earlier calls, and haft has its own.
        return await asyncio.to_thread(self.grep, pattern, path, glob, max_count=max_count)

    def glob(self, pattern: str, path: str | None = None) -> GlobResult:
        folder = self._locate(path or ".")
        try:
            is_match = compile_grep_include_glob(pattern)
        except ValueError as error:
            return GlobResult(error=str(error))
        # deepagents would report an interrupt from here as a failure, so this one never pauses.
        arguments = {"pattern": pattern.lstrip("/"), "path": folder, "limit": 0}
        outcome = self._scope.call("find", arguments, unlisted=True)
        if outcome.error is not None:
            return GlobResult(error=_message(outcome.error))
        # haft's patterns match more: hidden names, and any depth after a leading slash.
        found = [self._absolute(it) for it in outcome.data["paths"]]
        matches = [
            FileInfo(path=it, is_dir=False)
            for it in found
            if is_match(posixpath.relpath(it, folder))
        ]
        if len(found) < outcome.data["total"]:
            return GlobResult(matches=matches, truncated=True, truncation_reason="budget")
        return GlobResult(matches=matches)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, data) for path, data in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    def _upload(self, path: str, data: bytes) -> FileUploadResponse:
        if not posixpath.isabs(path):
            return FileUploadResponse(path, error="invalid_path")
        try:
            self._scope.write_bytes(self._locate(path), data)
        except Error as error:
            return FileUploadResponse(path, error=_code(error))
        return FileUploadResponse(path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not posixpath.isabs(path):
            return FileDownloadResponse(path, error="invalid_path")
        try:
            return FileDownloadResponse(path, self._scope.read_bytes(self._locate(path)))
        except Error as error:
            return FileDownloadResponse(path, error=_code(error))

    def _execute(self, command: str, timeout: int | None, cancel: Cancel) -> ExecuteResponse:
        # To deepagents, a `timeout` of 0 means no limit.
        seconds = LONGEST_TIMEOUT if timeout == 0 else timeout
        result: Ran | Error
        try:
            result = self._perform(
                "execute",
                {"command": command},
                lambda ticket: self._scope.prepare_run(ticket, command, timeout=seconds),
                lambda scope: scope.run(command, timeout=seconds, cancel=cancel),
            )
        except Disconnected:
            raise
        except Error as error:
            result = error
        output = result.stdout + result.stderr
        text = display.output_text(output, _OUTPUT_LIMIT)
        return ExecuteResponse(
            output=display.with_notes(text, display.command_notes(result)),
            exit_code=result.exit_code,
            truncated=len(output.decode(errors="replace")) > _OUTPUT_LIMIT,
        )

    def _call(self, tool: str, path: str, **arguments: Any) -> Outcome:
        """Calls one of haft's file tools, and raises its error."""
        real = {"path": self._locate(path), **arguments}
        return self._perform(
            tool,
            {"path": path, **arguments},
            lambda ticket: self._scope.prepare(ticket, tool, real, unlisted=True),
            lambda scope: scope.call(tool, real, unlisted=True).check(),
        )

    def _perform(
        self,
        name: str,
        arguments: dict[str, Any],
        prepare: Callable[[str], list[Ask]],
        act: Callable[[Scope], T],
    ) -> T:
        """Does one operation, after the reply's earlier calls and any approval that it needs."""
        with in_order(*_current_call(), _IS_READ_ONLY):
            # An artifact is saved after a tool has run, and a resume would run that tool again.
            if _is_artifact(arguments.get("path", "")) or not interrupts.can_interrupt():
                return act(self._scope)
            tickets = interrupts.tickets(name, arguments)
            while True:
                ticket = next(tickets)
                asks = prepare(ticket)
                if refusal := interrupts.ask(asks, name, arguments):
                    raise Denied(refusal, "denied")
                try:
                    return act(self._scope.with_ticket(ticket, approved=bool(asks)))
                except Error as error:
                    if not (asks and error.again):
                        raise

    def _locate(self, path: str) -> str:
        """Where a path really is. Artifacts are in the caller's own `/tmp`."""
        return f"/tmp{path}" if _is_artifact(path) else self._absolute(path)

    def _absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._scope.cwd, path))


def _current_call() -> tuple[list[object], str | None]:
    """The graph's messages, and the id of the call that this operation is for, if there is one."""
    try:
        config = get_config()
        id = config["metadata"]["lc_tool_call_id"]
        # deepagents' own backend reads the state in this way.
        return config["configurable"]["__pregel_read"]("messages") or [], id
    except (RuntimeError, KeyError):
        return [], None


def _is_artifact(path: str) -> bool:
    return any(f"{path}/".startswith(f"/{folder}/") for folder in _ARTIFACT_FOLDERS)


def _message(error: Error) -> str:
    """What the model is told. It can do nothing about a haft that has gone, so that is raised."""
    if isinstance(error, Disconnected):
        raise error
    return f"Not found: {error.message}" if error.kind == "not_found" else error.message


def _code(error: Error) -> str:
    """deepagents' name for a failure, if it has one."""
    if isinstance(error, NotFound):
        return "file_not_found"
    if isinstance(error, IsAFolder):
        return "is_directory"
    if isinstance(error, Denied):
        return "permission_denied"
    if isinstance(error, NotAFolder) or error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
        return "invalid_path"
    return _message(error)


def _as_text(data: bytes, is_whole: bool) -> str | None:
    # A PDF can be all ASCII, and is still sent to the model as a document.
    if b"\0" in data or data.startswith(b"%PDF-"):
        return None
    try:
        return codecs.getincrementaldecoder("utf-8-sig")().decode(data, final=is_whole)
    except UnicodeDecodeError:
        return None


def _page(text: str, offset: int, limit: int, is_whole: bool) -> ReadResult:
    if not text or limit <= 0:
        return ReadResult(
            file_data={"content": "", "encoding": "utf-8"}, no_lines_requested=bool(text)
        )
    # Unlike `splitlines`, this counts lines as `grep` and `edit` do.
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    if offset >= len(lines):
        if is_whole:
            return ReadResult(error=f"The offset is past the end: it has {len(lines)} lines.")
        return ReadResult(error=f"Only {len(lines)} lines can be read. For the rest, use execute.")
    end = min(offset + limit, len(lines))
    return ReadResult(
        file_data={"content": "\n".join(lines[offset:end]), "encoding": "utf-8"},
        total_lines=len(lines) if is_whole else None,
        start_line=offset + 1,
        end_line=end,
        next_offset=None if is_whole and end == len(lines) else end,
    )
