import { randomUUID } from "node:crypto";
import { type OauthClient, type OauthContext, OauthFailure } from "../../adapters/oauth-client/client.js";
import type { PersonalCredential } from "../../adapters/personal-credential.js";
import { messageOf, Refusal } from "../../base/errors.js";
import { Wakeup } from "../../base/signals.js";
import { backoffMs, pause } from "../../base/time.js";
import { type Connection, expiring, isDue, isRenewable, type OwnedRecords, type Stored } from "./records.js";

/** This is longer than a renewal's requests can take, so a claim that is older belongs to a replica that has died. */
const ABANDONED_MS = 45_000;
/** How long a failed renewal keeps every replica from asking again. */
const RETRY_AFTER_MS = 2000;
/** An exchanged token that names no end is traded again this often, so that it does not outlast the person's rights. */
const EXCHANGED_MS = 300_000;

export interface RenewerParts {
  records: OwnedRecords<Connection>;
  contextOf(credential: PersonalCredential): Promise<OauthContext>;
  findClient(credential: PersonalCredential): Promise<OauthClient>;
  /** Hears that the authorization server has ended a connection, which is deleted. */
  onEnded(connection: Connection, why: string): Promise<void>;
  halted: AbortSignal;
}

/**
 * Renews each connection on one replica at a time. An issuer that rotates refresh tokens treats a second use of one as
 * theft. So a replica first writes its claim into the record, and the others wait for its result.
 */
export class Renewer {
  readonly #underway = new Map<string, Promise<void>>();

  constructor(private readonly parts: RenewerParts) {}

  /** Resolves once the connection is renewed, is gone, or holds a recent failure. */
  renew(credential: PersonalCredential, key: string): Promise<void> {
    const underway = this.#underway.get(key) ?? this.#renew(credential, key).finally(() => this.#underway.delete(key));
    this.#underway.set(key, underway);
    return underway;
  }

  /** A rotated token that is not stored is lost, so the stores must not close before this resolves. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#underway.values());
  }

  async #renew(credential: PersonalCredential, key: string): Promise<void> {
    const { records, halted } = this.parts;
    while (!halted.aborted) {
      const stored = records.get(key);
      if (stored?.value.binding !== credential.binding || !needsRenewal(stored.value)) return;
      const waitMs = stored.value.renewal ? stored.seenAt + ABANDONED_MS - performance.now() : 0;
      if (waitMs > 0) {
        await this.#changed(key, waitMs);
        continue;
      }
      const claimed = { ...stored.value, renewal: randomUUID() };
      if ((await this.#claim(stored, claimed)) && (await this.#renewClaimed(credential, key, claimed))) return;
    }
  }

  /** The record decides, since a write that was sent twice can report a conflict with itself. */
  async #claim(stored: Stored<Connection>, claimed: Connection): Promise<boolean> {
    await this.parts.records.replace(stored, claimed);
    return this.parts.records.get(stored.key)?.value.renewal === claimed.renewal;
  }

  async #changed(key: string, waitMs: number): Promise<void> {
    const wakeup = new Wakeup();
    const unlisten = this.parts.records.changes.on(key, wakeup.trigger);
    await wakeup.wait(waitMs, this.parts.halted);
    unlisten();
  }

  /** Whether its result was stored. */
  async #renewClaimed(credential: PersonalCredential, key: string, claimed: Connection): Promise<boolean> {
    const next: Connection = { ...claimed, renewal: undefined, failure: undefined, usedAt: Date.now() };
    const why = await this.#ask(credential, next).catch((error) => {
      next.failure = { at: Date.now(), message: messageOf(error) };
    });
    const isStored = await this.#store(key, claimed, why ? undefined : next);
    if (why && isStored) await this.parts.onEnded(claimed, why);
    return isStored;
  }

  /** Puts each new token into `next` as it comes, so that a later failure loses none. Gives a cause if it has ended. */
  async #ask(credential: PersonalCredential, next: Connection): Promise<string | undefined> {
    const { refresh, exchange } = await import("../../adapters/oauth-client/grants.js");
    const context = await this.parts.contextOf(credential);
    const client = next.client ?? (await this.parts.findClient(credential));
    next.client = client;
    const renewed = credential.setting.type === "token_exchange" ? "subject" : "sent";
    if (next.refreshToken !== undefined && isDue(next[renewed])) {
      const askedAt = Date.now();
      try {
        const tokens = await refresh(context, client, next.refreshToken);
        next[renewed] = expiring(tokens, askedAt);
        next.refreshToken = tokens.refreshToken ?? next.refreshToken;
      } catch (error) {
        const code = error instanceof OauthFailure ? error.code : undefined;
        // If the configured client is refused, the operator has to fix it. The connections are kept, and then work
        // again.
        if (code === "invalid_grant" || (code === "invalid_client" && client.registration)) return code;
        throw error;
      }
      if (client.registration) next.client = { ...client, registration: { ...client.registration, provenAt: askedAt } };
    }
    const { subject } = next;
    if (!subject) return undefined;
    const askedAt = Date.now();
    const tokens = await exchange(context, client, subject.value).catch((error) => {
      // The issuer may have revoked the token, which only a refresh can tell.
      if (next.refreshToken && error instanceof OauthFailure && error.code) next.subject = { ...subject, renewAt: 0 };
      throw error;
    });
    next.sent = expiring({ ...tokens, lifetimeMs: tokens.lifetimeMs ?? EXCHANGED_MS }, askedAt);
    return undefined;
  }

  /** Goes on through an outage of the Directory. False if the connection was deleted or renewed by another meanwhile. */
  async #store(key: string, claimed: Connection, next: Connection | undefined): Promise<boolean> {
    const { records, halted } = this.parts;
    for (let failures = 1; ; failures++) {
      try {
        const stored = records.get(key);
        if (!stored || stored.value.renewal !== claimed.renewal) return false;
        if (await records.replace(stored, next)) return true;
      } catch (error) {
        if (!(error instanceof Refusal) || !(await pause(backoffMs(failures, 50, 1000), halted))) throw error;
      }
    }
  }
}

export function needsRenewal(connection: Connection): boolean {
  const { sent, failure } = connection;
  return isDue(sent) && isRenewable(connection) && !(failure && Math.abs(Date.now() - failure.at) < RETRY_AFTER_MS);
}
