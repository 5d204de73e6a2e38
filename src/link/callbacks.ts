import { createHmac, hash } from "node:crypto";
import { messageOf } from "../base/errors.js";
import type { Connection } from "../sdk/connection.js";
import { type AttemptKey, type AttemptResult, keyText } from "../sdk/provider/inbox.js";
import { report } from "../sdk/provider/reporter.js";
import type { DiskInbox } from "./inbox.js";
import { isSameSecret } from "./own-token.js";

export interface Progress {
  message?: string;
  fraction?: number;
}

/** An attempt that is under way in this run of Link. */
export interface OpenAttempt {
  readonly isCancelled: boolean;
  progress(update: Progress): void;
  settle(result: AttemptResult): void;
}

const digestOf = (requestId: string): string => hash("sha256", requestId, "base64url").slice(0, 16);

/** Takes what endpoints post after a 202. Tokens are signed rather than stored, so they outlive a restart. */
export class Callbacks {
  readonly #open = new Map<string, OpenAttempt>();
  readonly #closing = new AbortController();

  constructor(
    private readonly connection: Connection,
    private readonly inbox: DiskInbox,
    private readonly signingKey: string,
    readonly url: string,
  ) {
    for (const { result, ...key } of inbox.late()) void this.#sendLate(key, result);
  }

  tokenOf(key: AttemptKey, requestId: string): string {
    return this.#sign(`${keyText(key)}~${digestOf(requestId)}`);
  }

  /** The attempt that a token was made for. A token from an earlier release does not say which request that was. */
  claimOf(token: string): (AttemptKey & { hasRequestId(requestId: string): boolean }) | undefined {
    const [, text = "", attempt, callId, digest] = /^((\d{1,10}):([^~]+)(?:~([\w-]+))?)\.[\w-]+$/.exec(token) ?? [];
    if (!callId || !isSameSecret(token, this.#sign(text))) return undefined;
    return { callId, attempt: Number(attempt), hasRequestId: (id) => digest === undefined || digest === digestOf(id) };
  }

  /** Hands the attempt what is posted for it, until the returned function is called. */
  open(key: AttemptKey, attempt: OpenAttempt): () => void {
    this.#open.set(keyText(key), attempt);
    return () => this.#open.delete(keyText(key));
  }

  find(key: AttemptKey): OpenAttempt | undefined {
    return this.#open.get(keyText(key));
  }

  /** Resolves once the result is on disk. False when an earlier one stands. */
  async post(key: AttemptKey, result: AttemptResult): Promise<boolean> {
    const open = this.find(key);
    if (open) {
      this.#open.delete(keyText(key));
      const storing = this.inbox.finish(key, result);
      open.settle(result);
      await storing;
      return true;
    }
    const isFirst = await this.inbox.keepLate(key, result);
    if (isFirst) void this.#sendLate(key, result);
    return isFirst;
  }

  close(): void {
    this.#closing.abort();
  }

  #sign(text: string): string {
    return `${text}.${createHmac("sha256", this.signingKey).update(text).digest("base64url")}`;
  }

  async #sendLate(key: AttemptKey, result: AttemptResult): Promise<void> {
    const { connection } = this;
    if (!(await report(connection, key, result, this.#closing.signal))) return;
    await this.inbox.forgetLate(key).catch((error) => connection.logger.warn(`The inbox failed: ${messageOf(error)}`));
  }
}
