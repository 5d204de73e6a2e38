import { messageOf, Refusal } from "../../base/errors.js";
import type { Logger } from "../../telemetry/log.js";
import type { Directory, DirectoryChange, DirectoryEntry, DirectoryWrite } from "../directory.js";
import { digestOf, parseSealed, type SecretKey } from "./secret-key.js";
import { isCallersSecret, isSecret, NETWORK_KEYS, openSecret } from "./secrets.js";

/** Present from a change of key until the store has erased the values from before it, so that a crash skips nothing. */
const ERASE_DUE = "erase-due";

export interface SecretKeys {
  /** Absent only in a cluster whose secrets have never been sealed. */
  current: SecretKey | undefined;
  /** Earlier keys, which are used to open secrets but never to seal them. */
  earlier: SecretKey[];
}

export function keysOf({ current, earlier }: SecretKeys): SecretKey[] {
  return current ? [current, ...earlier] : earlier;
}

type Listener = (changes: DirectoryChange[]) => void;

/** A Directory whose secrets are sealed in the store, and in the clear for those who use it. */
export class SealedDirectory implements Directory {
  readonly #opened = new Map<string, DirectoryEntry>();
  /** Secrets that have changed under a key that this replica lacks. They are not shown. */
  readonly #unreadable = new Set<string>();
  readonly #listeners = new Set<Listener>();
  #current: SecretKey | undefined;
  #keys: SecretKey[] = [];
  #started = false;

  /** It shows no sealed secret until `useKeys` has been called. */
  constructor(
    private readonly store: Directory,
    private readonly log: Pick<Logger, "info" | "error">,
  ) {
    store.watch((changes) => this.#follow(changes));
  }

  /** The id of the key that the secrets are sealed with; `undefined` while they are in the clear. */
  sealedWith(): string | undefined {
    return parseSealed(this.store.get(NETWORK_KEYS)?.value ?? "")?.keyId;
  }

  /**
   * Opens every secret, and seals with the current key whatever is in the clear or under another. Keys from earlier
   * calls still open. If a secret cannot be opened, it throws a UserError and changes nothing.
   */
  async useKeys(given: SecretKeys): Promise<void> {
    const { current } = given;
    const keys = [...new Map([...keysOf(given), ...this.#keys].map((key) => [key.id, key])).values()];
    for (const { key, entry } of storedSecrets(this.store)) openSecret(key, entry.value, keys);
    [this.#current, this.#keys, this.#started] = [current, keys, true];
    this.#follow(storedSecrets(this.store).filter(({ key }) => this.#unreadable.has(key)));
    if (current) await this.#reseal(current);
  }

  async #reseal(current: SecretKey): Promise<void> {
    const isDue = (name: string): boolean => {
      const entry = this.store.get(name);
      return entry !== undefined && parseSealed(entry.value)?.keyId !== current.id;
    };
    async function reseal(store: Directory, key: string, keys: SecretKey[]): Promise<void> {
      while (isDue(key)) {
        const { value, revision } = store.get(key) as DirectoryEntry;
        const put = [{ key, value: current.seal(key, openSecret(key, value, keys)) }];
        if (store.eraseHistory) put.push({ key: ERASE_DUE, value: "true" });
        if (await store.write({ expect: [{ key, revision }], put })) return;
      }
    }
    // The network's keys go first: from then on, no replica can write a secret under the old key.
    if (isDue(NETWORK_KEYS)) this.log.info({ secret_key: current.id }, "sealing the Directory's secrets");
    await reseal(this.store, NETWORK_KEYS, this.#keys);
    for (const { key } of storedSecrets(this.store)) await reseal(this.store, key, this.#keys);
    if (!this.store.get(ERASE_DUE)) return;
    await this.store.eraseHistory?.();
    await this.store.write({ delete: [ERASE_DUE] });
  }

  #follow(changes: DirectoryChange[]): void {
    for (const { key, entry } of changes) if (isSecret(key)) this.#open(key, entry);
    const shown = this.#shown(changes);
    const failures: unknown[] = [];
    for (const listener of [...this.#listeners]) {
      try {
        listener(shown);
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  #open(name: string, entry: DirectoryEntry | undefined): void {
    const known = this.#opened.get(name)?.value;
    this.#opened.delete(name);
    this.#unreadable.delete(name);
    if (!entry) return;
    const unchanged = known !== undefined && digestOf(known) === parseSealed(entry.value)?.digest;
    try {
      const value = unchanged ? known : openSecret(name, entry.value, this.#keys);
      this.#opened.set(name, { value, revision: entry.revision });
    } catch (error) {
      this.#unreadable.add(name);
      if (this.#started) this.log.error({ entry: name }, messageOf(error));
    }
  }

  #shown(changes: DirectoryChange[]): DirectoryChange[] {
    return changes.map((change) =>
      isSecret(change.key) ? { key: change.key, entry: this.#opened.get(change.key) } : change,
    );
  }

  get(key: string): DirectoryEntry | undefined {
    return isSecret(key) ? this.#opened.get(key) : this.store.get(key);
  }

  /** As `get`, but a secret under a key that this replica lacks is refused, and not taken for absent. */
  getSecret(key: string): DirectoryEntry | undefined {
    if (!this.#unreadable.has(key)) return this.#opened.get(key);
    throw lacksKey("read");
  }

  watch(listener: Listener): () => void {
    this.store.watch((present) => listener(this.#shown(present)))();
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  async write(write: DirectoryWrite): Promise<boolean> {
    const { expect = [], put = [] } = write;
    if (!put.some(({ key }) => isSecret(key))) return this.store.write(write);
    const revisionOfKeys = (): number => this.store.get(NETWORK_KEYS)?.revision ?? 0;
    for (;;) {
      const [revision, secretKey] = [revisionOfKeys(), this.#sealingKey()];
      const written = await this.store.write({
        ...write,
        expect: [...expect, { key: NETWORK_KEYS, revision }],
        put: put.map((one) =>
          secretKey && isSecret(one.key) ? { ...one, value: secretKey.seal(one.key, one.value) } : one,
        ),
      });
      if (written || revision === revisionOfKeys()) return written;
    }
  }

  /** The key that every replica is known to have is the one that sealed the network's keys. */
  #sealingKey(): SecretKey | undefined {
    const id = this.sealedWith();
    if (id === undefined) return this.#current;
    const key = this.#keys.find((one) => one.id === id);
    if (key) return key;
    throw lacksKey("store");
  }

  catchUp(): Promise<void> {
    return this.store.catchUp();
  }

  stalenessMs(): number {
    // A secret that cannot be opened may have replaced a leaked one, so the mirror is treated as out of date. Callers'
    // own secrets are not counted, because they change all the time, even while the secret key is being replaced.
    for (const key of this.#unreadable) if (!isCallersSecret(key)) return Number.POSITIVE_INFINITY;
    return this.store.stalenessMs();
  }

  grantLease(ttlSeconds: number): Promise<string> {
    return this.store.grantLease(ttlSeconds);
  }

  renewLease(lease: string): Promise<boolean> {
    return this.store.renewLease(lease);
  }

  revokeLease(lease: string): Promise<void> {
    return this.store.revokeLease(lease);
  }

  async eraseHistory(): Promise<void> {
    await this.store.eraseHistory?.();
  }

  close(): Promise<void> {
    return this.store.close();
  }
}

function lacksKey(action: "read" | "store"): Refusal {
  const message = `This replica has not been given the new secret key yet, so it cannot ${action} a secret. Try again.`;
  return new Refusal("store_unavailable", message, { retryAfterMs: 1000 });
}

/** The secrets as the store holds them. */
export function storedSecrets(store: Directory): Required<DirectoryChange>[] {
  const secrets: Required<DirectoryChange>[] = [];
  store.watch((present) => {
    for (const { key, entry } of present) if (entry && isSecret(key)) secrets.push({ key, entry });
  })();
  return secrets;
}
