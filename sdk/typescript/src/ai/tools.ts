// haft's tools as the AI SDK's, with its approvals as the SDK's own.

import {
  jsonSchema,
  type ModelMessage,
  type Tool,
  type ToolApprovalStatus,
  type ToolResultPart,
} from "ai";

import { HaftError } from "../errors.js";
import type { Content, Outcome, OutcomeError } from "../outcome.js";
import type { Ask } from "../policy.js";
import { printable } from "../printable.js";
import type { Scope, ToolSpec } from "../scope.js";
import { toBase64 } from "../wire/messages.js";

/** An outcome as plain JSON, since the SDK may store it or send it to a browser. */
export interface ToolOutput {
  ok: boolean;
  text: string;
  data: unknown;
  /** Each with its `data` in base64. */
  content: (Omit<Content, "data"> & { data: string })[];
  error?: OutcomeError;
  /** Whether a reviewer has stopped the run. */
  stop: boolean;
}

interface CallContext {
  toolCallId: string;
  messages: ModelMessage[];
}

/** Spread this into the settings of `generateText`, `streamText` or an agent. */
export interface HaftTools {
  tools: Record<string, Tool<unknown, ToolOutput>>;
  toolApproval: Record<
    string,
    (input: unknown, context: CallContext) => Promise<ToolApprovalStatus>
  >;
  /** haft's advice on using the tools. */
  instructions: string;
}

const STALE_APPROVAL =
  "Nothing was done, because a file or a rule has changed since the user was asked. " +
  "If the call is still right, make it again, and the user will be asked about it as it is now.";

/** The tools of a runtime, a turn or a scope. */
export async function haftTools(scope: Scope): Promise<HaftTools> {
  const [specs, instructions] = await Promise.all([scope.tools(), scope.guidance()]);
  const adapted: HaftTools = { tools: {}, toolApproval: {}, instructions };
  for (const spec of specs) {
    adapted.tools[spec.name] = toTool(scope, spec);
    adapted.toolApproval[spec.name] = (input, context) =>
      approvalOf(scope, spec.name, input, context);
  }
  return adapted;
}

function toTool(scope: Scope, { name, description, schema }: ToolSpec): Tool<unknown, ToolOutput> {
  return {
    description,
    // The SDK checks nothing against this. haft does, and repairs the slips that it can.
    inputSchema: jsonSchema(schema),
    async execute(input, context) {
      const { toolCallId: id, abortSignal: signal } = context;
      const approved = isApproved(context);
      return toOutput(await scope.call(name, input, { id, ticket: id, approved, signal }));
    },
    toModelOutput: ({ output }) => forModel(output),
  };
}

async function approvalOf(
  scope: Scope,
  tool: string,
  input: unknown,
  context: CallContext,
): Promise<ToolApprovalStatus> {
  // The SDK asks again when a run resumes. The ticket has to keep what the user was shown then.
  if (isApproved(context)) return "user-approval";
  const id = context.toolCallId;
  try {
    // Some providers use the same ids over and over, so a new call renews its ticket.
    const asks = await scope.prepare(tool, input, { id, ticket: id, renew: true });
    return asks.length > 0
      ? { type: "user-approval", reason: printable(describe(asks)) }
      : "not-applicable";
  } catch (error) {
    // The call will fail in the same way, as a result that the model can act on.
    if (error instanceof HaftError && error.kind !== "failed") return "not-applicable";
    throw error;
  }
}

/** Whether the run is resuming with a yes to this call. An earlier call may have had the same id. */
function isApproved({ toolCallId, messages }: CallContext): boolean {
  const last = messages.at(-1);
  if (last?.role !== "tool") return false;
  const request = messages
    .flatMap((message) =>
      message.role === "assistant" && Array.isArray(message.content) ? message.content : [],
    )
    .filter((part) => part.type === "tool-approval-request")
    .findLast((part) => part.toolCallId === toolCallId);
  const response = last.content
    .filter((part) => part.type === "tool-approval-response")
    .find((part) => part.approvalId === request?.approvalId);
  const hasRun = last.content.some(
    (part) => part.type === "tool-result" && part.toolCallId === toolCallId,
  );
  return response?.approved === true && !hasRun;
}

function describe(asks: Ask[]): string {
  return asks.map((ask) => `${ask.reasons.join("\n")}\n\n${ask.preview}`.trim()).join("\n\n");
}

function toOutput({ ok, text, data, content, error, stop, again }: Outcome): ToolOutput {
  const encoded = content.map((item) => ({ ...item, data: toBase64(item.data) }));
  return { ok, text: again ? STALE_APPROVAL : text, data, content: encoded, error, stop };
}

function forModel({ ok, text, content }: ToolOutput): ToolResultPart["output"] {
  if (!ok) return { type: "error-text", value: text };
  if (content.length === 0) return { type: "text", value: text };
  const files = content.map(({ mimeType, data }) => ({
    type: "file" as const,
    mediaType: mimeType,
    data: { type: "data" as const, data },
  }));
  return { type: "content", value: text ? [{ type: "text", text }, ...files] : files };
}
