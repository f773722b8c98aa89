// What a runtime, a turn and a running tool can all do: call tools, use files and run commands.

import { isUtf8 } from "node:buffer";

import { type Channel, REQUEST_OPTIONS, type RequestOptions } from "./channel.js";
import { type Command, type Process, type Ran, run, type RunOptions, spawn } from "./commands.js";
import { cancelled, HaftError, unlessMissing } from "./errors.js";
import { type Entry, read, type ReadOptions, readStream, type Stat, toStat } from "./files.js";
import { head, PIECE_BYTES, type Source, withRest } from "./input.js";
import { type Keys, refuseUnknown } from "./keys.js";
import { orThrow, type Outcome, toOutcome } from "./outcome.js";
import type { Fields } from "./wire/messages.js";

export interface StatOptions extends RequestOptions {
  /** Whether a link stands for its target, as it does by default. */
  follow?: boolean;
}

export interface RemoveOptions extends RequestOptions {
  /** Needed for a folder that is not empty. */
  recursive?: boolean;
}

export interface CopyOptions extends RequestOptions {
  /** Replace a file that is there, or merge into a folder. */
  overwrite?: boolean;
}

const STAT_OPTIONS: Keys<StatOptions> = ["follow", ...REQUEST_OPTIONS];
const REMOVE_OPTIONS: Keys<RemoveOptions> = ["recursive", ...REQUEST_OPTIONS];
const COPY_OPTIONS: Keys<CopyOptions> = ["overwrite", ...REQUEST_OPTIONS];

/** Each method is a call: the rules decide it, and what it changes can be undone. */
export class Workspace {
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    this.#channel = channel;
  }

  /** Calls a tool as a model would. A call that fails has an outcome too, and does not reject. */
  async call(tool: string, args: unknown = {}, options: RequestOptions = {}): Promise<Outcome> {
    refuseUnknown(options, REQUEST_OPTIONS);
    return this.#call({ tool, arguments: args }, options);
  }

  /** Runs a command in the sandbox. Any exit code is a result, and does not reject. */
  run(command: Command, options: RunOptions = {}): Promise<Ran> {
    return run(this.#channel, command, options);
  }

  /** Like `run`, with output that comes as it is written, and has no limit. */
  spawn(command: Command, options: RunOptions = {}): Process {
    return spawn(this.#channel, command, options);
  }

  async readBytes(path: string, options: ReadOptions = {}): Promise<Buffer> {
    const pieces: Buffer[] = [];
    await read(this.#channel, path, options, (piece) => pieces.push(piece));
    return Buffer.concat(pieces);
  }

  /** Reads UTF-8. Anything else rejects, since writing it back would damage the file. */
  async readText(path: string, options: ReadOptions = {}): Promise<string> {
    const bytes = await this.readBytes(path, options);
    if (!isUtf8(bytes)) throw new HaftError("failed", `${path} is not UTF-8. Read it as bytes.`);
    return bytes.toString();
  }

  /** Reads a file of any size in little memory. Read the stream to its end, or cancel it. */
  readStream(path: string, options: ReadOptions = {}): Promise<ReadableStream<Uint8Array>> {
    return readStream(this.#channel, path, options);
  }

  /** Replaces a file, or makes it with any missing parents. */
  writeBytes(path: string, bytes: Uint8Array, options: RequestOptions = {}): Promise<void> {
    return this.#write(path, bytes, options);
  }

  writeText(path: string, text: string, options: RequestOptions = {}): Promise<void> {
    return this.#write(path, text, options);
  }

  /** Writes a file of any size in little memory. It is replaced only once all of it has come. */
  writeStream(
    path: string,
    stream: AsyncIterable<string | Uint8Array>,
    options: RequestOptions = {},
  ): Promise<void> {
    return this.#write(path, stream, options);
  }

  async stat(path: string, options: StatOptions = {}): Promise<Stat> {
    refuseUnknown(options, STAT_OPTIONS);
    return toStat(
      await this.#channel.request("haft/stat", { path, follow: options.follow }, options),
    );
  }

  /** A path that the rules hide rejects, since nothing is known of it. */
  async exists(path: string, options: StatOptions = {}): Promise<boolean> {
    return (await unlessMissing(this.stat(path, options))) !== null;
  }

  async list(path = ".", options: RequestOptions = {}): Promise<Entry[]> {
    refuseUnknown(options, REQUEST_OPTIONS);
    return (await this.#channel.request("haft/list", { path }, options)).entries;
  }

  /** Makes a folder with any missing parents, unless it is there. */
  async mkdir(path: string, options: RequestOptions = {}): Promise<void> {
    refuseUnknown(options, REQUEST_OPTIONS);
    await this.#channel.request("haft/mkdir", { path }, options);
  }

  /** The absolute path, free of links as far as it exists. */
  async realpath(path: string, options: RequestOptions = {}): Promise<string> {
    refuseUnknown(options, REQUEST_OPTIONS);
    return (await this.#channel.request("haft/realpath", { path }, options)).path;
  }

  /** Deletes a file, a folder, or a link and never its target. */
  async remove(path: string, options: RemoveOptions = {}): Promise<void> {
    refuseUnknown(options, REMOVE_OPTIONS);
    return this.#fileTool("delete", { path, recursive: options.recursive }, options);
  }

  async move(source: string, destination: string, options: CopyOptions = {}): Promise<void> {
    refuseUnknown(options, COPY_OPTIONS);
    return this.#fileTool("move", { source, destination, overwrite: options.overwrite }, options);
  }

  async copy(source: string, destination: string, options: CopyOptions = {}): Promise<void> {
    refuseUnknown(options, COPY_OPTIONS);
    return this.#fileTool("copy", { source, destination, overwrite: options.overwrite }, options);
  }

  async #write(path: string, source: Source, options: RequestOptions): Promise<void> {
    refuseUnknown(options, REQUEST_OPTIONS);
    const { first, more } = head(source, PIECE_BYTES);
    await withRest(source, PIECE_BYTES, (callbacks) =>
      this.#channel.request("haft/write", { path, data: first, more }, options, callbacks),
    );
  }

  async #fileTool(tool: string, args: Fields, options: RequestOptions): Promise<void> {
    orThrow(await this.#call({ tool, arguments: args, unlisted: true }, options));
  }

  async #call(params: Fields, options: RequestOptions): Promise<Outcome> {
    const outcome = toOutcome(await this.#channel.request("haft/call", params, options));
    if (options.signal?.aborted && outcome.error?.kind === "cancelled")
      throw cancelled(options.signal);
    return outcome;
  }
}
