// More places for files: other folders, and stores of your own.

import { outsideTools } from "./channel.js";
import { type Keys, refuseUnknown } from "./keys.js";
import type { Callback } from "./wire/connection.js";
import { type Fields, fromBase64, toBase64 } from "./wire/messages.js";

type Awaitable<T> = T | PromiseLike<T>;

export interface StoreStat {
  kind: "file" | "folder";
  size: number;
  modified?: Date;
}

export interface StoreEntry {
  name: string;
  kind: "file" | "folder";
}

/**
 * Files kept wherever you like. A path looks like `a/b.txt`, and the root is `""`. haft makes one
 * change at a time, and first checks that what is at the path is what it expects.
 */
export interface Store {
  /** Gives `null` if nothing is there. */
  stat(path: string): Awaitable<StoreStat | null>;
  list(path: string): Awaitable<readonly StoreEntry[]>;
  read(path: string): Awaitable<Uint8Array>;
  write(path: string, data: Buffer): Awaitable<unknown>;
  /** Removes a file or an empty folder. */
  remove(path: string): Awaitable<unknown>;
  /** Not needed if the store has no empty folders. */
  mkdir?(path: string): Awaitable<unknown>;
}

export interface FolderMount {
  /** A folder of this machine, which keeps its path. */
  folder: string;
  readOnly?: boolean;
}

export interface StoreMount {
  /** Where the store appears, such as `/notes`. */
  path: string;
  store: Store;
  /** A name for where its files are. With one, a later runtime can undo this one's changes. */
  location?: string;
  readOnly?: boolean;
}

export type Mount = FolderMount | StoreMount;

const FOLDER_OPTIONS: Keys<FolderMount> = ["folder", "readOnly"];
const STORE_OPTIONS: Keys<StoreMount> = ["path", "store", "location", "readOnly"];
const MOUNT_OPTIONS = ["folder", ...STORE_OPTIONS];

/** In the protocol, a store's name is its mount's index. */
export function fromMount(mount: Mount, index: number): Fields {
  refuseUnknown(mount, MOUNT_OPTIONS, "mount option");
  if ("folder" in mount) refuseUnknown(mount, FOLDER_OPTIONS, "folder mount option");
  const { readOnly, ...same } = mount;
  return { ...same, store: "store" in mount ? String(index) : undefined, read_only: readOnly };
}

export function storeCallback(mounts: readonly Mount[]): Callback {
  return (params) => {
    const { store } = mounts[Number(params.store)] as StoreMount;
    return outsideTools(() => operate(store, params));
  };
}

async function operate(store: Store, { operation, path, data }: Fields): Promise<Fields | null> {
  switch (operation) {
    case "stat": {
      const stat = await store.stat(path);
      if (!stat) return null;
      const modified = stat.modified && stat.modified.getTime() / 1000;
      return { kind: stat.kind, size: stat.size, modified };
    }
    case "list":
      return { entries: (await store.list(path)).map(({ name, kind }) => ({ name, kind })) };
    case "read":
      return { data: toBase64(await store.read(path)) };
    case "write":
      await store.write(path, fromBase64(data));
      return {};
    case "remove":
      await store.remove(path);
      return {};
    case "mkdir":
      await store.mkdir?.(path);
      return {};
    default:
      throw new Error(`A store has no operation ${operation}.`);
  }
}
