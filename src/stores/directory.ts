export interface DirectoryEntry {
  value: string;
  /** Changes whenever the key is written; never 0. */
  revision: number;
}

export interface DirectoryChange {
  key: string;
  /** Absent when the key was deleted. */
  entry?: DirectoryEntry;
}

export interface DirectoryWrite {
  /** The write happens only if each key still has this revision; 0 means that the key must not exist. */
  expect?: { key: string; revision: number }[];
  /** A key with a lease is deleted when the lease ends. */
  put?: { key: string; value: string; lease?: string }[];
  delete?: string[];
}

/** What one write may hold, so that it stays within etcd's default limits. */
export const WRITE_LIMITS = { operations: 100, bytes: 1024 * 1024 } as const;

/**
 * The small, watched store, mirrored in memory. Opening one resolves once the mirror is full. Every method that
 * returns a promise rejects with the refusal `store_unavailable` when the store cannot be reached; a write may then
 * have happened or not.
 */
export interface Directory {
  get(key: string): DirectoryEntry | undefined;
  /** Calls the listener at once with all entries, then with each batch of changes, after `get` shows them. */
  watch(listener: (changes: DirectoryChange[]) => void): () => void;
  /** Writes all or nothing, and resolves once the mirror shows the outcome. False: an expectation or lease failed. */
  write(write: DirectoryWrite): Promise<boolean>;
  /** Resolves once the mirror holds every write that ended, on any replica, before this call. */
  catchUp(): Promise<void>;
  /** How long ago, on the monotonic clock, the mirror was last known to be complete. */
  stalenessMs(): number;
  grantLease(ttlSeconds: number): Promise<string>;
  /** Writes no key. False when the lease has ended. */
  renewLease(lease: string): Promise<boolean>;
  revokeLease(lease: string): Promise<void>;
  /** Erases replaced and deleted values from the store's files. Only the embedded store can. */
  eraseHistory?(): Promise<void>;
  close(): Promise<void>;
}
