// A connection, with the options and callbacks that go with each request on it.

import { AsyncLocalStorage } from "node:async_hooks";

import { cancelled } from "./errors.js";
import type { Keys } from "./keys.js";
import type { Callbacks, Connection, Response } from "./wire/connection.js";
import { type Fields, toError, toSeconds } from "./wire/messages.js";

/** What any one operation takes. */
export interface RequestOptions {
  /** Cancels it. Unless it finishes first, it then rejects with the kind `cancelled`. */
  signal?: AbortSignal;
  /** Its id in events and the history, such as the one that a model gave. */
  id?: string;
  /** In milliseconds, in place of the tool's own limit. */
  timeout?: number;
  /** The ticket with which it was prepared. */
  ticket?: string;
  /** Whether the user has said yes to what preparing that ticket showed. */
  approved?: boolean;
}

export const REQUEST_OPTIONS: Keys<RequestOptions> = [
  "signal",
  "id",
  "timeout",
  "ticket",
  "approved",
];

/** A tool of the user's, from its start until its function returns. */
interface RunningTool {
  connection: Connection;
  /** The value of the option `within`. */
  cx: string;
  hasReturned: boolean;
  /** The tool that this one was called from, if any. It may be another runtime's. */
  outer: RunningTool | undefined;
}

const runningTool = new AsyncLocalStorage<RunningTool | undefined>();

export class Channel {
  readonly connection: Connection;
  /** The protocol's `options`. */
  readonly options: Fields;
  /** Makes the callbacks that every request has. They may send requests of their own. */
  readonly #callbacks: (channel: Channel) => Callbacks;

  constructor(connection: Connection, options: Fields, callbacks: (channel: Channel) => Callbacks) {
    this.connection = connection;
    this.options = options;
    this.#callbacks = callbacks;
  }

  with(options: Fields): Channel {
    return new Channel(this.connection, { ...this.options, ...options }, this.#callbacks);
  }

  /** Sends a request, and throws if it fails. */
  async request(
    method: string,
    params: Fields,
    options: RequestOptions & { renew?: boolean } = {},
    callbacks: Callbacks = {},
  ): Promise<Fields> {
    const response = await this.send(method, params, options, callbacks);
    if (!response.error) return response.result;
    throw toError(response.error, causeOf(options.signal));
  }

  /** Sends a request, and throws only if there is no response. */
  async send(
    method: string,
    params: Fields,
    { signal, id, timeout, ticket, approved, renew }: RequestOptions & { renew?: boolean },
    callbacks: Callbacks,
  ): Promise<Response> {
    const within = this.options.within ?? this.#enclosingTool();
    const own = { id, timeout: toSeconds(timeout), ticket, approved, renew };
    const options = within ? { within } : { ...this.options, ...own };
    const all = { ...this.#callbacks(this), ...callbacks };
    try {
      return await this.connection.request(method, { ...params, options }, all, signal);
    } catch (error) {
      throw signal?.aborted ? cancelled(signal) : error;
    }
  }

  /**
   * Runs a tool's function, so that whatever it asks of this connection is a part of its call.
   * As a call of its own, that could wait for ever for a file that the tool has locked.
   */
  async enter<T>(cx: string, run: () => Promise<T>): Promise<T> {
    const tool = {
      connection: this.connection,
      cx,
      hasReturned: false,
      outer: runningTool.getStore(),
    };
    try {
      return await runningTool.run(tool, run);
    } finally {
      tool.hasReturned = true;
    }
  }

  #enclosingTool(): string | undefined {
    for (let tool = runningTool.getStore(); tool; tool = tool.outer) {
      if (tool.connection === this.connection && !tool.hasReturned) return tool.cx;
    }
    return undefined;
  }
}

/** Runs what is the host's own, such as a policy, as no part of the tool that led to it. */
export function outsideTools<T>(run: () => T): T {
  return runningTool.getStore() ? runningTool.run(undefined, run) : run();
}

/** Gives an error the reason for which `signal` aborted, if it did. */
export function causeOf(signal: AbortSignal | undefined): ErrorOptions {
  return signal?.aborted ? { cause: signal.reason } : {};
}
