import { generateKeyPairSync, randomBytes } from "node:crypto";
import type { Replaceable } from "./overlap.js";

export const PURPOSES = ["signing", "callback", "hashing", "webhook"] as const;

export type Purpose = (typeof PURPOSES)[number];

export interface StoredKey extends Replaceable {
  /** Counts from 1 for each purpose. */
  version: number;
  /** In base64url. */
  secret: string;
  /** Of a signing key, in base64url. */
  publicKey?: string;
  /** Release 0.1.0 did not record it. */
  createdAt?: number;
  /** When a signing key takes over from the one before. Other keys do so at once. */
  startsAt?: number;
}

export type KeyList = [newest: StoredKey, ...older: StoredKey[]];

/** The network's keys, as the Directory holds them. */
export interface KeyRecord extends Record<Purpose, KeyList> {
  /** Makes pseudonyms. They give no right and must stay the same, so this key is never replaced. */
  naming: string;
  /** Newest first. */
  retired?: RetiredKey[];
}

/** A signing key whose secret has been deleted. It still verifies the receipts that it signed. */
export type RetiredKey = Omit<StoredKey, "secret">;

/** Release 0.1.0 had one key for all but signing. */
interface FirstRecord {
  signing: { d: string; x: string };
  hmac: string;
}

const randomSecret = (): string => randomBytes(32).toString("base64url");

export function newKey(purpose: Purpose, version: number, createdAt: number): StoredKey {
  if (purpose !== "signing") return { version, createdAt, secret: randomSecret() };
  const { d, x } = generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" });
  return { version, createdAt, secret: d as string, publicKey: x };
}

export function newRecord(): KeyRecord {
  const first = (purpose: Purpose): KeyList => [newKey(purpose, 1, Date.now())];
  return {
    signing: first("signing"),
    callback: first("callback"),
    hashing: first("hashing"),
    webhook: first("webhook"),
    naming: randomSecret(),
  };
}

export function parseRecord(value: string): KeyRecord {
  const stored: KeyRecord | FirstRecord = JSON.parse(value);
  if (!("hmac" in stored)) return stored;
  const secret = Buffer.from(stored.hmac, "base64").toString("base64url");
  const shared: KeyList = [{ version: 1, secret }];
  const signing: KeyList = [{ version: 1, secret: stored.signing.d, publicKey: stored.signing.x }];
  return { signing, callback: shared, hashing: shared, webhook: shared, naming: secret };
}

/** The key that makes new statements, tokens or hashes. */
export function keyInUse(keys: KeyList, now = Date.now()): StoredKey {
  return keys.find(({ startsAt = 0, endsAt = Infinity }) => startsAt <= now && endsAt > now) ?? keys[0];
}
