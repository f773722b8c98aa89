"""Chooses among haft's tools and an application's own, with one selector for both."""

import tempfile
from collections.abc import Callable, Sequence

import haft


@haft.tool(pure=True)
def price(item: str) -> int:
    """Gives an item's price, in cents."""
    return {"tea": 250}[item]


def offered(tools: Sequence[str | Callable[..., object]], exclude: Sequence[str] = ()) -> set[str]:
    with (
        tempfile.TemporaryDirectory() as root,
        haft.Runtime(root, tools=tools, exclude=exclude) as runtime,
    ):
        return {tool.name for tool in runtime.tools()}


base = offered(["base"])
print("The base set:", ", ".join(sorted(base)))

assert offered(["read", "find", "grep"]) == {"read", "find", "grep"}
assert offered(["base"], exclude=["bash"]) == base - {"bash"}
assert offered(["base", price]) == base | {"price"}
assert offered(["read", price]) == {"read", "price"}

try:
    offered(["raed"])
except ValueError as error:
    print("A typo is caught:", error)
else:
    raise AssertionError("An unknown name was accepted.")
