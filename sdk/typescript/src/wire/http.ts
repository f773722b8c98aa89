// haft as a server: each message is a POST, and a request's answer is an event stream.
//
// This uses `node:http`, since `fetch` gives up on a response that is silent for five minutes,
// which a command or a reviewer may well be. It also follows no redirect, so the token goes only
// where it was meant to.

import http from "node:http";
import https from "node:https";

import { type ErrorKind, HaftError } from "../errors.js";
import { encode, type Message } from "./messages.js";
import { onLines, parse, type Receiver, type Transport } from "./transport.js";

/** An idle connection is dropped before the server would, so that no request races with that. */
const IDLE_TIMEOUT_MS = 30_000;

/** How much of a refusal is kept for its error. A proxy's may be a whole page. */
const REFUSAL_CHARS = 2000;

const KINDS: Record<number, ErrorKind> = {
  401: "denied",
  403: "denied",
  413: "limit",
  429: "limit",
};

export class Http implements Transport {
  readonly #url: URL;
  readonly #client: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #headers: Record<string, string> = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  /** The requests whose response has not begun. The server may not know of them yet. */
  readonly #unconfirmed = new Map<string, http.ClientRequest>();
  #receiver: Receiver | undefined;

  constructor(url: string | URL, token: string | undefined) {
    this.#url = new URL(url);
    if (this.#url.pathname === "/") this.#url.pathname = "/mcp";
    this.#client = this.#url.protocol === "https:" ? https : http;
    this.#agent = new this.#client.Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
    if (token !== undefined) this.#headers.authorization = `Bearer ${token}`;
  }

  listen(receiver: Receiver): void {
    this.#receiver = receiver;
  }

  send(message: Message): void {
    // A cancellation could overtake such a request. Closing its connection cannot.
    const unconfirmed =
      message.method === "haft/cancel" && this.#unconfirmed.get(message.params?.id);
    if (unconfirmed) {
      this.#receiver?.fail(
        message.params?.id,
        new HaftError("cancelled", "The call was cancelled."),
      );
      unconfirmed.destroy();
      return;
    }
    const body = encode(message);
    const post = this.#client.request(this.#url, {
      method: "POST",
      agent: this.#agent,
      headers: this.#headers,
    });
    if (message.method && message.id) this.#follow(post, message.id);
    else this.#ignore(post);
    post.end(body);
  }

  /** The agent's idle connections never keep Node alive, and its busy ones always do. */
  setBusy(): void {}

  async close(): Promise<void> {
    this.#agent.destroy();
  }

  #follow(post: http.ClientRequest, id: string): void {
    const fail = (error: HaftError) => this.#receiver?.fail(id, error);
    const lose = (cause: Error) => {
      const message = `The connection to haft at ${this.#url.origin} failed: ${cause.message}`;
      fail(new HaftError("failed", message, { cause }));
    };
    this.#unconfirmed.set(id, post);
    post.on("close", () => this.#unconfirmed.delete(id));
    post.on("error", lose);
    post.on("response", (response) => {
      this.#unconfirmed.delete(id);
      response.on("error", lose);
      if (!response.headers["content-type"]?.startsWith("text/event-stream")) {
        onRefusal(response, fail);
        return;
      }
      onLines(response, (line) => {
        const message = line.startsWith("data:") && parse(line.slice("data:".length));
        if (message) this.#receiver?.receive(message);
      });
      response.on("end", () => lose(new Error("it ended with no response")));
    });
  }

  /** If an answer is lost, haft stops waiting for it and fails the request that it was for. */
  #ignore(post: http.ClientRequest): void {
    post.on("error", () => {});
    post.on("response", (response) => response.resume());
  }
}

function onRefusal(response: http.IncomingMessage, fail: (error: HaftError) => void): void {
  let body = "";
  response.setEncoding("utf8");
  response.on("data", (text: string) => (body = (body + text).slice(0, REFUSAL_CHARS)));
  response.on("end", () => {
    const status = response.statusCode ?? 0;
    const reason = parse(body)?.error?.message ?? body;
    const message = `The server answered with status ${status}. ${reason}`.trim();
    fail(new HaftError(KINDS[status] ?? "failed", message));
  });
}
