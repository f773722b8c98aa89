// A runtime as the AI SDK's sandbox session, for tools that are written against that.

import type { Experimental_SandboxSession as SandboxSession } from "ai";

import { HaftError, unlessMissing } from "../errors.js";
import type { Scope } from "../scope.js";
import { run, spawn } from "./commands.js";

const TYPES = { file: "file", folder: "directory", link: "symlink", other: "other" } as const;

/** The files and commands of a runtime, a turn or a scope. Pass it as `experimental_sandbox`. */
export function haftSandbox(scope: Scope): SandboxSession {
  return {
    description:
      "Relative paths and commands start in the workspace. Commands run in a sandbox, which can " +
      "write the workspace and /tmp, and needs the user's approval to reach the network.",

    run: (options) => run(scope, options),
    spawn: ((options) => spawn(scope, options)) as SandboxSession["spawn"],

    readFile: ({ path, abortSignal: signal }) => unlessMissing(scope.readStream(path, { signal })),
    readBinaryFile: ({ path, abortSignal: signal }) =>
      unlessMissing(scope.readBytes(path, { signal })),
    async readTextFile({ path, encoding, startLine, endLine, abortSignal: signal }) {
      const bytes = await unlessMissing(scope.readBytes(path, { signal }));
      return bytes && lines(bytes.toString(encoding as BufferEncoding), startLine, endLine);
    },

    writeFile: ({ path, content, abortSignal: signal }) =>
      scope.writeStream(path, content, { signal }),
    writeBinaryFile: ({ path, content, abortSignal: signal }) =>
      scope.writeBytes(path, content, { signal }),
    async writeTextFile({ path, content, encoding, abortSignal: signal }) {
      await scope.writeBytes(path, Buffer.from(content, encoding as BufferEncoding), { signal });
    },

    async stat({ path, abortSignal: signal }) {
      const stat = await unlessMissing(scope.stat(path, { signal }));
      return stat && { type: stat.kind === "link" ? "other" : TYPES[stat.kind], size: stat.size };
    },

    async listDirectory({ path, abortSignal: signal }) {
      try {
        const entries = await scope.list(path, { signal });
        return entries.map(({ name, kind }) => ({ name, type: TYPES[kind] }));
      } catch (error) {
        // Only what is missing is `null`. To list a file is a mistake.
        if (error instanceof HaftError && error.code === "ENOENT") return null;
        throw error;
      }
    },

    async deleteFile({ path, abortSignal: signal }) {
      const stat = await unlessMissing(scope.stat(path, { follow: false, signal }));
      if (stat?.kind === "folder") {
        throw new HaftError("invalid_arguments", `${path} is a folder.`, { code: "EISDIR" });
      }
      return stat !== null && (await unlessMissing(scope.remove(path, { signal }))) !== null;
    },
  };
}

/** A range of lines, from 1 and inclusive. As in the SDK's own sessions, the last has no ending. */
function lines(text: string, start = 1, end?: number): string {
  const ending = ["\r\n", "\n", "\r"].find((candidate) => text.includes(candidate)) ?? "\n";
  return text
    .split(ending)
    .slice(Math.max(start, 1) - 1, end)
    .join(ending);
}
