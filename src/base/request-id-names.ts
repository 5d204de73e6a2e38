const OTHER_NAMES = /^((message|msg|unique)?id|nonce|(idempoten|(message)?dedup).*)$/;

/** Whether other systems call their deduplication key so. By spelling alone, `message_id` is nearest to `session_id`. */
export function meansRequestId(key: string): boolean {
  return OTHER_NAMES.test(key.replace(/[-_]/g, "").toLowerCase());
}
