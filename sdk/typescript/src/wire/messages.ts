// JSON-RPC's messages, and how values are spelled in them. docs/protocol.md is the reference.

import { type ErrorKind, HaftError, isErrorCode, messageOf } from "../errors.js";

/** A JSON object. Its shape is the protocol's promise, so it is not checked again here. */
export type Fields = Record<string, any>;

export interface Message {
  id?: string;
  method?: string;
  params?: Fields;
  result?: unknown;
  error?: Failure;
}

export interface Failure {
  code: number;
  message: string;
  data?: { kind?: ErrorKind; errno?: string | null; id?: string | null; data?: Fields | null };
}

const SERVER_ERROR = -32000;
const INVALID_PARAMS = -32602;

/** An error is cut to this, so that it can always be sent. */
const MAX_MESSAGE_CHARS = 100_000;

/** `JSON.stringify` escapes only those surrogates that are alone, such as half of a cut emoji. */
const BACKSLASH_OR_SURROGATE = /\\\\|\\ud[89a-f][0-9a-f]{2}/g;

/** Writes a message as JSON that haft can parse, which has no lone surrogates. */
export function encode(message: Message): string {
  const json = JSON.stringify({ jsonrpc: "2.0", ...message });
  return json.replace(BACKSLASH_OR_SURROGATE, (found) => (found === "\\\\" ? found : "\ufffd"));
}

export function toError({ code, message, data }: Failure, options?: ErrorOptions): HaftError {
  const kind = data?.kind ?? (code === INVALID_PARAMS ? "invalid_arguments" : "failed");
  return new HaftError(kind, message, {
    ...options,
    code: isErrorCode(data?.errno) ? data.errno : undefined,
    id: data?.id ?? undefined,
    again: data?.data?.again,
    data: data?.data,
  });
}

export function toFailure(thrown: unknown): Failure {
  const code = thrown instanceof Error && "code" in thrown ? thrown.code : undefined;
  return {
    code: SERVER_ERROR,
    message: messageOf(thrown).slice(0, MAX_MESSAGE_CHARS),
    data: {
      kind: thrown instanceof HaftError ? thrown.kind : undefined,
      errno: isErrorCode(code) ? code : undefined,
    },
  };
}

export function toBase64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
}

export function fromBase64(text: string): Buffer {
  return Buffer.from(text, "base64");
}

export function toSeconds(milliseconds: number | undefined): number | undefined {
  return milliseconds === undefined ? undefined : milliseconds / 1000;
}

export function fromSeconds(since1970: number): Date {
  return new Date(since1970 * 1000);
}
