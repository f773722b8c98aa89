// Bytes on their way from haft, which waits while the reader is behind.

/** How much may be unread before haft is made to wait. */
const BUFFER_BYTES = 1024 * 1024;

export class Outlet {
  readonly stream: ReadableStream<Uint8Array>;
  /** Gone once the stream has ended, or its reader has cancelled it. */
  #controller: ReadableStreamDefaultController<Uint8Array> | undefined;
  /** Resumes the `write` that is waiting. haft sends one piece at a time, so there is only one. */
  #resume: (() => void) | undefined;
  /** What the stream fails with, once all that came before has been read. */
  #failure: { error: unknown } | undefined;

  constructor(onCancel?: () => void) {
    const source = {
      start: (controller: ReadableStreamDefaultController<Uint8Array>) => {
        this.#controller = controller;
      },
      pull: () => {
        this.#resume?.();
        this.#failIfDrained();
      },
      cancel: () => {
        this.#detach();
        onCancel?.();
      },
    };
    this.stream = new ReadableStream(source, {
      highWaterMark: BUFFER_BYTES,
      size: (chunk) => chunk.byteLength,
    });
  }

  /** Resolves when there is room for more. If nobody is reading, the bytes are dropped. */
  async write(bytes: Uint8Array): Promise<void> {
    if (!this.#controller || bytes.length === 0) return;
    this.#controller.enqueue(bytes);
    if ((this.#controller.desiredSize ?? 0) > 0) return;
    await new Promise<void>((resolve) => (this.#resume = resolve));
  }

  close(): void {
    this.#controller?.close();
    this.#detach();
  }

  /** Ends the stream with an error, which the reader gets after the bytes that are waiting. */
  fail(error: unknown): void {
    this.#failure = { error };
    this.#resume?.();
    this.#failIfDrained();
  }

  /** A web stream drops its queue when it fails, so that has to be empty first. */
  #failIfDrained(): void {
    if (!this.#failure || this.#controller?.desiredSize !== BUFFER_BYTES) return;
    this.#controller.error(this.#failure.error);
    this.#detach();
  }

  #detach(): void {
    this.#controller = undefined;
    this.#resume?.();
  }
}
