// haft's tools as the AI SDK's.

import {
  jsonSchema,
  type ModelMessage,
  type Tool,
  type ToolApprovalStatus,
  type ToolResultPart,
} from "ai";

import type { Content, Outcome, OutcomeError } from "../outcome.js";
import type { Scope, ToolSpec } from "../scope.js";
import { toBase64 } from "../wire/messages.js";
import { approvalStatus, hasConsent, resumedPosition } from "./approvals.js";
import { Step } from "./step.js";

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

/** The tools of a runtime, a turn or a scope. */
export async function haftTools(scope: Scope): Promise<HaftTools> {
  const [specs, instructions] = await Promise.all([scope.tools(), scope.guidance()]);
  const adapted: HaftTools = { tools: {}, toolApproval: {}, instructions };
  for (const spec of specs) {
    adapted.tools[spec.name] = toTool(scope, spec);
    adapted.toolApproval[spec.name] = (input, { toolCallId: id, messages }) =>
      approvalStatus(scope, { tool: spec.name, input, id, messages });
  }
  return adapted;
}

function toTool(scope: Scope, spec: ToolSpec): Tool<unknown, ToolOutput> {
  const { name, description, schema, readOnly } = spec;
  return {
    description,
    // The SDK checks nothing against this. haft does, and repairs the slips that it can.
    inputSchema: jsonSchema(schema),
    execute(input, { toolCallId: id, messages, abortSignal: signal }) {
      const call = { tool: name, input, id, messages };
      return Step.of(messages).run({ position: resumedPosition(call), readOnly }, async () => {
        const approved = await hasConsent(scope, call);
        return toOutput(await scope.call(name, input, { id, ticket: id, approved, signal }));
      });
    },
    toModelOutput: ({ output }) => forModel(output),
  };
}

function toOutput({ ok, text, data, content, error, stop }: Outcome): ToolOutput {
  const encoded = content.map((item) => ({ ...item, data: toBase64(item.data) }));
  return { ok, text, data, content: encoded, error, stop };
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
