import { randomBytes } from "node:crypto";
import { Refusal } from "../../base/errors.js";
import type { DirectoryEntry } from "../../stores/directory.js";
import type { SealedDirectory } from "../../stores/sealing/sealed-directory.js";
import { NETWORK_KEYS } from "../../stores/sealing/secrets.js";
import type { Audit } from "../audit.js";
import type { Principal } from "../principal.js";
import { checkOverlapping, replaceKeys, unended } from "./overlap.js";
import {
  type KeyList,
  type KeyRecord,
  keyInUse,
  newKey,
  PURPOSES,
  type Purpose,
  parseRecord,
  type RetiredKey,
} from "./record.js";
import { retireKeys } from "./retired.js";
import { publishedKey } from "./statements.js";
import { parseSalts, saltsKey } from "./webhook-salts.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const OVERLAP_MS = { signing: HOUR_MS, callback: 7 * DAY_MS, webhook: DAY_MS } as const;
/** Each webhook carries a signature for every key and salt, so few of those may overlap. */
const MOST_KEYS = { signing: 200, callback: 1000, hashing: 2000, webhook: 5 } as const;
/** A new webhook key needs every receiver to act, so it is made only when asked for by name. */
const ROTATED_BY_DEFAULT: Purpose[] = ["signing", "callback", "hashing"];

/** A key without its secret. */
export interface KeyFacts {
  purpose: Purpose;
  version: number;
  state: "next" | "current" | "previous" | "retired";
  kid?: string;
  startsAt?: number;
  endsAt?: number;
}

/** Replaces the network's keys and agents' webhook secrets. Each replica's `Keys` learns of it from the Directory. */
export class KeyRotation {
  constructor(
    private readonly directory: Pick<SealedDirectory, "get" | "write" | "catchUp" | "sealedWith">,
    private readonly audit: Audit,
    private readonly receiptsDays: number,
  ) {}

  async list(principal: Principal): Promise<{ keys: KeyFacts[]; secretKeyId: string | undefined }> {
    requireOperator(principal);
    await this.directory.catchUp();
    return { keys: describe(recordOf(this.directory.get(NETWORK_KEYS))), secretKeyId: this.directory.sealedWith() };
  }

  /** Gives the keys of those purposes as they are afterwards. */
  async rotate(
    principal: Principal,
    named: string[],
    overlapMs: number | undefined,
    withdraw: number[],
  ): Promise<KeyFacts[]> {
    requireOperator(principal);
    const purposes = named.length > 0 ? PURPOSES.filter((purpose) => named.includes(purpose)) : ROTATED_BY_DEFAULT;
    if (withdraw.length > 0 && !purposes.includes("signing"))
      throw new Refusal("invalid_request", "Signing keys are withdrawn with a rotation of the signing key.");
    let withdrawn: number[] = [];
    const record = await this.#update(NETWORK_KEYS, (entry) => {
      const next = recordOf(entry);
      const earlier = next.signing;
      for (const purpose of purposes) next[purpose] = this.#rotated(purpose, next[purpose], overlapMs);
      const ended = earlier.filter(({ version }) => !next.signing.some((key) => key.version === version));
      ({ retired: next.retired, withdrawn } = retireKeys(next.retired ?? [], ended, overlapMs === 0, withdraw));
      return next;
    });
    const rows = purposes.map((purpose) => {
      const [{ version }, previous] = record[purpose];
      return { action: "key.rotate", subject: purpose, basis: `version ${version}; ${endText(previous?.endsAt)}` };
    });
    if (withdrawn.length > 0)
      rows.push({ action: "key.withdraw", subject: "signing", basis: `versions ${withdrawn.join(", ")}` });
    await this.audit(principal, ...rows);
    return describe(record).filter(({ purpose }) => purposes.includes(purpose));
  }

  #rotated(purpose: Purpose, keys: KeyList, askedMs: number | undefined): KeyList {
    const now = Date.now();
    const next = newKey(purpose, keys[0].version + 1, now);
    if (purpose === "hashing") {
      // An old key only compares, which gives a thief nothing, so it outlasts its receipts even after a leak.
      const ending = { ...keys[0], endsAt: now + Math.ceil((this.receiptsDays + 365) * DAY_MS) };
      return [next, ...unended([ending, ...keys.slice(1)], now).slice(0, MOST_KEYS.hashing - 1)];
    }
    const overlapMs = askedMs ?? OVERLAP_MS[purpose];
    // Verifiers get half of the overlap to fetch the new key, and the old key's statements the other half to expire.
    if (purpose === "signing" && overlapMs > 0) next.startsAt = now + Math.floor(overlapMs / 2);
    const rotated = replaceKeys(keys, next, overlapMs, now);
    checkOverlapping(rotated, MOST_KEYS[purpose], `${purpose} keys`);
    return rotated as KeyList;
  }

  /** Gives the time at which the agent's old secret ends; `undefined` if it has. */
  async rotateWebhookSecret(principal: Principal, overlapMs: number = OVERLAP_MS.webhook): Promise<number | undefined> {
    const [, previous] = await this.#update(saltsKey(principal.tenant, principal.agent), (entry) => {
      const salts = replaceKeys(parseSalts(entry), { salt: randomBytes(12).toString("hex") }, overlapMs, Date.now());
      checkOverlapping(salts, MOST_KEYS.webhook, "webhook secrets");
      return salts;
    });
    const basis = endText(previous?.endsAt);
    await this.audit(principal, { action: "webhook_secret.rotate", subject: principal.agent, basis });
    return previous?.endsAt;
  }

  async #update<Value>(key: string, change: (entry: DirectoryEntry | undefined) => Value): Promise<Value> {
    await this.directory.catchUp();
    for (let tries = 0; tries < 10; tries++) {
      const entry = this.directory.get(key);
      const value = change(entry);
      const expect = [{ key, revision: entry?.revision ?? 0 }];
      if (await this.directory.write({ expect, put: [{ key, value: JSON.stringify(value) }] })) return value;
    }
    throw new Refusal("overloaded", "Too many rotations are under way. Try again.", { retryAfterMs: 1000 });
  }
}

function recordOf(entry: DirectoryEntry | undefined): KeyRecord {
  if (entry) return parseRecord(entry.value);
  throw new Refusal("store_unavailable", "The Directory has lost the network's keys. Restore it, or restart Reach.");
}

function describe(record: KeyRecord): KeyFacts[] {
  const now = Date.now();
  return PURPOSES.flatMap((purpose) => {
    const inUse = keyInUse(record[purpose], now);
    const live: RetiredKey[] = unended(record[purpose], now);
    return (purpose === "signing" ? [...record.signing, ...(record.retired ?? [])] : live).map((key): KeyFacts => {
      const { version, createdAt, startsAt, endsAt } = key;
      const liveState = key === inUse ? "current" : version > inUse.version ? "next" : "previous";
      const state = live.includes(key) ? liveState : "retired";
      const kid = purpose === "signing" ? publishedKey(key).kid : undefined;
      return { purpose, version, state, kid, startsAt: startsAt ?? createdAt, endsAt };
    });
  });
}

function endText(endsAt: number | undefined): string {
  return `the one before ends ${endsAt === undefined ? "at once" : `at ${new Date(endsAt).toISOString()}`}`;
}

function requireOperator({ operator }: Principal): void {
  if (!operator)
    throw new Refusal("permission_denied", "The keys are those of every tenant, so only the operator manages them.");
}
