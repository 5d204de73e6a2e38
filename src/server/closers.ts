import type { Logger } from "../telemetry/log.js";

export type CloseLater = (close: () => unknown) => void;

/** Closes the server's parts in the reverse of the order in which they were added. One failure skips no other part. */
export class Closers {
  readonly #closers: (() => unknown)[] = [];
  #closing: Promise<void> | undefined;

  constructor(private readonly log: Logger) {}

  readonly add: CloseLater = (close) => void this.#closers.push(close);

  /** Harmless twice. */
  closeAll(): Promise<void> {
    this.#closing ??= this.#closeInOrder();
    return this.#closing;
  }

  async #closeInOrder(): Promise<void> {
    for (const close of this.#closers.reverse()) {
      try {
        await close();
      } catch (err) {
        this.log.warn({ err }, "a part of the server did not close cleanly");
      }
    }
  }
}
