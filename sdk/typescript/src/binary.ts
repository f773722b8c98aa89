// Finding the `haft` executable.

import { accessSync, closeSync, constants, openSync, readSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, isAbsolute, join } from "node:path";

import { HaftError } from "./errors.js";

const PLATFORM_PACKAGE = `haft-tools-${process.platform}-${process.arch}`;

export function findBinary(): string {
  const binary = process.env.HAFT_BINARY || inPlatformPackage() || onPath();
  if (binary) return binary;
  throw new HaftError(
    "not_found",
    `haft's executable is missing. Install the ${PLATFORM_PACKAGE} tarball that was built with this ` +
      "package, put haft on your PATH, or set HAFT_BINARY to its path.",
  );
}

function inPlatformPackage(): string | undefined {
  try {
    return createRequire(import.meta.url).resolve(`${PLATFORM_PACKAGE}/haft`);
  } catch {
    return undefined;
  }
}

function onPath(): string | undefined {
  // A relative folder could be the workspace, where a model writes.
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, "haft")).find(isNativeExecutable);
}

/** A script may be this package's own command, or a package manager's wrapper around that. */
function isNativeExecutable(path: string): boolean {
  const start = Buffer.alloc(2);
  let file: number | undefined;
  try {
    accessSync(path, constants.X_OK);
    file = openSync(path, "r");
    readSync(file, start);
    return start.toString() !== "#!";
  } catch {
    return false;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
