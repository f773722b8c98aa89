import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { connect, open, project, sleeper, until } from "./project.js";

for (const start of [open, connect]) {
  test(`${start.name}: a command gives its exit code and each stream's bytes`, async (t) => {
    const { runtime } = await start(t);
    const ran = await runtime.run("printf 'a\\0b\\377'; printf err >&2; exit 7");
    assert.equal(ran.exitCode, 7);
    assert.deepEqual(ran.stdout, Buffer.from([97, 0, 98, 255]));
    assert.deepEqual(ran.stderr, Buffer.from("err"));
  });

  test(`${start.name}: long input and output arrive whole`, async (t) => {
    const { runtime } = await start(t);
    const input = randomBytes(1_500_000);
    assert.ok(input.equals((await runtime.run(["cat"], { input })).stdout));
  });

  test(`${start.name}: a spawned command is fed and read while it runs`, async (t) => {
    const { runtime } = await start(t);
    const input = new PassThrough();
    const child = runtime.spawn('read -r name; echo "hello $name"; cat >&2; exit 3', { input });
    input.write("you\n");
    const { value } = await child.stdout.getReader().read();
    assert.equal(value.toString(), "hello you\n");
    input.end("bye");
    assert.equal(await text(child.stderr), "bye");
    assert.equal((await child.wait()).exitCode, 3);
  });

  test(`${start.name}: a signal ends a command, and the runtime goes on`, async (t) => {
    const { runtime } = await start(t);
    const { command, isRunning } = sleeper();
    const controller = new AbortController();
    const running = runtime.run(command, { signal: controller.signal });
    await until(isRunning);
    controller.abort("enough");
    await assert.rejects(running, { kind: "cancelled", cause: "enough" });
    await until(() => !isRunning());
    assert.equal((await runtime.run(["true"])).exitCode, 0);
  });

  test(`${start.name}: a call that is cancelled as it is sent does not run on`, async (t) => {
    const { runtime } = await start(t);
    const { command, isRunning } = sleeper();
    const controller = new AbortController();
    const calling = runtime.call("bash", { command }, { signal: controller.signal });
    controller.abort();
    await assert.rejects(calling, { kind: "cancelled" });
    await until(() => !isRunning());
  });
}

test("no shell interprets a list, which has its own folder, variables and input", async (t) => {
  const { runtime, disk } = await open(t, { files: { "sub/a": "" } });
  assert.equal(
    `${(await runtime.run(["printf", "%s|", "$HOME *", "", "a'b"])).stdout}`,
    "$HOME *||a'b|",
  );
  const ran = await runtime.run(["sh", "-c", "pwd; echo $WHO; cat"], {
    cwd: "sub",
    env: { WHO: "me" },
    input: "é",
  });
  assert.equal(`${ran.stdout}`, `${disk.path("sub")}\nme\né`);
  assert.equal((await runtime.run(["no-such-program"])).exitCode, 127);
});

test("a command that runs out of time rejects with what it had written", async (t) => {
  const { runtime } = await open(t);
  const command = `printf begun; ${sleeper().command}`;
  const child = runtime.spawn(command, { timeout: 1500 });
  const unread = runtime.spawn(["yes"], { timeout: 1500 });
  await assert.rejects(runtime.run(command, { timeout: 1500 }), {
    name: "CommandError",
    kind: "timeout",
    stdout: Buffer.from("begun"),
  });
  await assert.rejects(unread.wait(), { kind: "timeout" });
  await assert.rejects(child.wait(), { kind: "timeout" });
  const reader = child.stdout.getReader();
  assert.equal(`${(await reader.read()).value}`, "begun");
  await assert.rejects(reader.read(), { kind: "timeout" });
});

test("the output of a command that could not run does not replace a file", async (t) => {
  const { runtime, disk } = await open(t, { deny: ["run(tac *)"], files: { a: "new", b: "old" } });
  const save = (...command) => runtime.writeStream("b", runtime.spawn(...command).stdout);
  await assert.rejects(save("cat a", { cwd: "missing" }), /missing/);
  await assert.rejects(save("tac a"), { kind: "denied" });
  assert.equal(disk.read("b"), "old");
  await save("cat a");
  assert.equal(disk.read("b"), "new");
});

test("killing a spawned command fails its streams, even if nobody waits for it", async (t) => {
  const { runtime } = await open(t);
  const { command, isRunning } = sleeper();
  const child = runtime.spawn(`printf begun; ${command}`);
  await until(isRunning);
  await child.kill();
  const reader = child.stdout.getReader();
  assert.equal(`${(await reader.read()).value}`, "begun");
  await assert.rejects(reader.read(), { kind: "cancelled" });
  await until(() => !isRunning());
  await assert.rejects(child.wait(), { kind: "cancelled" });
});

test("a command can be killed while it waits for its reader", async (t) => {
  const { runtime } = await open(t);
  const child = runtime.spawn(["yes"]);
  await child.stdout.getReader().read();
  await child.kill();
  await assert.rejects(child.wait(), { kind: "cancelled" });
});

test("a signal that has already aborted starts nothing", async (t) => {
  const { runtime } = await open(t);
  await assert.rejects(runtime.run("touch a", { signal: AbortSignal.abort() }), {
    kind: "cancelled",
  });
  assert.deepEqual(await runtime.history(), []);
});

test("a command writes outside the workspace only with an approval", async (t) => {
  let answer = "refuse";
  const { runtime } = await open(t, { approver: () => answer });
  const outside = project();
  const command = ["touch", outside.path("a")];
  await runtime.run(command).catch(() => {});
  await assert.rejects(runtime.run(command, { allowWrite: [outside.root] }), { kind: "denied" });
  assert.equal(outside.has("a"), false);
  answer = "approve";
  await runtime.run(command, { allowWrite: [outside.root] });
  assert.equal(outside.has("a"), true);
});

test("a command's result says whether a secret was masked in it", async (t) => {
  const { runtime } = await open(t, {
    files: { a: "open-sesame-42" },
    secrets: { DOOR: "open-sesame-42" },
  });
  const ran = await runtime.run("cat a");
  assert.deepEqual([`${ran.stdout}`, ran.masked], ["[secret:DOOR]", true]);
  assert.equal((await runtime.spawn("cat a").wait()).masked, true);
  assert.equal((await runtime.run("echo plain")).masked, false);
});
