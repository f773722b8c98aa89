import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { generateText, isStepCount, streamText } from "ai";
import { Runtime, tool } from "haft-tools";
import { haftSandbox, haftTools } from "haft-tools/ai";

import { scriptedModel } from "./model.js";
import { finished, latch, open, PACKAGE, project, sleeper, until } from "./project.js";

const WRITE = ["write", { path: "a", content: "new\n" }];
/** Each of these needs the one before it. */
const CHAIN = [
  ["write", { path: "make.sh", content: "echo made > out" }],
  ["bash", { command: "sh make.sh" }],
  ["read", { path: "out" }],
];
const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/** Runs the model until it ends or waits. The messages go through JSON, as stored ones would. */
async function proceed(generate, scope, model, messages = [{ role: "user", content: "Go." }]) {
  const result = await generate({
    model,
    messages,
    stopWhen: isStepCount(9),
    ...(await haftTools(scope)),
  });
  const requests = (await result.finalStep).content.filter(
    (part) => part.type === "tool-approval-request",
  );
  const all = JSON.parse(JSON.stringify([...messages, ...(await result.responseMessages)]));
  const answered = (approved) => {
    // A user can answer in any order.
    const content = requests
      .toReversed()
      .map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved }));
    return [...all, { role: "tool", content }];
  };
  return { request: requests[0], requests, answered, messages: all };
}

test("failures are ordinary results, and the run goes on", async (t) => {
  const { runtime } = await open(t, { deny: ["write(a)"] });
  const fails = ["bash", { command: "echo broken; exit 1" }];
  const script = [fails, fails, WRITE, ["read", { wrong: 1 }], ["read", { path: "b" }], "Done."];
  const { model, requests, results } = await scriptedModel(t, script);
  await proceed(generateText, runtime, model);
  const expected = [/broken/, /broken/, /write\(a\)/, /wrong/, /no such file/];
  expected.forEach((pattern, index) => assert.match(results()[index], pattern));
  assert.equal(requests[0].messages[0].content, await runtime.guidance());
});

test("an image goes to the model as a file", async (t) => {
  const { runtime } = await open(t, { files: { "a.png": Buffer.from(PNG, "base64") } });
  const { model } = await scriptedModel(t, [["read", { path: "a.png" }], "A dot."]);
  const { messages } = await proceed(generateText, runtime, model);
  const { output } = messages.find(({ role }) => role === "tool").content[0];
  assert.deepEqual(output.value.at(-1), {
    type: "file",
    mediaType: "image/png",
    data: { type: "data", data: PNG },
  });
});

for (const generate of [generateText, streamText]) {
  test(`${generate.name}: the calls of a step take effect in the model's order`, async (t) => {
    const { runtime } = await open(t);
    const { model, results } = await scriptedModel(t, [CHAIN, "Done."]);
    await proceed(generate, runtime, model);
    assert.match(results()[2], /^made/);
  });

  test(`${generate.name}: calls keep their order across a pause for approval`, async (t) => {
    const { runtime } = await open(t, { ask: ["write(make.sh)"] });
    const { model, results } = await scriptedModel(t, [[["ls", {}], ...CHAIN], "Done."]);
    const { requests, answered } = await proceed(generate, runtime, model);
    assert.deepEqual(
      requests.map(({ reason }) => reason.includes("needs no approval")),
      [false, true, true],
    );
    await proceed(generate, runtime, model, answered(true));
    assert.ok(results().some((result) => result.startsWith("made")));
  });

  test(`${generate.name}: a run waits for approval, and resumes in another runtime`, async (t) => {
    const { runtime, disk } = await open(t, { mode: "ask", files: { a: "old\n" } });
    const { model } = await scriptedModel(t, [
      WRITE,
      ["write", { path: "b", content: "b" }],
      "Done.",
    ]);
    const first = await proceed(generate, runtime, model);
    assert.match(first.request.reason, /-old\n\+new/);
    assert.equal(disk.read("a"), "old\n");
    await runtime.close();

    const later = await Runtime.open({ root: disk.root, mode: "ask" });
    t.after(() => later.close());
    const second = await proceed(generate, later, model, first.answered(true));
    assert.equal(disk.read("a"), "new\n");
    // The next call has the same id, and gets nothing from the yes to the first.
    assert.equal(second.request.toolCall.input.path, "b");
    await proceed(generate, later, model, second.answered(false));
    assert.equal(disk.has("b"), false);
  });

  test(`${generate.name}: a file that changes before the resume is not written`, async (t) => {
    const { runtime, disk } = await open(t, { mode: "ask", files: { a: "old\n" } });
    const { model, results } = await scriptedModel(t, [WRITE, WRITE, "Done."]);
    const first = await proceed(generate, runtime, model);
    disk.write("a", "the user's\n");
    const second = await proceed(generate, runtime, model, first.answered(true));
    assert.equal(disk.read("a"), "the user's\n");
    assert.match(results()[0], /again/i);
    assert.match(second.request.reason, /-the user's/);
    await proceed(generate, runtime, model, second.answered(true));
    assert.equal(disk.read("a"), "new\n");
  });
}

test("a step's reads run together, and another chat does not wait for them", async (t) => {
  const { release, released } = latch();
  let waiting = 0;
  const wait = tool({
    name: "wait",
    description: "Waits.",
    effects: {},
    run() {
      waiting++;
      return released;
    },
  });
  const { runtime, disk } = await open(t, { tools: ["files", wait] });
  const shared = { messages: [{ role: "user", content: "Go." }], ...(await haftTools(runtime)) };
  const chat = async (step) =>
    generateText({ ...shared, model: (await scriptedModel(t, [step])).model });

  const slow = chat([["wait", {}], ["wait", {}], WRITE]);
  await until(() => waiting === 2);
  await chat(["write", { path: "b", content: "" }]);
  assert.deepEqual([disk.has("a"), disk.has("b")], [false, true]);
  release();
  await slow;
  assert.equal(disk.has("a"), true);
});

test("a yes does not cover what another chat was shown for a call with the same id", async (t) => {
  const { runtime, disk } = await open(t, { mode: "ask", files: { a: "old\n" } });
  const { model, results } = await scriptedModel(t, [WRITE, WRITE, "Done.", "Done."]);
  const first = await proceed(generateText, runtime, model);
  disk.write("a", "the user's\n");
  const second = await proceed(generateText, runtime, model);
  await proceed(generateText, runtime, model, first.answered(true));
  assert.equal(disk.read("a"), "the user's\n");
  assert.match(results()[0], /make the same call again/);
  await proceed(generateText, runtime, model, second.answered(true));
  assert.equal(disk.read("a"), "new\n");
});

test("a request for approval spells out what a terminal would hide", async (t) => {
  const { runtime } = await open(t, { mode: "ask" });
  const { model } = await scriptedModel(t, [["bash", { command: "rm a #\x1b[2K\u202els" }]]);
  const { request } = await proceed(generateText, runtime, model);
  assert.ok(request.reason.includes("rm a #\\u{1b}[2K\\u{202e}ls"), request.reason);
});

test("with an approver, a run does not pause", async (t) => {
  const { runtime, disk } = await open(t, { mode: "ask", approver: () => "approve" });
  const { model } = await scriptedModel(t, [WRITE, "Done."]);
  assert.equal((await proceed(generateText, runtime, model)).request, undefined);
  assert.equal(disk.read("a"), "new\n");
});

test("aborting a run ends its command", async (t) => {
  const { runtime } = await open(t);
  const { command, isRunning } = sleeper();
  const { model } = await scriptedModel(t, [["bash", { command }]]);
  const controller = new AbortController();
  const settings = {
    model,
    prompt: "Go.",
    stopWhen: isStepCount(2),
    abortSignal: controller.signal,
  };
  const running = generateText({ ...settings, ...(await haftTools(runtime)) });
  await until(isRunning);
  controller.abort();
  await assert.rejects(running, { name: "AbortError" });
  await until(() => !isRunning());
});

test("a sandbox session's files are the turn's", async (t) => {
  const { runtime, disk } = await open(t, { files: { "docs/a": "1\r\n2\r\n3\r\n" } });
  fs.symlinkSync("docs", disk.path("link"));
  const turn = runtime.turn();
  const session = haftSandbox(turn);
  assert.equal(await session.readTextFile({ path: "docs/a" }), "1\r\n2\r\n3\r\n");
  assert.equal(await session.readTextFile({ path: "docs/a", startLine: 2, endLine: 3 }), "2\r\n3");
  await session.writeTextFile({ path: "new/b", content: "é", encoding: "latin1" });
  await session.writeFile({ path: "new/c", content: await session.readFile({ path: "new/b" }) });
  await session.writeBinaryFile({
    path: "new/d",
    content: await session.readBinaryFile({ path: "new/c" }),
  });
  assert.equal(await session.readTextFile({ path: "new/d", encoding: "latin1" }), "é");
  assert.deepEqual(await session.stat({ path: "new/d" }), { type: "file", size: 1 });
  assert.deepEqual(
    (await session.listDirectory({ path: "." })).map(({ type }) => type),
    ["directory", "symlink", "directory"],
  );

  for (const method of ["readFile", "readBinaryFile", "readTextFile", "stat", "listDirectory"]) {
    assert.equal(await session[method]({ path: "missing" }), null, method);
  }
  await assert.rejects(session.listDirectory({ path: "docs/a" }), { code: "ENOTDIR" });
  await assert.rejects(session.deleteFile({ path: "docs" }), { code: "EISDIR" });
  assert.equal(await session.deleteFile({ path: "link" }), true);
  assert.equal(await session.deleteFile({ path: "link" }), false);
  await turn.undo();
  assert.deepEqual([disk.has("new"), disk.has("link/a")], [false, true]);
});

test("a sandbox session runs and spawns commands", async (t) => {
  const { runtime } = await open(t, { files: { "sub/a": "abcdef" } });
  const session = haftSandbox(runtime);
  const options = {
    command: "cat a; printf $WHO >&2; exit 1",
    workingDirectory: "sub",
    env: { WHO: "é" },
  };
  assert.deepEqual(await session.run(options), { exitCode: 1, stdout: "abcdef", stderr: "é" });
  const cut = await session.run({ ...options, maxOutputLength: 2 });
  assert.deepEqual([cut.stdout, cut.stdoutLength, cut.stderrLength], ["ab", 6, 1]);

  const upper = await session.spawn({ command: "tr a-z A-Z", stdin: true });
  await ReadableStream.from([Buffer.from("hi")]).pipeTo(upper.stdin);
  assert.deepEqual([await text(upper.stdout), await upper.wait()], ["HI", { exitCode: 0 }]);

  const { command, isRunning } = sleeper();
  const killed = await session.spawn({ command });
  assert.equal("stdin" in killed, false);
  await until(isRunning);
  await killed.kill();
  assert.ok((await killed.wait()).exitCode > 128);
  assert.equal(await text(killed.stdout), "");

  const controller = new AbortController();
  const aborted = await session.spawn({ command, abortSignal: controller.signal });
  controller.abort("enough");
  await assert.rejects(aborted.wait(), (reason) => reason === "enough");
  await assert.rejects(text(aborted.stdout), (reason) => reason === "enough");
  await assert.rejects(
    session.run({ command, abortSignal: controller.signal }),
    (reason) => reason === "enough",
  );
});

test("in a sandbox session, a command that could not run does not replace a file", async (t) => {
  const { runtime, disk } = await open(t, { files: { a: "old" } });
  const session = haftSandbox(runtime);
  const { stdout } = await session.spawn({ command: "ls", workingDirectory: "missing" });
  await assert.rejects(session.writeFile({ path: "a", content: stdout }), /missing/);
  assert.equal(disk.read("a"), "old");
});

test("the example fixes a test, gets an approval, calls a function and undoes it all", async (t) => {
  const broken = "add() { echo $(($1 - $2)); }\n";
  const disk = project({
    "add.sh": broken,
    "test.sh": '. ./add.sh; [ "$(add 2 3)" = 5 ] && echo passed || { echo failed; exit 1; }\n',
    "CHANGELOG.md": "# Changes\n",
  });
  const { env, results } = await scriptedModel(t, [
    ["bash", { command: "sh test.sh" }],
    ["edit", { path: "add.sh", old: "-", new: "+" }],
    ["bash", { command: "sh test.sh" }],
    ["note_change", { path: "CHANGELOG.md", summary: "Fix add." }],
    "It adds now.",
  ]);
  const example = spawn(process.execPath, [join(PACKAGE, "examples/fix-test.ts")], {
    cwd: disk.root,
    env: { ...process.env, ...env },
  });
  example.stdout.on("data", (said) => {
    if (`${said}`.includes("Allow it?")) example.stdin.write("y\n");
    if (`${said}`.includes("Keep it?")) example.stdin.end("n\n");
  });
  const { code, stdout, stderr } = await finished(example);
  assert.equal(code, 0, stderr);
  assert.match(results().join("\n"), /failed[^]*passed[^]*Noted/);
  assert.match(stdout, /Allow it\?[^]*It adds now[^]*\+- Fix add\.[^]*\+add\(\)[^]*Undid/);
  assert.deepEqual([disk.read("add.sh"), disk.read("CHANGELOG.md")], [broken, "# Changes\n"]);
});
