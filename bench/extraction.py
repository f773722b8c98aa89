"""Scores the main text that `fetch` extracts from web pages, on two public sets.

DATA holds both, each with its pages in `html/`:

- `articles/`, with `ground-truth.json`, from
  https://github.com/scrapinghub/article-extraction-benchmark
- `pages/`, with `labels.json`, from the evaluation of https://github.com/adbar/trafilatura

A third of each set is held out, by a hash of the file's name, and only that third is scored. To
work on extraction, pass --tuning, which scores the rest, and do not look at the held-out pages.

Usage: python3 bench/extraction.py DATA [--haft PATH] [--tuning]
"""

import argparse
import gzip
import hashlib
import json
import re
import statistics
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from ratios import report

ARTICLES_TARGET = 0.97
PAGES_TARGET = 0.93


def is_held_out(file: Path) -> bool:
    return hashlib.sha256(file.name.encode()).digest()[0] % 3 == 0


def serve(files: list[Path], content_type: str) -> int:
    """Serves each file at `/INDEX` on loopback, and returns the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = gzip.decompress(files[int(self.path.removeprefix("/"))].read_bytes())
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def fetch(haft: Path, scratch: str, port: int, index: int) -> str:
    """The page's whole text. A reply over MCP has only its start, so this uses `haft call`."""
    arguments = json.dumps({"url": f"http://localhost:{port}/{index}", "format": "text"})
    command = [str(haft), "call", "fetch", arguments, "--json", "--allow", f"net(localhost:{port})"]
    command += ["--root", f"{scratch}/root", "--state-dir", f"{scratch}/state"]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if not outcome["ok"]:
        print(f"Page {index}: {outcome['error']['message']}", file=sys.stderr)
        return ""
    return str(outcome["data"]["content"])


def extract(haft: Path, files: list[Path], content_type: str) -> list[str]:
    port = serve(files, content_type)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "root").mkdir()
        return [fetch(haft, scratch, port, index) for index in range(len(files))]


def shingles(text: str) -> Counter[tuple[str, ...]]:
    """Every run of four words. A shorter text is one run."""
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[i : i + 4]) for i in range(max(len(words) - 3, 1)) if words)


def score(expected: str, found: str) -> tuple[float, float]:
    """Precision and recall. Finding nothing scores zero in both."""
    wanted, got = shingles(expected), shingles(found)
    shared = (wanted & got).total()
    return shared / max(got.total(), 1), shared / max(wanted.total(), 1)


def f1(name: str, count: int, precision: float, recall: float) -> float:
    value = statistics.harmonic_mean([precision, recall])
    print(f"{count} {name}: precision {precision:.3f}, recall {recall:.3f}, F1 {value:.3f}")
    return value


def score_articles(haft: Path, folder: Path, held_out: bool) -> float:
    """Compares each text with the whole of the right one, and averages over pages."""
    truth = json.loads((folder / "ground-truth.json").read_bytes())
    bodies = {folder / "html" / f"{name}.html.gz": truth[name]["articleBody"] for name in truth}
    files = [file for file in bodies if is_held_out(file) == held_out]
    texts = extract(haft, files, "text/html; charset=utf-8")
    scores = [score(bodies[file], text) for file, text in zip(files, texts, strict=True)]
    precision, recall = (statistics.fmean(column) for column in zip(*scores, strict=True))
    return f1("articles", len(files), precision, recall)


def count_found(snippets: list[str], text: str) -> int:
    folded = " ".join(text.split())
    return sum(" ".join(snippet.split()) in folded for snippet in snippets)


def score_pages(haft: Path, folder: Path, held_out: bool) -> float:
    """Counts the snippets that each text must have and must not, over all pages."""
    entries = json.loads((folder / "labels.json").read_bytes()).values()
    labels = {folder / "html" / f"{entry['file']}.gz": entry for entry in entries}
    files = [file for file in labels if is_held_out(file) == held_out]
    wanted = right = wrong = 0
    for file, text in zip(files, extract(haft, files, "text/html"), strict=True):
        wanted += len(labels[file]["with"])
        right += count_found(labels[file]["with"], text)
        wrong += count_found(labels[file]["without"], text)
    return f1("pages", len(files), right / max(right + wrong, 1), right / wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--tuning", action="store_true")
    options = parser.parse_args()
    held_out = not options.tuning
    articles = score_articles(options.haft, options.data / "articles", held_out)
    pages = score_pages(options.haft, options.data / "pages", held_out)
    if held_out:
        report("The main text of held-out articles", articles, "F1", least=ARTICLES_TARGET)
        report("The main text of held-out pages of all kinds", pages, "F1", least=PAGES_TARGET)


if __name__ == "__main__":
    main()
