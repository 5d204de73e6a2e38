import { Refusal } from "../base/errors.js";
import { type DirectoryChange, type DirectoryEntry, type DirectoryWrite, WRITE_LIMITS } from "./directory.js";

type Listener = (changes: DirectoryChange[]) => void;

/** The Directory's entries in memory, and those who listen to them. */
export class Mirror {
  readonly #entries = new Map<string, DirectoryEntry>();
  readonly #listeners = new Set<Listener>();

  get size(): number {
    return this.#entries.size;
  }

  get(key: string): DirectoryEntry | undefined {
    return this.#entries.get(key);
  }

  watch(listener: Listener): () => void {
    listener(Array.from(this.#entries, ([key, entry]) => ({ key, entry })));
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** A listener that throws keeps no other from hearing; its error is thrown once all have. */
  apply(changes: DirectoryChange[]): void {
    if (changes.length === 0) return;
    for (const { key, entry } of changes) {
      if (entry) this.#entries.set(key, entry);
      else this.#entries.delete(key);
    }
    const failures: unknown[] = [];
    for (const listener of [...this.#listeners]) {
      try {
        listener(changes);
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
  }

  /** The changes that would leave the mirror holding exactly `entries`. */
  differenceTo(entries: Map<string, DirectoryEntry>): DirectoryChange[] {
    const changes: DirectoryChange[] = [];
    for (const key of this.#entries.keys()) if (!entries.has(key)) changes.push({ key });
    for (const [key, entry] of entries) {
      const known = this.#entries.get(key);
      if (known?.revision !== entry.revision || known.value !== entry.value) changes.push({ key, entry });
    }
    return changes;
  }
}

/**
 * Refuses on every back end the writes that etcd would refuse, so that code which works on the embedded stores also
 * works in a cluster.
 */
export function checkWrite({ expect = [], put = [], delete: deleted = [] }: DirectoryWrite): void {
  const operations = Math.max(expect.length, put.length + deleted.length);
  const bytes = put.reduce((sum, { value }) => sum + Buffer.byteLength(value), 0);
  if (operations > WRITE_LIMITS.operations || bytes > WRITE_LIMITS.bytes) {
    throw new Refusal(
      "too_large",
      `A write of ${operations} keys and ${bytes} bytes exceeds the Directory's limit of ` +
        `${WRITE_LIMITS.operations} keys and ${WRITE_LIMITS.bytes} bytes.`,
    );
  }
  const seen = new Set(deleted);
  for (const { key } of put) {
    if (seen.has(key)) throw new Error(`A Directory write names the key ${key} twice`);
    seen.add(key);
  }
}
