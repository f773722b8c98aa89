import assert from "node:assert/strict";
import { test } from "node:test";

import { Runtime } from "haft-tools";

import { connect, open } from "./project.js";

test("a call has an outcome, whether or not it succeeds", async (t) => {
  const { runtime } = await open(t, { files: { "a.txt": "one\n" } });
  const read = await runtime.call("read", { path: "a.txt" }, { id: "call_1" });
  assert.deepEqual([read.ok, read.id, read.tool, read.error], [true, "call_1", "read", undefined]);
  assert.match(read.text, /^one/);
  const { ok, error } = await runtime.call("read", { path: "no.txt" });
  assert.deepEqual([ok, error.kind, error.code], [false, "not_found", "ENOENT"]);
  assert.equal((await runtime.call("read", { wrong: 1 })).error.kind, "invalid_arguments");
  assert.equal((await runtime.call("read", '{"path": "a.txt"}')).text, read.text);
});

test("arguments that JSON parsers dislike fail their call at most", async (t) => {
  const { runtime, disk } = await open(t);
  await runtime.call("write", { path: "a", content: `\\ud83d ${"😀".slice(0, 1)}` });
  assert.equal(disk.read("a"), "\\ud83d \ufffd");
  const deep = JSON.parse("[".repeat(200) + "]".repeat(200));
  await assert.rejects(runtime.call("read", { path: deep }), { name: "HaftError" });
  await assert.rejects(runtime.call("read", { path: 1n }), TypeError);
  await assert.rejects(runtime.call("read", { path: "a".repeat(65 << 20) }), { kind: "limit" });
  assert.equal(await runtime.exists("a"), true);
});

test("the tools are those that were chosen", async (t) => {
  const { runtime } = await open(t, { tools: ["files"], exclude: ["delete"] });
  const tools = new Map((await runtime.tools()).map((tool) => [tool.name, tool]));
  assert.deepEqual(
    ["read", "delete", "bash"].map((name) => tools.has(name)),
    [true, false, false],
  );
  assert.deepEqual(
    [tools.get("read").readOnly, tools.get("read").schema.required],
    [true, ["path"]],
  );
  assert.match(await runtime.guidance(), /edit/);
  assert.equal((await runtime.call("bash", { command: "true" })).ok, false);
});

test("a batch keeps the order of calls that conflict", async (t) => {
  const { runtime } = await open(t);
  const outcomes = await runtime.batch([
    { tool: "write", arguments: { path: "a", content: "one" }, id: "first" },
    { tool: "read", arguments: { path: "a" } },
    { tool: "read", arguments: { path: "b" } },
    { tool: "ls" },
  ]);
  assert.deepEqual(
    outcomes.map((outcome) => outcome.ok),
    [true, true, false, true],
  );
  assert.equal(outcomes[0].id, "first");
  assert.match(outcomes[1].text, /^one/);
});

test("explain shows the effects, the decision and the diff, and runs nothing", async (t) => {
  const { runtime, disk } = await open(t, { ask: ["write(a)"], deny: ["run(rm *)"] });
  const { effects, decision, preview } = await runtime.explain("write", {
    path: "a",
    content: "new\n",
  });
  assert.deepEqual(effects, [{ effect: "write", path: disk.path("a"), extent: "file" }]);
  assert.equal(decision, "ask");
  assert.match(preview, /\+new/);
  assert.equal(disk.has("a"), false);
  assert.equal((await runtime.explainRun(["rm", "a"])).decision, "deny");
});

for (const start of [open, connect]) {
  test(`${start.name}: one turn is undone while two other conversations write`, async (t) => {
    const { runtime, disk } = await start(t, { files: { "docs/a.md": "kept\n" } });
    await runtime.writeText("earlier", "earlier");
    const turn = runtime.turn("7");
    const write = async (conversation) => {
      const other = runtime.scope({ conversation }).turn("7");
      for (let n = 0; n < 10; n++) await other.writeText(`${conversation}/${n}`, "theirs");
    };
    const work = async () => {
      await turn.run("rm -r docs");
      await turn.call("write", { path: "new.txt", content: "mine\n" });
      assert.match(await turn.diff(), /-kept[^]*\+mine/);
      await turn.undo();
    };
    await Promise.all([write("x"), work(), write("y")]);
    assert.deepEqual(
      [disk.read("docs/a.md"), disk.has("new.txt"), disk.has("earlier")],
      ["kept\n", false, true],
    );
    assert.deepEqual(
      [(await runtime.list("x")).length, (await runtime.list("y")).length],
      [10, 10],
    );
  });
}

test("the history says who changed what, and what was undone", async (t) => {
  const { runtime } = await open(t, { conversation: "shop" });
  const ann = runtime.scope({ caller: "ann" });
  const { id } = await ann.turn("1").call("write", { path: "a", content: "a\n" });
  assert.match(await ann.diff({ id }), /\+a/);
  const undo = await ann.undo();
  await runtime.list();
  const [latest, write, ...others] = await runtime.history({ changes: true });
  assert.deepEqual([latest.id, others], [undo.id, []]);
  assert.deepEqual(
    [write.id, write.caller, write.conversation, write.turn, write.undoneBy],
    [id, "ann", "shop", "1", undo.id],
  );
  assert.deepEqual([write.files[0].kind, write.files[0].path], ["created", "a"]);
  assert.equal(write.time.getFullYear() > 2020, true);
  assert.equal((await runtime.history({ limit: 1 })).length, 1);
});

test("an undo that would lose a later change rejects, unless it is forced", async (t) => {
  const { runtime, disk } = await open(t, { files: { a: "first" } });
  const turn = runtime.turn();
  await turn.writeText("a", "second");
  disk.write("a", "the user's");
  await assert.rejects(turn.undo(), { kind: "conflict" });
  assert.equal(disk.read("a"), "the user's");
  await turn.undo({ force: true });
  assert.equal(disk.read("a"), "first");
});

test("a later process undoes a turn by its conversation and name", async (t) => {
  const { runtime, disk } = await open(t);
  const turn = runtime.turn();
  await turn.writeText("a", "a");
  await runtime.close();
  const later = await Runtime.open({ root: disk.root, conversation: turn.conversation });
  t.after(() => later.close());
  await later.turn(turn.name).undo();
  assert.equal(disk.has("a"), false);
});

for (const start of [open, connect]) {
  test(`${start.name}: a turn that changed nothing has no diff, and nothing to undo`, async (t) => {
    const { runtime, disk } = await start(t);
    await assert.rejects(runtime.undo(), { kind: "not_found" });
    await runtime.writeText("a", "from before the turn");
    const turn = runtime.turn();
    await turn.readText("a");
    assert.equal(await turn.diff(), "");
    const { ok, error, text } = await turn.undo();
    assert.deepEqual([ok, error, text], [true, undefined, "There was nothing to undo."]);
    assert.equal(disk.has("a"), true);
    await assert.rejects(turn.undo("no-such-id"), { kind: "not_found" });
    await assert.rejects(turn.diff("no-such-id"), { kind: "not_found" });
  });
}

test("a string selects one call by its id", async (t) => {
  const { runtime, disk } = await open(t);
  const turn = runtime.turn();
  for (const name of ["a", "b", "c"]) await turn.writeText(name, name, { id: `write-${name}` });
  assert.match(await runtime.diff("write-a"), /\+a/);
  await runtime.undo("write-a");
  await turn.undo("write-b");
  assert.deepEqual(["a", "b", "c"].filter(disk.has), ["c"]);
});
