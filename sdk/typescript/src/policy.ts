// Policies and approvers: what they are shown, and what they can say.

import { inspect } from "node:util";

import type { Fields } from "./wire/messages.js";

/** One thing that a call may do. Paths are absolute and free of links. */
export type Effect =
  | { effect: "read" | "write"; path: string; extent: "file" | "tree" | "entry" }
  | { effect: "resource"; name: string; write: boolean }
  | { effect: "run"; command: string; sandboxed: boolean; configured: boolean }
  | { effect: "sandbox_read" | "sandbox_write" | "credentials"; path: string }
  | { effect: "net"; host: string; port: number | null }
  | {
      effect: "http";
      method: string;
      host: string;
      port: number;
      address?: string;
      write: boolean;
      configured: boolean;
    }
  | { effect: "expose"; port: number }
  | { effect: "delegate" | "observe" | "unknown" };

export interface PolicyRequest {
  caller: string;
  tool: string;
  category: string;
  readOnly: boolean;
  arguments: Record<string, unknown>;
  effects: Effect[];
  /** Aborts if haft stops waiting. */
  signal: AbortSignal;
}

/**
 * `true` allows and `false` blocks. `guide` refuses with advice, `fallback` refuses and names what
 * to use, and `ask` gives a reason.
 */
export type Decision =
  boolean | "allow" | "block" | { guide: string } | { fallback: string } | { ask: string };

/** It can add a bar, but not lift one. If it throws, hangs or is unclear, the call is refused. */
export type Policy = (request: PolicyRequest) => Decision | PromiseLike<Decision>;

export interface Ask {
  id: string;
  callId: string;
  caller: string;
  tool: string;
  arguments: Record<string, unknown>;
  effects: Effect[];
  /** Why approval is needed. */
  reasons: string[];
  /** The diff, the whole command or the arguments. */
  preview: string;
  /** What `remember` and `always` would allow. */
  rules: string[];
  /** The JSON schema of a form that a tool wants filled in. Answer with `{ edit: values }`. */
  form: Record<string, unknown> | undefined;
}

const PLAIN_ANSWERS = ["approve", "remember", "always", "refuse", "stop", "unanswered"] as const;

/**
 * `true` approves and `false` refuses. `refuse` can have a reason for the model, and `edit` has the
 * new arguments.
 */
export type Answer =
  boolean | (typeof PLAIN_ANSWERS)[number] | { refuse: string } | { edit: Record<string, unknown> };

/** If it throws, hangs or is unclear, the call is not approved. `signal` aborts if haft stops waiting. */
export type Approver = (ask: Ask, options: { signal: AbortSignal }) => Answer | PromiseLike<Answer>;

export async function decide(policy: Policy, params: Fields, signal: AbortSignal): Promise<Fields> {
  const { caller, tool, category, read_only, effects } = params;
  const request = {
    caller,
    tool,
    category,
    readOnly: read_only,
    arguments: params.arguments,
    effects,
    signal,
  };
  const decision: unknown = await policy(request);
  if (typeof decision === "boolean") return { decision: decision ? "allow" : "block" };
  if (decision === "allow" || decision === "block") return { decision };
  const [word, message] = soleEntry(decision);
  if (["guide", "fallback", "ask"].includes(word) && typeof message === "string") {
    return { decision: word, message };
  }
  throw new TypeError(`The policy returned ${inspect(decision)}, which is not a decision.`);
}

export async function review(
  approver: Approver,
  params: Fields,
  signal: AbortSignal,
): Promise<Fields> {
  const answer: unknown = await approver(toAsk(params.ask), { signal });
  if (typeof answer === "boolean") return { answer: answer ? "approve" : "refuse" };
  if (PLAIN_ANSWERS.some((plain) => plain === answer)) return { answer };
  const [word, value] = soleEntry(answer);
  if (word === "refuse") return { answer: word, reason: value };
  if (word === "edit") return { answer: word, arguments: value };
  throw new TypeError(`The approver returned ${inspect(answer)}, which is not an answer.`);
}

export function toAsk({ call_id, form, ...same }: Fields): Ask {
  return { ...(same as Ask), callId: call_id, form: form ?? undefined };
}

/** The key and value of an object that has just one. Anything else has an empty key. */
function soleEntry(value: unknown): [string, unknown] {
  const [first, ...others] = typeof value === "object" && value ? Object.entries(value) : [];
  return first && others.length === 0 ? first : ["", undefined];
}
