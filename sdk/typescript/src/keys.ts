// The check of an object's keys, which JavaScript gets from no compiler.

import { inspect } from "node:util";

/** The keys that a `T` may have. */
export type Keys<T> = readonly (keyof T & string)[];

/** Throws unless `given` is an object with only `known` keys. To ignore one could lose data. */
export function refuseUnknown(given: unknown, known: readonly string[], noun = "option"): void {
  const choices = () => `There are: ${known.join(", ")}.`;
  // This tells an object from an array, a promise, a signal and the like.
  if (Object.prototype.toString.call(given) !== "[object Object]") {
    throw new TypeError(`Give the ${noun}s as an object, not ${brief(given)}. ${choices()}`);
  }
  const unknown = Object.keys(given as object).find((key) => !known.includes(key));
  if (unknown !== undefined) throw new TypeError(`There is no ${noun} ${unknown}. ${choices()}`);
}

/** A wrong value, as an error shows it. */
export function brief(value: unknown): string {
  return inspect(value, { depth: -1, maxStringLength: 40 });
}
