// The calls of one reply from the model. The SDK starts them all at once, and this orders them.

import { setImmediate } from "node:timers/promises";

import type { ModelMessage } from "ai";

interface StepCall {
  /** Its place among the model's calls. */
  position: number;
  readOnly: boolean;
  /** Never rejects. */
  ended: Promise<unknown>;
}

/** The SDK gives all the calls of a step one array of messages, and each step a new one. */
const steps = new WeakMap<ModelMessage[], Step>();

export class Step {
  /** Whether one of its calls is to wait for the user. */
  isPaused = false;
  readonly #calls: StepCall[] = [];

  static of(messages: ModelMessage[]): Step {
    const step = steps.get(messages) ?? new Step();
    steps.set(messages, step);
    return step;
  }

  /**
   * Runs a call once those before it have ended, except that reads do not wait for one another.
   * With no `position`, it comes after the calls that are here already.
   */
  run<T>(
    { position = this.#calls.length, readOnly }: { position?: number; readOnly: boolean },
    work: () => Promise<T>,
  ): Promise<T> {
    const result = this.#waitForEarlier(position, readOnly).then(work);
    this.#calls.push({ position, readOnly, ended: result.catch(() => {}) });
    return result;
  }

  async #waitForEarlier(position: number, readOnly: boolean): Promise<void> {
    // A run that resumes starts its calls in the order of the user's answers, so let them all come.
    await setImmediate();
    const earlier = this.#calls.filter((call) => call.position < position);
    const conflicting = earlier.filter((call) => !(readOnly && call.readOnly));
    await Promise.all(conflicting.map((call) => call.ended));
  }
}
