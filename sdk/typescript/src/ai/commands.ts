// The commands of a sandbox session.

import type {
  Experimental_SandboxProcess as SandboxProcess,
  Experimental_SandboxSession as SandboxSession,
} from "ai";

import type { Process } from "../commands.js";
import { CommandError, HaftError } from "../errors.js";
import type { Scope } from "../scope.js";

type RunOptions = Parameters<SandboxSession["run"]>[0];
type RunResult = Awaited<ReturnType<SandboxSession["run"]>>;
type SpawnOptions = Parameters<SandboxSession["spawn"]>[0];

/** The SDK's commands have no time limit but their signal, so they get the longest there is. */
const TIMEOUT_MS = 24 * 60 * 60 * 1000;

/** As a shell reports SIGKILL. */
const KILLED = 137;

export async function run(scope: Scope, options: RunOptions): Promise<RunResult> {
  const { maxOutputLength: limit } = options;
  if (limit !== undefined && !(Number.isSafeInteger(limit) && limit > 0)) {
    throw new RangeError("maxOutputLength must be a positive whole number.");
  }
  const child = start(scope, options);
  const [stdout, stderr, { exitCode }] = await Promise.all([
    collect(child.stdout, limit),
    collect(child.stderr, limit),
    child.wait(),
  ]).catch((error: unknown) => rethrow(error, options.abortSignal));
  const lengths =
    limit === undefined ? {} : { stdoutLength: stdout.length, stderrLength: stderr.length };
  return { exitCode, stdout: stdout.text, stderr: stderr.text, ...lengths };
}

export async function spawn(
  scope: Scope,
  options: SpawnOptions,
): Promise<SandboxProcess & { stdin?: WritableStream<Uint8Array> }> {
  options.abortSignal?.throwIfAborted();
  const stdin = options.stdin ? new TransformStream<Uint8Array, Uint8Array>() : undefined;
  const child = start(scope, options, stdin?.readable);
  let isKilled = false;
  // To the SDK, a command that was killed has ended like any other.
  const throwUnlessKilled = (error: unknown) => {
    if (isKilled && error instanceof HaftError && error.kind === "cancelled") return;
    rethrow(error, options.abortSignal);
  };
  return {
    ...(stdin && { stdin: stdin.writable }),
    stdout: catching(child.stdout, throwUnlessKilled),
    stderr: catching(child.stderr, throwUnlessKilled),
    async wait() {
      try {
        return { exitCode: (await child.wait()).exitCode };
      } catch (error) {
        throwUnlessKilled(error);
        return { exitCode: (error instanceof CommandError && error.exitCode) || KILLED };
      }
    },
    kill() {
      isKilled = true;
      return child.kill();
    },
  };
}

function start(scope: Scope, options: RunOptions, input?: ReadableStream<Uint8Array>): Process {
  const { command, workingDirectory: cwd, env, abortSignal: signal } = options;
  return scope.spawn(command, { cwd, env, input, signal, timeout: TIMEOUT_MS });
}

/** The SDK expects an abort to reject with the signal's own reason. */
function rethrow(error: unknown, signal: AbortSignal | undefined): never {
  signal?.throwIfAborted();
  throw error;
}

/** The same bytes. If `stream` fails, this fails with what `onError` throws, or else just ends. */
function catching(
  stream: ReadableStream<Uint8Array>,
  onError: (error: unknown) => void,
): ReadableStream<Uint8Array> {
  const reader = stream.getReader();
  const source = {
    async pull(controller: ReadableStreamDefaultController<Uint8Array>) {
      const read = await reader.read().catch(onError);
      if (read?.value) controller.enqueue(read.value);
      else controller.close();
    },
    // Whoever cancels has no more use for an error.
    cancel: () => reader.cancel().catch(() => {}),
  };
  // With no queue, a failure has no bytes to drop.
  return new ReadableStream(source, { highWaterMark: 0 });
}

/** Reads a stream to its end, and keeps its first `limit` UTF-16 code units. */
async function collect(
  stream: ReadableStream<Uint8Array>,
  limit = Infinity,
): Promise<{ text: string; length: number }> {
  let text = "";
  let length = 0;
  for await (const part of stream.pipeThrough(
    new TextDecoderStream("utf-8", { ignoreBOM: true }),
  )) {
    text += part.slice(0, limit - text.length);
    length += part.length;
  }
  return { text, length };
}
