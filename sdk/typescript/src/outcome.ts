// How a call to a tool ended.

import { type ErrorCode, type ErrorKind, HaftError } from "./errors.js";
import { type Fields, fromBase64 } from "./wire/messages.js";

/** An image or the like, which goes to the model with a result's text. */
export interface Content {
  type: "image" | "audio" | "resource";
  mimeType: string;
  data: Uint8Array;
  /** A resource's address. */
  uri?: string;
}

interface Ended {
  /** The call's id, which `diff` and `undo` take. */
  id: string;
  tool: string;
  /** What to tell the model, whether or not the call succeeded. */
  text: string;
  /** The same for a program, or `null`. */
  data: unknown;
  content: Content[];
  durationMs: number;
  /** Whether a reviewer has stopped the run. */
  stop: boolean;
  /** Whether an approval no longer held. Nothing was done, so prepare the call again. */
  again: boolean;
}

export interface OutcomeError {
  kind: ErrorKind;
  code: ErrorCode | undefined;
  message: string;
}

export type Outcome = Ended & ({ ok: true; error: undefined } | { ok: false; error: OutcomeError });

export function toOutcome(wire: Fields): Outcome {
  const ended: Ended = {
    id: wire.id,
    tool: wire.tool,
    text: wire.text,
    data: wire.data,
    content: wire.content.map(toContent),
    durationMs: wire.duration_ms,
    stop: wire.stop,
    again: wire.again,
  };
  if (wire.ok) return { ...ended, ok: true, error: undefined };
  const { kind, errno, message } = wire.error;
  return { ...ended, ok: false, error: { kind, code: errno ?? undefined, message } };
}

/** For the calls that a program makes for itself, whose failure it must not overlook. */
export function orThrow(outcome: Outcome): Outcome {
  const { id, again, data, error } = outcome;
  if (error) throw new HaftError(error.kind, error.message, { code: error.code, id, again, data });
  return outcome;
}

function toContent({ type, mime_type, data, uri }: Fields): Content {
  return { type, mimeType: mime_type, data: fromBase64(data), uri: uri ?? undefined };
}
