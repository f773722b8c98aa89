import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import fs from "node:fs";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";

import { connect, open, until } from "./project.js";

const MIB = 1024 * 1024;

for (const start of [open, connect]) {
  test(`${start.name}: bytes and text come back as they were written`, async (t) => {
    const { runtime, disk } = await start(t);
    const bytes = Buffer.from([0, 255, 13, 10, 128]);
    await runtime.writeBytes("new/folder/a.bin", bytes);
    assert.deepEqual(fs.readFileSync(disk.path("new/folder/a.bin")), bytes);
    assert.deepEqual(await runtime.readBytes("new/folder/a.bin"), bytes);
    assert.deepEqual(
      await runtime.readBytes("new/folder/a.bin", { offset: 1, length: 2 }),
      bytes.subarray(1, 3),
    );
    await assert.rejects(runtime.readText("new/folder/a.bin"), /not UTF-8/);
    for (const text of ["", "\ufeffné\r\n\u2028😀"]) {
      await runtime.writeText("a.txt", text);
      assert.equal(await runtime.readText("a.txt"), text);
    }
  });

  test(`${start.name}: a file of many pieces goes both ways, whole or as a stream`, async (t) => {
    const { runtime, disk } = await start(t);
    const bytes = randomBytes(3 * MIB + 1);
    await runtime.writeBytes("a", bytes);
    await runtime.writeStream("b", fs.createReadStream(disk.path("a")));
    await runtime.writeStream("c", await runtime.readStream("b"));
    assert.ok(bytes.equals(await runtime.readBytes("c")));
    assert.ok(bytes.equals(await buffer(await runtime.readStream("c"))));
  });
}

test("errors tell POSIX's cases apart", async (t) => {
  const { runtime, disk } = await open(t, { files: { "a.txt": "a", "full/b.txt": "b" } });
  fs.symlinkSync("loop", disk.path("loop"));
  await assert.rejects(runtime.readText("no.txt"), {
    name: "HaftError",
    kind: "not_found",
    code: "ENOENT",
  });
  await assert.rejects(runtime.readStream("no.txt"), { code: "ENOENT" });
  await assert.rejects(runtime.readText("full"), { code: "EISDIR" });
  await assert.rejects(runtime.writeText("full", ""), { code: "EISDIR" });
  await assert.rejects(runtime.readText("loop"), { code: "ELOOP" });
  await assert.rejects(runtime.list("a.txt"), { code: "ENOTDIR" });
  await assert.rejects(runtime.mkdir("a.txt"), { code: "EEXIST" });
  await assert.rejects(runtime.remove("full"), { code: "ENOTEMPTY" });
  await assert.rejects(runtime.remove("no.txt"), { code: "ENOENT" });
  await assert.rejects(runtime.copy("a.txt", "full/b.txt"), { code: "EEXIST" });
});

test("stat, list and realpath describe files, folders and links", async (t) => {
  const { runtime, disk } = await open(t, { files: { "docs/a.txt": "abc" } });
  fs.symlinkSync("docs/a.txt", disk.path("link"));
  fs.chmodSync(disk.path("docs/a.txt"), 0o640);
  fs.utimesSync(disk.path("docs/a.txt"), 1000, 1000);

  const { kind, size, modified, mode } = await runtime.stat("link");
  assert.deepEqual([kind, size, modified, mode], ["file", 3, new Date(1_000_000), 0o640]);
  const link = await runtime.stat("link", { follow: false });
  assert.deepEqual([link.kind, link.target], ["link", "docs/a.txt"]);
  assert.deepEqual(await runtime.list(), [
    { name: "docs", kind: "folder", size: null },
    { name: "link", kind: "link", size: null },
  ]);
  assert.equal(await runtime.realpath("link"), disk.path("docs/a.txt"));
  assert.equal(await runtime.exists("docs"), true);
  assert.equal(await runtime.exists("no.txt"), false);
  assert.equal(await runtime.exists("docs/a.txt/below"), false);
});

test("the host makes, copies, moves and removes, though its model has no tools", async (t) => {
  const { runtime, disk } = await open(t, { tools: [], files: { a: "1", b: "2" } });
  assert.deepEqual(await runtime.tools(), []);
  await runtime.mkdir("x/y");
  await runtime.mkdir("x/y");
  await runtime.copy("a", "x/y/a");
  await runtime.move("b", "x/y/a", { overwrite: true });
  assert.deepEqual([disk.read("a"), disk.has("b"), disk.read("x/y/a")], ["1", false, "2"]);
  await runtime.remove("x", { recursive: true });
  assert.equal(disk.has("x"), false);
});

test("rules and masking apply to files", async (t) => {
  const { runtime } = await open(t, {
    files: { "secrets/a": "a", "notes.txt": "key: open-sesame-42", bin: "\0open-sesame-42" },
    deny: ["read(secrets/**)"],
    secrets: { DOOR: "open-sesame-42" },
  });
  await assert.rejects(runtime.readText("secrets/a"), { kind: "denied", message: /read\(secrets/ });
  await assert.rejects(runtime.exists("secrets/a"), { kind: "denied" });
  assert.equal(await runtime.readText("notes.txt"), "key: [secret:DOOR]");
  await assert.rejects(runtime.readBytes("bin"), { kind: "denied", message: /secret/ });
});

test("a source that fails leaves the old file, and its own error comes back", async (t) => {
  const { runtime, disk } = await open(t, { files: { a: "old" } });
  const broken = new Error("The upload broke off.");
  async function* source() {
    yield "new";
    throw broken;
  }
  await assert.rejects(runtime.writeStream("a", source()), (error) => error === broken);
  await assert.rejects(runtime.writeStream("a", fs.createReadStream(disk.path("no"))), {
    syscall: "open",
  });
  await assert.rejects(runtime.writeStream("a", ReadableStream.from([7])), TypeError);
  for (const wrong of [undefined, null, 7, {}, Promise.resolve("new")]) {
    await assert.rejects(runtime.writeText("a", wrong), /TypeError: Give a string/);
  }
  assert.equal(disk.read("a"), "old");
});

test("a source is let go when its write is refused", async (t) => {
  const { runtime, disk } = await open(t, { mode: "read-only", files: { a: "a" } });
  const source = fs.createReadStream(disk.path("a"));
  await assert.rejects(runtime.writeStream("b", source), { kind: "denied" });
  assert.equal(source.destroyed, true);
});

test("haft waits for a reader that is behind, and stops when it cancels", async (t) => {
  const endings = [];
  const listener = (event) =>
    event.stage === "finished" && endings.push([event.tool, event.outcome.error?.kind]);
  const { runtime } = await open(t, {
    listener,
    files: { big: Buffer.alloc(4 * MIB), small: "a" },
  });
  const stream = await runtime.readStream("big");
  // This read of the same file began later, and has had every piece.
  assert.equal((await runtime.readBytes("big")).length, 4 * MIB);
  assert.deepEqual(endings, [["read", undefined]]);
  await stream.cancel();
  await until(() => endings.length === 2);
  assert.deepEqual(endings[1], ["read", "cancelled"]);
});

test("a read that is cut short fails its stream", async (t) => {
  const { runtime, disk } = await open(t, { files: { big: Buffer.alloc(4 * MIB), copy: "old" } });
  const controller = new AbortController();
  const stream = await runtime.readStream("big", { signal: controller.signal });
  controller.abort();
  await assert.rejects(runtime.writeStream("copy", stream), { kind: "cancelled" });
  assert.equal(disk.read("copy"), "old");
});
