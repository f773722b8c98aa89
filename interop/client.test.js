// The official TypeScript client against `haft serve`, in both styles and on both transports.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

// Bounds every wait in a test.
const DEADLINE = { timeout: 120_000 };

// It goes last, since a server writes to its state folder for as long as it runs.
const scratch = mkdtempSync(join(tmpdir(), "haft-"));
after(() => rmSync(scratch, { recursive: true, maxRetries: 10 }));

const styles = {
  "with a handshake": {},
  "on 2026-07-28": { versionNegotiation: { mode: { pin: "2026-07-28" } } },
};

const transports = {
  stdio: (server) => new StdioClientTransport(server),
  async HTTP({ command, args, env }, t) {
    const server = spawn(command, [...args, "--http", "0"], { env });
    const exited = once(server, "exit");
    t.after(() => server.kill() && exited);
    const [line] = await once(createInterface(server.stderr), "line");
    return new StreamableHTTPClientTransport(new URL(line.split(" ").at(-1)));
  },
};

const cases = Object.entries(styles).flatMap((style) =>
  Object.entries(transports).map((transport) => [...style, ...transport]),
);

for (const [style, options, transport, open] of cases) {
  test(`finds, greps, reads and edits ${style}, over ${transport}`, DEADLINE, async (t) => {
    const home = mkdtempSync(join(scratch, "home-"));
    const root = join(home, "project");
    mkdirSync(join(root, "src"), { recursive: true });
    writeFileSync(join(root, "src/app.ts"), "const port = 80;\n");
    writeFileSync(join(root, "ignored.ts"), "const port = 1;\n");
    writeFileSync(join(root, ".gitignore"), "ignored.ts\n");
    execFileSync("git", ["init", "-q"], { cwd: root, ...DEADLINE });

    const client = new Client({ name: "interop", version: "0" }, options);
    const server = { command: resolve(process.env.HAFT), args: ["serve", "--root", root] };
    await client.connect(await open({ ...server, env: { HOME: home } }, t));
    t.after(() => client.close());
    const call = async (name, args) => {
      const result = await client.callTool({ name, arguments: args });
      assert.ok(!result.isError, result.content[0].text);
      return result.content[0].text;
    };

    const names = (await client.listTools()).tools.map((tool) => tool.name);
    assert.deepEqual(names.slice(0, 5), ["read", "ls", "find", "grep", "edit"]);
    assert.equal(await call("find", { pattern: "*.ts" }), "src/app.ts\n");
    assert.equal(await call("grep", { pattern: "port" }), "src/app.ts:1:const port = 80;\n");
    assert.equal(await call("read", { path: "src/app.ts" }), "const port = 80;\n");
    await call("edit", { path: "src/app.ts", old: "80", new: "8080" });
    assert.equal(readFileSync(join(root, "src/app.ts"), "utf8"), "const port = 8080;\n");
  });
}
