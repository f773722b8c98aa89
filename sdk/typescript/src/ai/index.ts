// haft for the Vercel AI SDK.

export { haftSandbox } from "./sandbox.js";
export { type HaftTools, haftTools, type ToolOutput } from "./tools.js";
