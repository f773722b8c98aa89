// Starting, closing and dying, on either side.

import assert from "node:assert/strict";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { test } from "node:test";

import { Runtime, tool } from "haft-tools";

import {
  connect,
  finished,
  latch,
  open,
  project,
  serve,
  sleeper,
  startNode,
  TOKEN,
  until,
} from "./project.js";

const OPEN = `import { Runtime } from "haft-tools";
  const runtime = await Runtime.open({ root: process.argv[1] });`;

/** A process that nobody has reaped has ended too. */
function isAlive(pid) {
  try {
    return !fs.readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

/** An environment in which `haft` is this shell script. */
function withScript(script) {
  const path = project({ haft: `#!/bin/sh\n${script}\n` }).path("haft");
  fs.chmodSync(path, 0o755);
  return { env: { ...process.env, HAFT_BINARY: path } };
}

test("a runtime that cannot open says why", async (t) => {
  await assert.rejects(open(t, { mode: "careful" }), /careful/);
  await assert.rejects(open(t, { deny: ["--nonsense"] }), /--nonsense/);
  await assert.rejects(open(t, { tools: ["raed"] }), /raed/);
  await assert.rejects(open(t, { denny: ["read(a)"] }), /no option denny/);
  await assert.rejects(Runtime.open({ root: project().path("missing") }), /missing/);
});

test("closing cancels calls and ends haft, and can be repeated", async (t) => {
  const { runtime, disk } = await open(t);
  assert.deepEqual([runtime.cwd, runtime.sandbox.confines], [disk.root, true]);
  const { command, isRunning } = sleeper();
  const cancelled = assert.rejects(runtime.run(command), { kind: "cancelled" });
  await until(isRunning);
  await runtime[Symbol.asyncDispose]();
  await cancelled;
  assert.deepEqual([isAlive(runtime.pid), isRunning()], [false, false]);
  await assert.rejects(runtime.list(), /closed/);
  await runtime.close();
});

test("a runtime keeps Node alive while a call is open, and no longer", async (t) => {
  const { url } = await serve(t);
  const source = `${OPEN}
    const remote = await Runtime.connect("${url}", { token: "${TOKEN}" });
    for (const one of [runtime, remote]) process.stdout.write((await one.run("sleep 0.1; echo ok")).stdout);
    console.error(runtime.pid);`;
  const { code, stdout, stderr } = await finished(startNode(source, project()));
  assert.deepEqual([code, stdout], [0, "ok\nok\n"]);
  await until(() => !isAlive(Number(stderr)));
});

test("if the host is killed, haft and its commands end", async () => {
  const { command, isRunning } = sleeper();
  const host = startNode(
    `${OPEN} console.log(runtime.pid); await runtime.run("${command}");`,
    project(),
  );
  const pid = Number(await once(host.stdout, "data"));
  await until(isRunning);
  assert.equal(isAlive(pid), true);
  host.kill("SIGKILL");
  await until(() => !isAlive(pid) && !isRunning());
});

test("a host that catches Ctrl-C can still undo", async () => {
  const source = `${OPEN}
    await runtime.writeText("a", "a");
    const waiting = setInterval(() => {}, 1000);
    process.on("SIGINT", () => runtime.undo().finally(() => clearInterval(waiting)));
    console.log("ready");`;
  const disk = project();
  const host = startNode(source, disk, { detached: true });
  await once(host.stdout, "data");
  // As a terminal does, this signals the host's whole process group.
  process.kill(-host.pid, "SIGINT");
  assert.equal((await finished(host)).code, 0);
  assert.equal(disk.has("a"), false);
});

for (const [start, reason] of [
  [open, /killed by SIGKILL/],
  [connect, /connection to haft/],
]) {
  test(`${start.name}: if haft dies, calls in flight fail and none is repeated`, async (t) => {
    const started = latch();
    const run = (_, cx) => new Promise(() => started.release(cx.signal));
    const waits = tool({ name: "waits", description: "Waits.", effects: {}, run });
    const { runtime, disk, server } = await start(t, { tools: [waits] });
    const { command, isRunning } = sleeper();
    const calls = [runtime.run(`echo ran >> log; ${command}`), runtime.call("waits")];
    const [signal] = await Promise.all([started.released, until(isRunning)]);
    process.kill(runtime.pid ?? server.pid, "SIGKILL");
    await Promise.all(
      calls.map((call) => assert.rejects(call, { kind: "failed", message: reason })),
    );
    await assert.rejects(runtime.list(), reason);
    await until(() => !isRunning());
    assert.deepEqual([disk.read("log"), signal.aborted], ["ran\n", true]);
  });
}

test("an executable that exits is quoted, and one that is missing is named", async () => {
  const crashing = withScript("echo 'out of memory' >&2; exit 3");
  const crashed = await finished(startNode(OPEN, project(), crashing));
  assert.match(crashed.stderr, /HaftError: haft exited with code 3.\nout of memory/);
  const missing = { env: { ...process.env, HAFT_BINARY: project().path("gone") } };
  assert.match(
    (await finished(startNode(OPEN, project(), missing))).stderr,
    /did not start: .*gone/,
  );
});

test("a sandbox that does not confine is warned of once, with the reason", async () => {
  const unconfined = `s/"confines":true/"confines":false/; s/"reason":null/"reason":"No Landlock."/`;
  const options = withScript(`"${process.env.HAFT_BINARY}" "$@" | sed -u '${unconfined}'`);
  const source = `${OPEN} await Runtime.open({ root: process.argv[1] });`;
  const { code, stderr } = await finished(startNode(source, project(), options));
  assert.equal(code, 0);
  assert.deepEqual(stderr.match(/No Landlock|as the guest/g), ["No Landlock", "as the guest"]);
});

test("a server refuses a wrong token, and each connection is a conversation", async (t) => {
  const { url, runtime, disk } = await connect(t);
  await assert.rejects(Runtime.connect(url, { token: "not-the-right-token" }), {
    kind: "denied",
    message: /401/,
  });
  const second = await Runtime.connect(new URL(url).origin, { token: TOKEN });
  await runtime.writeText("first", "");
  await second.writeText("second", "");
  await second.close();
  await runtime.undo();
  assert.deepEqual([disk.has("first"), disk.has("second")], [false, true]);
});

test("the token does not follow a redirect", async (t) => {
  const paths = [];
  const server = http.createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(307, { location: "/elsewhere" }).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  await assert.rejects(
    Runtime.connect(`http://127.0.0.1:${server.address().port}`, { token: TOKEN }),
    /307/,
  );
  assert.deepEqual(paths, ["/mcp"]);
});
