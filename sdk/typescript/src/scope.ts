// A view of a runtime: whose calls they are, and in which conversation and turn.

import { randomUUID } from "node:crypto";

import { type Channel, REQUEST_OPTIONS, type RequestOptions } from "./channel.js";
import { type Command, RUN_OPTIONS, type RunOptions, runParams } from "./commands.js";
import { cancelled, HaftError } from "./errors.js";
import { type CallRecord, isNothingToUndo, type Selection, selects, toRecord } from "./history.js";
import { type Keys, refuseUnknown } from "./keys.js";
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

const SCOPE_OPTIONS: Keys<ScopeOptions> = ["caller", "conversation", "traceparent"];
const CALL_FIELDS: Keys<Call> = ["tool", "arguments", "id"];
const PREPARE_OPTIONS: Keys<PrepareOptions> = ["renew", ...REQUEST_OPTIONS];
const HISTORY_OPTIONS: Keys<HistoryOptions> = ["limit", "changes", "signal"];
const DIFF_OPTIONS: Keys<DiffOptions> = ["id", "since", "turn", "conversation", "signal"];
const UNDO_OPTIONS: Keys<UndoOptions> = ["force", ...DIFF_OPTIONS];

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
    refuseUnknown(options, SCOPE_OPTIONS);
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
    refuseUnknown(options, REQUEST_OPTIONS);
    for (const call of calls) refuseUnknown(call, CALL_FIELDS, "call field");
    const params = { calls: calls.map((call) => ({ ...call, arguments: call.arguments ?? {} })) };
    const result = await this.#channel.request("haft/batch", params, options);
    const outcomes: Outcome[] = result.outcomes.map(toOutcome);
    const isCutShort = outcomes.some((outcome) => outcome.error?.kind === "cancelled");
    if (options.signal?.aborted && isCutShort) throw cancelled(options.signal);
    return outcomes;
  }

  /** Says what a call would do and how it would be decided. Nothing runs. */
  async explain(tool: string, args: unknown = {}, options: Cancellable = {}): Promise<Explanation> {
    refuseUnknown(options, ["signal"]);
    return this.#explain("haft/call", { tool, arguments: args }, options);
  }

  async explainRun(command: Command, options: RunOptions = {}): Promise<Explanation> {
    refuseUnknown(options, RUN_OPTIONS);
    return this.#explain("haft/run", runParams(command, options), options);
  }

  /**
   * Gives what a call needs approval for. Nothing runs. If the user says yes, make the call with the
   * same `ticket` and `approved: true`. That holds for what was shown, and for nothing else.
   */
  async prepare(tool: string, args: unknown, options: PrepareOptions): Promise<Ask[]> {
    refuseUnknown(options, PREPARE_OPTIONS);
    return this.#prepare("haft/call", { tool, arguments: args }, options);
  }

  /**
   * Like `prepare`, for `run`. An approval cannot cover an `input` that is a stream or is over
   * 16 MiB, so with one this rejects if there is anything to ask.
   */
  async prepareRun(command: Command, options: RunOptions & PrepareOptions): Promise<Ask[]> {
    refuseUnknown(options, ["renew", ...RUN_OPTIONS]);
    const rest = { ...options, timeout: undefined };
    return this.#prepare("haft/run", runParams(command, options), rest);
  }

  /** The latest calls, newest first. */
  async history(options: HistoryOptions = {}): Promise<CallRecord[]> {
    refuseUnknown(options, HISTORY_OPTIONS);
    const { signal, ...params } = options;
    return (await this.#channel.request("haft/history", params, { signal })).calls.map(toRecord);
  }

  /** What calls changed, as a unified diff. If nothing did, it rejects as `not_found`. */
  async diff(which: string | DiffOptions = {}): Promise<string> {
    const { signal, ...params } = toOptions(which, DIFF_OPTIONS);
    return (await this.#channel.request("haft/diff", params, { signal })).diff;
  }

  /** Takes calls back, wholly or not at all. It rejects if it cannot, as with a `conflict`. */
  async undo(which: string | UndoOptions = {}): Promise<Outcome> {
    return orThrow(await undo(this.#channel, toOptions(which, UNDO_OPTIONS)));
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
  readonly #channel: Channel;

  /** @internal */
  constructor(channel: Channel, name: string) {
    super(channel.with({ turn: name }));
    this.name = name;
    this.#channel = channel;
  }

  /** What the turn changed, which may be nothing, unless `which` selects something else. */
  override async diff(which: string | DiffOptions = {}): Promise<string> {
    const options = toOptions(which, DIFF_OPTIONS);
    if (selects(options)) return super.diff(options);
    try {
      return await super.diff({ ...options, turn: this.name });
    } catch (error) {
      if (error instanceof HaftError && isNothingToUndo(error.data)) return "";
      throw error;
    }
  }

  /** Takes back all that the turn changed, if anything, unless `which` selects something else. */
  override async undo(which: string | UndoOptions = {}): Promise<Outcome> {
    const options = toOptions(which, UNDO_OPTIONS);
    if (selects(options)) return super.undo(options);
    const outcome = await undo(this.#channel, { ...options, turn: this.name });
    if (outcome.ok || !isNothingToUndo(outcome.data)) return orThrow(outcome);
    const text = "There was nothing to undo.";
    return { ...outcome, ok: true, error: undefined, text, data: { files: [] } };
  }
}

/** A string stands for a call's id. */
function toOptions(which: string | UndoOptions, known: Keys<UndoOptions>): UndoOptions {
  if (typeof which === "string") return { id: which };
  refuseUnknown(which, known);
  return which;
}

async function undo(channel: Channel, { signal, ...params }: UndoOptions): Promise<Outcome> {
  // An undo is no part of the turn that it takes back.
  const outsideTurn = channel.with({ turn: undefined });
  return toOutcome(await outsideTurn.request("haft/undo", params, { signal }));
}
