// The tarballs, installed as the manual says, and the `haft` command that they give.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { after, before, test } from "node:test";

import { assertPrinted, inLanguage, MANUAL } from "./manual.js";
import { finished, PACKAGE, project } from "./project.js";

const { HAFT_BINARY, ...environment } = process.env;
const [FROM_TARBALLS, FROM_CHECKOUT] = inLanguage(MANUAL, "sh");
const [EXAMPLE] = inLanguage(MANUAL, "ts");

/** npm's registry for these tests, which has no packages and notes what it is asked for. */
const lookedUp = [];
const registry = http.createServer((request, response) => {
  lookedUp.push(request.url);
  response.writeHead(404).end();
});

const home = project();
const app = project({ "package.json": "{}", "main.mjs": EXAMPLE });

function shell(line, disk, more = {}) {
  const env = {
    ...Object.fromEntries(
      Object.entries(environment).filter(([name]) => !/^npm_|_proxy$/i.test(name)),
    ),
    HOME: home.root,
    npm_config_registry: `http://127.0.0.1:${registry.address().port}`,
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
    ...more,
  };
  return spawn("/bin/sh", ["-c", line], { cwd: disk.root, env });
}

async function succeeds(child) {
  const { code, stderr } = await finished(child);
  assert.equal(code, 0, stderr);
}

before(async () => {
  await once(registry.listen(0, "127.0.0.1"), "listening");
  fs.symlinkSync(join(PACKAGE, "../.."), home.path("haft"));
  // A debug build would take minutes to compress.
  app.write("binary", `#!/bin/sh\nexec "${HAFT_BINARY}" "$@"\n`);
  await succeeds(shell(`npm run --prefix "${PACKAGE}" package -- binary .`, app));
  await succeeds(
    shell(FROM_TARBALLS.replace("linux-x64", `${process.platform}-${process.arch}`), app),
  );
});

after(() => registry.close());

test("the tarballs install with nothing from a registry, and run the first example", async () => {
  assert.deepEqual(
    lookedUp.filter((path) => path.includes("haft")),
    [],
  );
  const installed = fs
    .readdirSync(app.path("node_modules"))
    .filter((name) => !name.startsWith("."));
  assert.deepEqual(installed, ["haft-tools", `haft-tools-${process.platform}-${process.arch}`]);
  assert.equal(JSON.parse(app.read("node_modules/haft-tools/package.json")).scripts, undefined);
  assertPrinted(EXAMPLE, await finished(shell("node main.mjs", app)));
});

/** Without `execve`, as on Node 20, the command runs haft as its child. */
const WITHOUT_EXECVE = { NODE_OPTIONS: "--import=data:text/javascript,process.execve=undefined" };

for (const [how, env] of [
  ["as itself", {}],
  ["as a child", WITHOUT_EXECVE],
]) {
  test(`the command runs haft ${how}, with its streams, signals and exit code`, async () => {
    const misused = await finished(shell("node_modules/.bin/haft --no-such-flag", app, env));
    assert.equal(misused.code, 2);
    assert.match(misused.stderr, /--no-such-flag/);

    const server = shell("exec node_modules/.bin/haft serve", app, env);
    const clientInfo = { name: "test", version: "1" };
    const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo };
    server.stdin.write(
      `${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\n`,
    );
    assert.match(`${await once(server.stdout, "data")}`, /"protocolVersion":"2025-11-25"/);
    server.stdin.end();
    await succeeds(server);

    const script = project({
      haft: '#!/bin/sh\ntrap "exit 42" TERM\necho ready\nread -r line\n',
    }).path("haft");
    fs.chmodSync(script, 0o755);
    for (const [sent, code, signal] of [
      ["SIGTERM", 42, null],
      ["SIGHUP", null, "SIGHUP"],
    ]) {
      const child = shell("exec node_modules/.bin/haft", app, { ...env, HAFT_BINARY: script });
      await once(child.stdout, "data");
      child.kill(sent);
      assert.deepEqual(await once(child, "exit"), [code, signal]);
    }
  });
}

test("installed from a checkout, it finds haft on the PATH, and never its own command", async () => {
  const disk = project({ "package.json": "{}", "main.mjs": EXAMPLE });
  await succeeds(shell(FROM_CHECKOUT, disk));
  const own = disk.path("node_modules/.bin");
  const tools = project();
  fs.symlinkSync(process.execPath, tools.path("node"));
  const PATH = `${own}:${tools.root}`;

  const missing = await finished(shell("haft --version", disk, { PATH }));
  assert.equal(missing.code, 127);
  assert.match(missing.stderr, /executable is missing/);
  const circular = await finished(
    shell("haft --version", disk, { PATH, HAFT_BINARY: join(own, "haft") }),
  );
  assert.match(circular.stderr, /names this command/);

  fs.symlinkSync(HAFT_BINARY, tools.path("haft"));
  assert.match((await finished(shell("haft --version", disk, { PATH }))).stdout, /^haft \d/);
  assertPrinted(
    EXAMPLE,
    await finished(shell("node main.mjs", disk, { PATH: `${PATH}:${process.env.PATH}` })),
  );
});
