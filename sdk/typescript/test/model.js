// A model that follows a script, served on loopback in the form of OpenAI's chat completions.

import { once } from "node:events";
import http from "node:http";
import { json } from "node:stream/consumers";

import { createOpenAICompatible } from "@ai-sdk/openai-compatible";

/**
 * Each step of `script` is one reply: a text, `[tool, arguments]`, or a list of those pairs. Every
 * reply uses the same ids, as with some real servers.
 */
export async function scriptedModel(t, script) {
  const requests = [];
  const server = http.createServer(async (request, response) => {
    const body = await json(request);
    const choice = toChoice(script[requests.length] ?? "The script has ended.");
    requests.push(body);
    if (body.stream) {
      const chunk = { choices: [{ delta: choice.message, finish_reason: choice.finish_reason }] };
      response.writeHead(200, { "content-type": "text/event-stream" });
      response.end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
    } else {
      response.writeHead(200, { "content-type": "application/json" });
      response.end(JSON.stringify({ choices: [choice] }));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const baseURL = `http://127.0.0.1:${server.address().port}/v1`;
  return {
    model: createOpenAICompatible({ name: "scripted", baseURL })("scripted"),
    /** For a program that chooses its own model. */
    env: { MODEL_URL: baseURL, MODEL: "scripted" },
    requests,
    /** What the model had been told of its calls, by its last request. */
    results: () =>
      requests
        .at(-1)
        .messages.filter(({ role }) => role === "tool")
        .map(({ content }) => content),
  };
}

function toChoice(step) {
  if (typeof step === "string") {
    return { message: { role: "assistant", content: step }, finish_reason: "stop" };
  }
  const pairs = Array.isArray(step[0]) ? step : [step];
  const calls = pairs.map(([name, args], index) => ({
    index,
    id: `call_${index}`,
    type: "function",
    function: { name, arguments: JSON.stringify(args) },
  }));
  return { message: { role: "assistant", tool_calls: calls }, finish_reason: "tool_calls" };
}
