// The errors that haft's methods throw.

import { inspect } from "node:util";

/** Why something failed. */
export type ErrorKind =
  | "invalid_arguments"
  | "not_found"
  | "conflict"
  | "denied"
  | "approval_required"
  | "timeout"
  | "cancelled"
  | "limit"
  | "failed";

const ERROR_CODES = [
  "ENOENT",
  "EEXIST",
  "EISDIR",
  "ENOTDIR",
  "ENOTEMPTY",
  "ELOOP",
  "EACCES",
  "EROFS",
  "ENOSPC",
  "ENAMETOOLONG",
  "EINVAL",
] as const;

/** What went wrong with a file, as `node:fs` would name it. */
export type ErrorCode = (typeof ERROR_CODES)[number];

export function isErrorCode(code: unknown): code is ErrorCode {
  return ERROR_CODES.some((known) => known === code);
}

export interface ErrorDetails extends ErrorOptions {
  code?: ErrorCode;
  id?: string;
  again?: boolean;
  data?: unknown;
}

/** A failure. Throw one from a tool of your own to choose its `kind`. */
export class HaftError extends Error {
  override name = "HaftError";
  readonly kind: ErrorKind;
  readonly code: ErrorCode | undefined;
  /** The call's id, if it came to one. */
  readonly id: string | undefined;
  /** Whether an approval no longer held. Nothing was done, so prepare the call again. */
  readonly again: boolean;
  /** What haft or the tool gave along with the failure. */
  readonly data: unknown;

  constructor(kind: ErrorKind, message: string, details: ErrorDetails = {}) {
    super(message, details);
    this.kind = kind;
    this.code = details.code;
    this.id = details.id;
    this.again = details.again ?? false;
    this.data = details.data;
  }
}

/** A command that had started was stopped, or failed for want of an approval. */
export class CommandError extends HaftError {
  override name = "CommandError";
  readonly exitCode: number | null;
  /** What it had written, unless that was streamed. */
  readonly stdout: Buffer;
  readonly stderr: Buffer;

  constructor(error: HaftError, exitCode: number | null, stdout: Buffer, stderr: Buffer) {
    super(error.kind, error.message, error);
    this.exitCode = exitCode;
    this.stdout = stdout;
    this.stderr = stderr;
  }
}

export function cancelled(signal: AbortSignal): HaftError {
  return new HaftError("cancelled", "The call was cancelled.", { cause: signal.reason });
}

/** Gives `null` where `work` finds that a path leads nowhere. */
export async function unlessMissing<T>(work: Promise<T>): Promise<T | null> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof HaftError && (error.code === "ENOENT" || error.code === "ENOTDIR")) {
      return null;
    }
    throw error;
  }
}

export function messageOf(thrown: unknown): string {
  if (thrown instanceof Error) return thrown.message || thrown.name;
  return typeof thrown === "string" ? thrown : inspect(thrown);
}
