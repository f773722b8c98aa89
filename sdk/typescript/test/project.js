// Projects to test in, and runtimes and servers on them. Importing this keeps haft away from the
// user's own config file and state.

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Runtime } from "haft-tools";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));
export const TOKEN = "a-token-for-the-tests";

const scratch = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "haft-ts-")));
process.on("exit", () => fs.rmSync(scratch, { recursive: true, force: true }));
process.env.XDG_CONFIG_HOME = join(scratch, "config");
process.env.XDG_STATE_HOME = join(scratch, "state");
process.env.HAFT_BINARY ||= process.env.HAFT || join(PACKAGE, "../../target/debug/haft");

/** A new folder with these files in it. */
export function project(files = {}) {
  const root = fs.mkdtempSync(join(scratch, "project-"));
  const disk = {
    root,
    path: (name) => join(root, name),
    has: (name) => fs.existsSync(join(root, name)),
    read: (name) => fs.readFileSync(join(root, name), "utf8"),
    write(name, content) {
      fs.mkdirSync(dirname(join(root, name)), { recursive: true });
      fs.writeFileSync(join(root, name), content);
    },
  };
  for (const [name, content] of Object.entries(files)) disk.write(name, content);
  return disk;
}

/** A runtime on a new project, until the test ends. */
export async function open(t, { files, ...options } = {}) {
  const disk = project(files);
  const runtime = await Runtime.open({ root: disk.root, ...options });
  t.after(() => runtime.close());
  return { runtime, disk };
}

/** A server on loopback for a new project, until the test ends. Its one caller is `bot`. */
export async function serve(t, { files, flags = [] } = {}) {
  const disk = project(files);
  const config = project({ "haft.toml": `[[serve.token]]\nname = "bot"\ntoken = "${TOKEN}"\n` });
  const args = ["serve", "--http=0", `--root=${disk.root}`, `--config=${config.path("haft.toml")}`];
  const server = spawn(process.env.HAFT_BINARY, [...args, ...flags], {
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(server, "exit");
  t.after(() => server.kill() && exited);
  const url = await new Promise((resolve, reject) => {
    let said = "";
    server.stderr.on("data", (text) => {
      said += text;
      const found = said.match(/http:\/\/127\.0\.0\.1:\d+\/mcp/);
      if (found) resolve(found[0]);
    });
    exited.then(() => reject(new Error(said)), reject);
  });
  return { url, server, disk };
}

/** A runtime that is connected to a new server. */
export async function connect(t, { files, flags, ...options } = {}) {
  const served = await serve(t, { files, flags });
  const runtime = await Runtime.connect(served.url, { token: TOKEN, ...options });
  t.after(() => runtime.close());
  return { runtime, ...served };
}

/** Starts Node on a module that can import the package. `disk.root` is its first argument. */
export function startNode(source, disk, options = {}) {
  const args = ["--input-type=module", "--eval", source, disk.root];
  return spawn(process.execPath, args, { cwd: PACKAGE, ...options });
}

/** Waits for a child, and gives how it ended and what it wrote. */
export async function finished(child) {
  const output = { stdout: "", stderr: "" };
  child.stdout.on("data", (text) => (output.stdout += text));
  child.stderr.on("data", (text) => (output.stderr += text));
  const [code, signal] = await once(child, "close");
  return { code, signal, ...output };
}

/** Waits for something that has no event. It gives up only so that a broken test ends. */
export async function until(condition) {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries === 3000) throw new Error(`This never became true: ${condition}`);
    await setTimeout(20);
  }
}

/** A command that runs until it is killed, and a way to see whether it is running. */
export function sleeper() {
  const seconds = String(1000 + Math.random());
  const isIt = (pid) => {
    try {
      return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8") === `sleep\0${seconds}\0`;
    } catch {
      return false;
    }
  };
  return { command: `sleep ${seconds}`, isRunning: () => fs.readdirSync("/proc").some(isIt) };
}

/** A promise that a callback can resolve, to say that it has got somewhere. */
export function latch() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  return { release, released };
}
