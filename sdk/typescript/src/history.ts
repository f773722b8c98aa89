// The journal's record of calls.

import { type Fields, fromSeconds } from "./wire/messages.js";

export interface FileChange {
  kind: "modified" | "created" | "deleted" | "renamed" | "mode";
  /** Relative to the working directory, if it lies there. A folder's ends in `/`. */
  path: string;
  /** Where it was, if it was renamed. */
  from: string | undefined;
  /** Why undo leaves it out, if it does. */
  leftOut: string | undefined;
}

export interface CallRecord {
  id: string;
  /** The id of the call that made this one. */
  parent: string | null;
  time: Date;
  caller: string;
  conversation: string | null;
  turn: string | null;
  tool: string;
  /** With secrets masked and long texts cut. */
  arguments: unknown;
  decision: "allow" | "ask" | "deny" | null;
  /** A reviewer's last answer, if one was asked. */
  approval: string | null;
  /** `ok` or the kind of its error. A call that is running has none. */
  outcome: string | null;
  /** The start of its error's message. */
  message: string | null;
  durationMs: number | null;
  files: FileChange[];
  /** Whether `files` is just what it did, and not all that changed while it ran. */
  exact: boolean;
  /** The id of the undo that took it back. */
  undoneBy: string | null;
}

/** Which calls to show or undo. Give one of these, or none for the conversation's last change. */
export interface Selection {
  id?: string;
  /** That call and every later one. */
  since?: string;
  turn?: string;
  conversation?: string;
}

export function selects({ id, since, turn, conversation }: Selection): boolean {
  return (id ?? since ?? turn ?? conversation) !== undefined;
}

/** Whether a diff or an undo failed only because nothing had changed, given the failure's data. */
export function isNothingToUndo(data: unknown): boolean {
  return data instanceof Object && "nothing_to_undo" in data;
}

export function toRecord({ time, duration_ms, undone_by, files, ...same }: Fields): CallRecord {
  return {
    ...(same as CallRecord),
    time: fromSeconds(time),
    durationMs: duration_ms,
    files: files.map(toFileChange),
    undoneBy: undone_by,
  };
}

function toFileChange({ kind, path, from, left_out }: Fields): FileChange {
  return { kind, path, from, leftOut: left_out };
}
