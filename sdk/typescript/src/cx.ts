// What a tool of your own is given while it runs.

import type { Channel } from "./channel.js";
import { type Effects, fromEffects } from "./effects.js";
import { type Keys, refuseUnknown } from "./keys.js";
import { type Schema, toJsonSchema, validate } from "./schema.js";
import type { Fields } from "./wire/messages.js";
import { Workspace } from "./workspace.js";

export interface Question<Values> {
  /** Tells this question from the tool's others. */
  name: string;
  message: string;
  /** The form: an object of strings, numbers and booleans. */
  input: Schema<Values>;
}

const QUESTION_FIELDS: Keys<Question<unknown>> = ["name", "message", "input"];

/** Its files and commands are held to the tool's effects, and are undone with the tool's call. */
export class Cx extends Workspace {
  /** The call's id. */
  readonly id: string;
  readonly caller: string;
  readonly conversation: string | null;
  /** Aborts when the call is cancelled or runs out of time, or haft has gone. */
  readonly signal: AbortSignal;
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel, params: Fields, signal: AbortSignal) {
    const within = channel.with({ within: params.cx });
    super(within);
    this.#channel = within;
    this.id = params.id;
    this.caller = params.caller;
    this.conversation = params.conversation;
    this.signal = signal;
  }

  /** Asks for more effects, with paths in place of the names of arguments. A refusal rejects. */
  async request(effects: Effects): Promise<void> {
    await this.#channel.request("haft/request", { effects: fromEffects(effects) });
  }

  /** Tells listeners how far the tool has got. It never rejects, so it need not be awaited. */
  async progress(message: string): Promise<void> {
    await this.#channel.request("haft/progress", { message }).catch(() => {});
  }

  /** Has the reviewer fill in a form. */
  async ask<Values = Record<string, unknown>>(question: Question<Values>): Promise<Values> {
    refuseUnknown(question, QUESTION_FIELDS, "question field");
    const { name, message, input } = question;
    const params = { name, message, schema: toJsonSchema(input) };
    return validate(input, (await this.#channel.request("haft/question", params)).values);
  }
}
