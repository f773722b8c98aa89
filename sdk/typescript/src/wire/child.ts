// haft as a child process, with one message to a line on its standard input and output.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import type { Socket } from "node:net";

import { HaftError } from "../errors.js";
import { encode, type Message } from "./messages.js";
import { onLines, parse, type Receiver, type Transport } from "./transport.js";

const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

/** How much of the end of its standard error is kept, to say why it exited. */
const STDERR_CHARS = 4000;

/** How long its pipes get to close once it has exited. Something that it started may hold them. */
const DRAIN_TIMEOUT_MS = 1000;

/** How long it gets to exit. It gives a change to files that has begun 30 seconds. */
const EXIT_TIMEOUT_MS = 35_000;

export class Child implements Transport {
  readonly #process: ChildProcessWithoutNullStreams;
  /** Resolves, with the reason, once the process has gone and all its output has been read. */
  readonly #ended: Promise<HaftError>;
  #stderr = "";
  #showsStderr = false;

  constructor(binary: string, args: string[]) {
    // In a process group of its own it misses the terminal's Ctrl-C, so a host that catches that
    // can still cancel and undo. It ends when its input closes, however the host went.
    this.#process = spawn(binary, args, { detached: true });
    // A write fails only if haft has gone, and its exit says more about why.
    this.#process.stdin.on("error", () => {});
    this.#process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_CHARS);
      if (this.#showsStderr) process.stderr.write(text);
    });
    this.#process.on("exit", () => {
      setTimeout(() => this.#pipes().forEach((pipe) => pipe.destroy()), DRAIN_TIMEOUT_MS).unref();
    });
    this.#ended = new Promise((resolve) => {
      this.#process.on("error", (cause) => {
        resolve(new HaftError("failed", `haft did not start: ${cause.message}`, { cause }));
      });
      this.#process.on("close", (code, signal) => resolve(this.#exitError(code, signal)));
    });
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  /** Passes on its warnings and logs. Until then, they may be the text of an error instead. */
  showStderr(): void {
    this.#showsStderr = true;
    if (this.#stderr) process.stderr.write(this.#stderr);
  }

  listen(receiver: Receiver): void {
    onLines(this.#process.stdout, (line) => {
      const message = parse(line);
      if (message) receiver.receive(message);
    });
    void this.#ended.then((error) => receiver.end(error));
  }

  send(message: Message): void {
    const line = Buffer.from(encode(message) + "\n");
    if (line.length > MAX_MESSAGE_BYTES) {
      throw new HaftError("limit", "A message to haft can have at most 64 MiB.");
    }
    this.#process.stdin.write(line);
  }

  setBusy(isBusy: boolean): void {
    for (const handle of [this.#process, ...this.#pipes()]) {
      if (isBusy) handle.ref();
      else handle.unref();
    }
  }

  async close(): Promise<void> {
    const timer = setTimeout(() => this.#process.kill("SIGKILL"), EXIT_TIMEOUT_MS);
    this.#process.stdin.end();
    await this.#ended;
    clearTimeout(timer);
  }

  #pipes(): Socket[] {
    const { stdin, stdout, stderr } = this.#process;
    return [stdin, stdout, stderr] as Socket[];
  }

  #exitError(code: number | null, signal: NodeJS.Signals | null): HaftError {
    const how = signal ? `was killed by ${signal}` : `exited with code ${code}`;
    return new HaftError("failed", `haft ${how}.\n${this.#stderr}`.trimEnd());
  }
}
