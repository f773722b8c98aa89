// A function as a tool.

import type { Cx } from "./cx.js";
import { type Effects, fromEffects } from "./effects.js";
import { brief, type Keys, refuseUnknown } from "./keys.js";
import type { Content } from "./outcome.js";
import { type Schema, toJsonSchema, validate } from "./schema.js";
import { type Fields, toBase64, toSeconds } from "./wire/messages.js";

export interface ToolOptions<Args> {
  name: string;
  /** What the model is told that it does. */
  description: string;
  /** The schema of its arguments, which is an object. By default it has none. */
  input?: Schema<Args>;
  /**
   * What it may do, such as `{ read: "path" }`. With `{}`, it only computes. By default its effects
   * are unknown: it runs alone, and each file that it uses through `cx` is decided as it comes.
   */
  effects?: Effects<keyof NoInfer<Args> & string>;
  /** Advice for the system prompt. */
  guidance?: string;
  /** Its group, for rules and for choosing tools. */
  category?: string;
  /** Its place in listings. */
  priority?: number;
  /** In milliseconds: two minutes by default. */
  timeout?: number;
  /** Whether every call needs approval. */
  confirm?: boolean;
  idempotent?: boolean;
  parallelizable?: boolean;
  readOnly?: boolean;
  /**
   * A string that it returns is the outcome's `text`. Any other value is its `data`, which the model
   * sees as JSON. Return an `Output` to give both, or images. If it throws, the call fails.
   */
  run(args: Args, cx: Cx): unknown;
}

const TOOL_OPTIONS: Keys<ToolOptions<unknown>> = [
  "name",
  "description",
  "input",
  "effects",
  "guidance",
  "category",
  "priority",
  "timeout",
  "confirm",
  "idempotent",
  "parallelizable",
  "readOnly",
  "run",
];
const OUTPUT_FIELDS: Keys<Output> = ["text", "data", "content"];
const CONTENT_FIELDS: Keys<Content> = ["type", "mimeType", "data", "uri"];

/** Made by `tool`. Any number of runtimes can share one. */
export interface Tool {
  readonly name: string;
  /** @internal */
  readonly definition: Fields;
  /** @internal */
  answer(args: unknown, cx: Cx): Promise<Fields>;
}

/** A tool's result in full: text for the model, data for the program, and images. */
export class Output {
  readonly text: string | undefined;
  readonly data: unknown;
  readonly content: readonly Content[];

  constructor(parts: { text?: string; data?: unknown; content?: readonly Content[] }) {
    refuseUnknown(parts, OUTPUT_FIELDS, "output field");
    this.text = parts.text;
    this.data = parts.data;
    this.content = parts.content ?? [];
  }
}

const NO_ARGUMENTS = { type: "object", properties: {} };

export function tool<Args = Record<string, unknown>>(options: ToolOptions<Args>): Tool {
  refuseUnknown(options, TOOL_OPTIONS, "tool option");
  const { input = NO_ARGUMENTS, effects, timeout, readOnly, run, ...same } = options;
  return {
    name: options.name,
    definition: {
      ...same,
      schema: toJsonSchema(input),
      effects: effects && fromEffects(effects),
      timeout: toSeconds(timeout),
      read_only: readOnly,
    },
    async answer(args, cx) {
      return fromResult(await run.call(options, await validate<Args>(input, args), cx));
    },
  };
}

export function checkTool(given: Tool): Tool {
  if (given?.definition) return given;
  throw new TypeError(`Make each tool of your own with tool(). ${brief(given)} was not.`);
}

function fromResult(result: unknown): Fields {
  if (typeof result === "string") return { text: result };
  if (!(result instanceof Output)) return { data: result };
  return { text: result.text, data: result.data, content: result.content.map(fromContent) };
}

function fromContent(content: Content): Fields {
  refuseUnknown(content, CONTENT_FIELDS, "content field");
  const { type, mimeType, data, uri } = content;
  return { type, mime_type: mimeType, data: toBase64(data), uri };
}
