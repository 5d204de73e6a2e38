/** The keys that the Ledger signals. A signal is a hint to read again; one may be lost, so waiters also poll. */
export const SIGNAL = {
  callEnded: (callId: string): string => `call/${callId}`,
  /** An attempt of this holder was cancelled or taken from it. */
  holder: (holder: string): string => `holder/${holder}`,
  topic: (tenant: string, topic: string): string => `topic/${tenant}/${topic}`,
  queued: (tenant: string, capability: string): string => `queued/${tenant}/${capability}`,
  slotFreed: "freed",
  webhookDue: "webhooks",
} as const;

export const TOPIC = {
  receipts: (caller: string): string => `receipts/${caller}`,
  allReceipts: "receipts/",
  events: (capability: string): string => `events/${capability}`,
} as const;
