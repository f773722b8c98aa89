"""Compares fetching a 200 KB page from loopback with mcp-server-fetch, both over MCP.

Usage: python3 bench/fetch.py [--haft PATH] [--peer PATH] [--runs N]
"""

import argparse
import http.server
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from ratios import faster, report
from server import Server

LAST_WORDS = "These are the last words of the article."
WORDS = "the a parser reads each token and then builds its tree of nodes from nested input"


def article(size: int) -> bytes:
    """A page of about `size` bytes, with the menus, links, lists, code and tables of a real one."""
    choose = random.Random(0).choices

    def prose(words: int) -> str:
        return " ".join(choose(WORDS.split(), k=words)).capitalize() + "."

    menu = "".join(f'<li><a href="/topic/{n}">{prose(2)}</a></li>' for n in range(100))
    parts = [f"<!doctype html><title>Parsing</title><nav><ul>{menu}</ul></nav><article>"]
    length = len(parts[0])
    while length < size:
        n = len(parts)
        parts.append(
            f"<section><h2>Part {n}</h2>"
            f'<p>{prose(60)} <a href="notes/{n}">{prose(3)}</a> <em>{prose(8)}</em></p>'
            f"<p>{prose(80)}</p><ul><li>{prose(9)}</li><li>{prose(9)}</li></ul>"
            f"<pre><code>let tree = parse(&amp;tokens[{n}..])?;</code></pre>"
            f"<table><tr><th>Rule</th><th>Cost</th></tr><tr><td>{prose(2)}</td><td>{n}</td></tr>"
            "</table></section>"
        )
        length += len(parts[-1])
    return f"{''.join(parts)}<p>{LAST_WORDS}</p></article><footer>{prose(30)}</footer>".encode()


PAGES = {"/page": article(200_000), "/huge": article(10_000_000)}


http.server.ThreadingHTTPServer.request_queue_size = 128


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        page = PAGES[self.path.partition("?")[0]]
        self.send_response(200)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *args: object) -> None:
        pass


def compare(haft: Server, peer: Server, site: str, runs: int) -> None:
    # Both must convert the whole page. This also warms them up.
    for server in haft, peer:
        texts = (
            server.call("fetch", url=f"{site}/page", start_index=start, max_length=40_000)
            for start in range(0, len(PAGES["/page"]), 30_000)
        )
        if not any(LAST_WORDS in text for text in texts):
            sys.exit(f"{server.process.args!r} lost the end of the page")

    ours: list[float] = []
    theirs: list[float] = []
    for run in range(runs):
        # A new URL each time, so that no cache can answer.
        for server, seconds in (peer, theirs), (haft, ours):
            seconds.append(server.timed("fetch", url=f"{site}/page?{run}", max_length=20_000))
    own, other = statistics.median(ours), statistics.median(theirs)
    print(f"A page of {len(PAGES['/page']) // 1000} KB, median of {runs}:")
    print(f"  haft {own * 1e3:.1f} ms, mcp-server-fetch {other * 1e3:.0f} ms")
    faster("Fetching a page, against mcp-server-fetch", other / own, 20)


def meanwhile(haft: Server, site: str) -> None:
    """Calls `ls` again and again for as long as one large fetch takes."""
    began, waits = time.perf_counter(), []
    fetch = haft.send("tools/call", name="fetch", arguments={"url": f"{site}/huge"})
    while True:
        sent = time.perf_counter()
        haft.send("tools/call", name="ls")
        reply = haft.receive()
        assert not reply["result"].get("isError"), reply
        if reply["id"] == fetch:
            break
        waits.append(time.perf_counter() - sent)
    seconds = time.perf_counter() - began
    if not waits:
        sys.exit("No other call was answered during the fetch")
    print(f"During one fetch of {len(PAGES['/huge']) // 10**6} MB, which took {seconds:.2f} s:")
    print(f"  {len(waits)} other calls were answered,", end=" ")
    print(f"in {statistics.median(waits) * 1e3:.2f} ms and at worst {max(waits) * 1e3:.1f} ms")


def crowd(haft: Server, site: str) -> None:
    calls = [{"url": f"{site}/huge?{n}"} for n in range(64)]
    seconds, _ = haft.flood("fetch", calls, len(calls))
    print(f"{len(calls)} fetches of that page at once took {seconds:.0f} s")
    report("The server's peak with 64 fetches of 10 MB", haft.peak_mib(), "MiB", most=600)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--haft", type=Path, default=Path("target/release/haft"))
    parser.add_argument("--peer", default="mcp-server-fetch")
    parser.add_argument("--runs", type=int, default=15)
    options = parser.parse_args()
    program = shutil.which(options.peer) or sys.exit(f"{options.peer} is not installed")

    with (
        tempfile.TemporaryDirectory() as home,
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site) as listener,
    ):
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        site = f"http://127.0.0.1:{listener.server_port}"
        rule = f"net(localhost:{listener.server_port})"
        # With no Node.js on its path, the peer uses the faster of its two extractors.
        env = {"HOME": home, "PATH": home}
        with (
            Server([options.haft.resolve(), "serve", "--root", home, "--allow", rule], env) as haft,
            Server([program, "--allow-private-ips", "--ignore-robots-txt"], env) as peer,
        ):
            compare(haft, peer, site, options.runs)
            meanwhile(haft, site)
            crowd(haft, site)


if __name__ == "__main__":
    main()
