// Starting haft or connecting to it, and ending that.

import { randomUUID } from "node:crypto";

import { findBinary } from "./binary.js";
import { Channel } from "./channel.js";
import { callbacksFor, wanted } from "./hooks.js";
import { brief, refuseUnknown } from "./keys.js";
import {
  CONNECT_OPTIONS,
  type ConnectOptions,
  flags,
  OPEN_OPTIONS,
  type OpenOptions,
} from "./options.js";
import { Scope } from "./scope.js";
import { fromMount, storeCallback } from "./store.js";
import { checkTool } from "./tool.js";
import { Child } from "./wire/child.js";
import { Connection } from "./wire/connection.js";
import { type Fields, toError } from "./wire/messages.js";

const PROTOCOL_VERSION = 1;

export interface Sandbox {
  confines: boolean;
  /** Why it does not. */
  reason: string | null;
}

let hasWarnedOfSandbox = false;

/** A workspace, its tools and its rules. While it is idle, it does not keep Node alive. */
export class Runtime extends Scope implements AsyncDisposable {
  /** haft's version. */
  readonly version: string;
  /** The working directory, from which relative paths start. */
  readonly cwd: string;
  /** `null` if the working directory is in a store, where no command runs. */
  readonly sandbox: Sandbox | null;
  /** The id of haft's process, unless it is a server. */
  readonly pid: number | undefined;
  readonly #connection: Connection;

  private constructor(channel: Channel, opened: Fields, pid?: number) {
    super(channel);
    this.#connection = channel.connection;
    this.version = opened.haft;
    this.cwd = opened.cwd;
    this.sandbox = opened.sandbox;
    this.pid = pid;
  }

  /** Starts haft as a child, which ends with all its commands when this process does. */
  static async open(options: OpenOptions = {}): Promise<Runtime> {
    refuseUnknown(options, OPEN_OPTIONS);
    const tools = toList("tools", options.tools)
      .filter((tool) => typeof tool !== "string")
      .map(checkTool);
    const mounts = toList("mounts", options.mounts);
    const params = {
      tools: tools.map((tool) => tool.definition),
      mounts: mounts.map(fromMount),
      secrets: options.secrets,
    };
    const child = new Child(findBinary(), ["serve", "--embedded", ...flags(options)]);
    const connection = new Connection(child, { "haft/store": storeCallback(mounts) });
    const opened = await greet(connection, params);
    child.showStderr();
    const channel = new Channel(connection, requestOptions(options), callbacksFor(options, tools));
    return new Runtime(channel, opened, child.pid);
  }

  /** Uses `haft serve --http`, whose operator has chosen the workspace and the rules. */
  static async connect(url: string | URL, options: ConnectOptions = {}): Promise<Runtime> {
    refuseUnknown(options, CONNECT_OPTIONS);
    // Only those who connect pay for loading TLS.
    const { Http } = await import("./wire/http.js");
    const tools = toList("tools", options.tools).map(checkTool);
    const connection = new Connection(new Http(url, options.token));
    const opened = await greet(connection, {});
    const definitions = tools.length > 0 ? tools.map((tool) => tool.definition) : undefined;
    const each = { ...requestOptions(options), tools: definitions };
    return new Runtime(new Channel(connection, each, callbacksFor(options, tools)), opened);
  }

  /** Cancels the calls in flight. If haft is a child, this resolves once it has exited. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** Copies an option that is a list. */
function toList<T>(option: string, given: readonly T[] = []): T[] {
  if (Array.isArray(given)) return [...given];
  throw new TypeError(`The option ${option} must be an array, not ${brief(given)}.`);
}

function requestOptions(options: OpenOptions): Fields {
  return { conversation: options.conversation ?? randomUUID(), callbacks: wanted(options) };
}

/** Sends `haft/open`. If that fails, nothing is left running. */
async function greet(connection: Connection, params: Fields): Promise<Fields> {
  try {
    const response = await connection.request(
      "haft/open",
      { version: PROTOCOL_VERSION, ...params },
      {},
    );
    if (response.error) throw toError(response.error);
    warnIfUnconfined(response.result.sandbox);
    return response.result;
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function warnIfUnconfined(sandbox: Sandbox | null): void {
  if (!sandbox || sandbox.confines || hasWarnedOfSandbox) return;
  hasWarnedOfSandbox = true;
  process.emitWarning("haft's sandbox does not confine commands here.", {
    type: "HaftWarning",
    code: "HAFT_NO_SANDBOX",
    detail: `${sandbox.reason}\nTo confine them, use a container as the guest: see docs/guest.md.`,
  });
}
