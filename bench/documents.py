"""Checks that `read` gives all of a document in order, and compares its time with markitdown's.

Usage: python3 bench/documents.py [--haft PATH] [--runs N] [KIND...]

Needs LibreOffice, and markitdown and nbformat in this Python. haft is timed over MCP, from the
request to the reply. markitdown is called in this process, so that its start-up is not counted.
"""

import argparse
import importlib
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ratios import faster, report
from server import Server

KINDS = ["docx", "xlsx", "pptx", "odt", "ods", "odp", "pdf", "ipynb"]
READ_BY_PEER = ["docx", "xlsx", "pptx", "pdf", "ipynb"]
WORDS = "the a harbour pilot guides each ship to its berth and then records tide wind and cargo"
MARK = re.compile(r"zq(\d+)z")
NAMESPACES = {
    "office": "office:1.0",
    "text": "text:1.0",
    "table": "table:1.0",
    "draw": "drawing:1.0",
    "presentation": "presentation:1.0",
    "svg": "svg-compatible:1.0",
}


class Writer:
    """Makes the pieces of one document. Each starts with a mark that gives its place in the order."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.choose = random.Random(0).choices

    def prose(self, words: int) -> str:
        mark = f"zq{len(self.pieces)}z"
        self.pieces.append(" ".join([mark, *self.choose(WORDS.split(), k=words)]))
        return self.pieces[-1]

    def paragraph(self, words: int) -> str:
        return f"<text:p>{self.prose(words)}</text:p>"

    def items(self, count: int) -> str:
        items = (f"<text:list-item>{self.paragraph(6)}</text:list-item>" for _ in range(count))
        return f"<text:list>{''.join(items)}</text:list>"

    def text_cell(self) -> str:
        return f"<table:table-cell>{self.paragraph(1)}</table:table-cell>"

    def number_cell(self) -> str:
        self.pieces.append(f"{len(self.pieces)}.25")
        value = f'office:value-type="float" office:value="{self.pieces[-1]}"'
        return f"<table:table-cell {value}><text:p>{self.pieces[-1]}</text:p></table:table-cell>"

    def table(self, rows: int, cells: list[Callable[[], str]]) -> str:
        lines = [f'<table:table-column table:number-columns-repeated="{len(cells)}"/>']
        for _ in range(rows):
            lines.append(f"<table:table-row>{''.join(cell() for cell in cells)}</table:table-row>")
        return f"<table:table>{''.join(lines)}</table:table>"

    def text(self, scale: int) -> str:
        """About 30 pages for each unit of scale."""
        parts = []
        for _ in range(50 * scale):
            parts.append(f'<text:h text:outline-level="1">{self.prose(3)}</text:h>')
            parts += [self.paragraph(80) for _ in range(4)]
            parts += [self.items(3), self.table(4, [self.text_cell] * 3)]
        return "".join(parts)

    def spreadsheet(self, scale: int) -> str:
        cells: list[Callable[[], str]] = [self.text_cell, self.number_cell] * 4
        return "".join(self.table(1000 * scale, cells) for _ in range(2))

    def presentation(self, scale: int) -> str:
        def frame(top: int, content: str, role: str = "") -> str:
            place = f'svg:x="1cm" svg:y="{top}cm" svg:width="20cm" svg:height="4cm"'
            return f"<draw:frame {place} {role}>{content}</draw:frame>"

        slides = []
        for _ in range(40 * scale):
            title = f"<draw:text-box>{self.paragraph(3)}</draw:text-box>"
            shapes = frame(1, title, 'presentation:class="title"')
            shapes += frame(5, f"<draw:text-box>{self.items(5)}</draw:text-box>")
            shapes += frame(10, self.table(3, [self.text_cell] * 3))
            slides.append(f"<draw:page>{shapes}</draw:page>")
        return "".join(slides)

    def notebook(self, scale: int, path: Path) -> None:
        nbformat = importlib.import_module("nbformat")
        cells = []
        for _ in range(100 * scale):
            cells.append(nbformat.v4.new_markdown_cell(self.prose(40)))
            source = f"# {self.prose(8)}\nprint(report)"
            output = nbformat.v4.new_output("stream", text=self.prose(12))
            cells.append(nbformat.v4.new_code_cell(source, outputs=[output]))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def generate(kind: str, scale: int, folder: Path) -> tuple[Path, list[str]]:
    """Writes a document. Gives its path, and its paragraphs and cells in order."""
    writer = Writer()
    path = folder / f"{scale}.{kind}"
    if kind == "ipynb":
        writer.notebook(scale, path)
        return path, writer.pieces
    if kind in ("xlsx", "ods"):
        family, suffix, body = "spreadsheet", ".fods", writer.spreadsheet(scale)
    elif kind in ("pptx", "odp"):
        family, suffix, body = "presentation", ".fodp", writer.presentation(scale)
    else:
        family, suffix, body = "text", ".fodt", writer.text(scale)
    prefix = "urn:oasis:names:tc:opendocument:xmlns:"
    namespaces = " ".join(f'xmlns:{name}="{prefix}{rest}"' for name, rest in NAMESPACES.items())
    source = path.with_suffix(suffix)
    source.write_text(
        f'<?xml version="1.0"?><office:document {namespaces} office:version="1.3"'
        f' office:mimetype="application/vnd.oasis.opendocument.{family}">'
        f"<office:body><office:{family}>{body}</office:{family}></office:body></office:document>"
    )
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", kind, source.name]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return path, writer.pieces


def read_all(haft: Server, path: Path) -> str:
    texts = [haft.call("read", path=str(path))]
    while more := re.search(r"\[[^\n]*Continue with offset=(\d+)[^\n]*\]", texts[-1]):
        # An outline may follow, which repeats the headings.
        texts[-1] = texts[-1][: more.start()]
        texts.append(haft.call("read", path=str(path), offset=int(more[1])))
    return "\n".join(texts)


def check(path: Path, text: str, pieces: list[str]) -> None:
    """Exits unless every piece is in the text, whole, once and in order."""
    # A printed paragraph may be broken by lines and pages.
    text = " ".join(re.sub(r"(?m)^--- Page .* ---$", "", text).split())
    place = 0
    for piece in pieces:
        place = text.find(piece, place)
        if place < 0:
            sys.exit(f"{path.name}: this is missing or out of order: {piece}")
    marks = MARK.findall(text)
    if len(marks) != len(set(marks)):
        sys.exit(f"{path.name}: some text is there twice")


def fresh_copy(path: Path, run: int) -> Path:
    """The same document in other bytes, so that no cache can answer."""
    copy = Path(shutil.copy(path, path.with_stem(f"{path.stem}-{run}")))
    if path.suffix in (".pdf", ".ipynb"):
        copy.write_bytes(path.read_bytes() + b"\n" * (run + 1))
    else:
        with zipfile.ZipFile(copy, "a") as archive:
            archive.comment = str(run).encode()
    return copy


def time_peer(peer: Any, path: Path) -> float:
    began = time.perf_counter()
    text = peer.convert(str(path)).text_content
    seconds = time.perf_counter() - began
    if not MARK.search(text):
        sys.exit(f"markitdown found no text in {path.name}")
    return seconds


def measure(kind: str, haft: Server, peer: Any, folder: Path, runs: int) -> None:
    paths = []
    medians = []
    for scale in 1, 10:
        path, pieces = generate(kind, scale, folder)
        check(path, read_all(haft, path), pieces)
        seconds = [haft.timed("read", path=str(fresh_copy(path, run))) for run in range(runs)]
        paths.append(path)
        medians.append(statistics.median(seconds))
        size = f"{path.stat().st_size // 1000} KB, {len(pieces)} paragraphs and cells"
        print(f"{kind} of {size}, all in order: {medians[-1] * 1e3:.1f} ms")
    report(f"Reading {kind} of ten times the size", medians[1] / medians[0], "×", most=15)
    if kind in READ_BY_PEER:
        # The first call imports what the format needs.
        time_peer(peer, paths[0])
        other = statistics.median(time_peer(peer, paths[0]) for _ in range(runs))
        print(f"markitdown takes {other * 1e3:.1f} ms for the smaller")
        faster(f"Reading {kind}, against markitdown", other / medians[0], 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("kinds", nargs="*", default=KINDS)
    options = parser.parse_args()
    if not shutil.which("soffice"):
        sys.exit("LibreOffice is not installed")
    peer = importlib.import_module("markitdown").MarkItDown()

    with (
        tempfile.TemporaryDirectory() as folder,
        tempfile.TemporaryDirectory() as state,
        Server.haft(options.haft.resolve(), Path(folder), Path(state)) as haft,
    ):
        for kind in options.kinds:
            measure(kind, haft, peer, Path(folder), options.runs)


if __name__ == "__main__":
    main()
