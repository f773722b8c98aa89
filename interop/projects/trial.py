"""One run of a recipe: its user, its mirrors and its sessions of haft."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mirror import Mirror
from session import Session
from user import User


class Trial:
    def __init__(self, user: User, haft_command: list[str]) -> None:
        self.user = user
        self.haft_command = haft_command
        self.mirrors: list[Mirror] = []
        self.sessions: list[Session] = []

    def mirror(self, host: str = "127.0.0.1") -> Mirror:
        self.mirrors.append(Mirror(host))
        return self.mirrors[-1]

    @contextmanager
    def haft(self, *may_ask: Mirror | str) -> Iterator[Session]:
        """Starts `haft serve`, which may ask once about each of these mirrors and secret files."""
        before = self.user.snapshot()
        server = subprocess.Popen(
            [*self.haft_command, "serve"],
            cwd=self.user.project,
            env=self.user.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        session = Session(self.user, server, may_ask)
        self.sessions.append(session)
        try:
            yield session
        finally:
            with suppress(subprocess.TimeoutExpired):
                server.communicate(timeout=30)
            if server.returncode != 0:
                server.kill()
                session.problems.append(f"haft did not end well: its status is {server.wait()}.")
            changed = sorted({name for name, _ in before.items() ^ self.user.snapshot().items()})
            if changed:
                listed = "\n".join(changed[:10])
                session.problems.append(
                    f"The home folder changed:\n{listed}\n{len(changed)} in all"
                )

    def close(self) -> None:
        for mirror in self.mirrors:
            mirror.shutdown()
            mirror.server_close()
