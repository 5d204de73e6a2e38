export interface VectorModel {
  model: string;
  dimensions: number;
}

/** The vectors of one model for one tenant. */
export interface VectorSpace extends VectorModel {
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
  /** Deletes a tenant's vectors of these texts, whichever model made them. */
  erase(tenant: string, hashes: string[]): Promise<void>;
  /**
   * Marks the model in use, if any, to be kept for `keepMs`, and deletes all vectors of the models whose marks have run
   * out; it returns how many models that were. A model that has no mark yet gets one, so that a replica which is
   * still building its index loses nothing.
   */
  collectRetired(inUse: VectorModel | undefined, keepMs: number): Promise<number>;
  close(): Promise<void>;
}
