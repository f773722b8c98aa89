import assert from "node:assert/strict";
import fs from "node:fs/promises";
import { test } from "node:test";

import { Runtime } from "haft-tools";

import { open, project } from "./project.js";

/** A store that keeps its files in a folder, and passes on Node's own errors. */
function folderStore(disk) {
  const kind = (entry) => (entry.isDirectory() ? "folder" : "file");
  return {
    async stat(path) {
      if (!disk.has(path)) return null;
      const stat = await fs.stat(disk.path(path));
      return { kind: kind(stat), size: stat.size, modified: stat.mtime };
    },
    async list(path) {
      const entries = await fs.readdir(disk.path(path), { withFileTypes: true });
      return entries.map((entry) => ({ name: entry.name, kind: kind(entry) }));
    },
    read: (path) => fs.readFile(disk.path(path)),
    write: (path, data) => fs.writeFile(disk.path(path), data),
    remove: (path) => fs.rm(disk.path(path), { recursive: true }),
    mkdir: (path) => fs.mkdir(disk.path(path)),
  };
}

test("a store can be the whole workspace, with search and undo", async (t) => {
  const disk = project({ "todo/a.md": "buy milk\n" });
  const runtime = await Runtime.open({ mounts: [{ path: "/notes", store: folderStore(disk) }] });
  t.after(() => runtime.close());
  assert.deepEqual([runtime.cwd, runtime.sandbox], ["/notes", null]);
  assert.match((await runtime.call("grep", { pattern: "milk" })).text, /todo\/a.md:1:buy milk/);
  assert.ok((await runtime.stat("todo/a.md")).modified instanceof Date);

  const turn = runtime.turn();
  await turn.call("edit", { path: "todo/a.md", old: "milk", new: "tea" });
  await turn.writeText("done/b.md", "b");
  assert.deepEqual([disk.read("todo/a.md"), disk.read("done/b.md")], ["buy tea\n", "b"]);
  await turn.undo();
  assert.deepEqual([disk.read("todo/a.md"), disk.has("done/b.md")], ["buy milk\n", false]);
});

test("mounts stand beside the root, and can be read-only", async (t) => {
  const docs = project({ a: "folder" });
  const notes = project({ a: "store" });
  const mounts = [
    { folder: docs.root, readOnly: true },
    { path: "/notes", store: folderStore(notes), readOnly: true },
  ];
  const { runtime } = await open(t, { mounts, files: { a: "root" } });
  const paths = ["a", docs.path("a"), "/notes/a"];
  assert.deepEqual(await Promise.all(paths.map((path) => runtime.readText(path))), [
    "root",
    "folder",
    "store",
  ]);
  await assert.rejects(runtime.writeText(docs.path("a"), ""), { kind: "denied" });
  await assert.rejects(runtime.writeText("/notes/a", ""), { kind: "denied" });
});

test("a store that throws fails that call, with its error's code", async (t) => {
  const full = Object.assign(new Error("The bucket is full."), { code: "ENOSPC" });
  const store = { ...folderStore(project({ a: "a" })), write: () => Promise.reject(full) };
  const { runtime } = await open(t, { mounts: [{ path: "/notes", store }] });
  await assert.rejects(runtime.writeText("/notes/b", "b"), { code: "ENOSPC" });
  assert.equal(await runtime.readText("/notes/a"), "a");
});
