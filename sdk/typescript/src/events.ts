// What a listener is told.

import { messageOf } from "./errors.js";
import { type Outcome, toOutcome } from "./outcome.js";
import { type Ask, toAsk } from "./policy.js";
import type { Fields } from "./wire/messages.js";

type Stage =
  | { stage: "started" }
  | { stage: "asked"; ask: Ask }
  | { stage: "answered"; ask: Ask; answer: string }
  | { stage: "progress"; message: string }
  | { stage: "finished"; outcome: Outcome };

export type CallEvent = Stage & {
  /** The call's id. */
  id: string;
  /** The id of the call that made this one. */
  parent: string | null;
  tool: string;
  caller: string;
  arguments: unknown;
};

/** Nothing waits for it. If it throws, that is a warning, and the call goes on. */
export type Listener = (event: CallEvent) => unknown;

export async function notify(listener: Listener, params: Fields): Promise<void> {
  const { request: _, ...event } = params;
  if (event.ask) event.ask = toAsk(event.ask);
  if (event.outcome) event.outcome = toOutcome(event.outcome);
  try {
    await listener(event as CallEvent);
  } catch (thrown) {
    process.emitWarning(`A listener failed: ${messageOf(thrown)}`, "HaftWarning");
  }
}
