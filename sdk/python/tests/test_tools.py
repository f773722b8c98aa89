from __future__ import annotations

import enum
import functools
import sys
import threading
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import haft
import pydantic
import pytest

if TYPE_CHECKING:
    from collections.abc import Sized


@haft.tool(read="path")
def count_words(cx: haft.Cx, path: str) -> int:
    """Counts the words in a file."""
    return len(cx.read_text(path).split())


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


@dataclass
class Item:
    name: str
    size: Size


class Address(pydantic.BaseModel):
    city: str
    forward_to: Address | None = None


def spec_of(runtime, name):
    return next(it for it in runtime.tools() if it.name == name)


def test_a_function_is_a_tool(open_either, root):
    (root / "a.txt").write_text("one two three")
    runtime = open_either(tools=[count_words])
    spec = spec_of(runtime, "count_words")
    assert spec.description == "Counts the words in a file."
    assert spec.schema["properties"] == {"path": {"type": "string"}}
    outcome = runtime.call("count_words", {"path": "a.txt"})
    assert (outcome.text, outcome.data) == ("3", 3)
    assert runtime.call("count_words", {"path": "none"}).error.kind == "not_found"
    assert runtime.call("count_words", {"path": ".env"}).error.kind == "denied"


def test_a_tool_can_still_be_called_as_a_function(runtime):
    runtime.write_text("a.txt", "one two")
    assert count_words(runtime, "a.txt") == 2
    assert count_words.__name__ == "count_words"


def test_arguments_arrive_as_their_types(open_runtime):
    seen = []

    def order(
        items: list[Item],
        /,
        to: Address,
        day: date,
        *,
        json: Path,
        speed: Literal["slow", "fast"] = "slow",
        tip: Annotated[int, pydantic.Field(ge=0, description="In cents.")] = 5,
        note: str | None = None,
    ) -> Sized:
        """Places an order."""
        seen.extend([items, to, day, json, speed, tip, note])
        return items

    runtime = open_runtime(tools=[order])
    [spec] = runtime.tools()
    assert spec.schema["required"] == ["items", "to", "day", "json"]
    assert spec.schema["properties"]["tip"]["description"] == "In cents."
    items = [{"name": "tea", "size": "large"}]
    to = {"city": "Oslo", "forward_to": {"city": "Rome"}}
    arguments = {"items": items, "to": to, "day": "2030-01-02", "json": "a.json"}
    assert runtime.call("order", arguments).check().data == items
    address = Address(city="Oslo", forward_to=Address(city="Rome"))
    day = date(2030, 1, 2)
    assert seen == [[Item("tea", Size.LARGE)], address, day, Path("a.json"), "slow", 5, None]

    for name, wrong in [("day", "soon"), ("tip", -1), ("speed", "warp"), ("extra", 1)]:
        outcome = runtime.call("order", {**arguments, name: wrong})
        assert outcome.error.kind == "invalid_arguments"
        assert name in outcome.text


GOOGLE = """Greets.

    Args:
        name (str): Who is
            greeted: anyone.
        times: How often.

    Be polite.
    """
NUMPY = """Greets.

    Be polite.

    Parameters
    ----------
    name : str
        Who is
        greeted: anyone.
    times
        How often.
    """
SPHINX = """Greets.

    Be polite.

    :param str name: Who is
        greeted: anyone.
    :param times: How often.
    :type times: int
    """


@pytest.mark.parametrize("docstring", [GOOGLE, NUMPY, SPHINX], ids=["google", "numpy", "sphinx"])
def test_the_docstring_describes_each_argument(open_runtime, docstring):
    def greet(name: str, times: int = 1):
        return name * times

    greet.__doc__ = docstring
    [spec] = open_runtime(tools=[greet]).tools()
    assert spec.description == "Greets.\n\nBe polite."
    described = [it["description"] for it in spec.schema["properties"].values()]
    assert described == ["Who is greeted: anyone.", "How often."]


def test_methods_partials_and_callable_objects_are_tools(open_runtime):
    class Counter:
        total = 0

        @haft.tool(write_resource="total")
        def add(self, amount: int):
            """Adds to the total."""
            self.total += amount

        async def __call__(self):
            """Gives the total."""
            return self.total

    def greet(name: str, greeting: str):
        """Greets."""
        return f"{greeting}, {name}"

    counter = Counter()
    hello = haft.tool(functools.partial(greet, greeting="Hello"), name="hello")
    renamed = haft.tool(counter.add, name="plus")
    runtime = open_runtime(tools=[counter.add, renamed, counter, hello])
    runtime.call("add", {"amount": 2}).check()
    runtime.call("plus", {"amount": 3}).check()
    assert runtime.call("Counter").data == 5
    assert runtime.call("hello", {"name": "Ann"}).text == "Hello, Ann"
    assert not runtime.call("hello", {"name": "Ann", "greeting": "Go away"}).ok


def test_mistakes_in_a_definition_are_found_at_once(open_runtime):
    async def blocking(cx: haft.Cx): ...
    def open_ended(**anything): ...
    def unknown_type(value: Sized): ...

    with pytest.raises(TypeError, match="no option 'reads'"):
        haft.tool(reads="path")
    for function, words in [
        (haft.tool(count_words, write="file"), "no argument 'file'"),
        (haft.tool(count_words, pure=True), "cannot be pure"),
        (blocking, "needs haft.AsyncCx"),
        (open_ended, "names each argument"),
        (unknown_type, "type of value"),
    ]:
        with pytest.raises(TypeError, match=words):
            open_runtime(tools=[function])


def test_output_has_text_data_and_images(open_runtime):
    def chart():
        """Draws."""
        return haft.Output.image(b"\x89PNG", "image/png", "A chart.")

    def total():
        """Adds."""
        return haft.Output("Two days.", data=[date(2030, 1, 2)])

    drawn, added = open_runtime(tools=[chart, total]).batch([("chart", {}), ("total", {})])
    assert drawn.content == [haft.Content("image", "image/png", b"\x89PNG")]
    assert (drawn.text, added.text, added.data) == ("A chart.", "Two days.", ["2030-01-02"])


def test_a_tool_is_held_to_its_effects_and_can_be_undone(open_either, root):
    @haft.tool(write="path")
    def stamp(cx: haft.Cx, path: str = "default.txt", also: str | None = None):
        """Writes who called."""
        cx.write_text(also or path, f"{cx.id} {cx.conversation} {cx.caller}")

    runtime = open_either(tools=[stamp], conversation="shop")
    runtime.call("stamp", id="call_1").check()
    [record] = runtime.history(changes=True)
    assert (record.tool, record.files[0].path) == ("stamp", "default.txt")
    assert (root / "default.txt").read_text() == f"call_1 shop {record.caller}"
    assert runtime.call("stamp", {"path": "a", "also": "b"}).error.kind == "denied"
    runtime.undo()
    assert list(root.iterdir()) == []


def test_a_tool_can_request_run_delegate_report_and_ask(open_either, root):
    @haft.tool(run=True, delegate=True)
    def assemble(cx: haft.Cx):
        """Does a bit of everything."""
        form = {"type": "object", "properties": {"name": {"type": "string"}}}
        name = cx.ask("name", "What should it be called?", form)["name"]
        cx.progress("half way")
        cx.request(write=name)
        cx.write_bytes(name, cx.run(["echo", "one two"]).stdout)
        return cx.call("count_words", {"path": name}).check().data

    events = []
    runtime = open_either(
        tools=[assemble, count_words],
        approver=lambda ask: bool(ask.form) and haft.Answer.edit({"name": "out.txt"}),
        listener=events.append,
    )
    outcome = runtime.call("assemble").check()
    assert outcome.data == 2
    assert (root / "out.txt").read_text() == "one two\n"
    assert "half way" in [it.message for it in events]
    assert {it.parent for it in events if it.tool == "count_words"} == {outcome.id}


def test_a_tool_that_uses_the_runtime_is_given_its_cx(open_either, root):
    @haft.tool(write="path")
    def careless(path: str, other: str):
        """Writes through the runtime."""
        runtime.write_text(path, "text")
        runtime.write_text(other, "text")

    runtime = open_either(tools=[careless])
    assert runtime.call("careless", {"path": "a", "other": "a"}).ok
    assert runtime.call("careless", {"path": "a", "other": "b"}).error.kind == "denied"
    assert [it.name for it in root.iterdir()] == ["a"]


def test_a_cx_is_of_no_use_once_its_tool_has_returned(open_runtime, root):
    kept = []

    def keep(cx):
        """Keeps its context."""
        kept.append(cx)

    open_runtime(tools=[keep]).call("keep").check()
    with pytest.raises(haft.Error):
        kept[0].write_text("a", "")
    assert not (root / "a").exists()


@pytest.mark.parametrize(
    ("work", "kind", "words"),
    [
        (lambda: 1 / 0, "failed", "ZeroDivisionError"),
        (lambda: sys.exit(3), "failed", "SystemExit"),
        (lambda: open("/no/such/file"), "not_found", "/no/such/file"),  # noqa: SIM115
        (object, "failed", "serialize"),
        (lambda: float("nan"), "failed", "not JSON"),
    ],
)
def test_a_tool_that_raises_fails_its_call_only(open_runtime, work, kind, words):
    def fragile():
        """Fails."""
        return work()

    runtime = open_runtime(tools=["ls", fragile])
    outcome = runtime.call("fragile")
    assert outcome.error.kind == kind
    assert words in outcome.text
    assert runtime.call("ls").ok


def test_a_tool_chooses_the_kind_of_its_error(open_runtime):
    def book():
        """Books a seat."""
        raise haft.Error("That seat is taken.", "conflict")

    outcome = open_runtime(tools=[book]).call("book")
    assert (outcome.error.kind, outcome.text) == ("conflict", "That seat is taken.")


def test_a_tool_that_hangs_times_out_and_is_told(open_either):
    told = threading.Event()
    release = threading.Event()

    @haft.tool(timeout=0.5, write="path")
    def stuck(cx: haft.Cx, path: str):
        """Never returns."""
        cx.cancel.wait()
        told.set()
        release.wait()

    runtime = open_either(tools=[stuck])
    assert runtime.call("stuck", {"path": "a"}).error.kind == "timeout"
    assert told.wait(30)
    runtime.write_text("a", "its lock is free")
    release.set()


def test_a_tool_does_not_write_over_a_change_made_since_it_read(open_runtime, root):
    meanwhile = ["the user's work\n"]

    def append(cx: haft.Cx, line: str) -> None:
        """Adds a line to the log."""
        text = cx.read_text("log")
        if meanwhile:
            (root / "log").write_text(meanwhile.pop())
        cx.write_text("log", text + line)

    (root / "log").write_text("old\n")
    runtime = open_runtime(tools=[append])
    assert runtime.call("append", {"line": "new\n"}).error.kind == "conflict"
    assert runtime.call("append", {"line": "new\n"}).ok
    assert (root / "log").read_text() == "the user's work\nnew\n"
