// Bytes on their way to haft, which fetches them a piece at a time.

import { AsyncResource } from "node:async_hooks";
import { Readable } from "node:stream";
import { types } from "node:util";

import { brief } from "./keys.js";
import type { Callbacks } from "./wire/connection.js";
import { toBase64 } from "./wire/messages.js";

/** Text, which is sent as UTF-8, or bytes, or a stream of either, from Node or from the web. */
export type Source = string | Uint8Array | AsyncIterable<string | Uint8Array>;

export const PIECE_BYTES = 512 * 1024;

/**
 * What goes in the request itself, in base64, and whether haft has to fetch more. Text or bytes of
 * at most `limit` bytes go whole.
 */
export function head(source: Source, limit: number): { first: string; more: boolean } {
  if (!fits(source, limit)) return { first: "", more: true };
  return { first: toBase64(toBytes(source)), more: false };
}

/** Makes a request that fetches what `head` leaves out. If the source throws, so does this. */
export async function withRest<T>(
  source: Source | undefined,
  limit: number,
  request: (callbacks: Callbacks) => Promise<T>,
): Promise<T> {
  if (source === undefined || fits(source, limit)) return request({});
  const chunks = iterate(source);
  const rest = pieces(chunks);
  let failure: { thrown: unknown } | undefined;
  // A generator may use the runtime, and is then a part of the same tool as its caller.
  const next = AsyncResource.bind(async () => {
    try {
      const { done, value } = await rest.next();
      return { data: done ? "" : toBase64(value) };
    } catch (thrown) {
      failure = { thrown };
      throw thrown;
    }
  });
  try {
    return await request({ "haft/input": next });
  } catch (error) {
    throw failure ? failure.thrown : error;
  } finally {
    chunks.close();
  }
}

interface Chunks {
  next(): Promise<IteratorResult<string | Uint8Array, unknown>>;
  /** Lets go of the source, whether it is unread, finished or waiting for data. */
  close(): void;
}

function iterate(source: Source): Chunks {
  if (source instanceof ReadableStream) {
    const reader = source.getReader();
    return { next: () => reader.read(), close: () => void reader.cancel().catch(() => {}) };
  }
  const stream =
    source instanceof Readable
      ? source
      : Readable.from(isWhole(source) ? [source] : source, { highWaterMark: 1 });
  // It may fail before haft asks for anything. The iterator then throws the error.
  stream.on("error", () => {});
  const iterator = stream[Symbol.asyncIterator]();
  return { next: () => iterator.next(), close: () => stream.destroy() };
}

/** No piece is empty, since that would mean the end. */
async function* pieces(chunks: Chunks): AsyncGenerator<Uint8Array, void> {
  for (let chunk = await chunks.next(); !chunk.done; chunk = await chunks.next()) {
    const bytes = toBytes(chunk.value);
    for (let start = 0; start < bytes.length; start += PIECE_BYTES) {
      yield bytes.subarray(start, start + PIECE_BYTES);
    }
  }
}

function isWhole(source: Source): source is string | Uint8Array {
  return typeof source === "string" || ArrayBuffer.isView(source);
}

/** Whether a source can be sent whole. It throws if that is no source at all. */
function fits(source: Source, limit: number): source is string | Uint8Array {
  if (isWhole(source)) return Buffer.byteLength(source) <= limit;
  if (Symbol.asyncIterator in Object(source) || Symbol.iterator in Object(source)) return false;
  throw new TypeError(`Give a string, a Uint8Array or a stream of them, not ${brief(source)}.`);
}

/** A chunk of any other type would otherwise be dropped without a word. */
function toBytes(chunk: string | Uint8Array): Uint8Array {
  if (typeof chunk === "string") return Buffer.from(chunk);
  if (types.isUint8Array(chunk)) return chunk;
  throw new TypeError("Only strings and Uint8Arrays can be written.");
}
