"""A policy that allows, blocks and redirects calls, and a listener that logs them."""

import sqlite3
import tempfile

import haft

database = sqlite3.connect(":memory:", check_same_thread=False)
database.executescript("CREATE TABLE users (name); INSERT INTO users VALUES ('Ann'), ('Bo');")


# Calls that write the same resource take turns, so the connection is never shared.
@haft.tool(write_resource="database")
def sql_query(query: str) -> list[tuple[object, ...]]:
    """Runs one SQL statement."""
    return database.execute(query).fetchall()


def policy(request: haft.Request) -> haft.Decision:
    if request.tool == "write":
        return haft.Decision.fallback("sql_query")
    query = request.arguments.get("query", "").upper()
    if "DROP" in query:
        return haft.Decision.block()
    if "DELETE" in query:
        return haft.Decision.guide("Use soft deletes instead of DELETE statements.")
    return haft.Decision.allow()


successes: list[bool] = []


def listener(event: haft.Event) -> None:
    if event.stage == "started":
        print(f"Calling {event.tool} with {event.arguments}")
    elif event.outcome:
        print(f"{event.tool} took {event.outcome.duration_ms:.1f} ms: {event.outcome.text}")
        successes.append(event.outcome.ok)


with (
    tempfile.TemporaryDirectory() as root,
    haft.Runtime(root, tools=["write", sql_query], policy=policy, listener=listener) as runtime,
):
    runtime.call("sql_query", {"query": "DROP TABLE users"})
    assert "soft deletes" in runtime.call("sql_query", {"query": "DELETE FROM users"}).text
    assert "sql_query" in runtime.call("write", {"path": "users.csv", "content": "Cy"}).text
    assert runtime.call("sql_query", {"query": "SELECT * FROM users"}).data == [["Ann"], ["Bo"]]

assert successes == [False, False, False, True]
database.close()
