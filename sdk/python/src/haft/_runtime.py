"""The two ways in."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from ._async_scope import AsyncScope
from ._scope import Scope
from ._settings import ClientSettings, Settings, check_names, embedded, remote
from ._wire import StrPath

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Runtime(Scope):
    """A haft of your own, as a child process. It ends, with its commands, when this process does.

    `root` is the workspace, by default the current folder. `Settings` describes the rest.
    """

    def __init__(self, root: StrPath | None = None, **settings: Unpack[Settings]) -> None:
        check_names(type(self).__name__, settings, Settings)
        super().__init__(embedded(root, **settings))
        self._open()

    @classmethod
    def connect(
        cls, url: str, *, token: str | None = None, **settings: Unpack[ClientSettings]
    ) -> Self:
        """Uses a `haft serve --http`, as the caller that the token names."""
        check_names(f"{cls.__name__}.connect", settings, ClientSettings)
        runtime = cls.__new__(cls)
        Scope.__init__(runtime, remote(url, token, **settings))
        runtime._open()
        return runtime

    def close(self) -> None:
        """Ends the calls in flight, and waits for a child process to end."""
        self._view.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self) -> None:
        try:
            self._view.session.open()
        except BaseException:
            self.close()
            raise


class AsyncRuntime(AsyncScope):
    """The async twin of `Runtime`. It opens in `async with`, or else when it is first used."""

    def __init__(self, root: StrPath | None = None, **settings: Unpack[Settings]) -> None:
        check_names(type(self).__name__, settings, Settings)
        super().__init__(embedded(root, **settings))

    @classmethod
    def connect(
        cls, url: str, *, token: str | None = None, **settings: Unpack[ClientSettings]
    ) -> Self:
        """Uses a `haft serve --http`, as the caller that the token names."""
        check_names(f"{cls.__name__}.connect", settings, ClientSettings)
        runtime = cls.__new__(cls)
        AsyncScope.__init__(runtime, remote(url, token, **settings))
        return runtime

    async def close(self) -> None:
        """Ends the calls in flight, and waits for a child process to end."""
        await asyncio.to_thread(self._view.session.close)

    async def __aenter__(self) -> Self:
        try:
            await self._view.session.open_async(asyncio.get_running_loop())
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
