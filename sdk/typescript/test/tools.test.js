import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";

import { HaftError, Output, tool } from "haft-tools";
import { z } from "zod";

import { connect, latch, open } from "./project.js";

const PATH = z.object({ path: z.string().describe("The file.") });

const shout = tool({
  name: "shout",
  description: "Puts a file in capitals.",
  input: PATH,
  effects: { write: "path" },
  async run({ path }, cx) {
    await cx.writeText(path, (await cx.readText(path)).toUpperCase());
    return { id: cx.id, caller: cx.caller, conversation: cx.conversation };
  },
});

/** A tool with no arguments. */
function simple(name, run, more = {}) {
  return tool({ name, description: "For a test.", effects: {}, run, ...more });
}

for (const [start, caller] of [
  [open, "local"],
  [connect, "bot"],
]) {
  test(`${start.name}: a function is a tool, and its change can be undone`, async (t) => {
    const { runtime, disk } = await start(t, {
      tools: [shout],
      conversation: "c",
      files: { a: "hi" },
    });
    const spec = (await runtime.tools()).find(({ name }) => name === "shout");
    assert.equal(spec.schema.properties.path.description, "The file.");

    const outcome = await runtime.call("shout", { path: "a" }, { id: "call_1" });
    assert.deepEqual(outcome.data, { id: "call_1", caller, conversation: "c" });
    assert.deepEqual(JSON.parse(outcome.text), outcome.data);
    assert.equal(disk.read("a"), "HI");
    await runtime.undo({ id: outcome.id });
    assert.equal(disk.read("a"), "hi");
  });

  test(`${start.name}: a tool that uses the runtime is held to its own call`, async (t) => {
    const direct = tool({
      name: "direct",
      description: "Forgets its cx.",
      input: PATH,
      effects: { write: "path" },
      async run({ path }) {
        await runtime.writeText(path, `${await runtime.readText(path)}!`);
        return runtime.writeText("other", "").catch((error) => error.kind);
      },
    });
    const { runtime, disk } = await start(t, { tools: [direct], files: { a: "hi" } });
    assert.equal((await runtime.call("direct", { path: "a" })).text, "denied");
    assert.deepEqual([disk.read("a"), disk.has("other")], ["hi!", false]);
    assert.deepEqual(
      (await runtime.history({ changes: true })).map((call) => call.tool),
      ["direct"],
    );
  });

  test(`${start.name}: a tool runs commands, calls others and reports progress`, async (t) => {
    const outer = simple(
      "outer",
      async (_, cx) => {
        await cx.progress("Halfway.");
        const { stdout } = await cx.run("printf hi > a; printf made");
        return [`${stdout}`, (await cx.call("shout", { path: "a" })).ok];
      },
      { effects: { run: true, delegate: true } },
    );
    const events = [];
    const { runtime, disk } = await start(t, {
      tools: [outer, shout],
      listener: (event) => events.push(event),
    });
    const outcome = await runtime.call("outer");
    assert.deepEqual(outcome.data, ["made", true], outcome.text);
    assert.equal(disk.read("a"), "HI");
    assert.equal(events.find((event) => event.stage === "progress").message, "Halfway.");
    assert.equal(events.find((event) => event.tool === "shout").parent, outcome.id);
    await runtime.undo({ id: outcome.id });
    assert.equal(disk.has("a"), false);
  });

  test(`${start.name}: cancelling a call aborts its tool's signal`, async (t) => {
    const started = latch();
    const waits = simple("waits", (_, cx) => {
      started.release(cx);
      return new Promise(() => {});
    });
    const { runtime } = await start(t, { tools: [waits] });
    const controller = new AbortController();
    const calling = runtime.call("waits", {}, { signal: controller.signal });
    const cx = await started.released;
    controller.abort();
    await Promise.all([assert.rejects(calling, { kind: "cancelled" }), once(cx.signal, "abort")]);
  });
}

test("rules see a tool's effects before it runs", async (t) => {
  const { runtime, disk } = await open(t, {
    tools: [shout],
    deny: ["write(a)"],
    files: { a: "a", b: "b" },
  });
  assert.equal((await runtime.call("shout", { path: "a" })).error.kind, "denied");
  assert.equal((await runtime.call("shout", { path: "b" })).ok, true);
  assert.deepEqual([disk.read("a"), disk.read("b")], ["a", "B"]);
});

test("a tool reaches more only after it has requested it", async (t) => {
  const peek = simple("peek", async (_, cx) => {
    const before = await cx.readText("a").catch((error) => error.kind);
    await cx.request({ read: "a" });
    const secret = await cx.request({ read: [".env"] }).catch((error) => error.kind);
    return [before, await cx.readText("a"), secret];
  });
  const { runtime } = await open(t, { tools: [peek], files: { a: "text", ".env": "A=1" } });
  assert.deepEqual((await runtime.call("peek")).data, ["denied", "text", "denied"]);
});

test("arguments are repaired by haft, and then parsed by their schema", async (t) => {
  const input = z.object({
    n: z.number().refine((n) => n % 2 === 0, "It must be even."),
    by: z.number().default(2),
  });
  const divide = simple("divide", ({ n, by }) => n / by, { input });
  const schema = { type: "object", properties: { n: { type: "integer" } }, required: ["n"] };
  const negate = simple("negate", ({ n }) => -n, { input: schema });
  const { runtime } = await open(t, { tools: [divide, negate] });
  assert.equal((await runtime.call("divide", { n: "8" })).data, 4);
  const { error } = await runtime.call("divide", { n: 7 });
  assert.equal(error.kind, "invalid_arguments");
  assert.match(error.message, /n: It must be even/);
  assert.equal((await runtime.call("negate", { n: 1 })).data, -1);
  assert.equal((await runtime.call("negate", {})).error.kind, "invalid_arguments");
});

test("a result can be nothing, text, or text with data and an image", async (t) => {
  const image = {
    type: "image",
    mimeType: "image/png",
    data: Buffer.from([1, 2, 3]),
    uri: undefined,
  };
  const tools = [
    simple("nothing", () => {}),
    simple("text", () => "plain"),
    simple("all", () => new Output({ text: "A chart.", data: { bars: 3 }, content: [image] })),
  ];
  const { runtime } = await open(t, { tools });
  assert.equal((await runtime.call("nothing")).ok, true);
  assert.equal((await runtime.call("text")).text, "plain");
  const { text, data, content } = await runtime.call("all");
  assert.deepEqual([text, data, content], ["A chart.", { bars: 3 }, [image]]);
});

test("a tool's settings reach haft", async (t) => {
  const careful = simple("careful", () => "done", {
    confirm: true,
    category: "shop",
    guidance: "Measure twice.",
    readOnly: true,
  });
  const { runtime } = await open(t, { tools: [careful] });
  const [{ category, readOnly }] = await runtime.tools();
  assert.deepEqual([category, readOnly], ["shop", true]);
  assert.match(await runtime.guidance(), /Measure twice/);
  assert.equal((await runtime.call("careful")).error.kind, "approval_required");
});

test("a tool has the reviewer fill in a form", async (t) => {
  const input = z.object({ colour: z.string(), coats: z.number().default(2) });
  const paint = simple("paint", (_, cx) => cx.ask({ name: "colour", message: "Which?", input }));
  const approver = (ask) => (ask.form.properties.colour ? { edit: { colour: "red" } } : "refuse");
  const { runtime } = await open(t, { tools: [paint], approver });
  assert.deepEqual((await runtime.call("paint")).data, { colour: "red", coats: 2 });
});

test("a tool that throws, hangs or returns nonsense fails its call and nothing else", async (t) => {
  const late = latch();
  const tools = [
    simple("throws", () => Promise.reject(new Error("Out of paper."))),
    simple("throws_nothing", () => Promise.reject(undefined)),
    simple("chooses", () => Promise.reject(new HaftError("conflict", "Sold."))),
    simple("nonsense", () => 1n),
    simple("hangs", () => late.released.then(() => Promise.reject(new Error("Too late."))), {
      timeout: 100,
    }),
    simple("works", () => "fine"),
  ];
  const { runtime } = await open(t, { tools });
  const outcomes = await runtime.batch(tools.map(({ name }) => ({ tool: name })));
  assert.deepEqual(
    outcomes.map((outcome) => outcome.error?.kind),
    ["failed", "failed", "conflict", "failed", "timeout", undefined],
  );
  assert.match(outcomes[0].text, /Out of paper/);
  late.release();
  assert.equal((await runtime.call("works")).text, "fine");
});

test("a tool that has run out of time can change nothing more", async (t) => {
  const timedOut = latch();
  const tried = latch();
  const run = async () => {
    await timedOut.released;
    tried.release(await runtime.writeText("a", "late").catch((error) => error.name));
  };
  const { runtime, disk } = await open(t, {
    tools: [simple("slow", run, { effects: undefined, timeout: 100 })],
  });
  assert.equal((await runtime.call("slow")).error.kind, "timeout");
  timedOut.release();
  assert.equal(await tried.released, "HaftError");
  assert.equal(disk.has("a"), false);
});

test("work that a tool leaves behind makes calls of its own", async (t) => {
  const returned = latch();
  let later;
  const leaves = simple("leaves", () => {
    later = returned.released.then(() => runtime.writeText("a", "later"));
  });
  const { runtime, disk } = await open(t, { tools: [leaves] });
  await runtime.call("leaves");
  returned.release();
  await later;
  assert.equal(disk.read("a"), "later");
});

test("a tool can use another runtime as itself", async (t) => {
  const other = await open(t, { files: { a: "elsewhere" } });
  const { runtime } = await open(t, {
    tools: [simple("visit", () => other.runtime.readText("a"))],
  });
  assert.equal((await runtime.call("visit")).text, "elsewhere");
});
