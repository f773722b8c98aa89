import assert from "node:assert/strict";
import { test } from "node:test";

import { Output, tool } from "haft-tools";

import { open, project } from "./project.js";

const ABOUT = { name: "mine", description: "For a test.", run: () => "" };

test("every method refuses an option that it does not know, and does nothing", async (t) => {
  const { runtime } = await open(t, { files: { a: "a" } });
  const methods = [
    [["call", "explain", "prepare"], "ls", {}],
    [["run", "spawn", "explainRun", "prepareRun"], "rm a"],
    [["readText", "readBytes", "readStream", "stat", "exists", "realpath", "remove"], "a"],
    [["writeText", "writeBytes", "writeStream", "move", "copy"], "a", "b"],
    [["list", "mkdir"], "."],
    [["batch"], []],
    [["history", "diff", "undo", "scope"]],
  ];
  for (const scope of [runtime, runtime.turn()]) {
    for (const [names, ...args] of methods) {
      for (const name of names) {
        const attempt = async (options) => scope[name](...args, options);
        await assert.rejects(attempt({ workdir: "src" }), /no option workdir\. There are: /, name);
        await assert.rejects(attempt(["src"]), /options as an object/, name);
      }
    }
  }
  await assert.rejects(runtime.run("ls", { timeoutMs: 1 }), /cwd.*allowWrite.*timeout/);
  await assert.rejects(runtime.run("ls", new AbortController().signal), /as an object/);
  await assert.rejects(runtime.batch([{ tool: "ls", args: {} }]), /args.*arguments/);
  assert.deepEqual(await runtime.history(), []);
});

test("a mount refuses an unknown key, and names the keys as this package spells them", async (t) => {
  const folder = project().root;
  for (const mount of [{ folder }, { path: "/notes", store: {} }]) {
    for (const key of ["read_only", "readonly"]) {
      const message = new RegExp(`no mount option ${key}\\..*readOnly`);
      await assert.rejects(open(t, { mounts: [{ ...mount, [key]: true }] }), { message });
    }
  }
  await assert.rejects(open(t, { mounts: [{ folder, path: "/docs" }] }), /option path/);
});

test("a tool refuses unknown keys in its definition, effects, questions and output", async (t) => {
  assert.throws(() => tool({ ...ABOUT, read_only: true }), /read_only.*readOnly/);
  assert.throws(() => tool({ ...ABOUT, schema: {} }), /schema.*input/);
  assert.throws(() => tool({ ...ABOUT, effects: { read_tree: "path" } }), /read_tree.*readTree/);
  assert.throws(() => new Output({ images: [] }), /images.*content/);

  let run;
  const { runtime } = await open(t, { tools: [tool({ ...ABOUT, run: (_, cx) => run(cx) })] });
  run = (cx) => cx.request({ writes: "a" });
  assert.match((await runtime.call("mine")).text, /no effect writes/);
  run = (cx) => cx.ask({ name: "a", message: "A?", schema: {} });
  assert.match((await runtime.call("mine")).text, /no question field schema/);
  run = () => new Output({ content: [{ type: "image", mime_type: "image/png" }] });
  assert.match((await runtime.call("mine")).text, /mime_type.*mimeType/);
});

test("an option of the wrong shape says what it should be", async (t) => {
  await assert.rejects(open(t, { tools: "base" }), /tools must be an array, not 'base'/);
  await assert.rejects(open(t, { tools: [ABOUT] }), /with tool\(\)/);
  await assert.rejects(open(t, { mounts: { folder: "." } }), /mounts must be an array/);
  await assert.rejects(open(t, { mounts: ["."] }), /mount options as an object/);
});
