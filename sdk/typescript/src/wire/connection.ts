// Joins responses to their requests, and has haft's callbacks answered.

import { randomUUID } from "node:crypto";

import { cancelled, HaftError } from "../errors.js";
import { type Failure, type Fields, type Message, toFailure } from "./messages.js";
import type { Receiver, Transport } from "./transport.js";

/** Answers a callback. `signal` aborts if haft stops waiting. */
export type Callback = (params: Fields, signal: AbortSignal) => unknown;

/** Callbacks by their methods. */
export type Callbacks = Record<string, Callback | undefined>;

export type Response = { result: Fields; error?: undefined } | { error: Failure };

/** How long requests get to end when the connection is closed. */
const CANCEL_TIMEOUT_MS = 5000;

interface OpenRequest {
  callbacks: Callbacks;
  response: Promise<Response>;
  resolve(response: Response): void;
  reject(error: HaftError): void;
}

interface OpenCallback {
  /** The request that led to it. A store's belongs to none. */
  request: string | undefined;
  controller: AbortController;
}

export class Connection implements Receiver {
  readonly #transport: Transport;
  /** For callbacks that belong to no request. */
  readonly #shared: Callbacks;
  readonly #requests = new Map<string, OpenRequest>();
  readonly #answering = new Map<string, OpenCallback>();
  /** Why no more requests are sent. Once set, it stays. */
  #ended: HaftError | undefined;
  #closing: Promise<void> | undefined;

  constructor(transport: Transport, shared: Callbacks = {}) {
    this.#transport = transport;
    this.#shared = shared;
    transport.listen(this);
  }

  /** Sends a request once, whatever happens. If `signal` aborts, haft still responds. */
  async request(
    method: string,
    params: Fields,
    callbacks: Callbacks,
    signal?: AbortSignal,
  ): Promise<Response> {
    if (this.#ended) throw new HaftError(this.#ended.kind, this.#ended.message);
    if (signal?.aborted) throw cancelled(signal);
    const id = randomUUID();
    this.#transport.send({ id, method, params });

    const { promise: response, resolve, reject } = withResolvers<Response>();
    const cancel = () => this.#cancel(id);
    this.#requests.set(id, { callbacks, response, resolve, reject });
    this.#transport.setBusy(true);
    signal?.addEventListener("abort", cancel);
    try {
      return await response;
    } finally {
      signal?.removeEventListener("abort", cancel);
      this.#requests.delete(id);
      this.#transport.setBusy(this.#requests.size > 0);
      for (const callback of this.#answering.values()) {
        if (callback.request === id) callback.controller.abort();
      }
    }
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  receive({ id, method, params = {}, result, error }: Message): void {
    if (method === "haft/cancel") {
      this.#answering.get(params.id)?.controller.abort();
    } else if (method) {
      void this.#answer(id, method, params);
    } else if (id) {
      this.#requests.get(id)?.resolve(error ? { error } : { result: result as Fields });
    }
  }

  fail(id: string, error: HaftError): void {
    this.#requests.get(id)?.reject(error);
  }

  end(error: HaftError): void {
    this.#ended ??= error;
    for (const request of this.#requests.values()) request.reject(this.#ended);
    for (const callback of this.#answering.values()) callback.controller.abort();
  }

  async #close(): Promise<void> {
    const closed = new HaftError("cancelled", "The runtime is closed.");
    this.#ended ??= closed;
    // The connection stays open while they end, since a change to a store needs its callbacks.
    for (const id of this.#requests.keys()) this.#cancel(id);
    const timer = setTimeout(() => this.end(closed), CANCEL_TIMEOUT_MS);
    await Promise.allSettled([...this.#requests.values()].map((request) => request.response));
    clearTimeout(timer);
    await this.#transport.close();
  }

  #cancel(id: string): void {
    this.#transport.send({ method: "haft/cancel", params: { id } });
  }

  /** Never rejects: whatever goes wrong is the answer. */
  async #answer(id: string | undefined, method: string, params: Fields): Promise<void> {
    const callback = this.#requests.get(params.request)?.callbacks[method] ?? this.#shared[method];
    const controller = new AbortController();
    const reply = (message: Message) => {
      if (id && !controller.signal.aborted) this.#transport.send({ id, ...message });
    };
    if (id) this.#answering.set(id, { request: params.request, controller });
    try {
      if (!callback) throw new Error(`Nothing here answers ${method}.`);
      reply({ result: await callback(params, controller.signal) });
    } catch (thrown) {
      reply({ error: toFailure(thrown) });
    } finally {
      if (id) this.#answering.delete(id);
    }
  }
}

/** `Promise.withResolvers`, which Node 20 lacks. */
function withResolvers<T>() {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}
