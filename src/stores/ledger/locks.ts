/**
 * What a write can name in order to have it to itself until it commits. On PostgreSQL these are advisory locks, and on
 * SQLite, which has one writer, they are not needed. A transaction takes them in the order of their names.
 */
export const LOCK = {
  approvals: (tenant: string): string => `approvals/${tenant}`,
  budgets: (tenant: string): string => `budgets/${tenant}`,
  /** A capability's open calls, its queue, and the slots of its offers. */
  calls: (tenant: string, capability: string): string => `calls/${tenant}/${capability}`,
  channels: (tenant: string): string => `channels/${tenant}`,
  clock: "clock",
  /** Keeps out every other write. Only a change of the Ledger's time, or a failover, needs that. */
  everything: "everything",
  instance: (holder: string): string => `instance/${holder}`,
  lostReplies: (owner: string): string => `lost/${owner}`,
  proposals: (tenant: string): string => `proposals/${tenant}`,
  /** What is built from the log in batches, and what retention takes from the log. */
  totals: "totals",
  webhooks: (tenant: string): string => `webhooks/${tenant}`,
  wordings: (tenant: string, caller: string): string => `wordings/${tenant}/${caller}`,
  /** It sorts last, because a call takes it only once it turns out that the call must queue. */
  quota: (tenant: string): string => `~quota/${tenant}`,
} as const;
