import { createHmac, timingSafeEqual } from "node:crypto";
import { type JWK, SignJWT } from "jose";
import { UserError } from "../base/errors.js";
import { createKeyedHmac, type Hmac } from "../base/hmac.js";
import { RECEIPT_TYPE, type UnsignedReceipt } from "../base/signed-receipt.js";
import type { Directory } from "../stores/directory.js";
import { NETWORK_KEYS } from "../stores/sealing/secrets.js";
import { unended } from "./keys/overlap.js";
import { type KeyRecord, keyInUse, newRecord, parseRecord, type StoredKey } from "./keys/record.js";
import { createStatementSigner, privateKeyOf, publishedKey, type StatementSigner } from "./keys/statements.js";
import { parseSalts, saltsKey } from "./keys/webhook-salts.js";
import type { Principal } from "./principal.js";

/** A request for approval waits for a day at most, and its ticket lasts for another. */
const TICKET_HASH_MS = 3 * 86_400_000;

/** The secrets of one Reach network, shared by its replicas. They follow the Directory, so a rotation needs no restart. */
export class Keys {
  #record: KeyRecord;
  #signer: { key: StoredKey; sign: StatementSigner } | undefined;
  #receiptKeys: { of: KeyRecord; json: string } | undefined;
  readonly #hmacs = new WeakMap<StoredKey, Hmac>();
  readonly #naming: Buffer;

  constructor(
    private readonly directory: Pick<Directory, "get" | "watch" | "catchUp">,
    stored: string,
  ) {
    this.#record = parseRecord(stored);
    this.#naming = Buffer.from(this.#record.naming, "base64url");
    directory.watch((changes) => {
      const entry = changes.findLast(({ key }) => key === NETWORK_KEYS)?.entry;
      if (entry) this.#record = parseRecord(entry.value);
    });
  }

  /** What verifies caller statements. The key that signs comes first. */
  jwks(): { keys: JWK[] } {
    const inUse = keyInUse(this.#record.signing);
    return { keys: [inUse, ...unended(this.#record.signing).filter((key) => key !== inUse)].map(publishedKey) };
  }

  /** A JWT that names the caller, made out to one capability. */
  callerStatement(caller: Principal, capability: string, provider: string): Promise<string> {
    const key = keyInUse(this.#record.signing);
    if (this.#signer?.key !== key) this.#signer = { key, sign: createStatementSigner(key) };
    return this.#signer.sign(caller, capability, provider);
  }

  /**
   * What verifies signed receipts, as JSON: every signing key that has not been withdrawn. These are published apart
   * from `jwks`, so that no tool accepts a statement of a key that has ended.
   */
  receiptKeysJson(): string {
    const record = this.#record;
    if (this.#receiptKeys?.of !== record) {
      const keys = [...record.signing, ...(record.retired ?? [])].map(publishedKey);
      this.#receiptKeys = { of: record, json: JSON.stringify({ keys }) };
    }
    return this.#receiptKeys.json;
  }

  /** It has no subject, audience or expiry, so nothing that checks a token or a caller statement takes it for one. */
  signReceipt(claims: UnsignedReceipt): Promise<string> {
    const key = keyInUse(this.#record.signing);
    return new SignJWT(claims)
      .setProtectedHeader({ alg: "EdDSA", typ: RECEIPT_TYPE, kid: publishedKey(key).kid })
      .setIssuer("agent-reach")
      .setIssuedAt()
      .sign(privateKeyOf(key));
  }

  /** A token that is good only for reporting on one attempt. */
  callbackToken(callId: string, attempt: number): string {
    return this.#callbackToken(this.#record.callback[0], callId, attempt);
  }

  async readCallbackToken(token: string): Promise<{ callId: string; attempt: number } | undefined> {
    const [callId = "", attempt, mac = ""] = token.split(".");
    const key = await this.#keyOf("callback", mac);
    if (!key || unended([key]).length === 0) return undefined;
    const [given, expected] = [Buffer.from(token), Buffer.from(this.#callbackToken(key, callId, Number(attempt)))];
    return given.length === expected.length && timingSafeEqual(given, expected)
      ? { callId, attempt: Number(attempt) }
      : undefined;
  }

  /** The agent's newest webhook secret, even if another replica made it a moment ago. */
  async webhookSecret({ tenant, agent }: Principal): Promise<string> {
    await this.directory.catchUp();
    return this.webhookSecrets(tenant, agent)[0] as string;
  }

  /** Each secret with which the agent's webhooks are signed now, the newest first. */
  webhookSecrets(tenant: string, agent: string): string[] {
    const salts = unended(parseSalts(this.directory.get(saltsKey(tenant, agent))));
    return unended(this.#record.webhook).flatMap((key) =>
      salts.map(({ salt }) => `whsec_${this.#mac(key, `webhook/${tenant}/${agent}${salt && `/${salt}`}`, "base64")}`),
    );
  }

  /** Stands for a payload in the Ledger. Without the keys, no guess at the text can be checked. */
  hash(text: string): string {
    return this.#hash(this.#record.hashing[0], text);
  }

  /** Tests whether a text gave this result of `hash`, under whichever key was in use then. */
  async matcherOf(stored: string): Promise<(text: string) => boolean> {
    const key = await this.#keyOf("hashing", stored);
    return (text) => key !== undefined && this.#hash(key, text) === stored;
  }

  /** What `hash` gives now, and then whatever it gave for as long back as a ticket can have been made. */
  ticketHashes(text: string): string[] {
    const since = Date.now() - TICKET_HASH_MS;
    const { hashing } = this.#record;
    const recent = hashing.filter((_, index) => index === 0 || (hashing[index - 1]?.createdAt ?? 0) > since);
    return recent.map((key) => this.#hash(key, text));
  }

  /** A name for a text, in the Ledger or in another network, that no rotation changes. */
  pseudonym(text: string): string {
    return createHmac("sha256", this.#naming).update(`pseudonym/${text}`).digest("base64url").slice(0, 22);
  }

  #hash(key: StoredKey, text: string): string {
    return markOf(key) + this.#mac(key, `pseudonym/${text}`, "base64url").slice(0, 22);
  }

  #callbackToken(key: StoredKey, callId: string, attempt: number): string {
    return `${callId}.${attempt}.${markOf(key)}${this.#mac(key, `callback/${callId}/${attempt}`, "base64url")}`;
  }

  #mac(key: StoredKey, text: string, encoding: "base64" | "base64url"): string {
    let hmac = this.#hmacs.get(key);
    if (!hmac) {
      hmac = createKeyedHmac(Buffer.from(key.secret, "base64url"));
      this.#hmacs.set(key, hmac);
    }
    return hmac(text, encoding);
  }

  async #keyOf(purpose: "callback" | "hashing", marked: string): Promise<StoredKey | undefined> {
    const version = Number(/^(\d{1,9})~/.exec(marked)?.[1] ?? 1);
    // Another replica may have made it with a key that is only a moment old.
    if (version > this.#record[purpose][0].version) await this.directory.catchUp();
    return this.#record[purpose].find((key) => key.version === version);
  }
}

/** Starts a token or a hash, to say which key made it. The first key leaves no mark. */
function markOf({ version }: StoredKey): string {
  return version === 1 ? "" : `${version}~`;
}

/** Makes the keys at the network's first start. */
export async function openKeys(directory: Directory): Promise<Keys> {
  if (!directory.get(NETWORK_KEYS)) {
    const put = [{ key: NETWORK_KEYS, value: JSON.stringify(newRecord()) }];
    await directory.write({ expect: [{ key: NETWORK_KEYS, revision: 0 }], put });
  }
  const stored = directory.get(NETWORK_KEYS);
  if (!stored) throw new UserError("Another replica has started with another secret key. Give them all the same one.");
  return new Keys(directory, stored.value);
}
