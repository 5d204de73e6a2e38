/** The vectors of one model for one tenant. */
export interface VectorSpace {
  model: string;
  dimensions: number;
  tenant: string;
}

/**
 * Embeddings, keyed by a hash of their text (32 hex digits). They are derived data: whatever is lost is embedded
 * again. Every method rejects with the refusal `index_unavailable` when the store cannot be reached.
 */
export interface Vectors {
  /** Hashes that are not stored are left out of the answer. */
  get(space: VectorSpace, hashes: string[]): Promise<Map<string, Float32Array>>;
  put(space: VectorSpace, vectors: Map<string, Float32Array>): Promise<void>;
  /** Every stored hash, with the time of its last `put` in milliseconds since the epoch. */
  list(space: VectorSpace): Promise<Map<string, number>>;
  delete(space: VectorSpace, hashes: string[]): Promise<void>;
  close(): Promise<void>;
}
