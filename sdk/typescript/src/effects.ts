// What a tool of your own says that it may do.

import { type Keys, refuseUnknown } from "./keys.js";
import type { Fields } from "./wire/messages.js";

type OneOrMore<T> = T | readonly T[];

/**
 * In a tool's definition, each `Path` is the name of an argument that holds a path or a list of
 * them. In `cx.request`, it is the path itself.
 */
export interface Effects<Path extends string = string> {
  read?: OneOrMore<Path>;
  write?: OneOrMore<Path>;
  /** A folder and everything below it. */
  readTree?: OneOrMore<Path>;
  writeTree?: OneOrMore<Path>;
  /** What is moved or deleted. A link stands for itself. */
  remove?: OneOrMore<Path>;
  /** Names of other things, such as a database, at which calls then take turns. */
  readResource?: OneOrMore<string>;
  writeResource?: OneOrMore<string>;
  /** It calls other tools, each of which is decided as it comes. */
  delegate?: boolean;
  /** It runs commands, each of which is decided as it comes. */
  run?: boolean;
}

const EFFECTS: Keys<Effects> = [
  "read",
  "write",
  "readTree",
  "writeTree",
  "remove",
  "readResource",
  "writeResource",
  "delegate",
  "run",
];

export function fromEffects(effects: Effects): Fields {
  refuseUnknown(effects, EFFECTS, "effect");
  const entries = Object.entries(effects).map(([key, value]) => [
    key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`),
    typeof value === "string" ? [value] : value,
  ]);
  return Object.fromEntries(entries);
}
