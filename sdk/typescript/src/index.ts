// haft runs an LLM agent's tool calls: checked, confined and undoable.

export type { RequestOptions } from "./channel.js";
export type { Command, Exit, Process, Ran, RunOptions } from "./commands.js";
export type { Cx, Question } from "./cx.js";
export type { Effects } from "./effects.js";
export { CommandError, type ErrorCode, type ErrorKind, HaftError } from "./errors.js";
export type { CallEvent, Listener } from "./events.js";
export type { Entry, FileKind, ReadOptions, Stat } from "./files.js";
export type { CallRecord, FileChange, Selection } from "./history.js";
export type { Source } from "./input.js";
export type { ConnectOptions, OpenOptions } from "./options.js";
export type { Content, Outcome, OutcomeError } from "./outcome.js";
export type { Answer, Approver, Ask, Decision, Effect, Policy, PolicyRequest } from "./policy.js";
export { printable } from "./printable.js";
export { Runtime, type Sandbox } from "./runtime.js";
export type { JsonSchema, Schema, StandardSchema } from "./schema.js";
export type {
  Call,
  DiffOptions,
  Explanation,
  HistoryOptions,
  PrepareOptions,
  Scope,
  ScopeOptions,
  ToolSpec,
  Turn,
  UndoOptions,
} from "./scope.js";
export type { FolderMount, Mount, Store, StoreEntry, StoreMount, StoreStat } from "./store.js";
export { Output, type Tool, tool, type ToolOptions } from "./tool.js";
export type { CopyOptions, RemoveOptions, StatOptions, Workspace } from "./workspace.js";
