import { LRUCache } from "lru-cache";
import type { StoredState } from "./call-rows.js";

/**
 * The state of the attempts that this replica has started, by call id, which lets it store their results without
 * reading them first. An entry may be out of date or missing: the write tests it, and the state is then read.
 */
export type StartedAttempts = LRUCache<string, StoredState>;

export function createStartedAttempts(): StartedAttempts {
  return new LRUCache({ max: 10_000 });
}
