// Running commands, with their output collected or streamed.

import { causeOf, type Channel, REQUEST_OPTIONS, type RequestOptions } from "./channel.js";
import { CommandError } from "./errors.js";
import { head, type Source, withRest } from "./input.js";
import { type Keys, refuseUnknown } from "./keys.js";
import { Outlet } from "./outlet.js";
import { withEither } from "./signals.js";
import type { Callbacks } from "./wire/connection.js";
import { type Fields, fromBase64, toError, toSeconds } from "./wire/messages.js";

/**
 * Input of up to this size goes in the request, so that an approval covers all of it. In base64 it
 * still fits in a message over HTTP.
 */
const WHOLE_INPUT_BYTES = 16 * 1024 * 1024;

/** A program and its arguments, which no shell interprets, or a line for the shell. */
export type Command = readonly string[] | string;

export interface RunOptions extends RequestOptions {
  cwd?: string;
  /** Variables beyond those that the sandbox passes on. */
  env?: Record<string, string>;
  /** Its standard input. A stream is read while the command runs. */
  input?: Source;
  /** In milliseconds: two minutes by default, and a day at most. */
  timeout?: number;
  /** These three ask for a wider sandbox. */
  allowRead?: readonly string[];
  allowWrite?: readonly string[];
  allowHosts?: readonly string[];
}

export const RUN_OPTIONS: Keys<RunOptions> = [
  "cwd",
  "env",
  "input",
  "allowRead",
  "allowWrite",
  "allowHosts",
  ...REQUEST_OPTIONS,
];

export interface Exit {
  /** The call's id, which `diff` and `undo` take. */
  id: string;
  /** 127 if there is no such program, and 128 plus the number of a signal that killed it. */
  exitCode: number;
  /** The number of what it left running, for the `job` tool. */
  job: number | null;
  /** Whether a secret in its output was replaced by a mask, such as `[secret:API_KEY]`. */
  masked: boolean;
  /** Sentences for a model, such as what the sandbox refused. */
  notes: string[];
}

export interface Ran extends Exit {
  stdout: Buffer;
  stderr: Buffer;
}

/**
 * A command that is running. As with a pipe, it waits if either stream is left far behind. If
 * `wait` rejects, each stream fails with the same error, after the bytes that did come.
 */
export interface Process {
  readonly stdout: ReadableStream<Uint8Array>;
  readonly stderr: ReadableStream<Uint8Array>;
  /** Rejects as `run` would. */
  wait(): Promise<Exit>;
  /** Cancels it, and resolves once it has ended. */
  kill(): Promise<void>;
}

/** Where one of a command's streams goes. */
interface Sink {
  write(piece: Buffer): unknown;
  /** What was kept for the result. */
  kept(): Buffer;
}

export function runParams(command: Command, options: RunOptions): Fields {
  const input = options.input === undefined ? undefined : head(options.input, WHOLE_INPUT_BYTES);
  return {
    ...(typeof command === "string" ? { command } : { argv: command }),
    cwd: options.cwd,
    env: options.env,
    stdin: input?.first,
    more: input?.more,
    timeout: toSeconds(options.timeout),
    allow_read: options.allowRead,
    allow_write: options.allowWrite,
    allow_hosts: options.allowHosts,
  };
}

export async function run(channel: Channel, command: Command, options: RunOptions): Promise<Ran> {
  refuseUnknown(options, RUN_OPTIONS);
  const sinks = { stdout: collecting(), stderr: collecting(), stream: false };
  const exit = await execute(channel, command, options, sinks);
  return { ...exit, stdout: sinks.stdout.kept(), stderr: sinks.stderr.kept() };
}

export function spawn(channel: Channel, command: Command, options: RunOptions): Process {
  refuseUnknown(options, RUN_OPTIONS);
  const stdout = new Outlet();
  const stderr = new Outlet();
  const sinks = { stdout: streaming(stdout), stderr: streaming(stderr), stream: true };
  const controller = new AbortController();
  const exit = withEither(options.signal, controller, (signal) =>
    execute(channel, command, { ...options, signal }, sinks),
  );
  const ended = exit.then(
    () => {
      stdout.close();
      stderr.close();
    },
    // If the streams just ended, their readers would take a part of the output for all of it.
    (error: unknown) => {
      stdout.fail(error);
      stderr.fail(error);
    },
  );
  return {
    stdout: stdout.stream,
    stderr: stderr.stream,
    wait: () => exit,
    kill() {
      controller.abort();
      return ended;
    },
  };
}

async function execute(
  channel: Channel,
  command: Command,
  options: RunOptions,
  { stdout, stderr, stream }: { stdout: Sink; stderr: Sink; stream: boolean },
): Promise<Exit> {
  const output = async (piece: Fields) => {
    await (piece.stream === "stderr" ? stderr : stdout).write(fromBase64(piece.data));
    return {};
  };
  const takeRest = (rest: Fields) => {
    stdout.write(fromBase64(rest.stdout));
    stderr.write(fromBase64(rest.stderr));
  };
  const request = async (input: Callbacks): Promise<Exit> => {
    const params = { ...runParams(command, options), stream };
    const callbacks = { ...input, "haft/output": output };
    // The time limit is the command's own, and so is among the parameters.
    const response = await channel.send(
      "haft/run",
      params,
      { ...options, timeout: undefined },
      callbacks,
    );
    if (!response.error) {
      const { id, exit_code, job, masked, notes } = response.result;
      takeRest(response.result);
      return { id, exitCode: exit_code, job, masked, notes };
    }
    const error = toError(response.error, causeOf(options.signal));
    const rest = response.error.data?.data;
    if (rest?.stdout === undefined) throw error;
    takeRest(rest);
    throw new CommandError(error, rest.exit_code, stdout.kept(), stderr.kept());
  };
  return withRest(options.input, WHOLE_INPUT_BYTES, request);
}

function collecting(): Sink {
  const pieces: Buffer[] = [];
  return { write: (piece) => pieces.push(piece), kept: () => Buffer.concat(pieces) };
}

function streaming(outlet: Outlet): Sink {
  return { write: (piece) => outlet.write(piece), kept: () => Buffer.alloc(0) };
}
