const OTHER_NAMES = /^((message|msg|unique)?id|nonce|(idempoten|(message)?dedup).*)$/;

/**
 * Whether other systems use this name for their deduplication key. Going by spelling alone would suggest `session_id`
 * for `message_id`.
 */
export function meansRequestId(key: string): boolean {
  return OTHER_NAMES.test(key.replace(/[-_]/g, "").toLowerCase());
}
