// What carries messages to haft and back.

import type { Readable } from "node:stream";

import type { HaftError } from "../errors.js";
import type { Message } from "./messages.js";

export interface Transport {
  /** Starts to deliver what haft sends. It is called once, before anything else. */
  listen(receiver: Receiver): void;
  /** Throws if the message cannot be encoded, or is too long. */
  send(message: Message): void;
  /** Says whether any request is open. Only then may the transport keep Node alive. */
  setBusy(isBusy: boolean): void;
  close(): Promise<void>;
}

export interface Receiver {
  receive(message: Message): void;
  /** One request will get no response. If it has had one, this does nothing. */
  fail(id: string, error: HaftError): void;
  /** No request will get a response any more. */
  end(error: HaftError): void;
}

/** Calls `each` with every whole line. `node:readline` would also split at U+2028. */
export function onLines(stream: Readable, each: (line: string) => void): void {
  let unfinished = "";
  stream.setEncoding("utf8");
  stream.on("data", (text: string) => {
    const parts = text.split("\n");
    const rest = parts.pop() ?? "";
    for (const part of parts) {
      const line = unfinished + part;
      unfinished = "";
      each(line);
    }
    unfinished += rest;
  });
}

/** Gives nothing for text that is not a JSON object. */
export function parse(text: string): Message | undefined {
  try {
    const message: unknown = JSON.parse(text);
    return typeof message === "object" && message !== null ? message : undefined;
  } catch {
    return undefined;
  }
}
