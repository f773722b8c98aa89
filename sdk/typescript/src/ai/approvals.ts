// haft's approvals as the AI SDK's own. A call's id is its ticket.

import type { ModelMessage, ToolApprovalRequest, ToolApprovalStatus } from "ai";

import { HaftError } from "../errors.js";
import type { Ask } from "../policy.js";
import { printable } from "../printable.js";
import type { Scope } from "../scope.js";
import { Step } from "./step.js";

const WAITS_ITS_TURN = "This call needs no approval itself, but comes after one that does.";

/** A model's call, with the messages that the SDK gives along with it. */
export interface ModelCall {
  tool: string;
  input: unknown;
  id: string;
  messages: ModelMessage[];
}

/** Says whether the run has to pause for this call, and what to show the user if so. */
export async function approvalStatus(scope: Scope, call: ModelCall): Promise<ToolApprovalStatus> {
  // The SDK asks again when a run resumes. The ticket has to keep what the user was shown then.
  if (approvedRequest(call)) return "user-approval";
  // Some providers use the same ids over and over, so a new call renews its ticket.
  const reason = await prepare(scope, call, { renew: true });
  const step = Step.of(call.messages);
  if (!reason && !step.isPaused) return "not-applicable";
  // The SDK runs at once whatever does not pause, so the rest of the step has to pause too.
  step.isPaused = true;
  return { type: "user-approval", reason: reason || WAITS_ITS_TURN };
}

/** The call's place in the model's order, if the run is resuming with a yes to it. */
export function resumedPosition(call: ModelCall): number | undefined {
  const request = approvedRequest(call);
  return request && requests(call.messages).indexOf(request);
}

/** Whether the user has said yes to what the call's ticket holds. */
export async function hasConsent(scope: Scope, call: ModelCall): Promise<boolean> {
  const request = approvedRequest(call);
  if (!request) return false;
  if (request.reason === undefined) return true;
  // Another chat's call may have had the same id, and renewed the ticket with a later diff.
  return request.reason.includes(await prepare(scope, call, { renew: false }));
}

/** What the call needs approval for, as text for the user. It is empty if there is nothing. */
async function prepare(
  scope: Scope,
  { tool, input, id }: ModelCall,
  { renew }: { renew: boolean },
): Promise<string> {
  try {
    const asks = await scope.prepare(tool, input, { id, ticket: id, renew });
    return printable(asks.map(describe).join("\n\n"));
  } catch (error) {
    // The call will fail in the same way, as a result that the model can act on.
    if (error instanceof HaftError && error.kind !== "failed") return "";
    throw error;
  }
}

function describe({ reasons, preview }: Ask): string {
  return `${reasons.join("\n")}\n\n${preview}`.trim();
}

/** The call's request, if the run is resuming with a yes to it. */
function approvedRequest({ id, messages }: ModelCall): ToolApprovalRequest | undefined {
  const last = messages.at(-1);
  if (last?.role !== "tool") return undefined;
  const request = requests(messages).findLast((part) => part.toolCallId === id);
  const response = last.content
    .filter((part) => part.type === "tool-approval-response")
    .find((part) => part.approvalId === request?.approvalId);
  // Then the yes was to an earlier call with the same id.
  const hasRun = last.content.some((part) => part.type === "tool-result" && part.toolCallId === id);
  return response?.approved === true && !hasRun ? request : undefined;
}

/** Every request for approval, in the order of the model's calls. */
function requests(messages: ModelMessage[]): ToolApprovalRequest[] {
  return messages
    .filter((message) => message.role === "assistant")
    .flatMap(({ content }) => (typeof content === "string" ? [] : content))
    .filter((part) => part.type === "tool-approval-request");
}
