// Reading files, and what is known of them.

import { type Channel, REQUEST_OPTIONS, type RequestOptions } from "./channel.js";
import { type Keys, refuseUnknown } from "./keys.js";
import { Outlet } from "./outlet.js";
import { withEither } from "./signals.js";
import { type Fields, fromBase64, fromSeconds } from "./wire/messages.js";

export type FileKind = "file" | "folder" | "link" | "other";

export interface Stat {
  path: string;
  kind: FileKind;
  size: number;
  /** A store may know neither this nor the mode. */
  modified: Date | null;
  mode: number | null;
  /** Where a link leads. */
  target: string | null;
}

export interface Entry {
  name: string;
  kind: FileKind;
  /** Only a file has one. */
  size: number | null;
}

export interface ReadOptions extends RequestOptions {
  /** The first byte to read, from 0. */
  offset?: number;
  /** The most bytes to read. */
  length?: number;
}

const READ_OPTIONS: Keys<ReadOptions> = ["offset", "length", ...REQUEST_OPTIONS];

export function toStat({ path, kind, size, modified, mode, target }: Fields): Stat {
  return {
    path,
    kind,
    size,
    modified: modified === null ? null : fromSeconds(modified),
    mode,
    target,
  };
}

/** Hands `take` each piece of a file, and waits for it before the next. */
export async function read(
  channel: Channel,
  path: string,
  options: ReadOptions,
  take: (piece: Buffer) => unknown,
): Promise<void> {
  refuseUnknown(options, READ_OPTIONS);
  const output = async ({ data }: Fields) => {
    await take(fromBase64(data));
    return {};
  };
  const params = { path, offset: options.offset, length: options.length };
  await output(await channel.request("haft/read", params, options, { "haft/output": output }));
}

/** Resolves once the first piece has come, so a file that cannot be read rejects. */
export async function readStream(
  channel: Channel,
  path: string,
  options: ReadOptions,
): Promise<ReadableStream<Uint8Array>> {
  refuseUnknown(options, READ_OPTIONS);
  const controller = new AbortController();
  const outlet = new Outlet(() => controller.abort());
  return new Promise((resolve, reject) => {
    const take = (piece: Buffer) => {
      resolve(outlet.stream);
      return outlet.write(piece);
    };
    const reading = withEither(options.signal, controller, (signal) =>
      read(channel, path, { ...options, signal }, take),
    );
    reading.then(
      () => outlet.close(),
      (error: unknown) => {
        outlet.fail(error);
        reject(error);
      },
    );
  });
}
