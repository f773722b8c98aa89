// An agent that fixes the failing test in the current folder. It asks before it touches the
// changelog, and at the end you can take back all that it did.
//
// Usage: MODEL_URL=http://localhost:11434/v1 MODEL=qwen3 node fix-test.ts

import { createInterface } from "node:readline/promises";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { type ModelMessage, type ToolApprovalResponse, ToolLoopAgent } from "ai";
import { printable, Runtime, tool } from "haft-tools";
import { haftTools } from "haft-tools/ai";
import { z } from "zod";

const { MODEL_URL, MODEL, MODEL_KEY } = process.env;
if (!MODEL_URL || !MODEL) throw new Error("Set MODEL_URL and MODEL.");
const model = createOpenAICompatible({ name: "model", baseURL: MODEL_URL, apiKey: MODEL_KEY })(
  MODEL,
);

const noteChange = tool({
  name: "note_change",
  description: "Adds a line to a changelog.",
  input: z.object({ path: z.string(), summary: z.string() }),
  effects: { write: "path" },
  async run({ path, summary }, cx) {
    await cx.writeText(path, `${await cx.readText(path)}- ${summary}\n`);
    return "Noted.";
  },
});

const terminal = createInterface({ input: process.stdin, output: process.stdout });
const confirm = async (question: string) => (await terminal.question(`${question} [y/n] `)) === "y";

const runtime = await Runtime.open({
  root: ".",
  tools: ["files", "bash", noteChange],
  ask: ["write(CHANGELOG.md)"],
});
const turn = runtime.turn();
const agent = new ToolLoopAgent({ model, ...(await haftTools(turn)) });

const messages: ModelMessage[] = [
  { role: "user", content: "Fix the failing test, and note that in CHANGELOG.md." },
];
for (;;) {
  const result = await agent.generate({ messages });
  const answers: ToolApprovalResponse[] = [];
  for (const part of result.finalStep.content) {
    if (part.type === "text") console.log(printable(part.text));
    if (part.type === "tool-approval-request") {
      const approved = await confirm(`${part.reason}\nAllow it?`);
      answers.push({ type: "tool-approval-response", approvalId: part.approvalId, approved });
    }
  }
  if (answers.length === 0) break;
  messages.push(...result.responseMessages, { role: "tool", content: answers });
}

const diff = await turn.diff();
if (diff) {
  console.log(printable(diff));
  if (!(await confirm("Keep it?"))) console.log((await turn.undo()).text);
}
terminal.close();
await runtime.close();
