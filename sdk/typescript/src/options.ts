// How a runtime is set up, and the flags that say so to haft.

import type { Hooks } from "./hooks.js";
import type { Keys } from "./keys.js";
import type { Mount } from "./store.js";
import type { Tool } from "./tool.js";

export interface OpenOptions extends Hooks {
  /** The workspace. By default it is `mounts` if there are any, and otherwise the current folder. */
  root?: string;
  /** All that a model is offered: names, groups such as `base`, and tools of your own. */
  tools?: readonly (string | Tool)[];
  /** Names and groups to leave out. */
  exclude?: readonly string[];
  /** What is allowed where no rule matches. `workspace` by default. */
  mode?: "read-only" | "ask" | "workspace" | "unrestricted";
  /** Rules, such as `read(secrets/**)`. */
  allow?: readonly string[];
  ask?: readonly string[];
  deny?: readonly string[];
  /** Where haft keeps its own files, such as the journal. */
  stateDir?: string;
  /** The config file, in place of the user's own. */
  config?: string;
  mounts?: readonly Mount[];
  /** Values to mask, by name. */
  secrets?: Record<string, string>;
  /** By default, a new one. */
  conversation?: string;
}

export interface ConnectOptions extends Hooks {
  token?: string;
  /** Tools of your own, which are offered beside the server's. */
  tools?: readonly Tool[];
  /** By default, a new one. */
  conversation?: string;
}

/** Each flag is one word, so a value that begins with `-` cannot be taken for another. */
export function flags(options: OpenOptions): string[] {
  const tools = options.tools?.map((tool) => (typeof tool === "string" ? tool : tool.name));
  const values = {
    root: options.root,
    config: options.config,
    "state-dir": options.stateDir,
    mode: options.mode,
    allow: options.allow,
    ask: options.ask,
    deny: options.deny,
    tools,
    "exclude-tools": tools?.length === 0 ? "all" : options.exclude,
  };
  return Object.entries(values).flatMap(([flag, value = []]) =>
    [value].flat().map((one) => `--${flag}=${one}`),
  );
}

const SHARED = ["tools", "conversation", "approver", "policy", "listener"] as const;

export const OPEN_OPTIONS: Keys<OpenOptions> = [
  ...SHARED,
  "root",
  "exclude",
  "mode",
  "allow",
  "ask",
  "deny",
  "stateDir",
  "config",
  "mounts",
  "secrets",
];

export const CONNECT_OPTIONS: Keys<ConnectOptions> = [...SHARED, "token"];
