#!/usr/bin/env node
// The `haft` command: the executable itself, with the same streams, signals and exit code.

import { spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";

import { findBinary } from "./binary.js";
import { messageOf } from "./errors.js";

type Execve = (file: string, argv: string[], env: NodeJS.ProcessEnv) => never;

/** What a shell exits with when it finds no such command. */
const NOT_FOUND = 127;

const SIGNALS = ["SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT"] as const;

function run(binary: string, args: string[]): void {
  // These come first, so that no signal can end this process and leave haft running.
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      // A terminal has sent it to haft too, which would take a second one to mean "at once".
      const isFromKeyboard =
        (signal === "SIGINT" || signal === "SIGQUIT") && (isatty(0) || isatty(2));
      if (!isFromKeyboard) child.kill(signal);
    });
  }
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    if (!signal) process.exit(code);
    // That is the exit code if the signal is one that Node ignores.
    process.exitCode = 128 + os.constants.signals[signal];
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}

function fail(error: unknown): never {
  console.error(`haft: ${messageOf(error)}`);
  process.exit(NOT_FOUND);
}

try {
  const binary = findBinary();
  const args = process.argv.slice(2);
  if (fs.realpathSync(binary) === fileURLToPath(import.meta.url)) {
    throw new Error("HAFT_BINARY names this command. Set it to the executable that cargo builds.");
  }
  // If `execve` fails, Node aborts with no word of why.
  fs.accessSync(binary, fs.constants.X_OK);
  // From Node 22.15 this process can become haft, and then even SIGKILL reaches it.
  (process as { execve?: Execve }).execve?.(binary, [binary, ...args], process.env);
  run(binary, args);
} catch (error) {
  fail(error);
}
