// Runs the manual's programs and its config file. package.test.js runs its installs.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { assertPrinted, inLanguage, MANUAL, README } from "./manual.js";
import { scriptedModel } from "./model.js";
import { finished, open, PACKAGE, project, serve, TOKEN } from "./project.js";

const PROGRAMS = inLanguage(MANUAL, "ts");

const MODEL = `import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
  const baseURL = process.env.MODEL_URL!;
  export const model = createOpenAICompatible({ name: "scripted", baseURL })("scripted");`;

/** A project in which the package and those that the manual uses are installed. */
function app(files) {
  const disk = project({
    "package.json": '{ "type": "module" }',
    "model.ts": MODEL,
    "node_modules/.bin/haft": `#!/bin/sh\nexec "${process.execPath}" "${PACKAGE}/dist/cli.js" "$@"\n`,
    ...files,
  });
  fs.chmodSync(disk.path("node_modules/.bin/haft"), 0o755);
  fs.symlinkSync(PACKAGE, disk.path("node_modules/haft-tools"));
  for (const name of ["ai", "zod", "@ai-sdk", "@types"]) {
    fs.symlinkSync(join(PACKAGE, "node_modules", name), disk.path(`node_modules/${name}`));
  }
  return disk;
}

test("the README's blocks are the manual's first, and no block goes untested", () => {
  assert.deepEqual(README, MANUAL.slice(0, 2));
  const others = MANUAL.map(({ language }) => language).filter((language) => language !== "ts");
  assert.deepEqual(others, ["sh", "sh", "toml"]);
});

for (const [index, code] of PROGRAMS.entries()) {
  test(`the manual's program ${index + 1} prints what it says`, async (t) => {
    const script = [["write", { path: "hello.txt", content: "hello\n" }], "Done."];
    const { env, requests, results } = await scriptedModel(t, script);
    const address = "http://127.0.0.1:8080/mcp";
    const main = code.includes(address) ? code.replace(address, (await serve(t)).url) : code;
    const options = {
      cwd: app({ "main.ts": main }).root,
      env: { ...process.env, ...env, HAFT_TOKEN: TOKEN },
    };
    assertPrinted(code, await finished(spawn(process.execPath, ["main.ts"], options)));
    if (code.includes("./model.ts")) {
      assert.equal(requests[0].messages[0].role, "system");
      assert.match(results()[0], /Created hello.txt/);
    }
  });
}

test("the manual's programs and the example are well typed, and mistakes are not", async () => {
  const mistakes = `import { Runtime, tool } from "haft-tools";
    import { z } from "zod";
    const about = { name: "a", description: "A.", input: z.object({ path: z.string() }) };
    // @ts-expect-error: no argument has that name.
    tool({ ...about, effects: { read: "file" }, run: () => "" });
    // @ts-expect-error: the argument is a string.
    tool({ ...about, run: ({ path }) => path.toFixed() });
    tool<{ n: number }>({ ...about, input: { type: "object" }, run: ({ n }) => n.toFixed() });
    // @ts-expect-error: that is no decision.
    await using runtime = await Runtime.open({ policy: () => "yes" });
    const outcome = await runtime.call("ls");
    if (!outcome.ok) outcome.error.kind satisfies string;`;
  const compilerOptions = {
    module: "nodenext",
    types: ["node"],
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
  };
  const disk = app({
    ...Object.fromEntries(PROGRAMS.map((code, index) => [`program-${index + 1}.ts`, code])),
    "example.ts": fs.readFileSync(join(PACKAGE, "examples/fix-test.ts")),
    "mistakes.ts": mistakes,
    "tsconfig.json": JSON.stringify({ compilerOptions }),
  });
  const { code, stdout } = await finished(
    spawn(join(PACKAGE, "node_modules/.bin/tsc"), [], { cwd: disk.root }),
  );
  assert.equal(code, 0, stdout);
});

test("the manual's config puts the workspace in a guest", async (t) => {
  const work = project({ a: "in the guest" });
  // A guest on this machine stands in for the container.
  const [config] = inLanguage(MANUAL, "toml");
  const local = config
    .replace("docker exec -i box haft", process.env.HAFT_BINARY)
    .replace('"/work"', `"${work.root}"`);
  assert.doesNotMatch(local, /docker/);
  const { runtime } = await open(t, { config: project({ "haft.toml": local }).path("haft.toml") });
  assert.equal(runtime.cwd, work.root);
  assert.equal(`${(await runtime.run(["cat", "a"])).stdout}`, "in the guest");
});
