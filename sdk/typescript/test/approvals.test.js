import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { Runtime } from "haft-tools";

import { connect, open, project } from "./project.js";

const WRITE = { path: "a", content: "new\n" };
const ASKING = [
  [open, { mode: "ask" }],
  [connect, { flags: ["--mode=ask"] }],
];

for (const [start, asking] of ASKING) {
  test(`${start.name}: a policy allows, blocks, guides, falls back or asks`, async (t) => {
    const decisions = {
      allowed: "allow",
      blocked: "block",
      guided: { guide: "Write it in drafts/." },
      other: { fallback: "the edit tool" },
      asked: { ask: "It is Friday." },
    };
    const requests = [];
    const policy = async (request) => {
      requests.push(request);
      return decisions[request.arguments.path];
    };
    const approver = (ask) => (ask.reasons.join().includes("Friday") ? "approve" : "refuse");
    const { runtime, disk } = await start(t, { policy, approver });
    const write = (path) => runtime.call("write", { path, content: "" });

    assert.equal((await write("allowed")).ok, true);
    assert.equal((await write("blocked")).error.kind, "denied");
    assert.match((await write("guided")).text, /Write it in drafts/);
    assert.match((await write("other")).text, /instead: the edit tool/);
    assert.equal((await write("asked")).ok, true);
    assert.deepEqual(Object.keys(decisions).filter(disk.has), ["allowed", "asked"]);
    const { tool, category, readOnly, effects } = requests[0];
    assert.deepEqual(
      [tool, category, readOnly, effects[0].path],
      ["write", "files", false, disk.path("allowed")],
    );
  });

  test(`${start.name}: an approver sees the diff, and a listener each stage`, async (t) => {
    const events = [];
    const { runtime, disk } = await start(t, {
      ...asking,
      files: { a: "old\n" },
      approver: (ask) => (/-old\n\+new/.test(ask.preview) ? "approve" : "refuse"),
      listener: (event) => events.push(event),
    });
    const outcome = await runtime.call("write", WRITE);
    assert.equal(disk.read("a"), "new\n");
    assert.deepEqual(
      events.map((event) => event.stage),
      ["started", "asked", "answered", "finished"],
    );
    assert.deepEqual(
      [events[1].ask.callId, events[2].answer, events[3].outcome.text],
      [outcome.id, "approve", outcome.text],
    );
  });

  test(`${start.name}: an approval given beforehand holds only for what was shown`, async (t) => {
    const { runtime, disk } = await start(t, { ...asking, files: { a: "old\n" } });
    const [ask] = await runtime.prepare("write", WRITE, { ticket: "t" });
    assert.match(ask.preview, /-old/);
    disk.write("a", "the user's\n");
    const stale = await runtime.call("write", WRITE, { ticket: "t", approved: true });
    assert.deepEqual(
      [stale.error.kind, stale.again, disk.read("a")],
      ["approval_required", true, "the user's\n"],
    );

    const [renewed] = await runtime.prepare("write", WRITE, { ticket: "t", renew: true });
    assert.match(renewed.preview, /-the user's/);
    assert.equal((await runtime.call("write", WRITE, { ticket: "t" })).ok, false);
    assert.equal((await runtime.call("write", WRITE, { ticket: "t", approved: true })).ok, true);
    assert.equal(disk.read("a"), "new\n");
  });
}

test("a command is prepared in one process, and run in another", async (t) => {
  const { runtime, disk } = await open(t, { mode: "ask" });
  const options = { ticket: "t", input: "hi", timeout: 60_000 };
  const [ask] = await runtime.prepareRun(["tee", "a"], options);
  assert.match(ask.preview, /tee a/);
  await runtime.close();

  const later = await Runtime.open({ root: disk.root, mode: "ask" });
  t.after(() => later.close());
  await assert.rejects(later.run(["tee", "b"], { ...options, approved: true }), {
    kind: "approval_required",
    again: true,
  });
  await later.run(["tee", "a"], { ...options, approved: true });
  assert.deepEqual([disk.read("a"), disk.has("b")], ["hi", false]);
});

test("an approval covers all of a long input, and cannot cover a stream", async (t) => {
  const { runtime } = await open(t, { mode: "ask" });
  const command = ["tail", "-c", "3"];
  const padding = " ".repeat(600_000);
  const run = (input) => runtime.run(command, { ticket: "t", approved: true, input });
  await runtime.prepareRun(command, { ticket: "t", input: `${padding}one` });
  await assert.rejects(run(`${padding}two`), { kind: "approval_required", again: true });
  assert.equal(`${(await run(`${padding}one`)).stdout}`, "one");

  const input = ReadableStream.from(["one"]);
  await assert.rejects(runtime.prepareRun(command, { ticket: "u", input }), {
    kind: "invalid_arguments",
  });
});

test("an approver refuses, stops, edits or remembers", async (t) => {
  const answers = [];
  const { runtime, disk } = await open(t, { mode: "ask", approver: () => answers.shift() });
  const answered = (...given) => {
    answers.push(...given);
    return runtime.call("write", WRITE);
  };
  assert.match((await answered({ refuse: "Not today." })).text, /Not today/);
  assert.equal((await answered("stop")).stop, true);
  await answered({ edit: { path: "b", content: "edited" } }, "approve");
  assert.deepEqual([disk.has("a"), disk.read("b")], [false, "edited"]);

  answers.length = 0;
  assert.equal((await answered("remember")).ok, true);
  disk.write("a", "new\nmore\n");
  await runtime.writeText("a", "unasked");
  await runtime.forget();
  await assert.rejects(runtime.writeText("a", "asked"), { kind: "approval_required" });
});

/** Callbacks that give no clear yes. The last never answers. */
const UNCLEAR = [
  () => undefined,
  () => 1,
  () => "yes",
  () => ({ allow: "", approve: "" }),
  () => Promise.reject(new Error("The database is down.")),
  () => new Promise(() => {}),
];

for (const [hook, options, yes, kind] of [
  ["policy", {}, "allow", "denied"],
  ["approver", { mode: "ask" }, "approve", "approval_required"],
]) {
  test(`the ${hook} can say true or false`, async (t) => {
    const { runtime, disk } = await open(t, {
      ...options,
      [hook]: (call) => call.arguments.path === "yes",
    });
    await runtime.writeText("yes", "");
    await assert.rejects(runtime.writeText("no", ""), { kind: "denied" });
    assert.deepEqual(["yes", "no"].filter(disk.has), ["yes"]);
  });

  test(`when the ${hook} throws, hangs or is unclear, the call does not run`, async (t) => {
    const limits = project({
      "haft.toml": "limits = { callback_timeout = 1, approval_timeout = 1 }",
    });
    let answer;
    const { runtime, disk } = await open(t, {
      ...options,
      config: limits.path("haft.toml"),
      [hook]: () => answer(),
    });
    for (answer of UNCLEAR)
      assert.equal((await runtime.call("write", WRITE)).error?.kind, kind, `${answer}`);
    assert.equal(disk.has("a"), false);
    answer = () => yes;
    assert.equal((await runtime.call("write", WRITE)).ok, true);
  });
}

test("an approver can use the runtime while its call waits", async (t) => {
  const approver = async (ask) =>
    (await runtime.readText(ask.arguments.path)) === "draft" ? "approve" : "refuse";
  const { runtime } = await open(t, { mode: "ask", approver, files: { a: "draft" } });
  assert.equal((await runtime.call("write", WRITE)).ok, true);
});

test("a listener that throws is a warning, and the call goes on", async (t) => {
  const listener = async (event) => assert.notEqual(event.stage, "started", "The log is full.");
  const { runtime } = await open(t, { listener });
  const [[warning], outcome] = await Promise.all([
    once(process, "warning"),
    runtime.call("write", WRITE),
  ]);
  assert.match(warning.message, /The log is full/);
  assert.equal(outcome.ok, true);
});
