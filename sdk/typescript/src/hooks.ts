// The user's functions, as the callbacks that haft makes.

import { type Channel, outsideTools } from "./channel.js";
import { Cx } from "./cx.js";
import { type Listener, notify } from "./events.js";
import { type Approver, decide, type Policy, review } from "./policy.js";
import type { Tool } from "./tool.js";
import type { Callback, Callbacks } from "./wire/connection.js";
import type { Fields } from "./wire/messages.js";

export interface Hooks {
  /** Answers when a call needs approval. With none, such a call fails as `approval_required`. */
  approver?: Approver;
  /** Sees every call before it runs, after the rules. */
  policy?: Policy;
  /** Is told of each stage of every call. */
  listener?: Listener;
}

/** The protocol's option `callbacks`. */
export function wanted({ approver, policy, listener }: Hooks): string[] {
  return [approver && "ask", policy && "policy", listener && "event"].filter(
    (name) => name !== undefined,
  );
}

export function callbacksFor(
  hooks: Hooks,
  tools: readonly Tool[],
): (channel: Channel) => Callbacks {
  const byName = new Map(tools.map((tool) => [tool.name, tool]));
  const own = {
    "haft/ask": asHost(hooks.approver, review),
    "haft/policy": asHost(hooks.policy, decide),
    "haft/event": asHost(hooks.listener, notify),
  };
  return (channel) => ({
    ...own,
    "haft/tool": (params, signal) => {
      const tool = byName.get(params.tool);
      if (!tool) throw new Error(`There is no tool ${params.tool} here.`);
      const cx = new Cx(channel, params, signal);
      return channel.enter(params.cx, () => tool.answer(params.arguments, cx));
    },
  });
}

function asHost<Hook>(
  hook: Hook | undefined,
  answer: (hook: Hook, params: Fields, signal: AbortSignal) => unknown,
): Callback | undefined {
  return hook && ((params, signal) => outsideTools(() => answer(hook, params, signal)));
}
