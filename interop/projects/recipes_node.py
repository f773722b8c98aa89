"""Projects in JavaScript."""

import json
import socket

import packages
from mirror import Mirror
from trial import Trial
from user import TOOLS, Failure

TEST_ALPHA = """
const { equal } = require("node:assert");
require("node:test")("alpha", () => equal(require("alpha").name, "alpha"));
"""
TEST_BOTH = """
const { equal } = require("node:assert");
const names = require("alpha").name + require("beta").name;
require("node:test")("both", () => equal(names, "alphabeta"));
"""


def manifest(**scripts: str) -> str:
    return json.dumps({"name": "project", "private": True, "scripts": scripts})


def add_dependencies(trial: Trial, index: Mirror, add: str, run: str, lock: str) -> None:
    """What npm, pnpm and Yarn do alike, with the commands `add` and `run`."""
    packages.node(index)
    user = trial.user
    user.write("package.json", manifest(test="node --test"))
    user.write("alpha.test.js", TEST_ALPHA)
    user.run(f"{add} alpha")
    user.commit("node_modules")

    with trial.haft(index) as haft:
        with haft.offline(index):
            haft.test(passed=1)
        haft.bash(f"{add} beta")
        haft.bash(f"{run} beta", shows="beta ran")
        haft.write("both.test.js", TEST_BOTH)
        haft.test(passed=2)
        haft.commit("both.test.js", "package.json", lock)
    with trial.haft() as haft:
        haft.bash(f"{add} gamma && {run} gamma", shows="gamma ran")


def npm(trial: Trial) -> None:
    index = trial.mirror()
    trial.user.write("~/.npmrc", f"registry={index.url}\n")
    add_dependencies(trial, index, add="npm install", run="npx", lock="package-lock.json")


def pnpm(trial: Trial) -> None:
    index = trial.mirror()
    trial.user.write("~/.npmrc", f"registry={index.url}\n")
    add_dependencies(trial, index, add="pnpm add", run="pnpm exec", lock="pnpm-lock.yaml")


def yarn(trial: Trial) -> None:
    index = trial.mirror()
    trial.user.write("~/.yarnrc", f'registry "{index.url}"\ndisable-self-update-check true\n')
    add_dependencies(trial, index, add="yarn add", run="yarn run", lock="yarn.lock")


def husky(trial: Trial) -> None:
    """A bare `npm install` runs husky, which writes git's config and its hooks again."""
    index = trial.mirror()
    packages.node(index, TOOLS / "husky")
    user = trial.user
    user.write("~/.npmrc", f"registry={index.url}\n")
    user.write("package.json", manifest(test="node --test", prepare="husky"))
    user.write("alpha.test.js", TEST_ALPHA)
    user.write(".husky/pre-commit", "npm test\n")
    user.run("npm install --save-dev alpha husky && npm install")
    user.commit("node_modules")

    with trial.haft(index) as haft:
        # husky succeeds whatever happens, and prints something only if it failed.
        haft.bash("npm install", shows=r"> husky\s+up to date")
        haft.write("both.test.js", TEST_BOTH)
        haft.commit_is_rejected(shows="husky - pre-commit script failed")
        haft.bash("npm install beta")
        haft.commit("both.test.js", "package-lock.json", "package.json", shows=r"\bpass 2\b")
    with trial.haft() as haft:
        haft.bash("npm install gamma && npm install && npx gamma", shows="gamma ran")


PAGE = """
<!DOCTYPE html>
<title>Shop</title>
<h1>%VITE_GREETING%</h1>
<script type="module" src="/main.js"></script>
"""


def vite(trial: Trial) -> None:
    """Vite builds without complaint if it finds no `.env`, so only the result tells."""
    index = trial.mirror()
    packages.node(index, TOOLS / "vite")
    user = trial.user
    user.write("~/.npmrc", f"registry={index.url}\n")
    user.write("package.json", manifest(build="vite build", dev="vite"))
    user.write("index.html", PAGE)
    user.write("main.js", "document.title = import.meta.env.VITE_GREETING;\n")
    user.write(".env", "VITE_GREETING=Welcome\n")
    user.run("npm install --save-dev vite")
    user.commit("node_modules", "dist", ".env")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]

    def expect_built(title: str) -> None:
        script = user.run("cat dist/assets/*.js")
        if title not in script:
            raise Failure(f"The build lacks a value: {title} is not in\n{script}")

    with trial.haft(".env") as haft:
        haft.build()
        expect_built("Welcome")
        haft.call("bash", command=f"npm run dev -- --port {port} --strictPort", background=True)
        haft.call("job", action="wait", until="Local:")
        haft.call("fetch", shows="<h1>Welcome</h1>", url=f"http://localhost:{port}/", format="raw")
        haft.call("job", action="kill")
        haft.edit("main.js", "GREETING", "GREETING + ' back'")
        haft.commit("main.js")
    with trial.haft() as haft:
        haft.build()
        expect_built("Welcome back")
