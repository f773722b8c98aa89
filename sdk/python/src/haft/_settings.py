"""A runtime's settings, and the session that they describe."""

from __future__ import annotations

import difflib
import os
from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict

from ._binary import find_binary
from ._effects import several
from ._hooks import Approver, Listener, Policy
from ._http import Remote
from ._session import Session
from ._stdio import Child
from ._store import Mount, Mounts
from ._tool import Function, Tool
from ._view import View
from ._wire import StrPath, given

Mode = Literal["read-only", "ask", "workspace", "unrestricted"]


class CommonSettings(TypedDict, total=False):
    conversation: str | None
    """The conversation of its calls. By default it is a new one."""
    approver: Approver | None
    """Is asked about each call that needs approval. Without one, such a call fails."""
    policy: Policy | None
    """Sees each call before it runs. If it fails or its answer is unclear, the call is refused."""
    listener: Listener | None
    """Is told of each call's events, in order."""


class ClientSettings(CommonSettings, total=False):
    """What `Runtime.connect` takes."""

    tools: Iterable[Function]
    """Functions to offer beside the server's tools."""


class Settings(CommonSettings, total=False):
    """What `Runtime` takes."""

    tools: Iterable[str | Function] | None
    """All the tools to offer: functions, and haft's own by name or group, `base` or `all`."""
    exclude: Iterable[str]
    """Tools and groups to leave out."""
    mode: Mode | None
    """What is allowed where no rule matches."""
    allow: Iterable[str]
    """Rules, such as `read(~/notes/**)`."""
    ask: Iterable[str]
    deny: Iterable[str]
    state_dir: StrPath | None
    """Where haft keeps its own files, such as the journal."""
    config: StrPath | None
    """A `haft.toml`, in place of the user's own."""
    mounts: Iterable[Mount | StrPath]
    """More folders and stores. With no `root`, they are the whole workspace, and the first is `cwd`."""
    secrets: Mapping[str, str] | None
    """Values to mask, by name."""
    flags: Iterable[str]
    """Any other flags of the command line, such as `--journal=memory`."""


def check_names(function: str, names: Iterable[str], settings: type) -> None:
    """Refuses a setting that there is not, in the name of the function that the user called."""
    known = list(settings.__annotations__)
    for name in names:
        if name not in known:
            advice = "".join(
                f" Did you mean {it!r}?" for it in difflib.get_close_matches(name, known, 1)
            )
            raise TypeError(f"{function}() has no setting {name!r}.{advice}")


def embedded(
    root: StrPath | None,
    *,
    tools: Iterable[str | Function] | None = None,
    exclude: Iterable[str] = (),
    mode: Mode | None = None,
    allow: Iterable[str] = (),
    ask: Iterable[str] = (),
    deny: Iterable[str] = (),
    state_dir: StrPath | None = None,
    config: StrPath | None = None,
    mounts: Iterable[Mount | StrPath] = (),
    secrets: Mapping[str, str] | None = None,
    flags: Iterable[str] = (),
    conversation: str | None = None,
    approver: Approver | None = None,
    policy: Policy | None = None,
    listener: Listener | None = None,
) -> View:
    chosen = [tools] if isinstance(tools, str) else list(tools or ())
    own = [Tool(it) for it in chosen if not isinstance(it, str)]
    names = [it for it in chosen if isinstance(it, str)] + [tool.name for tool in own]
    values = given(
        root=root,
        config=config,
        state_dir=state_dir,
        mode=mode,
        allow=allow,
        ask=ask,
        deny=deny,
        tools=names,
        exclude_tools="all" if tools is not None and not names else exclude,
    )
    # With `=`, no value can be taken for a flag.
    arguments = [f"--{k.replace('_', '-')}={it}" for k, v in values.items() for it in several(v)]
    arguments += several(flags)

    places = Mounts(mounts)
    # An async runtime starts later, perhaps after a `chdir`.
    cwd = os.getcwd()
    session = Session(
        lambda: Child([find_binary(), "serve", "--embedded", *arguments], cwd, places.answer),
        given(mounts=places.encode() or None, secrets=secrets),
        is_host=True,
        tools=own,
        policy=policy,
        approver=approver,
        listener=listener,
    )
    return View(session).narrow(conversation=conversation)


def remote(
    url: str,
    token: str | None,
    *,
    tools: Iterable[Function] = (),
    conversation: str | None = None,
    approver: Approver | None = None,
    policy: Policy | None = None,
    listener: Listener | None = None,
) -> View:
    own = list(tools)
    if not all(map(callable, own)):
        raise TypeError("a server chooses its own tools, so `tools` takes only functions")
    session = Session(
        lambda: Remote(url, token),
        {},
        is_host=False,
        tools=[Tool(function) for function in own],
        policy=policy,
        approver=approver,
        listener=listener,
    )
    # Otherwise all who share the token would share a conversation, and undo each other's work.
    return View(session).narrow(conversation=conversation or os.urandom(6).hex())
