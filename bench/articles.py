"""Scores the text that `fetch` extracts against the article extraction benchmark.

DATA holds `html/ID.html.gz` and `ground-truth.json`, as in
https://github.com/scrapinghub/article-extraction-benchmark. Exits with 1 if F1 is below 0.96.

Usage: python3 bench/articles.py DATA [--haft PATH]
"""

import argparse
import gzip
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

TARGET = 0.96


def serve(pages: dict[str, bytes]) -> int:
    """Serves each page at `/NAME` on loopback, and returns the port."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = pages[self.path.removeprefix("/")]
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def fetch(haft: Path, scratch: str, port: int, name: str) -> str:
    """The page's whole text. A reply over MCP has only its start, so this uses `haft call`."""
    arguments = json.dumps({"url": f"http://localhost:{port}/{name}", "format": "text"})
    command = [str(haft), "call", "fetch", arguments, "--json", "--allow", f"net(localhost:{port})"]
    command += ["--root", f"{scratch}/root", "--state-dir", f"{scratch}/state"]
    outcome = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if not outcome["ok"]:
        print(f"{name}: {outcome['error']['message']}", file=sys.stderr)
        return ""
    return str(outcome["data"]["content"])


def shingles(text: str) -> Counter[tuple[str, ...]]:
    """Every run of four words. A shorter text is one run."""
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[i : i + 4]) for i in range(max(len(words) - 3, 1)) if words)


def score(expected: str, found: str) -> tuple[float, float]:
    """Precision and recall. Finding nothing scores zero in both."""
    wanted, got = shingles(expected), shingles(found)
    shared = (wanted & got).total()
    return shared / max(got.total(), 1), shared / max(wanted.total(), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    options = parser.parse_args()
    truth = json.loads((options.data / "ground-truth.json").read_bytes())
    files = {name: options.data / "html" / f"{name}.html.gz" for name in truth}
    port = serve({name: gzip.decompress(file.read_bytes()) for name, file in files.items()})
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "root").mkdir()
        scores = [
            score(entry["articleBody"], fetch(options.haft, scratch, port, name))
            for name, entry in truth.items()
        ]
    precision, recall = (statistics.fmean(column) for column in zip(*scores, strict=True))
    f1 = statistics.harmonic_mean([precision, recall])
    print(f"{len(scores)} pages: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}")
    report("The main text of articles", f1, "F1", least=TARGET)


if __name__ == "__main__":
    main()
