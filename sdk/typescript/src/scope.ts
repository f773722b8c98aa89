// A view of a runtime: whose calls they are, and in which conversation and turn.

import { randomUUID } from "node:crypto";

import type { Channel, RequestOptions } from "./channel.js";
import { type Command, type RunOptions, runParams } from "./commands.js";
import { cancelled } from "./errors.js";
import { type CallRecord, type Selection, toRecord } from "./history.js";
import { orThrow, type Outcome, toOutcome } from "./outcome.js";
import { type Ask, type Effect, toAsk } from "./policy.js";
import type { Fields } from "./wire/messages.js";
import { Workspace } from "./workspace.js";

export interface ScopeOptions {
  /** Whose calls they are. Over HTTP, the token says that. */
  caller?: string;
  conversation?: string;
  /** The span that the calls are a part of. */
  traceparent?: string;
}

/** A tool, as a model is told of it. */
export interface ToolSpec {
  name: string;
  description: string;
  schema: Record<string, unknown>;
  category: string;
  readOnly: boolean;
}

export interface Call {
  tool: string;
  arguments?: unknown;
  id?: string;
}

export interface Explanation {
  effects: Effect[];
  decision: "allow" | "ask" | "deny";
  /** The answer to each effect, with the rule or default behind it. */
  reasons: string[];
  /** What the user could change for the call to go ahead unasked. */
  remedy: string | null;
  /** What a reviewer would see. */
  preview: string | null;
}

export interface PrepareOptions extends RequestOptions {
  /** Any string that stands for this one call, such as its id. */
  ticket: string;
  /** Forget what this ticket showed before. */
  renew?: boolean;
}

interface Cancellable {
  signal?: AbortSignal;
}

export interface HistoryOptions extends Cancellable {
  /** 20 by default. */
  limit?: number;
  /** Only calls that changed files. */
  changes?: boolean;
}

export interface DiffOptions extends Selection, Cancellable {}

export interface UndoOptions extends DiffOptions {
  /** Go ahead even if a file has changed since. */
  force?: boolean;
}

export class Scope extends Workspace {
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel) {
    super(channel);
    this.#channel = channel;
  }

  /** The conversation that its calls belong to. Keep it to undo them from another process. */
  get conversation(): string {
    return this.#channel.options.conversation;
  }

  /** A view of the same runtime for another caller, conversation or trace. It costs nothing. */
  scope(options: ScopeOptions): Scope {
    const given = Object.entries(options).filter(([, value]) => value !== undefined);
    return new Scope(this.#channel.with(Object.fromEntries(given)));
  }

  /** A view whose calls can be shown and undone together. Give a name to find a turn again. */
  turn(name: string = randomUUID()): Turn {
    return new Turn(this.#channel, name);
  }

  /** The tools to offer a model. */
  async tools(): Promise<ToolSpec[]> {
    const { tools } = await this.#channel.request("haft/tools", {});
    return tools.map(({ read_only, ...same }: Fields) => ({ ...same, readOnly: read_only }));
  }

  /** Advice on those tools, for the system prompt. */
  async guidance(): Promise<string> {
    return (await this.#channel.request("haft/tools", {})).guidance;
  }

  /** Makes a model's calls side by side, and in order where they conflict. */
  async batch(calls: readonly Call[], options: RequestOptions = {}): Promise<Outcome[]> {
    const params = { calls: calls.map((call) => ({ ...call, arguments: call.arguments ?? {} })) };
    const result = await this.#channel.request("haft/batch", params, options);
    const outcomes: Outcome[] = result.outcomes.map(toOutcome);
    const isCutShort = outcomes.some((outcome) => outcome.error?.kind === "cancelled");
    if (options.signal?.aborted && isCutShort) throw cancelled(options.signal);
    return outcomes;
  }

  /** Says what a call would do and how it would be decided. Nothing runs. */
  explain(tool: string, args: unknown = {}, options: Cancellable = {}): Promise<Explanation> {
    return this.#explain("haft/call", { tool, arguments: args }, options);
  }

  explainRun(command: Command, options: RunOptions = {}): Promise<Explanation> {
    return this.#explain("haft/run", runParams(command, options), options);
  }

  /**
   * Gives what a call needs approval for. Nothing runs. If the user says yes, make the call with the
   * same `ticket` and `approved: true`. That holds for what was shown, and for nothing else.
   */
  prepare(tool: string, args: unknown, options: PrepareOptions): Promise<Ask[]> {
    return this.#prepare("haft/call", { tool, arguments: args }, options);
  }

  /** Like `prepare`, for `run`. It does not read an `input` that is a stream. */
  prepareRun(command: Command, options: RunOptions & PrepareOptions): Promise<Ask[]> {
    const rest = { ...options, timeout: undefined };
    return this.#prepare("haft/run", runParams(command, options), rest);
  }

  /** The latest calls, newest first. */
  async history({ signal, ...params }: HistoryOptions = {}): Promise<CallRecord[]> {
    return (await this.#channel.request("haft/history", params, { signal })).calls.map(toRecord);
  }

  /** What calls changed, as a unified diff. If nothing did, it rejects as `not_found`. */
  async diff({ signal, ...params }: DiffOptions = {}): Promise<string> {
    return (await this.#channel.request("haft/diff", params, { signal })).diff;
  }

  /** Takes calls back, wholly or not at all. It rejects if it cannot, as with a `conflict`. */
  async undo({ signal, ...params }: UndoOptions = {}): Promise<Outcome> {
    // An undo is no part of the turn that it takes back.
    const channel = this.#channel.with({ turn: undefined });
    return orThrow(toOutcome(await channel.request("haft/undo", params, { signal })));
  }

  /** Drops the caller's jobs, approvals and saved output. Only the host may. */
  async forget(): Promise<void> {
    await this.#channel.request("haft/forget", {});
  }

  async #explain(method: string, params: Fields, { signal }: Cancellable): Promise<Explanation> {
    return (await this.#channel.request(
      "haft/explain",
      { method, params },
      { signal },
    )) as Explanation;
  }

  async #prepare(method: string, params: Fields, options: PrepareOptions): Promise<Ask[]> {
    return (await this.#channel.request("haft/prepare", { method, params }, options)).asks.map(
      toAsk,
    );
  }
}

/** Calls that belong together, such as those of one answer. */
export class Turn extends Scope {
  readonly name: string;

  /** @internal */
  constructor(channel: Channel, name: string) {
    super(channel.with({ turn: name }));
    this.name = name;
  }

  /** What the turn changed, unless `options` select something else. */
  override diff(options: DiffOptions = {}): Promise<string> {
    return super.diff(this.#select(options));
  }

  /** Takes back the whole turn, unless `options` select something else. */
  override undo(options: UndoOptions = {}): Promise<Outcome> {
    return super.undo(this.#select(options));
  }

  #select<Options extends Selection>(options: Options): Options {
    const selected = options.id ?? options.since ?? options.turn ?? options.conversation;
    return selected === undefined ? { ...options, turn: this.name } : options;
  }
}
