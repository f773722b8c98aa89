"""A model's calls to one `haft serve`, each checked, and the questions that its user is asked."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from client import Client
from mirror import Mirror
from user import Failure, User

# What tools print when the sandbox is in their way. No recipe prints any of it outside haft.
NOISE = re.compile(
    "Picked up \\w*JAVA\\w*OPTIONS|UNDICI|Failed to hardlink|Read-only file system|EROFS"
    "|Permission denied|EACCES|Operation not permitted|EPERM|cross-device|EXDEV|not writable"
    "|could not lock|The sandbox blocked|don't appear to have an internet connection",
    re.IGNORECASE,
)


def reason_for(need: Mirror | str) -> str:
    return f"Connecting to {need.address}" if isinstance(need, Mirror) else f"Reading `{need}`"


class Session:
    def __init__(
        self, user: User, server: subprocess.Popen[str], may_ask: Sequence[Mirror | str]
    ) -> None:
        self.user = user
        self.expected = [reason_for(need) for need in may_ask]
        self.reasons_given: list[str] = []
        self.questions = 0
        # What fails the check, but does not stop the recipe.
        self.problems: list[str] = []
        self.client = Client(server, self.answer)

    def answer(self, message: str) -> object:
        self.questions += 1
        head = message.split("\n\n")[0].replace("localhost:", "127.0.0.1:")
        reasons = re.findall(r"^(.*?) needs approval", head, re.MULTILINE) or [head]
        unexpected = [it for it in reasons if it not in self.expected]
        if unexpected or any(it in self.reasons_given for it in reasons):
            self.problems.append(f"A needless question:\n{message}")
        self.reasons_given += reasons
        # No traffic may go anywhere but to the mirrors.
        if any(it.startswith("Connecting to") for it in unexpected):
            return {"action": "decline"}
        return {"action": "accept", "content": {"decision": "always"}}

    def exchange(self, tool: str, arguments: dict[str, object]) -> tuple[bool, str]:
        """Gives whether the call succeeded, and its text."""
        result = self.client.request("tools/call", name=tool, arguments=arguments)
        return not result.get("isError"), "\n".join(part["text"] for part in result["content"])

    def call(self, tool: str, shows: str = "", fails: bool = False, **arguments: object) -> str:
        """Makes a call and waits for its end. `shows` is a regex that its text must match."""
        arguments = {name: value for name, value in arguments.items() if value is not None}
        succeeded, text = self.exchange(tool, arguments)
        job = re.search(r"\bjob (\d+)", text)
        if succeeded and job and tool != "job" and "background" not in arguments:
            _, rest = self.exchange("job", {"action": "wait", "id": int(job[1]), "timeout": 300})
            succeeded = "exited with code 0" in rest
            text += f"\n{rest}"

        transcript = f"{tool} {json.dumps(arguments)}\n{text}"
        # A summary leaves out most of what the command printed.
        log = re.search(r"The whole log is (\S+)\.", text)
        output = text + (Path(log[1]).read_text(errors="replace") if log else "")
        if noise := [line for line in output.splitlines() if NOISE.search(line)]:
            self.problems.append(f"Noise: {noise[0]}\n{transcript}")
        if succeeded == fails:
            raise Failure(f"A call {'should have failed' if fails else 'failed'}:\n{transcript}")
        if not re.search(shows, text):
            raise Failure(f"A result is wrong: it lacks `{shows}`.\n{transcript}")
        return text

    def bash(self, command: str, shows: str = "") -> None:
        self.call("bash", shows, command=command)

    def write(self, path: str, content: str) -> None:
        self.call("write", path=path, content=content)

    def edit(self, path: str, old: str, new: str) -> None:
        self.call("read", path=path)
        self.call("edit", path=path, old=old, new=new)

    def build(self) -> None:
        self.call("build")

    def test(self, passed: int, command: str | None = None) -> None:
        # haft gives a runner's own words if it does not know them, or if the call became a job.
        counts = [
            rf"\b{passed} passed",
            rf"\bpass {passed}\b",
            rf"100% tests passed.* out of {passed}\b",
            rf"Tests run: {passed}, Failures: 0",
            rf"(?s:--- PASS.*){{{passed}}}",
        ]
        self.call("test", shows="|".join(counts), command=command)

    def commit(self, *files: str, shows: str = "") -> None:
        """Commits everything, which must be just these files."""
        self.call("git", command="add", args=["--all"])
        text = self.call("git", shows, command="commit", message="Change")
        found = self.user.run("git show --name-only --format=%s && git status --porcelain").split()
        if found != ["Change", *sorted(files)]:
            raise Failure(f"A commit is wrong: git shows {found}, and not {files}.\n{text}")

    def commit_is_rejected(self, shows: str) -> None:
        before = self.user.run("git rev-parse HEAD")
        self.call("git", command="add", args=["--all"])
        text = self.call("git", shows, fails=True, command="commit", message="Bad")
        if self.user.run("git rev-parse HEAD") != before:
            raise Failure(f"A rejected commit was made:\n{text}")

    @contextmanager
    def offline(self, index: Mirror) -> Iterator[None]:
        """The calls within must make do with what the user has installed."""
        index.requests.clear()
        questions = self.questions
        yield
        if index.requests or self.questions > questions:
            self.problems.append(f"Not offline: {index.requests or self.reasons_given}")
