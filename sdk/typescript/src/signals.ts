// Cancellation from two sides.

/**
 * Runs `work` with a signal that aborts when `outer` or `controller` does. Unlike
 * `AbortSignal.any`, it leaves nothing behind on a signal that lives long.
 */
export async function withEither<T>(
  outer: AbortSignal | undefined,
  controller: AbortController,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const abort = () => controller.abort(outer?.reason);
  if (outer?.aborted) abort();
  outer?.addEventListener("abort", abort);
  try {
    return await work(controller.signal);
  } finally {
    outer?.removeEventListener("abort", abort);
  }
}
